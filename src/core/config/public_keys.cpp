#include "core/config/public_keys.h"

#include "core/base/compliance.h"
#include "core/base/strings.h"

namespace hone::config {
namespace {

bool is_among(std::string_view words, std::string_view word) { return std::ranges::count(split(words, " "), word) > 0; }

void hide(Json& value, bool is_column) {
  if (value.is_structured()) {
    for (Json& item : value) hide(item, is_column);
  } else if (!value.is_null()) {
    const std::string text = value.is_string() ? value.get<std::string>() : value.dump();
    const std::string name = is_column ? compliance::column_name(text) : compliance::name_for(text);
    value = name.starts_with('\'') ? std::string(compliance::kHidden) : name;
  }
}

void hide_below(Json& tree) {
  if (!tree.is_structured()) return;
  for (const auto& [key, value] : tree.items()) {
    if (key.ends_with("_field") || is_among("text_template label_names positive_label sheet pattern with", key)) {
      hide(value, key.ends_with("_field"));
    } else {
      hide_below(value);
    }
  }
}

Json* entry(Json& tree, const char* section, const char* key) {
  return tree.contains(section) && tree[section].contains(key) ? &tree[section][key] : nullptr;
}

bool is_true(const Node& value) {
  bool truth = false;
  return codec::parse(value, "", truth) && truth;
}

const Node* compliant_key(const Node& tree) {
  if (const Node* dotted = tree.find("logging.compliant")) return dotted;
  const Node* logging = tree.find("logging");
  return logging != nullptr ? logging->find("compliant") : nullptr;
}

}  // namespace

void begin_compliance(const Config& config) {
  if (!config.logging.compliant) return;
  compliance::turn_on();
  for (const std::string& own :
       {config.model.model_name, config.distill.teacher, config.checkpoint.weights_from, config.output})
    compliance::allow(own);
}

void begin_compliance(const Node& tree) {
  if (asks_for_compliance(tree)) compliance::turn_on();
}

bool asks_for_compliance(const Node& tree, const std::vector<Override>& overrides) {
  const Node* asked = compliant_key(tree);
  for (const Override& change : overrides) {
    if (change.key == "logging.compliant") asked = change.value ? &*change.value : nullptr;
    if (change.key == "logging" && change.value) {
      if (const Node* inner = change.value->find("compliant")) asked = inner;
    }
  }
  return asked != nullptr && is_true(*asked);
}

Json public_keys(Json tree) {
  if (const Json* asked = entry(tree, "logging", "compliant"); asked == nullptr || !is_true(to_node(*asked)))
    return tree;
  if (tree.contains("data")) hide_below(tree["data"]);
  if (Json* kept = entry(tree, "predict", "keep")) hide(*kept, /*is_column=*/true);
  if (Json* weights = entry(tree, "trainer", "class_weights"); weights != nullptr && weights->is_object()) {
    Json by_index = Json::object();
    for (const auto& [name, weight] : weights->items()) by_index[compliance::name_for(name)] = weight;
    *weights = by_index;
  }
  return tree;
}

}  // namespace hone::config
