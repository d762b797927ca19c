#include "engine/tasks/brief.h"

#include <fmt/format.h>

#include "core/base/compliance.h"
#include "core/base/strings.h"

namespace hone::tasks {
namespace {

// docs/training.md gives the reasons.
double automatic_learning_rate(const config::ModelConfig& model, const Setting& setting) {
  using enum data::Task;
  const models::Architecture& architecture = setting.folder.architecture;
  const bool is_narrow = architecture.hidden <= 512;
  if (!setting.folder.own_architecture.empty()) return 1e-3;
  if (model.freeze_base) return 3e-3;
  if (model.lora.rank > 0) return is_narrow || setting.head.task == causal_lm ? 1e-3 : 3e-4;
  if (!model.pretrained) return architecture.fresh_rate.value_or(is_narrow ? 3e-4 : 1e-4);
  if (architecture.pretrained_rate) return *architecture.pretrained_rate;
  if (is_narrow) return 2e-4;
  if (architecture.hidden > 768) return 1e-5;
  return data::predicts_tokens(setting.head.task) || setting.head.task == image_classification ? 5e-5 : 3e-5;
}

int64_t total_tokens(const Dataset& dataset) {
  int64_t total = 0;
  for (int64_t example = 0; example < dataset.examples(); ++example) total += dataset.tokens(example);
  return total;
}

// The digest is of what training reads, so it stays the same when a file is moved or saved in another format.
Json fingerprint(const Dataset& dataset) {
  const data::Origin& origin = dataset.split.origin();
  Digest digest;
  dataset.add_to(digest);
  return {{"file", origin.pinned.path.empty() ? origin.pinned.text : origin.pinned.path},
          {"sha256", origin.sha256},
          {"rows", dataset.split.size()},
          {"tokens", total_tokens(dataset)},
          {"truncated", dataset.truncated},
          {"digest", digest.hex()}};
}

std::string describe_rows(const Dataset& dataset, const std::string& origin, size_t tokens, int64_t max_length) {
  if (max_length == 0) return fmt::format("{} {}", count_of(dataset.split.size(), "image"), origin);
  std::string text = fmt::format("{} {}, {}", count_of(dataset.split.size(), "row"), origin, count_of(tokens, "token"));
  if (dataset.truncated > 0)
    text += fmt::format(", {} cut to {} tokens", count_of(dataset.truncated, "row"),
                        dataset.truncated_to.value_or(max_length));
  if (dataset.truncated_targets > 0)
    text += fmt::format(", {} cut to data.max_target_length", count_of(dataset.truncated_targets, "target"));
  if (dataset.divided > 0)
    text += fmt::format(", {} in pieces of {} tokens", count_of(dataset.divided, "long row"), max_length);
  return text;
}

// In a file with no header, quote could not tell column 1 from the class 1.
std::string some_columns(std::vector<std::string> names) {
  if (!compliance::is_on() || names.size() > 2) return quote_some(names);
  std::ranges::transform(names, names.begin(), compliance::column_name);
  return join(names);
}

std::string describe_columns(const data::Fields& fields) {
  std::string text = "text " + some_columns(fields.templates.empty() ? fields.text : fields.templates);
  if (!fields.label.empty()) text += ", label " + some_columns(fields.label);
  return fields.target.empty() ? text : fmt::format("{}, target {}", text, some_columns({fields.target}));
}

std::string describe_task(const Head& head) {
  std::string text(data::name_of(head.task));
  const std::vector<std::string>& names = head.classes.names();
  if (!names.empty()) {
    const std::string count = head.task == data::Task::ner          ? "with " + count_of(names.size(), "tag")
                              : head.task == data::Task::multilabel ? "with " + count_of(names.size(), "label")
                                                                    : "into " + count_of(names.size(), "class");
    text += compliance::is_on() ? " " + count : fmt::format(" {}: {}", count, quote_some(names, 6));
  }
  if (!head.positive) return text;
  return fmt::format("{}; f1 is that of {}", text, compliance::class_or(*head.positive, quote(names[*head.positive])));
}

std::string describe_model(const Setup& setup, std::string_view start) {
  int64_t parameters = 0;
  int64_t trained = 0;
  for (const at::Tensor& parameter : setup.model->parameters()) {
    parameters += parameter.numel();
    trained += parameter.requires_grad() ? parameter.numel() : 0;
  }
  const ModelFolder& base = setup.setting->folder;
  return fmt::format(
      "{}, {} parameters{}, {}", base.own_architecture.empty() ? base.source.name() : base.own_architecture,
      with_commas(parameters), trained < parameters ? fmt::format(" ({} trained)", with_commas(trained)) : "", start);
}

// The brief already has the data's fingerprints.
run::Facts describe(const Setup& setup, const config::Config& config, std::string_view start) {
  const int64_t max_length = setup.task->max_length();
  run::Facts facts;
  const auto add_split = [&](const std::string& name, const Dataset& dataset, bool is_held_out = false) {
    const auto tokens = setup.brief.data.at(name).at("tokens").get<size_t>();
    facts.emplace_back(
        name, describe_rows(dataset, is_held_out ? "held out" : "of " + dataset.split.name(), tokens, max_length));
  };
  if (max_length > 0) facts.emplace_back("columns", describe_columns(setup.setting->usage.fields));
  facts.emplace_back("task", describe_task(setup.setting->head));
  add_split("train", *setup.train);
  for (size_t set = 0; set < setup.validation.size(); ++set)
    add_split(setup.brief.validation_sets[set], *setup.validation[set], config.data.validation.sources.empty());
  if (setup.validation.empty()) facts.emplace_back("validation", "none; the last model is kept");
  if (setup.test) add_split("test", *setup.test);
  facts.emplace_back("model", describe_model(setup, start));
  if (!config.distill.teacher.empty()) facts.emplace_back("teacher", config.distill.teacher);
  return facts;
}

}  // namespace

void complete_brief(Setup& setup, const config::Config& config, std::string_view start) {
  train::Job::Brief& brief = setup.brief;
  const Setting& setting = *setup.setting;
  const std::optional<std::string> commit = setting.folder.source.commit();
  brief.model = {{"name", setting.folder.source.name()}, {"commit", commit ? Json(*commit) : Json()}};
  brief.data["train"] = fingerprint(*setup.train);
  for (size_t set = 0; set < setup.validation.size(); ++set) {
    const Json print = fingerprint(*setup.validation[set]);
    if (set == 0) brief.data["validation"] = print;
    brief.data[brief.validation_sets[set]] = print;
  }
  if (setup.test) brief.data["test"] = fingerprint(*setup.test);
  brief.facts = describe(setup, config, start);
  brief.classes = setting.head.classes.names();
  brief.metrics = setup.task->metric_names();
  brief.default_metric = brief.metrics.front();
  std::ranges::sort(brief.metrics);
  brief.adam_rate = automatic_learning_rate(config.model, setting);
  brief.unit = setup.task->max_length() > 0 ? "tokens" : "patches";
}

}  // namespace hone::tasks
