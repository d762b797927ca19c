#include "platform/control/folder_index.h"

#include <fmt/format.h>

#include <thread>

#include "core/base/error.h"
#include "core/base/log.h"
#include "core/base/strings.h"
#include "core/run/run_folder.h"
#include "platform/control/checkpoints.h"
#include "platform/control/follower.h"
#include "platform/control/settings.h"
#include "platform/files/confined.h"

namespace hone::control {
namespace {

constexpr int kDeepestRun = 6;
constexpr size_t kMostFolders = 200'000;
constexpr double kSecondsBetweenProbes = 30;

struct Place {
  fs::path path;
  bool is_sweep;
};

// Links are not followed, so a sweep's best trial does not show twice.
void find_places(const fs::path& folder, int depth, size_t& visited, std::vector<Place>& found) {
  std::error_code unreadable;
  if (fs::exists(folder / "home.json", unreadable)) return found.push_back({folder, true});
  if (fs::exists(folder / "run.json", unreadable)) return found.push_back({folder, false});
  for (fs::directory_iterator item(folder, unreadable), end; !unreadable && item != end; item.increment(unreadable)) {
    if (std::error_code gone; depth < kDeepestRun && !item->is_symlink(gone) && item->is_directory(gone) &&
                              !item->path().filename().native().starts_with('.') && ++visited <= kMostFolders)
      find_places(item->path(), depth + 1, visited, found);
  }
}

// Rows with their columns as they are stored.
std::vector<Json> stored_rows(store::Database& database, const std::string& sql) {
  std::vector<Json> rows;
  database.run(sql, {}, [&](const std::vector<std::string>& columns, store::Database::Cells& cells) {
    Json& row = rows.emplace_back();
    for (size_t i = 0; i < columns.size(); ++i) row[columns[i]] = std::move(cells[i]);
  });
  return rows;
}

Json take(Json& row, const char* column) {
  Json value = row.at(column);
  row.erase(column);
  return value;
}

void point_link(const fs::path& link, const fs::path& target) {
  if (fs::is_symlink(link)) return;
  fs::create_directories(link.parent_path());
  fs::create_directory_symlink(target, link);
}

Json time_in(const Json& state, const char* key) {
  const Json text = state.value(key, Json());
  const std::optional<double> seconds = text.is_string() ? run::parse_timestamp(text) : std::nullopt;
  return seconds ? Json(*seconds) : Json();
}

}  // namespace

FolderIndex::FolderIndex(const Home& home, fs::path folder, int64_t owner)
    : home_(home), folder_(std::move(folder)), owner_(owner) {}

std::unique_lock<std::mutex> FolderIndex::lock_politely() {
  while (waiting_ > 0) std::this_thread::sleep_for(std::chrono::milliseconds(1));
  return std::unique_lock(mutex_);
}

// New ones get their ids by their folders' names, which begin with their times unless the user chose them.
size_t FolderIndex::scan() {
  std::vector<Place> places;
  size_t visited = 0;
  find_places(folder_, 0, visited, places);
  std::ranges::sort(places, {}, &Place::path);
  for (const Place& place : places) refresh(place.path, place.is_sweep);
  const std::unique_lock lock = lock_politely();
  for (auto entry = entries_.begin(); entry != entries_.end();) {
    const bool is_there = std::ranges::binary_search(places, entry->first, {}, &Place::path);
    if (!is_there) forget(entry->second);
    entry = is_there ? std::next(entry) : entries_.erase(entry);
  }
  return std::ranges::count_if(entries_, [](const auto& entry) { return entry.second.experiment != 0; });
}

void FolderIndex::refresh(const fs::path& place, bool is_sweep) {
  const std::string stamp = is_sweep ? files::stamp_of(place / "hone.db") + files::stamp_of(place / "hone.db-wal")
                                     : files::stamp_of(place / "run.json");
  const std::unique_lock lock = lock_politely();
  Entry& entry = entries_[place];
  const bool may_be_gone = entry.is_running && entry.since_probe.lap_after(kSecondsBetweenProbes);
  if (std::exchange(entry.stamp, stamp) == stamp && !may_be_gone) return;
  try {
    database_->hasty_transaction([&] { is_sweep ? read_sweep(place, entry, may_be_gone) : read_run(place, entry); });
  } catch (const std::exception& error) {
    log::warn(fmt::format("{} is left out: {}", printable(place.native(), 500), printable(error.what(), 500)));
    forget(entry);
  }
}

void FolderIndex::read_run(const fs::path& run, Entry& entry) {
  Json state = run_state(run);
  if (!state.contains("status") || !state.value("format_version", Json()).is_number_integer())
    return;  // another program's
  if (state["format_version"] > run::kRunFormat) throw UserError("a newer Hone wrote it.");
  note_if_gone(run, state);
  entry.is_running = state["status"] == "running";
  const Json status = entry.is_running || state["status"] == "completed" || state["status"] == "canceled"
                          ? state["status"]
                          : Json("failed");
  const Json began = time_in(state, "started"), finished = time_in(state, "finished");
  const Json created = began.is_null() ? Json(store::now()) : began;
  const Json ended = entry.is_running ? Json() : finished.is_null() ? created : finished;
  Json columns = experiment_columns(state, run_config(run));
  const std::optional<metrics::Goal> goal =
      columns.contains("metric") ? std::optional(metrics::Goal{columns["metric"], columns["smaller_is_better"]})
                                 : std::nullopt;
  columns.update(
      {{"name", printable((run == folder_ ? run.filename() : run.lexically_relative(folder_)).native(), 200)},
       {"state", status},
       {"origin_json", {{"run", run}}},
       {"report_key", run},
       {"created", created},
       {"ended", ended}});
  store_experiment(entry, began, columns);

  Followed& followed = store_trial(entry, {{"number", 0},
                                           {"state", status},
                                           {"hyperparameters_json", "{}"},
                                           {"search_json", "{}"},
                                           {"created", created},
                                           {"ended", ended}});
  std::tie(followed.goal, followed.is_plain) = std::tuple(goal, true);
  point_link(home_.run(followed.trial.id), run);
  Trial& trial = followed.trial;
  trial.error = state["error"].is_string() ? printable(state["error"].get<std::string>(), 2000) : "";
  trial.attempt = state["attempt"].is_number_integer() ? state["attempt"].get<int64_t>() : 1;
  if (trial.read_offset == 0) {  // so that the table is right before the curves are read
    if (state["steps"].is_number_integer()) trial.steps = state["steps"];
    if (goal && state["metrics"].contains(goal->metric) && state["metrics"][goal->metric].is_number())
      trial.metric = state["metrics"][goal->metric].get<double>();
  }
  trial.save(*database_, goal);
}

void FolderIndex::read_sweep(const fs::path& sweep, Entry& entry, bool may_be_gone) {
  const BigJson facts = read_json_object(sweep / "home.json");
  if (facts.value("kind", BigJson()) != "sweep" || !fs::exists(sweep / "hone.db")) return;
  if (facts.value("format_version", 0) > kHomeFormat) throw UserError("a newer Hone wrote it.");
  const std::unique_ptr<store::Database> theirs = store::peek_at_sqlite(sweep / "hone.db");
  std::vector<Json> experiments = stored_rows(
      *theirs,
      "SELECT id, name, state, document_json, origin_json, metric, smaller_is_better, created, ended FROM experiments");
  if (experiments.empty()) return forget(entry);
  const fs::path code = sweep / "code" / take(experiments[0], "id").dump();
  const bool is_gone =
      experiments[0]["state"] == "running" && (may_be_gone || !entry.is_running) && !may_be_held(sweep, "owner.lock");
  if (is_gone) experiments[0]["state"] = "paused";  // running it again continues it
  entry.is_running = experiments[0]["state"] == "running";
  store_experiment(entry, experiments[0]["created"], experiments[0]);
  point_link(home_.code(entry.experiment), code);
  for (Json& row :
       stored_rows(*theirs,
                   "SELECT id, number, state, hyperparameters_json, search_json, metric, score, has_diverged, steps, "
                   "attempt, restarts, error, warning, created, ended FROM trials ORDER BY number")) {
    const fs::path folder = sweep / "trials" / take(row, "id").dump();
    if (is_gone && (row["state"] == "running" || row["state"] == "queued")) row["state"] = "paused";
    Followed& followed = store_trial(entry, row);
    followed.last_step = row["state"] == "stopped" ? row["steps"].get<int64_t>() : INT64_MAX;
    point_link(home_.trial(followed.trial.id), folder);
  }
}

void FolderIndex::store_experiment(Entry& entry, const Json& began, Json columns) {
  if (std::exchange(entry.began, began) != began) forget(entry);
  if (entry.experiment != 0) return database_->update("experiments", entry.experiment, columns);
  columns["owner"] = owner_;
  entry.experiment = database_->insert("experiments", columns);
}

FolderIndex::Followed& FolderIndex::store_trial(const Entry& entry, Json columns) {
  Json id = database_->value("SELECT id FROM trials WHERE experiment = ? AND number = ?",
                             {entry.experiment, columns["number"]});
  columns["experiment"] = entry.experiment;
  if (id.is_null()) {
    id = database_->insert("trials", columns);
  } else {
    database_->update("trials", id, columns);
  }
  Followed& followed = followed_[id];
  std::tie(followed.trial.id, followed.trial.number, followed.trial.state) =
      std::tuple(id.get<int64_t>(), columns["number"].get<size_t>(), state_named(columns["state"]));
  std::tie(followed.experiment, followed.is_settled) = std::tuple(entry.experiment, false);
  return followed;
}

void FolderIndex::forget(Entry& entry) {
  const int64_t experiment = std::exchange(entry.experiment, 0);
  if (experiment == 0) return;
  database_->run("DELETE FROM experiments WHERE id = ?", {experiment});
  fs::remove(home_.code(experiment));
  std::erase_if(followed_, [&](const auto& each) {
    if (each.second.experiment == experiment) fs::remove_all(home_.trial(each.first));  // the link, and no more
    return each.second.experiment == experiment;
  });
}

// Returns whether more is waiting.
bool FolderIndex::follow(Followed& followed) {
  if (followed.is_settled) return false;
  Follower follower(*database_, home_.run(followed.trial.id), followed.trial, Settings().most_points);
  bool has_more = false;
  if (follower.has_news()) {
    database_->hasty_transaction([&] {
      has_more =
          follower.read(followed.goal, [&](const MetricRecord&, int64_t step) { return step <= followed.last_step; });
      if (followed.is_plain) followed.trial.save(*database_, followed.goal);
    });
  }
  followed.is_settled = !has_more && followed.trial.state != State::running;
  return has_more;
}

void FolderIndex::read_curves(const std::stop_token& stop) {
  const Stopwatch clock;
  for (int64_t id = INT64_MAX; !stop.stop_requested() && clock.seconds() < 5;) {
    const std::unique_lock lock = lock_politely();
    const auto next = followed_.lower_bound(id);
    if (next == followed_.end()) return;
    id = follow(next->second) ? next->first : next->first - 1;
  }
}

void FolderIndex::catch_up(int64_t trial) {
  ++waiting_;
  const std::scoped_lock lock(mutex_);
  --waiting_;
  const auto found = followed_.find(trial);
  while (found != followed_.end() && follow(found->second)) {
  }
}

}  // namespace hone::control
