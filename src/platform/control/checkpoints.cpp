#include "platform/control/checkpoints.h"

#include <fcntl.h>
#include <fmt/format.h>
#include <sys/stat.h>

#include <algorithm>
#include <mutex>
#include <system_error>

#include "core/base/log.h"
#include "core/base/strings.h"
#include "platform/control/storekeeper.h"
#include "platform/files/confined.h"
#include "platform/store/curves.h"

namespace hone::control {
namespace {

// Of step-000030 or checkpoint_30, but not of epoch-3 or a UUID.
std::optional<int64_t> step_in(const std::string& name) {
  if (lower(name).find("epoch") != std::string::npos) return std::nullopt;
  const size_t first = name.find_first_of("0123456789");
  return first != std::string::npos && name.find_first_not_of("0123456789", first) == std::string::npos
             ? parse_integer(name.substr(first))
             : std::nullopt;
}

bool is_unfinished(const std::string& name) {
  return name.starts_with('.') || name.starts_with("tmp") || name.starts_with("damaged-") || name.ends_with(".tmp") ||
         name.ends_with(".part");
}

// A checkpoint that stays is no reason to hold up its search.
bool try_to_remove(const Home& home, store::Database& database, int64_t trial, const std::string& name) try {
  remove_checkpoint(home, database, trial, name);
  return true;
} catch (const std::system_error& error) {
  log::warn(error.what());
  return false;
}

}  // namespace

std::optional<metrics::Goal> goal_of(const Json& experiment_row) {
  if (experiment_row["metric"].is_null()) return std::nullopt;
  return metrics::Goal{experiment_row["metric"], experiment_row["smaller_is_better"] != 0};
}

std::vector<SavedCheckpoint> checkpoints_in(const fs::path& run) {
  const std::optional<File> folder = files::open_inside(run, "checkpoints", /*is_folder=*/true);
  if (!folder) return {};
  std::vector<SavedCheckpoint> found;
  std::map<std::string, std::pair<int64_t, int64_t>> times;
  for (const fs::path& path : fs::directory_iterator(files::path_of(*folder))) {
    const std::string name = path.filename();
    struct stat status{};
    if (is_unfinished(name) || first_invalid_utf8(name) || lstat(path.c_str(), &status) != 0 ||
        !S_ISDIR(status.st_mode))
      continue;
    found.push_back({name, step_in(name)});
    times[name] = {status.st_mtim.tv_sec, status.st_mtim.tv_nsec};
  }
  const bool has_steps = std::ranges::all_of(found, [](const SavedCheckpoint& each) { return each.step.has_value(); });
  std::ranges::sort(found, {}, [&](const SavedCheckpoint& each) {
    return std::tuple(has_steps ? each.step : std::nullopt, times[each.name], each.name);
  });
  return found;
}

std::vector<std::string> result_folders(const fs::path& run) {
  std::vector<std::string> names;
  if (files::open_inside(run, "model", /*is_folder=*/true)) names.emplace_back("model");
  for (const SavedCheckpoint& each : checkpoints_in(run)) names.push_back("checkpoints/" + each.name);
  return names;
}

std::vector<SavedCheckpoint> scored_checkpoints(const Home& home, store::Database& database, int64_t trial,
                                                const std::optional<metrics::Goal>& goal) {
  std::vector<SavedCheckpoint> all = checkpoints_of(home, trial);
  for (SavedCheckpoint& each : all) {
    if (goal && each.step) each.metric = store::value_at(database, trial, goal->metric, *each.step);
  }
  return all;
}

std::optional<std::string> result_of(const Home& home, store::Database& database, int64_t trial,
                                     const std::optional<metrics::Goal>& goal) {
  if (files::open_inside(home.run(trial), "model", /*is_folder=*/true)) return "model";
  std::optional<SavedCheckpoint> chosen;
  for (const SavedCheckpoint& each : scored_checkpoints(home, database, trial, goal)) {
    if (!chosen || !chosen->metric || (goal && goal->is_better(each.metric.value_or(NAN), *chosen->metric)))
      chosen = each;
  }
  return chosen ? std::optional("checkpoints/" + chosen->name) : std::nullopt;
}

// Renamed first, so that a folder with a checkpoint's name is always whole. One at a time, since all take the same
// name, under which the next removal finds what a crash has left.
void remove_checkpoint(const Home& home, store::Database& database, int64_t trial, const std::string& name) {
  static std::mutex mutex;
  const std::optional<File> folder = files::open_inside(home.run(trial), "checkpoints", /*is_folder=*/true);
  if (!folder) return;
  const fs::path removed = files::path_of(*folder) / ".removed";
  std::error_code gone, fault;
  std::unique_lock lock(mutex);
  fs::remove_all(removed, gone);
  fs::rename(files::path_of(*folder) / name, removed, fault);
  if (fault && fault != std::errc::no_such_file_or_directory)
    throw std::system_error(fault, fmt::format("cannot remove checkpoint {} of trial {}", quote(name), trial));
  fs::remove_all(removed, gone);
  lock.unlock();
  Stored(home, trial).forget("checkpoints/" + name);
  note_storage_change(home, database, trial);
}

// A trial's checkpoints_json says whether it still has any. It is null until the rules have seen the trial.
void apply_retention(const Home& home, store::Database& database, int64_t experiment,
                     const std::optional<metrics::Goal>& goal, const experiment::Retention& rules) {
  const Json trials = database.rows(
      "SELECT id, metric FROM trials WHERE experiment = ? AND ended IS NOT NULL AND (checkpoints_json IS NULL OR (? = "
      "1 AND "
      "checkpoints_json <> '[]')) ORDER BY id",
      {experiment, rules.experiment_best > 0});
  std::vector<experiment::Candidate> candidates;
  std::vector<std::string> names;
  std::vector<bool> may_be_best;  // with no step, there is no telling
  for (const Json& trial : trials) {
    for (const SavedCheckpoint& each : scored_checkpoints(home, database, trial["id"], goal)) {
      candidates.push_back(
          {trial["id"], goal && each.metric && !goal->smaller_is_better ? -*each.metric : each.metric});
      names.push_back(each.name);
      may_be_best.push_back(!each.step && !trial["metric"].is_null() && rules.trial_best + rules.experiment_best > 0);
    }
  }
  const std::vector<bool> kept = retained(candidates, rules);
  std::map<int64_t, std::vector<std::string>> left;
  for (size_t i = 0; i < kept.size(); ++i) {
    if (kept[i] || may_be_best[i] || !try_to_remove(home, database, candidates[i].trial, names[i]))
      left[candidates[i].trial].push_back(names[i]);
  }
  database.transaction([&] {
    for (const Json& trial : trials) database.update("trials", trial["id"], {{"checkpoints_json", left[trial["id"]]}});
  });
}

}  // namespace hone::control
