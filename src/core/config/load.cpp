// From a command line's files and overrides to a config.
#include <fmt/format.h>

#include <algorithm>

#include "core/base/error.h"
#include "core/base/log.h"
#include "core/base/strings.h"
#include "core/config/compose.h"
#include "core/config/config.h"
#include "core/config/public_keys.h"

namespace hone::config {
namespace {

fs::path find_primary(const Arguments& arguments, const SearchPath& path) {
  if (arguments.config_name.empty()) return is_yaml_name(arguments.file) ? user_path(arguments.file) : fs::path();
  if (is_yaml_name(arguments.file)) throw UserError("give a YAML file or --config-name, not both.");
  if (const std::optional<fs::path> file = path.find_file(arguments.config_name)) return *file;
  throw UserError(
      fmt::format("there is no config {}. Name its folder with --config-dir.", quote(arguments.config_name)));
}

void take_literally(Node& node) {
  node.resolved = true;
  for (Node& child : node.children) take_literally(child);
}

// The data file of a command line is data.train.path, so that the config's other keys for that split still hold.
Override data_operand(const std::string& file, const std::string& key) {
  Node value = file.starts_with('{') ? parse_override_value(file) : Node();
  if (value.is_map()) return {.key = key, .value = value};
  value = Node::of_text(file);
  value.resolved = true;
  return {.key = key + ".path", .value = value};
}

}  // namespace

bool is_experiment_key(std::string_view key) {
  constexpr std::string_view kKeys =
      "bind_mounts checkpoint_policy checkpoint_storage data_layer debug description entrypoint environment "
      "hyperparameters integrations internal labels log_policies min_checkpoint_period min_validation_period "
      "optimizations pbs perform_initial_validation preemption_timeout profiling project records_per_epoch "
      "reproducibility resources retention_policy scheduling_unit searcher security slurm tensorboard_storage "
      "workspace";
  return std::ranges::count(split(kKeys, " "), key) > 0;
}

Node compose_tree(const Arguments& arguments, Verb verb) {
  std::vector<fs::path> folders;
  for (const std::string& folder : arguments.config_dirs) {
    if (std::error_code no_path; !fs::is_directory(folders.emplace_back(user_path(folder)), no_path))
      throw UserError(fmt::format("--config-dir is {}, which is not a folder.", quote(folder)));
  }
  Budget budget;
  ConfigFile primary;
  if (const fs::path file = find_primary(arguments, SearchPath(folders)); !file.empty()) {
    primary = ConfigFile::read(file, budget);
    if (arguments.config_name.empty()) folders.insert(folders.begin(), file.parent_path());
  } else if (const std::optional<fs::path> unread = SearchPath(folders).find_file("config")) {
    log::info(fmt::format("{} is not read. To start from it, add --config-name config.", unread->string()));
  }
  std::vector<Override> overrides = arguments.overrides;
  if (!arguments.file.empty() && !is_yaml_name(arguments.file)) {
    const bool infers = verb == Verb::eval || verb == Verb::predict;
    overrides.insert(overrides.begin(), data_operand(arguments.file, infers ? "data.test" : "data.train"));
  }

  if (primary.body.find("entrypoint") != nullptr || std::ranges::count(overrides, "entrypoint", &Override::key) > 0) {
    take_literally(primary.body);
    for (Override& change : overrides) {
      if (change.value) take_literally(*change.value);
    }
  }
  Config config = Config::defaults();
  Node tree = compose(primary, SearchPath(folders), overrides, schema_of(config), budget);
  begin_compliance(tree);
  return tree;
}

Config load(const Arguments& arguments, Verb verb, const Node* base) {
  Node tree = compose_tree(arguments, verb);
  if (const Node* entrypoint = tree.find("entrypoint"))
    entrypoint->refuse("a config with an entrypoint runs another program. Use `hone sweep`");
  if (tree.find("searcher") != nullptr || tree.find("hyperparameters") != nullptr) {
    std::erase_if(tree.children, [](const Node& node) { return is_experiment_key(node.key); });
    log::warn("this command leaves out the keys of the search. `hone sweep` runs it.");
  }
  Config config = Config::defaults();
  const Schema schema = schema_of(config);
  if (base != nullptr) schema.set("", *base);
  schema.set("", tree, verb);
  return config;
}

}  // namespace hone::config
