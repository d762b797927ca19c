#include "core/base/compliance.h"

#include <fmt/format.h>

#include <atomic>
#include <map>
#include <mutex>
#include <set>
#include <utility>

#include "core/base/files.h"
#include "core/base/strings.h"

namespace hone::compliance {
namespace {

using Positions = std::map<std::string, size_t, std::less<>>;

struct Known {
  std::mutex mutex;
  Positions columns, classes;
  std::set<std::string, std::less<>> allowed;
  std::map<std::string, size_t> paths;  // and how much of each may show
};

std::atomic<bool> is_compliant{false};
std::atomic<int> presumptions{0};

Known& known() {
  static auto* instance = new Known;  // threads may log while the process ends
  return *instance;
}

// A name may hold spaces, so the file system says where the path ends. Failing that, the next space does.
size_t length_of_path(std::string_view text, size_t least) {
  constexpr size_t kLongest = 4096;
  size_t length = std::min({text.size(), text.find('\n', least), kLongest});
  for (std::error_code gone; length > least && !fs::exists(fs::symlink_status(text.substr(0, length), gone));) --length;
  return std::min(text.size(), text.find_first_of(" \n:,)", std::max(length, least)));
}

}  // namespace

void turn_on() { is_compliant = true; }
bool is_on() { return presumptions > 0 || is_compliant; }

void Presumption::begin() {
  if (!std::exchange(has_begun_, true)) ++presumptions;
}

Presumption::~Presumption() {
  if (!has_begun_) return;
  if (std::uncaught_exceptions() > exceptions_) turn_on();
  --presumptions;
}

void name_columns(std::span<const std::string> names) {
  const std::scoped_lock lock(known().mutex);
  for (size_t i = 0; is_on() && i < names.size(); ++i) known().columns.emplace(names[i], i);
}

void name_classes(std::span<const std::string> names) {
  const std::scoped_lock lock(known().mutex);
  known().classes.clear();
  for (size_t i = 0; is_on() && i < names.size(); ++i) known().classes.emplace(names[i], i);
}

void allow(const std::string& own_words) {
  const std::scoped_lock lock(known().mutex);
  if (is_on() && !own_words.empty()) known().allowed.insert(own_words);
}

void hide_path(const fs::path& path) {
  if (!is_on()) return;
  const std::scoped_lock lock(known().mutex);
  for (const fs::path& form : {path, absolute_path(path)})
    known().paths.emplace(form, form.native().size() - form.filename().native().size());
}

// In a file with no header, 1 may be both.
std::string name_for(std::string_view text) {
  const std::scoped_lock lock(known().mutex);
  const auto column = known().columns.find(text), label = known().classes.find(text);
  const bool is_column = column != known().columns.end(), is_class = label != known().classes.end();
  if (is_column != is_class) return is_column ? fmt::format("column {}", column->second) : class_name(label->second);
  return !is_column && known().allowed.contains(text) ? "'" + printable(text) + "'" : std::string(kHidden);
}

std::string column_name(std::string_view column) {
  const std::scoped_lock lock(known().mutex);
  const auto found = known().columns.find(column);
  return found == known().columns.end() ? std::string(kHidden) : fmt::format("column {}", found->second);
}

std::string class_name(size_t index) { return fmt::format("class {}", index); }

std::string hidden_or(std::string text) { return is_on() ? std::string(kHidden) : std::move(text); }
std::string class_or(size_t index, std::string name) { return is_on() ? class_name(index) : std::move(name); }

std::string without_paths(std::string text) {
  if (!is_on()) return text;
  const std::scoped_lock lock(known().mutex);
  for (const auto& [path, shown] : known().paths) {
    for (size_t at = 0; (at = text.find(path, at)) != std::string::npos; at += shown + kHidden.size())
      text.replace(at + shown, length_of_path(std::string_view(text).substr(at), path.size()) - shown, kHidden);
  }
  return text;
}

std::string public_lines(std::string_view text) {
  if (!is_on()) return std::string(text);
  const std::string whole = without_paths(std::string(text));
  std::string lines;
  for (std::string_view rest = whole; !rest.empty();) lines += fmt::format("{}{}\n", kPrefix, take_line(rest));
  return lines;
}

}  // namespace hone::compliance
