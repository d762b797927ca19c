#include "platform/experiment/experiment.h"

#include <fmt/format.h>

#include <algorithm>
#include <regex>

#include "core/base/error.h"
#include "core/base/strings.h"
#include "core/config/yaml.h"
#include "platform/experiment/built_in.h"
#include "platform/experiment/unhonoured.h"

namespace hone::experiment {
namespace {

using config::Node;
using config::Schema;

constexpr double kMostTrials = 1e6;

// The keys that have no field of the same form.
struct Spelled {
  std::optional<int64_t> max_time, seed;
  bool initial_validation = false;
  Retention retention;
};

void declare_searcher(Schema& s, Experiment& e, Spelled& spelled) {
  search::Options& o = e.searcher;
  const auto halves = [&o] { return o.halves(); };
  const auto adapts = [&o] { return o.name == "adaptive_asha"; };
  s.add("searcher.name", o.name, "").one_of({"single", "random", "grid", "tpe", "async_halving", "adaptive_asha"});
  s.shorthand("searcher", "name");
  s.add("searcher.metric", e.metric, "");
  s.add("searcher.smaller_is_better", e.smaller_is_better, "");
  s.add("searcher.time_metric", e.time_metric, "");
  s.add("searcher.max_time", spelled.max_time, "").between(1, 1e15);
  s.add("searcher.max_trials", o.max_trials, "")
      .between(1, kMostTrials)
      .needs([&o] { return o.name != "single" && o.name != "grid"; }, "a searcher that samples");
  s.add("searcher.max_concurrent_trials", o.max_concurrent_trials, "").between(0, kMostTrials);
  s.add("searcher.sampler", o.sampler, "").one_of({"random", "tpe"});
  s.add("searcher.divisor", o.divisor, "").above(1).at_most(1e6).needs(halves, "halving");
  s.add("searcher.stop_once", o.stop_once, "").needs(halves, "halving");
  s.add("searcher.num_rungs", o.num_rungs, "")
      .between(0, 32)
      .needs([&o] { return o.name == "async_halving"; }, "async_halving");
  s.add("searcher.mode", o.mode, "").one_of({"aggressive", "standard", "conservative"}).needs(adapts, "adaptive_asha");
  s.add("searcher.max_rungs", o.max_rungs, "").between(1, 32).needs(adapts, "adaptive_asha");
  s.add("searcher.bracket_rungs", o.bracket_rungs, "").items(0, 32).between(1, 32).needs(adapts, "adaptive_asha");
}

Schema schema_of(Experiment& e, Spelled& spelled) {
  Schema s;
  declare_searcher(s, e, spelled);
  s.add("name", e.name, "");
  s.add("description", e.description, "");
  s.add("labels", e.labels, "");
  s.add("max_restarts", e.max_restarts, "").between(0, 1000);
  s.add("preemption_timeout", e.preemption_timeout, "").between(0, 1e7);
  s.add("perform_initial_validation", spelled.initial_validation, "");
  s.add("reproducibility.experiment_seed", spelled.seed, "").at_least(0);
  s.add("seed", e.run.seed, "");
  s.add("output", e.run.output, "");
  s.add("resources.slots_per_trial", e.resources.slots, "").between(0, 1e6);
  s.add("resources.priority", e.resources.priority, "").between(1, 99);
  s.add("resources.weight", e.resources.weight, "").above(0);
  s.add("resources.max_slots", e.resources.max_slots, "").between(0, 1e9);
  s.add("checkpoint_storage.save_experiment_best", spelled.retention.experiment_best, "").at_least(0);
  s.add("checkpoint_storage.save_trial_best", spelled.retention.trial_best, "").at_least(0);
  s.add("checkpoint_storage.save_trial_latest", spelled.retention.trial_latest, "").at_least(0);
  return s;
}

std::optional<Length> length_of(const Node& node, const std::string& key, bool may_be_bare) {
  if (node.is_null()) return std::nullopt;
  const bool has_unit = node.is_map() && node.children.size() == 1;
  const Length length{has_unit ? node.children[0].key : "batches",
                      static_cast<double>(parse_integer((has_unit ? node.children[0] : node).text).value_or(-1))};
  if ((!has_unit && !may_be_bare) || length.amount < (may_be_bare ? 1 : 0) ||
      (length.unit != "batches" && length.unit != "records" && length.unit != "epochs"))
    node.refuse(fmt::format("{} must have one of batches, records and epochs, as in {{batches: 100}}, not {}", key,
                            node.describe()));
  return length.amount > 0 ? std::optional(length) : std::nullopt;
}

std::vector<std::string> command_of(const Node& entrypoint) {
  const Node& alone = entrypoint.is_list() && entrypoint.children.size() == 1 ? entrypoint.children[0] : entrypoint;
  if (const std::string name(trim(alone.text));
      name.size() < 500 && std::regex_match(name, std::regex(R"([\w.]+:[\w.]+)")))
    return {"python3", "-m", "hone.launch", "--trial", name};
  if (entrypoint.is_text() && !trim(entrypoint.text).empty()) return {"sh", "-c", entrypoint.text};
  std::vector<std::string> words;
  words.reserve(entrypoint.children.size());
  for (const Node& word : entrypoint.children) words.push_back(word.text);
  if (!entrypoint.is_null() &&
      (!entrypoint.is_list() || words.empty() || !std::ranges::all_of(entrypoint.children, &Node::is_text)))
    entrypoint.refuse("entrypoint must be a command, or a list of its words");
  return words;
}

// Determined also takes a list for each kind of device; cpu's and then the GPU's count here.
std::map<std::string, std::string> variables_of(const Node& given) {
  std::map<std::string, std::string> variables;
  for (const Node& entry : given.children) {
    if (given.is_map() && std::ranges::count(split("cpu gpu cuda rocm", " "), entry.key) == 0)
      entry.refuse("environment_variables must be a list of NAME=VALUE");
  }
  for (const char* device : {"cpu", "gpu", "cuda"}) {
    const Node* list = given.is_map() ? given.find(device) : &given;
    if (list == nullptr || list->is_null()) continue;
    for (const Node& entry : config::codec::items_of(*list)) {
      const size_t equals = entry.text.find('=');
      if (equals == 0 || equals == std::string::npos)
        entry.refuse("environment_variables must be a list of NAME=VALUE");
      variables[entry.text.substr(0, equals)] = entry.text.substr(equals + 1);
    }
  }
  return variables;
}

void read_length(Experiment& e, const Node& max_length, const Spelled& spelled) {
  std::optional<Length> length = length_of(max_length, "searcher.max_length", /*may_be_bare=*/true);
  if (spelled.max_time) {
    const Length newer{e.time_metric.empty() ? "batches" : e.time_metric, static_cast<double>(*spelled.max_time)};
    if (length && length != newer)
      max_length.refuse("searcher.max_length contradicts searcher.max_time. Leave one out");
    length = newer;
  }
  if (!length) return;
  e.time_metric = length->unit;
  e.searcher.max_time = length->amount;
}

void count_trials(Experiment& e) {
  search::Options& o = e.searcher;
  if (o.name == "single") o.max_trials = 1;
  if (o.name == "async_halving" && o.num_rungs == 0) throw UserError("async_halving needs searcher.num_rungs.");
  if (o.sampler == "tpe" && !o.halves() && o.name != "tpe")
    throw UserError("searcher.sampler is for the searchers that halve. For TPE alone, set searcher.name=tpe.");
  if (o.name != "grid") return;
  for (const search::Dimension& dimension : e.space.dimensions) {
    if (dimension.grid_size() == 0)
      throw UserError(
          fmt::format("{}in a grid, the hyperparameter {} needs a count.", dimension.where, quote(dimension.name())));
  }
  if (e.space.grid_size() > kMostTrials)
    throw UserError(fmt::format("the grid has {:.3g} points, and a search may have {:.0f} trials.", e.space.grid_size(),
                                kMostTrials));
  o.max_trials = static_cast<int64_t>(e.space.grid_size());
}

void refuse_retired_searchers(const Node& tree) {
  const Node* searcher = tree.find("searcher");
  const Node* name = searcher != nullptr ? searcher->find("name") : nullptr;
  if (name == nullptr) return;
  if (name->text == "custom") name->refuse("Hone has no custom searcher. Use grid, random, tpe or adaptive_asha");
  if (name->text == "adaptive" || name->text == "adaptive_simple" || name->text == "sync_halving")
    name->refuse(fmt::format("the searcher {} is retired. Use adaptive_asha", name->text));
}

void check_entrypoint(Experiment& e) {
  if (!e.smaller_is_better && std::regex_search(lower(shorten(e.metric, 200)),
                                                std::regex("(^|[^a-z])(acc|accuracy|f1|auc|bleu|reward)($|[^a-z])")))
    e.warnings.push_back(
        fmt::format("the smallest {} wins. For the largest, set searcher.smaller_is_better=false.", quote(e.metric)));
  if (e.metric.empty()) throw UserError("with an entrypoint, searcher.metric must name what the trials report.");
  if (e.searcher.halves() && !e.searcher.max_time)
    throw UserError(
        fmt::format("{} needs a trial's length, as searcher.time_metric and searcher.max_time.", e.searcher.name));
}

void doubt_hyperparameters(Experiment& e) {
  for (const search::Dimension& each : e.space.dimensions) {
    if (each.kind == search::Dimension::Kind::log && each.least > 0 && each.most <= 0.1)
      e.warnings.push_back(
          fmt::format("{}{} will be from {:.6g} to {:.6g}, since minval and maxval are exponents: -5 gives 1e-5.",
                      each.where, quote(each.name()), each.at(0).get<double>(), each.at(1).get<double>()));
    if (each.path.size() > 1 && (each.path.back() == "minval" || each.path.back() == "vals"))
      e.warnings.push_back(
          fmt::format("{}{} is taken as a constant, since its map has no type.", each.where, quote(each.name())));
  }
}

// The run's schema would point to `hone config --help-keys`, which has none of these keys.
void check_top_keys(const Node& tree, bool is_built_in) {
  static const std::vector<std::string> sections = {"hyperparameters", "searcher", "resources", "entrypoint",
                                                    "environment"};
  config::Config run = config::Config::defaults();
  const Schema schema = config::schema_of(run);
  for (const Node& node : tree.children) {
    if (config::is_experiment_key(node.key)) continue;
    if (const std::optional<std::string> guess = nearest(node.key, sections); guess && !schema.knows(node.key))
      node.refuse(fmt::format("unknown key {}. Is it {}, misspelt? Rename it", quote(node.key), *guess));
    if (!is_built_in && node.key != "data" && (schema.is_section(node.key) || node.key == "task"))
      node.refuse(fmt::format(
          "{} is for Hone's own trials, and this experiment has an entrypoint. Move it under data or hyperparameters",
          node.key));
  }
}

void set_own_keys(const Schema& schema, const Node& own) try { schema.set("", own); } catch (const UserError& error) {
  throw UserError(std::regex_replace(error.what(), std::regex("`hone config --help-keys`"), "docs/search.md"));
}

void erase_path(Json& tree, std::string_view key) {
  const Json::json_pointer path("/" + join(config::split_key(key), "/"));
  if (tree.contains(path)) tree[path.parent_pointer()].erase(path.back());
}

// The name 007 is not the number 7.
void keep_as_text(Node& node) {
  node.quoted = node.is_text();
  for (Node& child : node.children) keep_as_text(child);
}

}  // namespace

Experiment Experiment::of(const Node& tree) {
  refuse_retired_searchers(tree);
  Experiment e{.run = config::Config::defaults()};
  Node own{.kind = Node::Kind::map}, of_run = own;
  e.command = command_of(tree.find("entrypoint") != nullptr ? *tree.find("entrypoint") : Node());
  check_top_keys(tree, e.is_built_in());
  for (Node node : tree.children) {
    if (node.key == "name" || node.key == "description" || node.key == "labels") keep_as_text(node);
    const bool is_own =
        !e.is_built_in() || config::is_experiment_key(node.key) || node.key == "name" || node.key == "max_restarts";
    (is_own ? own : of_run).children.push_back(std::move(node));
  }
  config::schema_of(e.run).set("", of_run, config::Verb::train);
  const int64_t seed = e.run.seed;
  e.document = changed_run_keys(of_run);
  e.document.update(config::typed(own));

  e.local_warnings = idle_without_cluster(own);
  e.placement = Placement::take_from(own);
  e.warnings = take_unhonoured(own, e.is_built_in());
  take(own, "entrypoint");
  take(own, "data");
  e.space = search::Space::of(take(own, "hyperparameters"));
  e.variables = variables_of(take(own, "environment.environment_variables"));
  e.validation_period = length_of(take(own, "min_validation_period"), "min_validation_period", /*may_be_bare=*/false);
  e.checkpoint_period = length_of(take(own, "min_checkpoint_period"), "min_checkpoint_period", /*may_be_bare=*/false);
  const Node max_length = take(own, "searcher.max_length");
  const bool has_retention =
      own.find("checkpoint_storage") != nullptr && !own.find("checkpoint_storage")->children.empty();
  const bool has_searcher = own.find("searcher") != nullptr &&
                            (own.find("searcher")->is_text() || own.find("searcher")->find("name") != nullptr);
  if (!has_searcher &&
      std::ranges::any_of(e.space.dimensions, [](const search::Dimension& d) { return d.choices() != 1; }))
    e.searcher.name = "adaptive_asha";
  if (const Node* rest = own.find("environment"); rest != nullptr && rest->children.empty()) take(own, "environment");

  Spelled spelled;
  const Schema schema = schema_of(e, spelled);
  set_own_keys(schema, own);
  doubt_hyperparameters(e);
  for (const config::Option& option : schema.options()) {
    if (option.has_effect && !option.has_effect() && option.get() != option.initial)
      e.warnings.push_back(fmt::format("{} has no effect without {}.", option.key, option.needed));
  }
  const int64_t given_seed = e.is_built_in() ? seed : e.run.seed;
  if (spelled.seed && given_seed != config::Config::defaults().seed && given_seed != *spelled.seed)
    throw UserError("seed contradicts reproducibility.experiment_seed. Leave one out.");
  e.run.seed = spelled.seed.value_or(given_seed);
  e.searcher.seed = e.run.seed;
  if (has_retention || !e.is_built_in()) e.retention = spelled.retention;
  e.run.trainer.eval_on_start = e.run.trainer.eval_on_start || spelled.initial_validation;
  read_length(e, max_length, spelled);
  count_trials(e);
  e.is_built_in() ? complete_built_in(e) : check_entrypoint(e);
  if (e.resources.max_slots && e.resources.slots > *e.resources.max_slots)
    throw UserError("resources.max_slots is below resources.slots_per_trial, so no trial could start.");
  return e;
}

std::vector<std::string> Experiment::warnings_in(bool is_local_pool) const {
  std::vector<std::string> all = warnings;
  if (is_local_pool) all.insert(all.end(), local_warnings.begin(), local_warnings.end());
  return all;
}

void Experiment::check_runnable() const {
  if (document.dump().find(kMask) != std::string::npos)
    throw UserError(fmt::format("the config has {} in place of a secret. Put the secret back.", kMask));
  if (is_built_in() && run.data.train.empty())
    throw UserError(
        "the experiment has neither data.train nor an entrypoint. Give the data, as in data.train=reviews.csv.");
}

void Experiment::check_continues(const Experiment& old) const {
  const auto fixed = [](const Experiment& e) {
    Json rest = e.document;
    for (const char* key :
         {"name", "description", "labels", "output", "resources", "max_restarts", "preemption_timeout", "environment",
          "checkpoint_storage", "slurm", "pbs", "bind_mounts", "searcher.max_trials", "searcher.max_concurrent_trials"})
      erase_path(rest, key);
    for (const char* key :
         {"searcher.max_length", "searcher.max_time", "trainer.epochs", "trainer.max_steps", "entrypoint"}) {
      if (e.searcher.name == "single") erase_path(rest, key);
    }
    BigJson kept = rest;
    std::erase_if(kept.get_ref<BigJson::object_t&>(),
                  [](const auto& entry) { return entry.second == BigJson::object(); });
    return kept;
  };
  if (const BigJson changes = BigJson::diff(fixed(old), fixed(*this)); !changes.empty()) {
    std::string key = changes[0]["path"].get<std::string>().substr(1);
    std::ranges::replace(key, '/', '.');
    throw UserError(fmt::format(
        "{} has changed, and the trials so far were made with the old value. Put it back, or start a new experiment.",
        printable(key)));
  }
  if (searcher.halves() && !std::ranges::equal(plan_brackets(searcher), plan_brackets(old.searcher), {},
                                               &search::Bracket::rungs, &search::Bracket::rungs))
    throw UserError(
        "with that searcher.max_trials the search would have other rungs. Choose a nearer number, or start a new "
        "experiment.");
}

Json preview(const Experiment& e) {
  const auto plain = [](double x) { return x == std::floor(x) ? Json(static_cast<int64_t>(x)) : Json(x); };
  Json plan = {{"searcher", e.searcher.name}, {"trials", 0}, {"metric", e.metric.empty() ? Json() : Json(e.metric)}};
  if (e.searcher.max_time) plan.update({{"time_metric", e.time_metric}, {"max_time", plain(*e.searcher.max_time)}});
  for (const search::Bracket& bracket : plan_brackets(e.searcher)) {
    plan["trials"] = plan["trials"].get<int64_t>() + bracket.trials;
    if (!e.searcher.halves()) continue;
    Json rungs = Json::array();
    for (const double rung : bracket.rungs) rungs.push_back(plain(rung));
    plan["brackets"].push_back({{"trials", bracket.trials},
                                {"rungs", rungs},
                                {"concurrency", std::min(bracket.concurrency, bracket.trials)},
                                {"survivors", bracket.survivors(e.searcher.divisor)}});
  }
  return plan;
}

}  // namespace hone::experiment
