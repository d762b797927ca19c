#include "engine/commands/changed_keys.h"

#include <fmt/format.h>

#include <algorithm>

#include "core/base/compliance.h"
#include "core/base/error.h"
#include "core/base/files.h"
#include "core/base/log.h"
#include "core/base/strings.h"

namespace hone::commands {
namespace {

// The data is compared by content, so its files may move.
constexpr std::string_view kUncompared[] = {"output", "data.train", "data.validation", "data.test"};
constexpr std::string_view kFixed[] = {"seed",
                                       "task",
                                       "model",
                                       "data",
                                       "generate",
                                       "distill.layers",
                                       "privacy.noise_multiplier",
                                       "privacy.delta",
                                       "trainer.optimizer.name",
                                       "trainer.metric",
                                       "trainer.smaller_is_better",
                                       "trainer.loss",
                                       "trainer.class_weights",
                                       "trainer.label_smoothing",
                                       "trainer.clip_per_example"};
// These leave the updates as they are.
constexpr std::string_view kHarmless[] = {"name",
                                          "checkpoint.every",
                                          "checkpoint.keep_last",
                                          "checkpoint.keep_best",
                                          "checkpoint.keep_every",
                                          "logging",
                                          "privacy.epsilon",
                                          "trainer.time_limit",
                                          "trainer.threads",
                                          "trainer.processes",
                                          "trainer.launcher",
                                          "trainer.shard_optimizer",
                                          "trainer.silence_timeout",
                                          "trainer.wait_timeout",
                                          "max_restarts",
                                          "trainer.log_every",
                                          "trainer.patience",
                                          "trainer.gradient_accumulation_steps",
                                          "trainer.micro_batch_tokens",
                                          "trainer.activation_checkpointing"};

bool is_among(std::span<const std::string_view> sections, const std::string& key) {
  return std::ranges::any_of(
      sections, [&](std::string_view section) { return (key + ".").starts_with(std::string(section) + "."); });
}

struct Change {
  std::string key;
  std::string words;
};

std::vector<Change> changes(config::Config before, config::Config now) {
  const config::Schema old_keys = config::schema_of(before);
  const config::Schema new_keys = config::schema_of(now);
  std::vector<Change> found;
  for (size_t i = 0; i < new_keys.options().size(); ++i) {
    const std::string& key = new_keys.options()[i].key;
    const BigJson was = old_keys.options()[i].get();
    const BigJson is = new_keys.options()[i].get();
    const auto shown = [](const BigJson& value) -> std::string {
      if (value.is_number_float()) return fmt::format("{}", value.get<double>());  // 10, not 10.0
      return value.is_number() || value.is_boolean() ? value.dump()
                                                     : compliance::hidden_or(printable(value.dump(), 200));
    };
    if (was != is && !is_among(kUncompared, key))
      found.push_back({key, fmt::format("{} was {} and is now {}", key, shown(was), shown(is))});
  }
  return found;
}

// The checkpoint has all of its weights, and the data's digest shows another tokenizer.
bool has_moved(const std::string& model) { return model.starts_with('/') && !fs::exists(model); }

}  // namespace

void apply_removals(const config::Command& command, config::Config& stored) {
  config::Config config = config::Config::defaults();
  const config::Schema schema = config::schema_of(config);
  schema.set("", config::to_node(config::to_json(stored)));
  for (const config::Override& change : command.arguments.overrides) {
    if (change.action != config::Override::Action::remove) continue;
    const std::string_view section[] = {change.key};
    for (const config::Option& option : schema.options()) {
      if (is_among(section, option.key)) schema.set(option.key, {});
    }
  }
  stored = config;
}

void check_keys(const config::Config& before, const config::Config& now) {
  const bool switches_average = (before.trainer.ema_decay > 0) != (now.trainer.ema_decay > 0);
  for (const auto& [key, words] : changes(before, now)) {
    if ((is_among(kFixed, key) && !(key == "model.model_name" && has_moved(before.model.model_name))) ||
        (switches_average && key == "trainer.ema_decay"))
      throw UserError(fmt::format(
          "{}, which a resumed run cannot change. Leave it out, or start a new run with checkpoint.weights_from.",
          words));
    log::fact("changed", words);
  }
}

bool makes_other_updates(const config::Config& before, const config::Config& now) {
  return std::ranges::any_of(changes(before, now),
                             [](const Change& change) { return !is_among(kHarmless, change.key); });
}

}  // namespace hone::commands
