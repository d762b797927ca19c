#include "engine/commands/resumption.h"

#include <fmt/format.h>

#include "core/base/error.h"
#include "core/base/log.h"
#include "core/base/strings.h"
#include "core/config/search_path.h"
#include "engine/commands/changed_keys.h"

namespace hone::commands {
namespace {

std::optional<config::Config> stored_config(const fs::path& run) {
  const fs::path file = run / (fs::exists(run / run::kPrivateConfig) ? run::kPrivateConfig : "config.yaml");
  return fs::exists(file) ? std::optional(config::load({.file = file}, config::Verb::any)) : std::nullopt;
}

config::Config config_from(const BigJson& tree) { return config::from_json(Json(tree)); }

void check_data(const BigJson& before, const Json& now, const fs::path& run) {
  const auto digests = [](const auto& splits) {
    std::map<std::string, std::string> by_name;
    for (const auto& [name, split] : splits.items()) by_name[name] = split.value("digest", "");
    by_name.erase("test");
    return by_name;
  };
  const auto old = digests(before);
  const auto present = digests(now);
  const auto [left, right] = std::ranges::mismatch(old, present);
  if (left == old.end() && right == present.end()) return;
  throw UserError(fmt::format(
      "the data of {} has changed since {} was saved, so the run cannot go on. Put the data back, or start a new run "
      "with checkpoint.weights_from={}.",
      left != old.end() ? left->first : right->first, run.string(), run.string()));
}

void check_classes(const std::vector<std::string>& before, const std::vector<std::string>& now) {
  if (before == now) return;
  throw UserError(
      fmt::format("the data has changed: its classes were {} and are now {}. Put the data back, or start a new run.",
                  quote_some(before), quote_some(now)));
}

void check_length(const run::Checkpoint& checkpoint, const config::TrainerConfig& before, const Training& training) {
  const train::LoopOptions& loop = training.plan.loop;
  const int64_t step = checkpoint.manifest.at("step");
  if (loop.steps < step)
    throw UserError(
        fmt::format("the checkpoint is at step {}, and the run would now end at step {}. Raise trainer.epochs or "
                    "trainer.max_steps.",
                    step, loop.steps));
  log::fact("resume", fmt::format("after step {} of {}", step, loop.steps));
  const config::TrainerConfig& now = training.config.trainer;
  if (step == loop.steps || (before.epochs == now.epochs && before.max_steps == now.max_steps)) return;
  if (now.schedule.name == "plateau")
    return log::info("The warm-up is now that of the new length, and the rate keeps its reductions.");
  log::info(
      fmt::format("The schedule is now that of a run of {}: the rate was {:.3g} at step {}, and goes on at {:.3g}.",
                  count_of(loop.steps, "step"), checkpoint.manifest.at("state").value("loop/learning_rate", 0.0), step,
                  loop.schedule.at(step + 1)));
}

}  // namespace

std::optional<Resumption> Resumption::open(const config::Command& command) {
  const bool automatic = command.resume == "auto";
  const std::string output = automatic ? command.config().output : command.resume;
  if (output.empty())
    throw UserError("--resume auto continues the run in `output`, and none is set. Add output=FOLDER.");
  std::optional<run::RunFolder> folder = run::RunFolder::reopen(user_path(output));
  if (!folder && automatic) return std::nullopt;
  if (!folder) {
    throw UserError(
        fmt::format("there is no run in {}. --resume takes a run folder; a checkpoint's weights alone go in "
                    "checkpoint.weights_from.",
                    output));
  }
  std::optional<run::Checkpoint> checkpoint = run::CheckpointStore(folder->path()).recover();
  return Resumption{std::move(*folder), std::move(checkpoint)};
}

config::Config Resumption::config(const config::Command& command) const {
  const config::Config stored =
      stored_config(folder.path())
          .value_or(checkpoint ? config_from(checkpoint->manifest.at("config")) : config::Config::defaults());
  config::Config base = stored;
  apply_removals(command, base);
  const config::TrainerConfig length = base.trainer;
  base.output.clear();
  base.trainer.epochs.reset();  // either length on the command line replaces both
  base.trainer.max_steps.reset();
  const config::Node tree = config::to_node(config::to_json(base));
  config::Config config = command.config(&tree);
  if (folder.state().contains("data") && config.logging.compliant != folder.state().value("compliant", false))
    throw UserError("logging.compliant cannot change when a run is resumed. Leave it out, or start a new run.");
  if (!config.trainer.epochs && !config.trainer.max_steps) {
    config.trainer.epochs = length.epochs;
    config.trainer.max_steps = length.max_steps;
  }
  if (std::error_code no_path;
      !config.output.empty() && !fs::equivalent(user_path(config.output), folder.path(), no_path))
    throw UserError(fmt::format("a resumed run stays in its folder, {}, but output is {}. Leave it out.",
                                folder.path().string(), quote(config.output)));

  // The name that the run started with still means the commit, or the registered version, that it got then.
  std::string& model = config.model.model_name;
  if (stored.model.model_name.starts_with(fmt::format(
          "hf://{}@", config::preset_model(model).value_or(model.starts_with("hf://") ? model.substr(5) : model))))
    model = stored.model.model_name;
  if (model.starts_with("registry:") && !parse_integer(model.substr(model.find('@') + 1)) &&
      stored.model.model_name.starts_with(model.substr(0, model.find('@')) + "@"))
    model = stored.model.model_name;
  if (checkpoint || is_over()) {
    if (stored.checkpoint.weights_from.empty() && !config.checkpoint.weights_from.empty())
      log::warn("checkpoint.weights_from has no effect, since the run has weights of its own.");
    config.checkpoint.weights_from = stored.checkpoint.weights_from;
  }
  return config;
}

void Resumption::check(const Training& training) const {
  const config::Config& now = training.config;
  const train::Job::Brief& brief = training.job->brief();
  const std::optional<config::Config> latest = stored_config(folder.path());
  bool differs = !latest || makes_other_updates(*latest, now);
  if (checkpoint) {
    const config::Config saved = config_from(checkpoint->manifest.at("config"));
    check_keys(saved, now);
    check_data(checkpoint->manifest.at("data"), brief.data, folder.path());
    check_classes(checkpoint->manifest.at("classes"), brief.classes);
    check_length(*checkpoint, saved.trainer, training);
    differs = differs || makes_other_updates(saved, now);
  } else if (is_over() && differs) {
    throw UserError(
        fmt::format("the run in {} is complete and has no sound checkpoint, so it cannot go on with other keys. Start "
                    "a new run, with another output.",
                    folder.path().string()));
  } else if (folder.state().contains("data")) {
    check_data(folder.state()["data"], brief.data, folder.path());
  }
  // The same noise on other gradients would show their difference exactly.
  if (differs && fs::remove(folder.privacy_key())) sync_path(folder.path());
}

bool Resumption::is_over() const { return !checkpoint && folder.state().at("status") == "completed"; }

void Resumption::rewind() {
  if (checkpoint)
    return folder.rewind(checkpoint->manifest.at("step"), checkpoint->manifest.at("metrics_size"), checkpoint->model());
  log::warn(fmt::format("{} has no sound checkpoint, so the run starts again.", folder.path().string()));
  folder.start_again();
}

config::Config peek_at_config(const config::Command& command) {
  const std::string run = command.resume == "auto" ? command.config().output : command.resume;
  std::optional<config::Config> stored = run.empty() ? std::nullopt : stored_config(user_path(run));
  if (!stored) return command.config();
  apply_removals(command, *stored);
  const config::Node tree = config::to_node(config::to_json(*stored));
  return command.config(&tree);
}

config::Config with_own_files(config::Config first, const config::Command& command) {
  const config::Config own = command.config();
  const auto take = [](config::Source& source, const config::Source& given) {
    if (!given.path.empty() && !given.path.starts_with("hf://")) source.path = given.path;
    if (given.text.empty()) return;
    std::tie(source.text, source.text_pair, source.label, source.target) =
        std::tie(given.text, given.text_pair, given.label, given.target);
  };
  take(first.data.train, own.data.train);
  take(first.data.test, own.data.test);
  for (size_t i = 0; i < std::min(first.data.validation.sources.size(), own.data.validation.sources.size()); ++i)
    take(first.data.validation.sources[i], own.data.validation.sources[i]);
  for (const auto& [name, given] :
       {std::pair{&first.model.model_name, &own.model.model_name}, {&first.distill.teacher, &own.distill.teacher}}) {
    if (std::error_code no_path; fs::is_directory(user_path(*given), no_path)) *name = *given;
  }
  first.trainer.threads = own.trainer.threads ? own.trainer.threads : first.trainer.threads;
  return first;
}

}  // namespace hone::commands
