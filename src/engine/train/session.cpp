#include "engine/train/session.h"

#include <fmt/format.h>

#include "core/base/log.h"
#include "core/base/process.h"
#include "core/base/strings.h"
#include "core/config/public_keys.h"
#include "core/config/yaml.h"
#include "engine/dist/sharing.h"
#include "engine/train/fault.h"
#include "engine/train/optimizer_setup.h"
#include "engine/train/stored_state.h"

namespace hone::train {
namespace {

std::optional<Privacy> make_privacy(const Plan& plan, const run::RunFolder* folder) {
  if (!plan.privacy) return std::nullopt;
  return Privacy(*plan.privacy, dist::of_first(folder != nullptr ? Privacy::stored_key(folder->privacy_key()) : ""));
}

LoopOptions with_privacy(LoopOptions options, const std::optional<Privacy>& privacy) {
  options.privacy = privacy ? &*privacy : nullptr;
  return options;
}

// What a checkpoint records of its run, for resuming to compare.
BigJson identity_of(const config::Config& config, const Job& job) {
  return {{"config", config::to_json(config)}, {"data", job.brief().data}, {"classes", job.brief().classes}};
}

}  // namespace

bool scoring_goes_on(std::string_view set, size_t done, size_t rows) {
  log::progress(set, static_cast<double>(done) / static_cast<double>(rows), fmt::format("{}/{} rows", done, rows));
  return StopSignals::received() == 0;
}

Session::Session(const config::Config& config, Job& job, const Plan& plan, const Program& program,
                 run::RunFolder* folder)
    : config_(config),
      job_(job),
      plan_(plan),
      folder_(folder),
      privacy_(make_privacy(plan, folder)),
      loop_(job.objective(), *plan.optimizer, with_privacy(plan.loop, privacy_), timeline_),
      time_limit_({config.trainer.time_limit, plan.steps_per_epoch}),
      early_stopping_(plan.goal, config.trainer.patience, config.trainer.min_improvement),
      history_(folder, {config.trainer.log_every, plan.steps_per_epoch}),
      progress_(plan.loop.steps, job.brief().unit),
      validation_(plan.goal, {config.trainer.eval_every, plan.steps_per_epoch}, history_,
                  {[this] { return score(); },
                   [this] {
                     save_model();
                     job_.keep_scored();
                   }},
                  config.trainer.eval_on_start) {
  declare_model(job.objective(), state_);
  plan.optimizer->declare(state_.under("optimizer"));
  if (plan.shards) plan.shards->declare(state_.under("optimizer"));
  loop_.declare(state_.under("loop"));
  job.declare(state_.under("task"));

  if (config.trainer.ema_decay > 0) add("average", average_.emplace(*plan.parameters, config.trainer.ema_decay));
  if (config.trainer.schedule.name == "plateau") add("plateau", plateau_.emplace(plan.goal, config.trainer.schedule));
  for (const auto& [name, callback] : program.callbacks)
    add("callbacks/" + name, own_callbacks_.emplace_back(*callback));
  add("time_limit", time_limit_);
  add("early_stopping", early_stopping_);
  add("history", history_);
  if (const config::Interval every = config.logging.stats_every; !every.is_none())
    add("statistics", statistics_.emplace(*plan.parameters, timeline_, Every(every, plan.steps_per_epoch), history_));
  if (const config::Interval every = config.logging.histograms_every;
      config.logging.tensorboard && !every.is_none() && folder != nullptr)
    callbacks_.push_back(
        &histograms_.emplace(*plan.parameters, Every(every, plan.steps_per_epoch), plan.loop.steps, *folder));
  add("progress", progress_);
  if (!job.brief().validation_sets.empty()) add("validation", validation_);
  callbacks_.push_back(&history_);  // again, for a step that validation has made the last
  add_checkpoints();
  validation_.listeners = callbacks_;
  for (const double share : config.trainer.eval_at)
    validation_.more_steps.push_back(std::max<int64_t>(1, share_of(share, plan.loop.steps)));
}

void Session::add_checkpoints() {
  if (folder_ == nullptr) {
    if (plan_.shards) add("checkpoints", shard_sender_.emplace(*plan_.shards));
    return;
  }
  const Checkpoints::Setting setting{config_.checkpoint,
                                     plan_.steps_per_epoch,
                                     plan_.goal,
                                     identity_of(config_, job_),
                                     [this] { return !trial().empty(); },
                                     plan_.shards.get()};
  Checkpoints& checkpoints = checkpoints_.emplace(setting, state_, *folder_, timeline_);
  add("checkpoints", checkpoints);
  loop_.on_out_of_memory([&checkpoints] {
    const bool frees_memory = checkpoints.holds_copy();
    checkpoints.finish();
    return frees_memory;
  });
}

void Session::add(const std::string& name, Callback& callback) {
  callback.attach(job_.objective().module(), state_.under(name));
  callbacks_.push_back(&callback);
}

void Session::resume(const run::Checkpoint* checkpoint) {
  if (checkpoint != nullptr) restore(state_, *checkpoint);
  dist::wait_for_all();
  Tensors tensors = tensors_of(state_);
  if (plan_.shards) {
    std::erase_if(tensors, [&](const auto& entry) { return plan_.shards->holds(entry.second); });
    plan_.shards->deal_out();
  }
  dist::broadcast(tensors);
  share_variables(state_);
}

// The first set's metrics under their own names, and each named set's as NAME_METRIC.
std::optional<Metrics> Session::score() {
  const Timeline::Scope scope(timeline_, "validation");
  const Average::InUse averaged(average_);
  const std::vector<std::string>& sets = job_.brief().validation_sets;
  for (const at::Tensor& buffer : job_.objective().module().buffers()) {
    if (buffer.defined()) dist::broadcast(buffer);  // batch norm's differ, and rank 0's are exported
  }
  Metrics all;
  for (size_t set = 0; set < sets.size(); ++set) {
    const std::optional<Metrics> scores = job_.score(set);
    if (!scores) return std::nullopt;
    for (const auto& [metric, value] : *scores) {
      if (set == 0) all[metric] = value;
      if (const std::optional<std::string> named = metric_of_named_set(sets[set], metric)) all[*named] = value;
    }
  }
  return metrics_from(BigJson::parse(dist::of_first(json_line(run::to_json(all)))));
}

void Session::save_model() {
  if (folder_ == nullptr) return;
  const Timeline::Scope scope(timeline_, "export");
  const Average::InUse averaged(average_);
  write_folder_atomically(folder_->model(), [&](const fs::path& staged) { job_.save_model(staged); });
}

// Tries the weights on one example. Says what is wrong if the loss is not finite.
std::string Session::trial() {
  Objective& objective = job_.objective();
  const int64_t first_example[] = {0};
  const std::any batch = objective.collate({first_example});
  const auto is_finite = [&] {
    return std::ranges::all_of(objective.summed_losses(batch),
                               [](const at::Tensor& loss) { return loss.isfinite().item<bool>(); });
  };
  const Evaluating evaluating(objective.module());
  return is_finite() ? "" : forward_fault(objective.weights(), is_finite);
}

std::string Session::stopped_by() const {
  if (loop_.step().number >= plan_.loop.steps || !loop_.step().is_finite()) return "";
  if (early_stopping_.wants_stop()) return "trainer.patience";
  if (time_limit_.wants_stop()) return "trainer.time_limit";
  return std::ranges::any_of(callbacks_, &Callback::wants_stop) ? "callback" : "";
}

std::string Session::failure(const std::string& divergence) {
  if (!checkpoints_) return "";
  const std::string& unsaved = checkpoints_->finish();
  if (divergence.empty()) return unsaved;
  const std::optional<int64_t> newest = checkpoints_->newest();
  return fmt::format("training diverged: at step {} {}. Lower trainer.learning_rate (now {:.3g}){}.{}",
                     loop_.step().number, divergence, plan_.loop.schedule.peak,
                     plan_.loop.precision == at::kHalf ? ", or use trainer.precision=bf16, which has fp32's range" : "",
                     newest ? fmt::format(" The checkpoint of step {} is kept.", *newest) : "");
}

Json Session::run() {
  if (config_.logging.trace && folder_ != nullptr) {
    const int64_t attempt = folder_->state().at("attempt");
    timeline_.trace_to(folder_->path() / (attempt == 1 ? "trace.json" : fmt::format("trace-{}.json", attempt)));
  }
  loop_.run(callbacks_);
  const Step& last = loop_.step();
  const std::string diverged = last.is_finite() ? trial() : loop_.fault();
  const std::string error = failure(diverged);
  if (!validation_.has_best() && diverged.empty() && last.number > 0) save_model();
  dist::wait_for_all();
  const bool has_model = dist::any(dist::is_first() && diverged.empty() && last.number > 0);
  conclusion_ = job_.conclude(folder_, validation_.has_best(), has_model);
  if (folder_ == nullptr) return {};
  if (!conclusion_.test.empty()) history_.add(last, conclusion_.test, "test_");

  Json metrics = {{"train_loss", json_number(progress_.recent_loss())}};
  if (privacy_) metrics["epsilon"] = json_number(privacy_->epsilon(last.number));
  metrics.update(run::to_json(validation_.best_scores(), "validation_"));
  metrics.update(run::to_json(conclusion_.test, "test_"));
  const std::string status = !diverged.empty() ? "failed" : dist::stop_signal() != 0 ? "canceled" : "completed";
  report(status, has_model);
  Json result = {{"status", status},
                 {"steps", last.number},
                 {"best_step", validation_.has_best() ? Json(validation_.best_step()) : Json()},
                 {"metrics", metrics}};
  if (!stopped_by().empty()) result["stopped_by"] = stopped_by();
  if (!error.empty()) result["error"] = error;
  return result;
}

void Session::report(const std::string& status, bool has_model) {
  const char* opening = status == "failed" ? "Failed after" : status == "canceled" ? "Stopped after" : "Trained for";
  std::string kept = has_model ? "the last model is kept" : "no model is kept";
  if (validation_.has_best()) kept = fmt::format("the model of step {} is kept", validation_.best_step());
  const std::string summary = fmt::format("{} {} in {} at {}{}; {}.", opening, count_of(loop_.step().number, "step"),
                                          format_duration(loop_.step().seconds), progress_.speed(),
                                          stopped_by().empty() ? "" : ", ended by " + stopped_by(), kept);
  const std::string curves[] = {"train_loss", "validation_loss", "validation_" + plan_.goal.metric, "learning_rate",
                                "grad_norm"};
  run::Report whole{config_.name,
                    summary,
                    plan_.goal.metric,
                    plan_.facts,
                    folder_->read_curves({std::begin(curves), std::end(curves)}),
                    conclusion_.splits,
                    config::to_yaml(config::public_keys(config::to_json(config_)))};
  if (config_.logging.compliant) run::remove_data(whole);
  folder_->write("report.html", run::render(whole));
  folder_->write("report.json", json_line(run::to_json(whole)));
  log::info(summary);
  if (status == "canceled" && checkpoints_ && checkpoints_->newest())
    log::info(fmt::format("To go on: {} train --resume {}", program_invocation_short_name, folder_->path().string()));
}

}  // namespace hone::train
