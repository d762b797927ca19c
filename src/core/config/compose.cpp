#include "core/config/compose.h"

#include <fmt/format.h>

#include <algorithm>
#include <ranges>

#include "core/base/compliance.h"
#include "core/base/log.h"
#include "core/base/strings.h"
#include "core/config/defaults_list.h"
#include "core/config/public_keys.h"

namespace hone::config {
namespace {

using Action = Override::Action;

Node nest(Node value, std::span<const std::string> parts) {
  for (const std::string& part : parts | std::views::reverse) value = std::move(value).under(part);
  return value;
}

bool same(const Node& a, const Node& b) {
  const bool equal_numbers = parse_number(a.text) && parse_number(a.text) == parse_number(b.text);
  const bool equal_truths = lower(a.text) == lower(b.text) && (lower(a.text) == "true" || lower(a.text) == "false");
  return a.kind == b.kind && (a.text == b.text || equal_numbers || equal_truths) &&
         std::ranges::equal(a.children, b.children, same);
}

class Tree {
 public:
  Tree(const Schema& schema, Budget& budget) : schema_(schema), budget_(budget) {}

  void add(Layer layer) {
    const std::vector<std::string> parts =
        layer.package.empty() ? std::vector<std::string>() : split_key(layer.package);
    if (parts.size() > kMaxDepth) layer.body.refuse(fmt::format("a package may nest {} deep", kMaxDepth));
    if (!layer.body.is_null()) merge(root, nest(std::move(layer.body), parts), "");
  }

  void apply(const Override& change) {
    const std::vector<std::string> parts = split_key(change.key);
    Node* parent = nullptr;
    Node* node = &root;
    size_t depth = 0;
    for (Node* next = nullptr; depth < parts.size() && (next = node->find(parts[depth])) != nullptr; ++depth)
      parent = std::exchange(node, next);
    const bool exists = depth == parts.size();
    if (!exists && node->is_list()) Node().refuse(fmt::format("{} is no item of that list", quote(change.key)));
    const Node value = change.value.value_or(Node{});

    if (change.action == Action::remove) {
      if (!exists && !schema_.knows(change.key)) schema_.refuse_unknown(change.key, "");
      if (!exists || parent == nullptr) return;
      if (!value.is_null() && !same(value, *node)) {
        value.refuse(fmt::format("cannot remove {}: it is {}, not {}", printable(change.key), node->describe(),
                                 value.describe()));
      }
      parent->children.erase(parent->children.begin() + (node - parent->children.data()));
      return;
    }
    if (change.action == Action::add && exists && !node->is_null() && !node->is_missing() && value.children.empty()) {
      node->refuse(fmt::format("cannot add {0}, as it is already set. Write {0}=VALUE, or ++{0}=VALUE for either case",
                               printable(change.key)));
    }
    merge(*node, nest(value, std::span(parts).subspan(depth)), join(std::span(parts).first(depth), "."));
  }

  Node root{.kind = Node::Kind::map};
  std::set<std::string> read;  // top-level keys

 private:
  // Keys that are added to `a: ${b}` join a copy of b, as it is by then.
  void copy_named_map(Node& node, const std::string& key) {
    if (!node.text.starts_with("${") || !node.text.ends_with('}')) return;
    const std::vector<std::string> parts = split_key(std::string_view(node.text).substr(2, node.text.size() - 3));
    const Node* named = &root;
    for (const std::string& part : parts) named = named != nullptr ? named->find(part) : nullptr;
    if (named == nullptr || !named->is_map()) return;
    budget_.spend_all(*named, static_cast<int>(split_key(key).size()));
    read.insert(parts.front());
    Node copy = *named;
    copy.key = node.key;
    node = std::move(copy);
  }

  // Maps join, and anything else replaces. `model: NAME` counts as the map that it is short for.
  void merge(Node& into, Node from, const std::string& key) {
    if (from.is_missing() && !into.is_null()) return;
    if (from.is_map()) copy_named_map(into, key);
    if (const std::optional<std::string> name = schema_.shorthand_of(key)) {
      if (into.is_text() && from.is_map()) into = std::move(into).under(*name);
      if (into.is_map() && from.is_text() && schema_.is_section(key)) from = std::move(from).under(*name);
    }
    if (!from.is_map()) {
      from.key = std::move(into.key);
      into = std::move(from);
      return;
    }
    if (!into.is_map()) into = {.kind = Node::Kind::map, .where = from.where, .key = into.key};
    for (Node& child : from.children) {
      if (const size_t dot = child.key.find('.'); dot != std::string::npos && schema_.knows(join_key(key, child.key))) {
        const std::vector<std::string> parts = split_key(child.key);  // trainer.epochs: 3
        child = nest(std::move(child), std::span(parts).subspan(1));
        child.key = parts.front();
      }
      const std::string name = child.key;
      if (into.find(name) == nullptr) {
        if (into.children.size() == kMaxKeys) child.refuse(fmt::format("a map may have at most {} keys", kMaxKeys));
        into.children.push_back({.key = name});
      }
      merge(*into.find(name), std::move(child), join_key(key, name));
    }
  }

  const Schema& schema_;
  Budget& budget_;
};

// model= and task= also take what is no option: a model's name or folder, and auto.
bool chooses_from_group(const Override& change, const SearchPath& path, const Schema& schema) {
  const std::string group = change.key.substr(0, change.key.find('@'));
  const Node value = change.value.value_or(Node{});
  if (value.is_map() || group.find('.') != std::string::npos || (value.is_null() && change.action != Action::remove))
    return false;
  if (schema.default_of(group) || schema.shorthand_of(group)) {
    std::error_code no_path;
    const bool is_folder = group == "model" && (fs::exists(user_path(value.text) / "config.json", no_path) ||
                                                fs::exists(user_path(value.text) / "run.json", no_path));
    return is_built_in_group(group) && !is_folder && (!value.is_text() || path.has(group + "/" + value.text));
  }
  return !path.options(group).empty();
}

}  // namespace

Node compose(const ConfigFile& primary, const SearchPath& path, const std::vector<Override>& overrides,
             const Schema& schema, Budget& budget) {
  compliance::Presumption compliant;
  if (asks_for_compliance(primary.body, overrides)) compliant.begin();

  std::vector<Override> of_groups;
  std::vector<Override> of_values;
  for (const Override& change : overrides) {
    if (!chooses_from_group(change, path, schema)) {
      of_values.push_back(change);
      continue;
    }
    if (change.action == Action::add_or_set)
      Node().refuse(fmt::format("++ is for keys, and {} is a group", quote(change.key)));
    std::erase_if(of_values, [&](const Override& o) { return o.key == change.key && o.value && o.value->is_text(); });
    of_groups.push_back(change);
  }

  Expansion expansion = expand_defaults(primary, path, of_groups, budget);
  Tree tree(schema, budget);
  for (Layer& layer : expansion.layers) tree.add(std::move(layer));
  if (asks_for_compliance(tree.root, of_values)) compliant.begin();
  for (const Override& change : of_values) tree.apply(change);

  std::vector<Node>& keys = tree.root.children;
  if (const Node* hydra = tree.root.find("hydra")) {
    log::warn(hydra->where + "the settings under hydra have no effect. The run folder is `output`.");
    std::erase_if(keys, [](const Node& node) { return node.key == "hydra"; });
  }
  tree.read.merge(interpolate(tree.root, schema, expansion.choices, budget));
  std::erase_if(keys, [&](const Node& node) { return tree.read.contains(node.key) && !schema.knows(node.key); });
  return std::move(tree.root);
}

}  // namespace hone::config
