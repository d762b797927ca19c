#include "engine/train/plan.h"

#include <fmt/format.h>

#include "core/base/error.h"
#include "core/base/log.h"
#include "core/base/strings.h"
#include "core/data/sampler.h"
#include "engine/dist/world.h"
#include "engine/train/logging.h"
#include "engine/train/optimizer_setup.h"

namespace hone::train {
namespace {

// docs/training.md gives the reason.
double automatic_epochs(int64_t steps_per_epoch) {
  constexpr double kWantedSteps = 1000;
  return std::clamp(std::ceil(kWantedSteps / static_cast<double>(steps_per_epoch)), 3.0, 10.0);
}

int64_t count_steps(config::TrainerConfig& trainer, int64_t steps_per_epoch) {
  if (trainer.max_steps && trainer.epochs) log::warn("trainer.max_steps is set, so trainer.epochs has no effect.");
  if (!trainer.max_steps && !trainer.epochs) trainer.epochs = automatic_epochs(steps_per_epoch);
  return trainer.max_steps.value_or(std::max<int64_t>(1, share_of(trainer.epochs.value_or(0), steps_per_epoch)));
}

metrics::Goal choose_goal(config::TrainerConfig& trainer, const Job::Brief& brief) {
  std::string metric = trainer.metric.value_or(brief.default_metric);
  if (metric.starts_with(kValidationPrefix)) metric.erase(0, kValidationPrefix.size());
  std::vector<std::string> names = brief.metrics;
  for (const std::string& set : brief.validation_sets) {
    for (const std::string& name : brief.metrics) {
      if (const std::optional<std::string> named = metric_of_named_set(set, name)) names.push_back(*named);
    }
  }
  if (std::ranges::count(names, metric) == 0)
    throw UserError(fmt::format("trainer.metric is {}, but this task has the metrics {}.", quote(metric), join(names)));
  trainer.metric = metric;
  return {metric, trainer.smaller_is_better.value_or(metrics::Goal::of(metric).smaller_is_better)};
}

void check_needs_validation(const config::Config& config) {
  for (const auto& [is_set, key] : {std::pair{config.trainer.patience > 0, "trainer.patience"},
                                    {config.trainer.schedule.name == "plateau", "trainer.schedule=plateau"},
                                    {config.trainer.eval_on_start, "trainer.eval_on_start"},
                                    {!config.trainer.eval_at.empty(), "trainer.eval_at"},
                                    {config.checkpoint.keep_best > 0, "checkpoint.keep_best"}}) {
    if (is_set)
      throw UserError(
          fmt::format("{} needs a validation set, and this run has none. Give one, or leave the key out.", key));
  }
}

std::optional<std::string> batch_statistics(const torch::nn::Module& module) {
  for (const auto& buffer : module.named_buffers()) {
    if (buffer.key().ends_with("running_mean") && buffer.value().defined()) return buffer.key();
  }
  return std::nullopt;
}

void check_private(const config::Config& config, const torch::nn::Module& module) {
  const auto refuse = [](std::string_view fault) { throw UserError(fmt::format("private training {}.", fault)); };
  if (config.trainer.clip_per_example == 0) refuse("needs trainer.clip_per_example above 0");
  if (config.trainer.precision == "fp16")
    refuse("cannot use fp16, whose loss scale follows the data. Use bf16 or fp32");
  if (config.trainer.exchange_precision != "fp32")
    refuse("must add its noise to exact sums. Leave trainer.exchange_precision out");
  if (!config.data.shuffle) refuse("draws its batches at random. Leave data.shuffle out");
  if (const std::optional<std::string> name = batch_statistics(module))
    refuse(
        fmt::format("cannot protect the statistics in {}. Use a model with a layer or group norm in place of batch "
                    "norm, such as vit",
                    *name));
}

void warn_of_batch_norm(const Objective& objective, const LoopOptions& loop) {
  const int64_t tokens = objective.tokens(0) * std::min(loop.batch_size, objective.examples());
  if (!batch_statistics(objective.module())) return;
  if (dist::size() > 1)
    return log::warn("batch norm sees only its own rank's examples, so the result depends on the number of processes.");
  if (loop.least_micro_batches == 1 && tokens <= loop.micro_batch_tokens) return;
  log::warn(
      fmt::format("batch norm sees one micro-batch at a time, so cutting updates up changes the result. To keep them "
                  "whole, set trainer.micro_batch_tokens={} and no accumulation.",
                  tokens));
}

PrivacyOptions plan_privacy(config::PrivacyConfig& config, int64_t examples, const LoopOptions& loop,
                            run::Facts& facts) {
  PrivacyOptions options{examples, loop.batch_size, 0,
                         config.delta.value_or(std::min(1e-5, 0.1 / static_cast<double>(examples)))};
  options.noise_multiplier = config.noise_multiplier ? *config.noise_multiplier
                                                     : metrics::noise_for(config.epsilon.value_or(0), options.delta,
                                                                          options.sample_rate(), loop.steps);
  const double epsilon =
      metrics::PrivacyAccountant(options.sample_rate(), options.noise_multiplier).epsilon(loop.steps, options.delta);
  if (config.epsilon && epsilon > *config.epsilon) {
    throw UserError(
        fmt::format("{} with privacy.noise_multiplier={:.4g} spend an epsilon of {:.4g}, and privacy.epsilon is {}. "
                    "Train for fewer, or raise it.",
                    count_of(loop.steps, "step"), options.noise_multiplier, epsilon, *config.epsilon));
  }
  config.noise_multiplier = options.noise_multiplier;
  config.delta = options.delta;
  facts.emplace_back(
      "privacy",
      fmt::format("epsilon {:.3g} at delta {:.3g}, for the weights alone; noise {:.3g}, examples clipped to {:.3g}",
                  epsilon, options.delta, options.noise_multiplier, loop.clip_per_example));
  return options;
}

LoopOptions loop_options(config::Config& config, int64_t steps_per_epoch, const Runtime& runtime,
                         const Program& program) {
  config::TrainerConfig& trainer = config.trainer;
  const int64_t steps = count_steps(trainer, steps_per_epoch);
  const double clip_per_example = trainer.clip_per_example.value_or(config.privacy.is_on() ? 1 : 0);
  const double clip_norm = trainer.clip_norm.value_or(clip_per_example > 0 ? 0 : 1);
  trainer.clip_per_example = clip_per_example;
  trainer.clip_norm = clip_norm;
  trainer.micro_batch_tokens = runtime.micro_batch_tokens;
  if (trainer.ema_decay > 0 && std::pow(trainer.ema_decay, steps) > 0.1) {
    log::warn(fmt::format("after {}, the first weights are still {:.0f}% of the average. Lower trainer.ema_decay.",
                          count_of(steps, "step"), 100 * std::pow(trainer.ema_decay, steps)));
  }
  return {.steps = steps,
          .batch_size = config.data.batch_size,
          .seed = static_cast<uint64_t>(config.seed),
          .shuffle = config.data.shuffle,
          .schedule = make_schedule(trainer, steps, steps_per_epoch, program),
          .clip_norm = clip_norm,
          .least_micro_batches = trainer.gradient_accumulation_steps.value_or(1),
          .micro_batch_tokens = runtime.micro_batch_tokens,
          .precision = runtime.number_type(),
          .stochastic_rounding = trainer.stochastic_rounding && runtime.number_type() == at::kBFloat16,
          .loss_scale = runtime.number_type() == at::kHalf
                            ? optim::LossScale(trainer.loss_scale.initial, trainer.loss_scale.window)
                            : optim::LossScale(),
          .clip_per_example = clip_per_example,
          .exchange_precision = trainer.exchange_precision == "bf16" ? at::kBFloat16 : at::kFloat};
}

std::string describe_schedule(const config::TrainerConfig& trainer, const LoopOptions& loop, int64_t steps_per_epoch) {
  const std::string epochs = format_epochs(static_cast<double>(loop.steps) / static_cast<double>(steps_per_epoch));
  return fmt::format("{} {}, {} of {}, {} at {:.3g}, {} after {} of warm-up", epochs,
                     epochs == "1" ? "epoch" : "epochs", count_of(loop.steps, "step"), count_of(loop.batch_size, "row"),
                     trainer.optimizer.name == "adamw" ? "AdamW" : trainer.optimizer.name, loop.schedule.peak,
                     trainer.schedule.name, count_of(loop.schedule.warmup_steps, "step"));
}

}  // namespace

Plan Plan::make(config::Config& config, Job& job, const Runtime& runtime, const Program& program) {
  const Objective& objective = job.objective();
  config::TrainerConfig& trainer = config.trainer;
  if (job.brief().validation_sets.empty()) check_needs_validation(config);
  if (!trainer.learning_rate) trainer.learning_rate = automatic_rate(trainer.optimizer.name, job.brief().adam_rate);

  Plan plan{.steps_per_epoch = data::Sampler::steps_per_epoch(objective.examples(), config.data.batch_size),
            .facts = job.brief().facts};
  plan.goal = choose_goal(trainer, job.brief());
  plan.loop = loop_options(config, plan.steps_per_epoch, runtime, program);
  plan.parameters =
      std::make_unique<optim::FlatParameters>(optim::trainable_parameters(objective.module()), objective.weights());
  plan.optimizer = make_optimizer(*plan.parameters, trainer, program);
  if (trainer.shard_optimizer && dist::size() > 1) plan.shards = std::make_unique<dist::Shards>(*plan.optimizer);
  plan.loop.shards = plan.shards.get();

  const LoopOptions& loop = plan.loop;
  for (auto& [name, fact] : plan.facts) {
    if (!job.brief().validation_sets.empty() && name == job.brief().validation_sets.front())
      fact += fmt::format("; {} picks the best model", plan.goal.metric);
  }
  plan.facts.emplace_back("schedule", describe_schedule(trainer, loop, plan.steps_per_epoch));
  if (config.privacy.is_on()) {
    check_private(config, objective.module());
    plan.privacy = plan_privacy(config.privacy, objective.examples(), loop, plan.facts);
  }
  warn_of_batch_norm(objective, loop);
  plan.facts.emplace_back("compute", runtime.summary());
  return plan;
}

}  // namespace hone::train
