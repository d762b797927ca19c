#include "platform/control/reports.h"

#include <fcntl.h>
#include <fmt/format.h>

#include "core/base/digest.h"
#include "core/base/error.h"
#include "core/base/strings.h"
#include "platform/control/checkpoints.h"
#include "platform/control/follower.h"
#include "platform/files/confined.h"

namespace hone::control {
namespace {

constexpr int64_t kBytesForEachPoint = 100;

std::string_view unseen(const File& file, std::optional<int64_t> offset, std::string_view bytes) {
  if (offset > file.size())
    throw UserError(fmt::format("offset is {}, and the server has only {} bytes. Send from there.", offset.value_or(0),
                                file.size()));
  return bytes.substr(std::min<size_t>(bytes.size(), file.size() - offset.value_or(file.size())));
}

// Reads what is new, and saves the trial. The file is on the disk already, so the next request makes up for a lost
// commit.
void catch_up(const Home& home, store::Database& database, Trial& trial, const Json& experiment, int64_t most_points) {
  const std::optional<metrics::Goal> goal = goal_of(experiment);
  Follower follower(database, home.run(trial.id), trial, most_points);
  database.hasty_transaction([&] {
    while (follower.read(goal)) {
    }
    trial.save(database, goal);
  });
}

}  // namespace

Json Reports::update(store::Database& database, int64_t owner, const std::string& key, const Json& report) {
  const std::string status = text_at(report, "run.status"), full_key = fmt::format("{}:{}", owner, sha256(key));
  if (status != "running" && status != "completed" && status != "canceled" && status != "failed")
    throw UserError("run.status must be running, completed, canceled or failed.");
  const std::scoped_lock lock(mutex_);
  Json answer;
  database.transaction([&] {
    const Json ended = status == "running" ? Json() : Json(store::now());
    Json columns = experiment_columns(report["run"], report.value("config", Json::object())),
         id = database.value("SELECT id FROM experiments WHERE report_key = ?", {full_key});
    columns.update({{"state", status}, {"ended", ended}, {"origin_json", report.value("origin", Json::object())}});
    if (id.is_null()) {
      columns.update({{"owner", owner}, {"report_key", full_key}, {"created", store::now()}});
      id = database.insert("experiments", columns);
      database.insert("trials", {{"experiment", id},
                                 {"number", 0},
                                 {"state", status},
                                 {"hyperparameters_json", "{}"},
                                 {"search_json", "{}"},
                                 {"created", store::now()}});
    } else {
      database.update("experiments", id, columns);
    }
    Trial trial = Trial::of(database.row("SELECT * FROM trials WHERE experiment = ?", {id}));
    const fs::path run = home_.run(trial.id);
    home_.make_folder(home_.trial(trial.id));
    home_.make_folder(run);
    File records = files::append_inside(run, "metrics.jsonl");
    if (run_state(run).value("attempt", Json()) != report["run"].value("attempt", Json())) records.truncate();
    write_file_atomically(run / "run.json", json_document(report["run"]));
    std::tie(trial.state, trial.error) = std::tuple(state_named(status), text_at(report, "run.error"));
    catch_up(home_, database, trial,
             database.row("SELECT metric, smaller_is_better FROM experiments WHERE id = ?", {id}),
             settings_.most_points);
    database.update("trials", trial.id, {{"ended", ended}, {"attempt", trial.read_attempt}});
    answer = {{"experiment", id},
              {"trial", trial.id},
              {"metrics_offset", records.size()},
              {"log_offset", File(home_.log(trial.id), O_WRONLY | O_CREAT).size()}};
  });
  return answer;
}

void Reports::cancel(store::Database& database, int64_t experiment) {
  const std::scoped_lock lock(mutex_);
  database.transaction([&] {
    database.run("UPDATE experiments SET state = 'canceled', ended = ? WHERE id = ? AND ended IS NULL",
                 {store::now(), experiment});
    database.run("UPDATE trials SET state = 'canceled', ended = ? WHERE experiment = ? AND ended IS NULL",
                 {store::now(), experiment});
  });
}

int64_t Reports::add_metrics(store::Database& database, int64_t trial, std::optional<int64_t> offset,
                             std::string_view lines) {
  if (!lines.ends_with('\n')) throw UserError("the body must be JSON Lines, and end with a newline.");
  const std::scoped_lock lock(mutex_);
  const Json row = database.row("SELECT * FROM trials WHERE id = ?", {trial});
  const Json experiment = database.row("SELECT metric, smaller_is_better, report_key FROM experiments WHERE id = ?",
                                       {row.at("experiment")});
  const bool is_reported = !experiment["report_key"].is_null();
  if (!is_reported && (row["state"] != "running" || offset))
    throw UserError("a trial of this server takes records only while it runs, and with no offset.");
  if (fs::exists(home_.trial(trial) / kOfPodsFile))
    throw UserError(fmt::format(
        "trial {} runs in pods, whose files replace the server's. Append to $HONE_RUN/metrics.jsonl there.", trial));
  File file = files::append_inside(home_.run(trial), "metrics.jsonl");
  if (file.size() > settings_.most_points * kBytesForEachPoint)
    throw UserError(fmt::format("trial {} has reached the server's limit of {} points.", trial,
                                with_commas(settings_.most_points)));
  file.write(unseen(file, offset, lines));
  file.sync();
  if (Trial own = Trial::of(row); is_reported) catch_up(home_, database, own, experiment, settings_.most_points);
  return file.size();
}

int64_t Reports::add_log(int64_t trial, std::optional<int64_t> offset, std::string_view text) {
  const std::scoped_lock lock(mutex_);
  File file(home_.log(trial), O_WRONLY | O_APPEND);
  const int64_t limit = settings_.most_log_mib << 20, end = offset.value_or(file.size()) + std::ssize(text);
  if (file.size() <= limit) schedule::append_to_log(file, unseen(file, offset, text), limit);
  return end;
}

}  // namespace hone::control
