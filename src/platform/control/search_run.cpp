#include "platform/control/search_run.h"

#include <fcntl.h>
#include <fmt/format.h>

#include <ranges>

#include "core/base/compliance.h"
#include "core/base/process.h"
#include "core/base/strings.h"
#include "core/config/yaml.h"
#include "platform/control/checkpoints.h"
#include "platform/control/programs.h"
#include "platform/control/storekeeper.h"
#include "platform/control/webhooks.h"
#include "platform/files/confined.h"
#include "platform/schedule/attempt_files.h"

namespace hone::control {
namespace {

using Standing = search::Record::Status;
using Verdict = search::Searcher::Verdict;

std::vector<search::Record> records_of(store::Database& database, const Json& experiment) {
  std::vector<search::Record> records;
  for (const Json& row :
       database.rows("SELECT search_json FROM trials WHERE experiment = ? ORDER BY number", {experiment}))
    records.push_back(search::Record::from_json(row["search"]));
  return records;
}

// Hone's own trainer ends with its error, and Python with its exception.
std::string last_line(const fs::path& log) {
  const std::optional<File> file = files::open_inside(log.parent_path(), log.filename());
  if (!file) return "";
  const std::string tail = files::bytes_at(*file, std::max<int64_t>(0, file->size() - 2000), 2000);
  std::string_view line = trim(tail);
  line.remove_prefix(line.rfind('\n') + 1);
  if (line.starts_with("[node ")) line = trim(line.substr(line.find(']') + 1));
  if (line.starts_with(compliance::kPrefix)) line.remove_prefix(compliance::kPrefix.size());
  return printable(line, 500);
}

}  // namespace

SearchRun::SearchRun(const Home& home, store::Database& database, const Settings& settings, const Json& row)
    : home_(home),
      database_(database),
      settings_(settings),
      row_(row),
      state_(state_named(row["state"])),
      spec_(experiment::Experiment::from_document(row["document"])),
      searcher_(spec_.searcher, spec_.space, records_of(database, row["id"])),
      goal_(goal_of(row)) {
  for (const Json& trial : database.rows("SELECT * FROM trials WHERE experiment = ? AND ended IS NULL", {id()}))
    trials_.emplace(trial["id"], Trial::of(trial));
}

void SearchRun::save(const Trial& trial, Json more_columns) {
  more_columns["search_json"] = searcher_.record(trial.number).to_json();
  trial.save(database_, goal_, std::move(more_columns));
  has_changed_ = true;
}

int64_t SearchRun::waiting() const {
  return state_ != State::running
             ? 0
             : searcher_.openings() + std::ranges::count(trials_ | std::views::values, State::queued, &Trial::state);
}

// A trial is made when it gets its slots, so that its sampler knows all that it can.
Trial& SearchRun::begin_attempt(std::vector<size_t> slots) {
  auto next = std::ranges::find_if(trials_, [](const auto& entry) { return entry.second.state == State::queued; });
  database_.transaction([&] {
    if (next == trials_.end()) {
      Trial fresh{.number = searcher_.size(), .hyperparameters = searcher_.start()};
      fresh.id = database_.insert("trials", {{"experiment", id()},
                                             {"number", fresh.number},
                                             {"state", "queued"},
                                             {"search_json", "{}"},
                                             {"hyperparameters_json", fresh.hyperparameters},
                                             {"created", store::now()}});
      next = trials_.emplace(fresh.id, fresh).first;
    }
    Trial& trial = next->second;
    std::tie(trial.state, trial.reason, trial.slots) = std::tuple(State::running, Reason::none, std::move(slots));
    if (!pool()->is_local()) trial.pending = schedule::kBeingSubmitted;
    database_.insert("attempts", {{"trial", trial.id},
                                  {"number", ++trial.attempt},
                                  {"owner", row_["owner"]},
                                  {"slots", trial.slots.size()},
                                  {"began", store::now()}});
    save(trial);
  });
  return next->second;
}

// Its slots count as used from when its job starts.
void SearchRun::set_pending(Trial& trial, const std::string& reason) {
  if (trial.pending == reason) return;
  database_.transaction([&] {
    if (reason.empty())
      database_.run("UPDATE attempts SET began = ?, slots = ? WHERE trial = ? AND number = ?",
                    {store::now(), spec_.resources.slots, trial.id, trial.attempt});
    trial.pending = reason;
    save(trial);
  });
}

// Which metric suits the data is for the trainer to say.
void SearchRun::learn_goal(const Trial& trial) {
  config::Budget budget;
  const config::Node stored = config::parse_yaml(
      files::read_inside(home_.run(trial.id), "config.yaml", 1 << 24).value_or(""), "config.yaml", budget);
  const config::Node* metric = stored.find("trainer") != nullptr ? stored.find("trainer")->find("metric") : nullptr;
  if (metric == nullptr || !metric->is_text()) return;
  goal_ = {"validation_" + metric->text,
           spec_.smaller_is_better.value_or(metrics::Goal::of(metric->text).smaller_is_better)};
  database_.update("experiments", id(), {{"metric", goal_->metric}, {"smaller_is_better", goal_->smaller_is_better}});
}

bool SearchRun::follow(Trial& trial) {
  Follower follower(database_, home_.run(trial.id), trial, settings_.most_points);
  if (!follower.has_news()) return true;
  bool has_more = false;
  database_.transaction([&] {
    if (!goal_) learn_goal(trial);
    has_more = follower.read(
        goal_, [&](const MetricRecord& record, int64_t step) { return judge(trial, record, step, follower.state()); });
    save(trial);
  });
  return !has_more;
}

std::optional<double> SearchRun::time_of(const MetricRecord& record, int64_t step, const Json& run) const {
  const std::string& unit = spec_.time_metric;
  if (spec_.is_built_in()) {
    const Json total = run.value("total_steps", Json());
    return total.is_number() ? static_cast<double>(step) / total.get<double>() * spec_.searcher.max_time.value_or(1)
                             : 0;
  }
  if (const std::optional<double> own = record.find(unit)) return own;
  return record.find(unit == "batches" || unit == "steps" || unit == "steps_completed" ? "step"
                     : unit == "epochs"                                                ? "epoch"
                                                                                       : unit);
}

// A trial that has its full length is left to end by itself, unless it goes on.
bool SearchRun::judge(Trial& trial, const MetricRecord& record, int64_t step, const Json& run) {
  if (trial.finished_step && step > *trial.finished_step &&
      (record.find("step") || time_of(record, step, run) > spec_.searcher.max_time)) {
    trial.ask_to_stop(Reason::finish);
    return false;
  }
  const std::optional<double> value = goal_ ? record.find(goal_->metric) : std::nullopt;
  if (!goal_ || !value) return true;
  const std::optional<double> time = time_of(record, step, run);
  if (!time && spec_.searcher.halves()) {
    trial.error = fmt::format("it reports {} without {}, which the searcher goes by.", quote(goal_->metric),
                              quote(spec_.time_metric));
    trial.ask_to_stop(Reason::fault);
  }
  // Early on, many trials predict one class and so have one accuracy. If they all tied, none would be stopped.
  const double loss = spec_.is_built_in() ? record.find("validation_loss").value_or(0) : 0;
  const Verdict verdict =
      searcher_.report(trial.number, time.value_or(0), goal_->smaller_is_better ? *value : -*value, loss);
  if (verdict == Verdict::finished) trial.finished_step = step;
  if (verdict == Verdict::wait) trial.ask_to_stop(Reason::wait);
  if (verdict == Verdict::stop) trial.ask_to_stop(Reason::stop);
  return true;
}

bool SearchRun::has_saved(const Trial& trial) const {
  const std::vector<SavedCheckpoint> saved = checkpoints_of(home_, trial.id);
  std::error_code gone;
  return !saved.empty() &&
         fs::last_write_time(home_.run(trial.id) / "checkpoints" / saved.back().name, gone) >
             fs::last_write_time(home_.attempt(trial.id, trial.attempt) / schedule::kJobScriptFile, gone);
}

State SearchRun::state_after(Trial& trial, const schedule::Status& ending, bool is_disk_full) const {
  using Loss = schedule::Status::Loss;
  static const std::map<Reason, State> decided = {{Reason::wait, State::paused},
                                                  {Reason::stop, State::stopped},
                                                  {Reason::finish, State::completed},
                                                  {Reason::fault, State::failed},
                                                  {Reason::cancel, State::canceled}};
  if (decided.contains(trial.reason)) return decided.at(trial.reason);
  if (!spec_.is_built_in() && files::open_inside(home_.run(trial.id), kInvalidFile)) {
    const std::string why = last_line(home_.run(trial.id) / kInvalidFile);
    trial.error = fmt::format("its hyperparameters are invalid{}{}", why.empty() ? "." : ": ", why);
    return State::failed;
  }
  const bool ended_well = ending.phase == schedule::Status::Phase::ended && ending.exit_status == 0;
  // Hone's own trainer has its test set and report still to do after its last validation, and never exits with 0 early.
  if (spec_.is_built_in() ? ended_well
                          : trial.finished_step || (ended_well && !ending.was_asked &&
                                                    !files::open_inside(home_.run(trial.id), kInterruptedFile)))
    return State::completed;
  const State again = state_ == State::paused ? State::paused : State::queued;
  if (trial.reason != Reason::none || is_disk_full) return again;
  if (ending.loss == Loss::preempted || (ending.loss == Loss::timed_out && has_saved(trial))) return again;

  const std::string said = last_line(home_.log(trial.id));
  const bool is_own_fault = spec_.is_built_in() && ending.loss == Loss::none;
  trial.error = is_own_fault && said.starts_with("error: ")
                    ? said.substr(7)
                    : fmt::format("it {}.{}{}", ending.cause, said.empty() ? "" : " Its last line: ", said);
  const Json run = is_own_fault ? run_state(home_.run(trial.id)) : Json::object();
  trial.has_diverged = trial.has_diverged || (run.value("status", Json()) == "failed" && run.contains("steps"));
  const bool would_recur = ending.loss == Loss::refused ||
                           (is_own_fault && (ending.exit_status == Failure::kBadInput || trial.has_diverged));
  if (would_recur || trial.restarts >= spec_.max_restarts) return State::failed;
  ++trial.restarts;
  return again;
}

void SearchRun::conclude(Trial& trial, const schedule::Status& ending, bool is_disk_full) {
  database_.transaction([&] {
    database_.run("UPDATE attempts SET ended = ?, exit_status = ? WHERE trial = ? AND number = ?",
                  {store::now(), ending.exit_status, trial.id, trial.attempt});
    database_.run("DELETE FROM tokens WHERE trial = ?", {trial.id});
    trial.slots.clear();
    trial.pending.clear();
    move_to(trial, state_after(trial, ending, is_disk_full));
  });
  if (ending.loss == schedule::Status::Loss::none || trial.reason != Reason::none || is_disk_full) return;
  File log(home_.log(trial.id), O_WRONLY | O_APPEND);
  schedule::append_to_log(log, fmt::format("[hone: the trial {}]\n", ending.cause), settings_.most_log_mib << 20);
}

void SearchRun::move_to(Trial& trial, State state) {
  trial.state = state;
  if (state < State::completed) return save(trial);
  if (state != State::failed) trial.error.clear();
  if (state == State::completed && !trial.metric && !trial.has_diverged && goal_ && !spec_.is_built_in())
    trial.warning = fmt::format("it never reported {}, so it cannot be the best.", quote(goal_->metric));
  searcher_.set_status(trial.number,
                       state == State::completed || state == State::stopped ? Standing::ended : Standing::failed);
  note_storage_change(home_, database_, trial.id);
  save(trial, {{"ended", store::now()}});
  is_tidy_ = false;
}

void SearchRun::ask_to_stop(Trial& trial, Reason reason) {
  if (trial.state >= State::completed) return;
  trial.ask_to_stop(reason);
  if (trial.reason == Reason::cancel) searcher_.set_status(trial.number, Standing::failed);
  if (trial.state == State::running) return save(trial);
  move_to(trial, reason == Reason::cancel ? State::canceled : reason == Reason::stop ? State::stopped : State::paused);
}

void SearchRun::set_state(State state) {
  database_.transaction([&] {
    database_.update("experiments", id(), {{"state", name_of(state_ = state)}});
    has_changed_ = true;
    for (Trial& trial : trials_ | std::views::values) {
      if (state != State::running) {
        ask_to_stop(trial, state == State::paused ? Reason::pause : Reason::cancel);
      } else if (trial.state == State::paused && trial.reason != Reason::wait) {
        move_to(trial, State::queued);
      }
    }
  });
}

// It may have run on for a while before it stopped. Those records count now.
void SearchRun::promote(Trial& trial) {
  const Verdict verdict = searcher_.promote(trial.number);
  if (verdict == Verdict::stop) ask_to_stop(trial, Reason::stop);
  if (verdict != Verdict::go_on) return;
  trial.reason = Reason::preempt;
  if (trial.state == State::running) return save(trial);
  database_.transaction([&] {
    while (!follow(trial)) {
    }
    move_to(trial, state_after(trial, {schedule::Status::Phase::unstarted}, /*is_disk_full=*/false));
  });
}

bool SearchRun::advance() {
  if (!std::exchange(has_changed_, false)) return false;
  for (Trial& trial : trials_ | std::views::values) {
    if (trial.reason == Reason::wait) promote(trial);
  }
  std::erase_if(trials_, [&](const auto& entry) {
    if (std::error_code ignored; entry.second.state >= State::completed && entry.second.state != State::failed)
      fs::remove_all(home_.work(entry.first), ignored);
    return entry.second.state >= State::completed;
  });
  if (!std::exchange(is_tidy_, true) && spec_.retention)
    apply_retention(home_, database_, id(), goal_, *spec_.retention);
  if (!trials_.empty() || (state_ != State::canceled && searcher_.openings() > 0)) return false;
  end();
  return true;
}

void SearchRun::end() {
  const auto has = [&](const std::string& states) {
    return !database_
                .value(fmt::format("SELECT id FROM trials WHERE state IN ({}) AND experiment = ? LIMIT 1", states),
                       {id()})
                .is_null();
  };
  if (state_ != State::canceled)
    state_ = has("'completed', 'stopped'") ? State::completed : has("'canceled'") ? State::canceled : State::failed;
  database_.transaction([&] {
    database_.update("experiments", id(), {{"state", name_of(state_)}, {"ended", store::now()}});
    announce_end(home_, database_, id());
  });
}

}  // namespace hone::control
