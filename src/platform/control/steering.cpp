// What users ask of a controller.
#include <fmt/format.h>

#include <ranges>

#include "core/base/error.h"
#include "core/base/strings.h"
#include "platform/control/checkpoints.h"
#include "platform/control/controller.h"
#include "platform/control/launching.h"
#include "platform/control/placing.h"

namespace hone::control {
namespace {

using experiment::Experiment;

std::string experiment_name(const Experiment& spec) {
  const std::string data = fs::path(spec.run.data.train.path).stem();
  return printable(!spec.name.empty() ? spec.name : !data.empty() ? data : spec.searcher.name, 200);
}

Json editable(store::Database& database, int64_t experiment) {
  Json row = database.row("SELECT * FROM experiments WHERE id = ? AND state <> 'deleting'", {experiment});
  if (row.is_null() || !row["report_key"].is_null())
    throw Conflict(
        fmt::format("experiment {} is a run that was reported here, and this server does not run it.", experiment));
  return row;
}

void store_document(store::Database& database, const Json& row, const Experiment& spec) {
  database.update("experiments", row["id"], {{"name", experiment_name(spec)}, {"document_json", spec.document}});
  database.run("UPDATE trials SET checkpoints_json = NULL WHERE experiment = ?", {row["id"]});
}

bool changes_length(const Experiment& spec, const Experiment& old) {
  return spec.searcher.max_time != old.searcher.max_time || spec.time_metric != old.time_metric ||
         spec.command != old.command;
}

// A trial that was taken further keeps its score, and has its last rung still to reach.
void requeue(store::Database& database, const Json& row, bool is_longer) {
  auto record = search::Record::from_json(row["search"]);
  record.status = search::Record::Status::running;
  if (is_longer) record.results = record.tie_breaks = {};
  database.update("trials", row["id"],
                  {{"state", "queued"},
                   {"stop_reason", nullptr},
                   {"restarts", 0},
                   {"error", nullptr},
                   {"ended", nullptr},
                   {"finished_step", is_longer ? Json() : row["finished_step"]},
                   {"search_json", record.to_json()}});
}

}  // namespace

SearchRun& Controller::under_way(int64_t experiment) {
  if (const auto found = searches_.find(experiment); found != searches_.end()) return found->second;
  editable(*database_, experiment);
  throw Conflict(
      fmt::format("experiment {0} has ended. `hone experiment continue {0}` takes it up again.", experiment));
}

void Controller::check_change(int64_t experiment, const Experiment& spec, const Experiment& old,
                              store::Database& database) const {
  spec.check_continues(old);
  if (settings_.pools.find(old.placement.pool) != nullptr || spec.placement.pool != old.placement.pool)
    check_placement(settings_, spec);
  if (!database.value("SELECT id FROM trials WHERE experiment = ? LIMIT 1", {experiment}).is_null())
    check_move(settings_, spec, old);
}

int64_t Controller::submit(const Submission& submission) {
  const Experiment spec = Experiment::from_document(submission.document);
  spec.check_runnable();
  check_placement(settings_, spec);
  Json columns = {{"owner", submission.owner},
                  {"name", experiment_name(spec)},
                  {"state", submission.is_paused ? "paused" : "running"},
                  {"document_json", spec.document},
                  {"origin_json", submission.origin},
                  {"created", store::now()}};
  if (!spec.metric.empty()) {
    const bool usual = !spec.is_built_in() || metrics::Goal::of(spec.metric).smaller_is_better;
    columns.update({{"metric", spec.metric}, {"smaller_is_better", spec.smaller_is_better.value_or(usual)}});
  }
  int64_t id = 0;
  guarded([&] {
    database_->transaction([&] {
      id = database_->insert("experiments", columns);
      fs::remove_all(home_.code(id));  // of a submission that was never committed
      if (!submission.code.empty()) fs::rename(submission.code, home_.code(id));
    });
    load(id);
  });
  return id;
}

void Controller::set_state(int64_t experiment, State state, bool kills) {
  guarded([&] {
    if (state == State::canceled && !searches_.contains(experiment)) return;
    SearchRun& search = under_way(experiment);
    if (search.state() == State::canceled && state != State::canceled)
      throw Conflict(fmt::format("experiment {} is being canceled.", experiment));
    search.set_state(state);
    for (const Trial& trial : search.trials() | std::views::values) {
      if (trial.state == State::running && trial.reason != Reason::none)
        schedule::leave_request(home_.attempt(trial.id, trial.attempt), kills);
    }
  });
}

void Controller::cancel_trial(int64_t experiment, int64_t trial, bool kills) {
  guarded([&] {
    editable(*database_, experiment);
    const auto search = searches_.find(experiment);
    if (search == searches_.end() || !search->second.trials().contains(trial)) return;
    Trial& own = search->second.trials().at(trial);
    search->second.ask_to_stop(own, Reason::cancel);
    if (own.state == State::running) schedule::leave_request(home_.attempt(own.id, own.attempt), kills);
  });
}

void Controller::edit(int64_t experiment, const Json& document) {
  const Experiment spec = Experiment::from_document(document);
  guarded([&] {
    const Json row = editable(*database_, experiment);
    spec.check_runnable();
    const Experiment old = Experiment::from_document(row["document"]);
    check_change(experiment, spec, old, *database_);
    const bool is_longer = changes_length(spec, old);
    if (!row["ended"].is_null() && (is_longer || spec.searcher.max_trials != old.searcher.max_trials))
      throw Conflict(fmt::format(
          "experiment {0} has ended. To take it further, give those keys to `hone experiment continue {0}`.",
          experiment));
    if ((is_longer || spec.resources.slots != old.resources.slots || spec.placement.pool != old.placement.pool) &&
        !database_
             ->value(
                 "SELECT id FROM trials WHERE (state = 'running' OR pending IS NOT NULL) AND experiment = ? LIMIT 1",
                 {experiment})
             .is_null())
      throw Conflict(
          "a trial's length, command, slots and pool cannot change while it runs. Pause the experiment first.");
    database_->transaction([&] {
      store_document(*database_, row, spec);
      if (!is_longer) return;
      for (const Json& trial :
           database_->rows("SELECT * FROM trials WHERE experiment = ? AND ended IS NULL", {experiment})) {
        requeue(*database_, trial, is_longer);
        database_->update("trials", trial["id"], {{"state", trial["state"]}});
      }
    });
    load(experiment);
    if (!searches_.contains(experiment) && spec.retention)
      apply_retention(home_, *database_, experiment, goal_of(row), *spec.retention);
  });
}

// Fetching the trials' files from object storage does not hold up the queue.
void Controller::reopen(int64_t experiment, const Json& document, bool retries_failures) {
  const Experiment spec = Experiment::from_document(document);
  spec.check_runnable();
  const std::unique_lock holding = storekeeper_.hold();
  const std::unique_ptr<store::Database> own = home_.connect();
  const Json row = editable(*own, experiment);
  if (row["ended"].is_null()) throw Conflict(fmt::format("experiment {} has not ended.", experiment));
  const Experiment old = Experiment::from_document(row["document"]);
  check_change(experiment, spec, old, *own);
  const bool is_longer = changes_length(spec, old);
  Json trials = Json::array();
  for (const Json& trial : own->rows("SELECT * FROM trials WHERE experiment = ?", {experiment})) {
    if (!is_longer && trial["state"] != "canceled" && !(retries_failures && trial["state"] == "failed")) continue;
    trials.push_back(trial);
    const Stored stored(home_, trial["id"]);
    if (!stored.exists() || settings_.pools.at(spec.placement.pool).has_pods()) continue;
    note_storage_change(home_, *own, trial["id"]);  // should it not be taken up after all
    stored.bring_back(Stored::shelf_of(stored.address(*own), settings_), system_user_of(*own, row));
  }
  guarded([&] {
    editable(*database_, experiment);
    database_->transaction([&] {
      store_document(*database_, row, spec);
      database_->update("experiments", experiment, {{"state", "running"}, {"ended", nullptr}, {"is_archived", false}});
      for (const Json& trial : trials) {
        requeue(*database_, trial, is_longer);
        fs::remove_all(home_.work(trial["id"]));
      }
    });
    load(experiment);
  });
}

// Marked first, so that the next start finishes what a crash interrupts. The slow part does not hold up the queue.
void Controller::remove(int64_t experiment) {
  guarded([&] {
    if (searches_.contains(experiment))
      throw Conflict(fmt::format("experiment {} has not ended. Cancel it first.", experiment));
    database_->update("experiments", experiment,
                      {{"state", "deleting"}, {"report_key", nullptr}, {"ended", store::now()}});
  });
  const std::unique_ptr<store::Database> database = home_.connect();
  for (const Json& trial : database->rows("SELECT id FROM trials WHERE experiment = ?", {experiment})) {
    note_storage_removal(home_, *database, trial["id"]);
    std::error_code ignored;  // a program may have made a folder that cannot be emptied
    fs::remove_all(home_.trial(trial["id"]), ignored);
    database->run("DELETE FROM trials WHERE id = ?", {trial["id"]});
  }
  fs::remove_all(home_.code(experiment));
  database->run("DELETE FROM experiments WHERE id = ?", {experiment});
}

void Controller::enable_slot(size_t slot, bool is_enabled) {
  guarded([&] {
    database_->run(is_enabled ? "DELETE FROM disabled_slots WHERE id = ?"
                              : "INSERT INTO disabled_slots VALUES (?) ON CONFLICT DO NOTHING",
                   {slot});
    is_enabled ? static_cast<void>(disabled_.erase(slot)) : static_cast<void>(disabled_.insert(slot));
  });
}

}  // namespace hone::control
