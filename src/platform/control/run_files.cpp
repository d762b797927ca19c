#include "platform/control/run_files.h"

#include "core/base/error.h"
#include "core/base/strings.h"
#include "core/config/yaml.h"
#include "core/metrics/metrics.h"
#include "platform/experiment/experiment.h"
#include "platform/files/confined.h"

namespace hone::control {
namespace {

const Json* entry_at(const Json& tree, std::string_view dotted) {
  const Json* entry = &tree;
  for (const std::string_view key : split(dotted, ".")) {
    if (!entry->is_object() || !entry->contains(key)) return nullptr;
    entry = &entry->at(key);
  }
  return entry;
}

}  // namespace

std::string text_at(const Json& tree, std::string_view dotted) {
  const Json* entry = entry_at(tree, dotted);
  return entry != nullptr && entry->is_string() ? printable(entry->get<std::string>(), 200) : "";
}

Json run_state(const fs::path& run) try {
  Json state = parse_ordered_json(files::read_inside(run, "run.json", 1 << 18).value_or("{}"), "run.json");
  return state.is_object() ? state : Json::object();
} catch (const UserError&) {  // a program's own file of that name
  return Json::object();
}

Json run_config(const fs::path& run) {
  config::Budget budget;
  Json config = config::typed(config::parse_yaml(files::read_inside(run, "config.yaml", 1 << 19).value_or(""),
                                                 (run / "config.yaml").string(), budget));
  return config.is_object() ? config : Json::object();
}

bool is_compliant(const fs::path& run) { return run_state(run).value("compliant", Json()) == true; }

bool may_be_held(const fs::path& folder, const std::string& name) try {
  std::optional<File> file = files::open_inside(folder, name);
  return file ? !file->lock(/*wait=*/false) : fs::exists(folder / name);
} catch (const std::system_error&) {  // NFS lets no reader lock
  return true;
}

void note_if_gone(const fs::path& run, Json& state) {
  if (state.value("status", Json()) != "running" || may_be_held(run, "metrics.jsonl")) return;
  if (run_state(run) == state) state.update({{"status", "failed"}, {"error", "its process has gone."}});
}

Json experiment_columns(const Json& state, const Json& config) {
  const std::string name = text_at(state, "name"), metric = text_at(config, "trainer.metric");
  Json columns = {
      {"name", name.empty() ? "run" : name}, {"document_json", config}, {"settings_json", main_settings(config)}};
  if (const std::string own = text_at(config, "searcher.metric"); metric.empty() && !own.empty())  // a program's run
    columns.update(
        {{"metric", own}, {"smaller_is_better", config["searcher"].value("smaller_is_better", Json()) != false}});
  if (metric.empty()) return columns;
  const Json given = config["trainer"].value("smaller_is_better", Json());
  columns.update(
      {{"metric", metric.starts_with("validation_") ? metric : "validation_" + metric},
       {"smaller_is_better", given.is_boolean() ? given.get<bool>() : metrics::Goal::of(metric).smaller_is_better}});
  return columns;
}

Json main_settings(const Json& config) {
  Json settings = Json::object();
  if (config.contains("entrypoint")) return settings;
  for (const char* key : {"task", "seed", "model.model_name", "data.train", "data.batch_size", "trainer.learning_rate",
                          "trainer.weight_decay", "trainer.epochs", "trainer.max_steps"}) {
    const Json* value = entry_at(config, key);
    if (value != nullptr && value->is_primitive() && !value->is_null() && *value != "auto") settings[key] = *value;
  }
  return experiment::masked(settings);
}

}  // namespace hone::control
