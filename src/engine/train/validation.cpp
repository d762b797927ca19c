#include "engine/train/validation.h"

#include <fmt/format.h>

#include "core/base/log.h"

namespace hone::train {

bool beats(const metrics::Goal& goal, const Metrics& scores, const Metrics& other) {
  const double own = scores.at(goal.metric);
  const double theirs = other.at(goal.metric);
  return goal.is_better(own, theirs) ||
         (!goal.is_better(theirs, own) && metrics::Goal::of("loss").is_better(scores.at("loss"), other.at("loss")));
}

void Validation::attach(torch::nn::Module& /*model*/, const State& state) {
  state.add("latest_step", &latest_step_);
  state.add("best_step", &best_step_);
  state.add("best_scores", &best_scores_);
}

void Validation::before_training(const Step& step) {
  if (step.number == 0 ? on_start_ : is_due(step) && latest_step_ != step.number) validate(step);
}

void Validation::after_step(const Step& step) {
  if (is_due(step) && step.is_finite()) validate(step);
}

void Validation::validate(const Step& step) {
  const std::optional<Metrics> scores = hooks_.score();
  if (!scores) return;
  latest_step_ = step.number;
  history_.add(step, *scores, "validation_");
  const bool best =
      step.number > 0 && std::isfinite(scores->at("loss")) && (!has_best() || beats(goal_, *scores, best_scores_));
  if (best) {
    hooks_.keep();
    best_step_ = step.number;
    best_scores_ = *scores;
  }
  log::info(fmt::format("epoch {:<5} validation  {}{}", format_epochs(step.epoch), format_metrics(*scores),
                        best ? "  (best)" : ""));
  for (Callback* listener : listeners) listener->after_validation(step, *scores);
}

}  // namespace hone::train
