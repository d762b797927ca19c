#include "platform/cli/tables.h"

#include <fmt/format.h>

#include "core/base/strings.h"
#include "core/base/unicode.h"

namespace hone::cli {
namespace {

using Grid = std::vector<std::vector<std::string>>;

Json value_at(const Json& row, std::string_view key) {
  const Json* value = &row;
  for (const std::string_view part : split(key.substr(key.find('=') + 1), ".")) {
    if (!value->is_object() || !value->contains(part)) return nullptr;
    value = &(*value)[part];
  }
  return *value;
}

std::string aligned(const Grid& grid) {
  std::vector<size_t> widths(grid.front().size());
  for (const auto& row : grid) {
    for (size_t i = 0; i < row.size(); ++i) widths[i] = std::max(widths[i], count_characters(row[i]));
  }
  std::string text;
  for (const auto& row : grid) {
    std::string line;
    for (size_t i = 0; i < row.size(); ++i) line += row[i] + std::string(widths[i] + 2 - count_characters(row[i]), ' ');
    text += line.substr(0, line.find_last_not_of(' ') + 1) + "\n";
  }
  return text;
}

void flatten(const Json& tree, const std::string& prefix, Json& leaves) {
  for (const auto& [key, value] : tree.items()) {
    value.is_object() && !value.empty() ? flatten(value, prefix + key + ".", leaves)
                                        : static_cast<void>(leaves[prefix + key] = value);
  }
}

// "4 epochs", or in a program's own unit "step 64".
std::string length_text(const std::string& unit, const std::string& amount) {
  if (unit != "epochs" && unit != "batches" && unit != "records" && unit != "steps") return unit + " " + amount;
  return amount + " " + (amount != "1" ? unit : unit.substr(0, unit.size() - (unit == "batches" ? 2 : 1)));
}

}  // namespace

std::string cell(const Json& value) {
  constexpr size_t kLongest = 2000;
  if (value.is_null()) return "";
  if (value.is_string()) return printable(value.get<std::string>(), kLongest);
  if (value.is_boolean()) return value ? "yes" : "no";
  if (value.is_number()) return value.is_number_float() ? fmt::format("{:.4g}", value.get<double>()) : value.dump();
  Json leaves = value;
  if (value.is_object()) flatten(value, "", leaves = Json::object());
  std::vector<std::string> parts;
  for (const auto& [key, item] : leaves.items()) {
    const std::string text = item.is_structured() ? printable(trim(json_line(item)), kLongest)
                             : item.is_boolean()  ? item.dump()
                                                  : cell(item);
    parts.push_back(value.is_object() ? printable(key) + "=" + text : text);
  }
  return join(parts, value.is_object() ? " " : ",");
}

std::string table(const Json& rows, std::string_view columns) {
  if (rows.empty()) return "There are none.\n";
  Grid grid(rows.size() + 1);
  for (const std::string_view column : split(columns, " ")) {
    grid[0].emplace_back(column.substr(0, column.find('=')));
    for (size_t i = 0; i < rows.size(); ++i) grid[i + 1].push_back(shorten(cell(value_at(rows[i], column)), 100));
  }
  return aligned(grid);
}

std::string facts(const Json& object, std::string_view keys) {
  std::string text;
  for (const std::string_view key : split(keys, " ")) {
    if (const std::string value = cell(value_at(object, key)); !value.empty())
      text += fmt::format("{:<16} {}\n", key.substr(0, key.find('=')), value);
  }
  return text;
}

std::string trial_table(const Json& trials, const Json& metric_name) {
  if (trials.empty()) return "There are no trials yet.\n";
  Grid grid{{"trial", "state", "steps", metric_name.is_null() ? "metric" : cell(metric_name)}};
  std::vector<Json> leaves(trials.size(), Json::object());
  Json names = Json::object();
  for (size_t i = 0; i < trials.size(); ++i) {
    const Json& trial = trials[i];
    grid.push_back({cell(trial["id"]), cell(trial["state"]), cell(trial["steps"]),
                    trial["diverged"] ? "diverged" : cell(trial["metric"])});
    flatten(trial["hyperparameters"], "", leaves[i]);
    names.update(leaves[i]);
  }
  for (const auto& [name, last] : names.items()) {
    if (trials.size() > 1 &&
        std::ranges::all_of(leaves, [&](const Json& own) { return own.value(name, Json()) == last; }))
      continue;
    grid[0].push_back(printable(name));
    for (size_t i = 0; i < leaves.size(); ++i) grid[i + 1].push_back(shorten(cell(leaves[i].value(name, Json())), 30));
  }
  return aligned(grid);
}

std::string plan_text(const Json& preview) {
  const bool is_share = preview.value("time_metric", "") == "run";
  std::string text = fmt::format("{}: {}", cell(preview["searcher"]), count_of(preview["trials"], "trial"));
  if (preview.contains("max_time") && !is_share)
    text += ", up to " + length_text(cell(preview["time_metric"]), cell(preview["max_time"]));
  if (!preview["metric"].is_null()) text += ", compared by " + cell(preview["metric"]);
  if (!preview.contains("brackets")) return text + "\n";
  return fmt::format("{}\n{}{}", text,
                     table(preview["brackets"], "trials at_once=concurrency rungs expected_at_each=survivors"),
                     is_share ? "Rungs are shares of a trial's own length.\n" : "");
}

}  // namespace hone::cli
