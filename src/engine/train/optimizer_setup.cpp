#include "engine/train/optimizer_setup.h"

#include <fmt/format.h>
#include <fnmatch.h>

#include "core/base/error.h"
#include "core/base/strings.h"
#include "engine/optim/rules.h"
#include "engine/train/every.h"

namespace hone::train {
namespace {

using Shape = optim::Schedule::Shape;

bool matches(const std::string& pattern, const optim::Piece& piece) {
  return fnmatch(pattern.c_str(), piece.name.c_str(), 0) == 0;
}

void check_group(const config::ParameterGroup& group, const std::vector<optim::Piece>& pieces, double peak) {
  for (const std::string& pattern : group.match) {
    if (std::ranges::any_of(pieces, [&](const optim::Piece& piece) { return matches(pattern, piece); })) continue;
    throw UserError(fmt::format(
        "trainer.parameter_groups: {} matches no trained weight. A pattern covers a whole name, such as {} or {}.",
        quote(pattern), pieces.front().name, pieces.back().name));
  }
  if (group.learning_rate.value_or(0) > 0 && peak == 0)
    throw UserError(
        "a parameter group's rate follows trainer.learning_rate's schedule, so that must be above 0. Give the other "
        "weights a group with a rate of 0.");
}

void assign_rates(optim::FlatParameters& parameters, const config::TrainerConfig& trainer) {
  const double peak = trainer.learning_rate.value_or(0);
  const std::vector<std::string> layers = parameters.layers();
  for (const config::ParameterGroup& group : trainer.parameter_groups) check_group(group, parameters.pieces(), peak);
  for (optim::Piece& piece : parameters.pieces()) {
    piece.rate_scale = std::pow(trainer.layer_decay, layers.end() - 1 - std::ranges::find(layers, piece.layer));
    const auto group = std::ranges::find_if(trainer.parameter_groups, [&](const config::ParameterGroup& g) {
      return std::ranges::any_of(g.match, [&](const std::string& pattern) { return matches(pattern, piece); });
    });
    if (group == trainer.parameter_groups.end()) continue;
    if (const std::optional<double> rate = group->learning_rate) piece.rate_scale = peak > 0 ? *rate / peak : 0;
    if (group->weight_decay) piece.weight_decay = group->weight_decay;
  }
}

Shape shape_of(const std::string& name) {
  static const std::map<std::string, Shape> shapes = {
      {"linear", Shape::linear},           {"constant", Shape::constant},     {"plateau", Shape::constant},
      {"polynomial", Shape::polynomial},   {"cosine", Shape::cosine},         {"inverse_sqrt", Shape::inverse_sqrt},
      {"exponential", Shape::exponential}, {"triangular", Shape::triangular}, {"tri_stage", Shape::tri_stage},
      {"one_cycle", Shape::one_cycle},     {"piecewise", Shape::piecewise}};
  return shapes.contains(name) ? shapes.at(name) : Shape::own;
}

double period_of(const config::Interval& period, int64_t steps_per_epoch) {
  if (period.is_none() || period.unit == config::Interval::Unit::seconds)
    throw UserError("trainer.schedule.period takes steps or epochs, so that a run can be repeated.");
  return std::max(1.0, Every(period, steps_per_epoch).in_steps());
}

}  // namespace

int64_t share_of(double share, int64_t steps) {
  return static_cast<int64_t>(std::ceil(share * static_cast<double>(steps) - 1e-9));
}

double automatic_rate(const std::string& optimizer, double adam_rate) {
  if (optimizer == "sgd") return 1e-2;
  if (optimizer == "adadelta") return 1;
  return optimizer == "adagrad" ? 10 * adam_rate : adam_rate;
}

std::unique_ptr<optim::Optimizer> make_optimizer(optim::FlatParameters& parameters, config::TrainerConfig& trainer,
                                                 const Program& program) {
  assign_rates(parameters, trainer);
  config::OptimizerConfig& c = trainer.optimizer;
  const auto eps = [&](double usual) { return *(c.eps = c.eps.value_or(usual)); };
  const auto by = [&](const UpdateRule& rule) {
    return std::make_unique<optim::ByRule>(parameters, rule, trainer.weight_decay);
  };
  if (const auto own = program.optimizers.find(c.name); own != program.optimizers.end())
    return std::make_unique<optim::ByRule>(parameters, own->second, trainer.weight_decay, /*is_elementwise=*/false);
  if (c.name == "adamw")
    return std::make_unique<optim::AdamW>(parameters,
                                          optim::AdamOptions{trainer.weight_decay, c.betas[0], c.betas[1], eps(1e-8)});
  if (c.name == "adam") return by(optim::adam(c.betas[0], c.betas[1], eps(1e-8)));
  if (c.name == "adagrad") return by(optim::adagrad(eps(1e-10)));
  if (c.name == "adadelta") return by(optim::adadelta(c.rho, eps(1e-6)));
  if (c.nesterov && c.momentum == 0)
    throw UserError("trainer.optimizer.nesterov needs trainer.optimizer.momentum above 0.");
  return by(optim::sgd(c.momentum, c.nesterov));
}

optim::Schedule make_schedule(const config::TrainerConfig& trainer, int64_t steps, int64_t steps_per_epoch,
                              const Program& program) {
  const config::ScheduleConfig& c = trainer.schedule;
  const Shape chosen = program.schedules.contains(c.name) ? Shape::own : shape_of(c.name);
  optim::Schedule s{chosen, trainer.learning_rate.value_or(0), share_of(trainer.warmup_ratio, steps), steps};
  const auto is = [&](Shape shape) { return s.shape == shape; };
  if (is(Shape::triangular) || is(Shape::piecewise) || is(Shape::one_cycle)) s.warmup_steps = 0;
  s.start_rate = c.start_rate.value_or(is(Shape::tri_stage) ? s.peak / 100 : is(Shape::one_cycle) ? s.peak / 25 : 0);
  s.min_rate = c.min_rate.value_or(is(Shape::tri_stage) ? s.peak / 100 : is(Shape::one_cycle) ? s.start_rate / 1e4 : 0);
  s.power = c.power;
  const int64_t usual_period = is(Shape::exponential) ? steps_per_epoch : std::max<int64_t>(1, steps - s.warmup_steps);
  s.period = c.period ? period_of(*c.period, steps_per_epoch) : static_cast<double>(usual_period);
  s.period_growth = c.period_growth;
  s.factor = c.factor.value_or(is(Shape::exponential) ? 0.95 : 1);
  s.staircase = c.staircase;
  s.hold_steps = share_of(c.hold_ratio, steps);
  s.rise_ratio = trainer.warmup_ratio;
  s.anneals_linearly = c.anneal == "linear";
  s.milestones = c.milestones;
  s.factors = c.factors;
  if (is(Shape::own)) s.own = program.schedules.at(c.name);

  if (s.min_rate > s.peak)
    throw UserError(
        fmt::format("trainer.schedule.min_rate is {}, which is above trainer.learning_rate ({}).", s.min_rate, s.peak));
  if (is(Shape::tri_stage) && s.min_rate == 0 && s.peak > 0)
    throw UserError("tri_stage falls exponentially, so trainer.schedule.min_rate must be above 0.");
  if (is(Shape::piecewise) &&
      (c.milestones.empty() || c.milestones.size() != c.factors.size() || !std::ranges::is_sorted(c.milestones))) {
    throw UserError(
        "piecewise needs rising trainer.schedule.milestones and as many factors, as in milestones=[0,100,500] and "
        "factors=[0,1,0].");
  }
  return s;
}

}  // namespace hone::train
