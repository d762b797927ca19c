// logging.compliant: nothing from the data may reach a message. Once it is on, it holds for the rest of the process,
// and quote() gives what name_for does. Any thread may call these.
#pragma once

#include <exception>
#include <filesystem>
#include <span>
#include <string>

namespace hone::compliance {

inline constexpr std::string_view kPrefix = "SystemLog: ";
inline constexpr std::string_view kHidden = "(hidden)";

void turn_on();
bool is_on();

// For the work that finds out whether the mode is wanted, since its messages may quote data too. From `begin` on, the
// mode holds for as long as this lives, and for good if an exception ends it.
class Presumption {
 public:
  Presumption() = default;
  Presumption(const Presumption&) = delete;
  Presumption& operator=(const Presumption&) = delete;
  ~Presumption();

  void begin();

 private:
  bool has_begun_ = false;
  int exceptions_ = std::uncaught_exceptions();
};

// Each does nothing unless it is on.
void name_columns(std::span<const std::string> names);  // one that has a position keeps it
void name_classes(std::span<const std::string> names);  // in place of those before
void allow(const std::string& own_words);               // of the user, such as a model's name
void hide_path(const std::filesystem::path& path);      // its last name, and whatever lies below it

std::string name_for(std::string_view text);  // column 2, class 0, an allowed text in quotes, or kHidden
std::string column_name(std::string_view column);
std::string class_name(size_t index);

// Each gives its text as it is unless it is on.
std::string hidden_or(std::string text);
std::string class_or(size_t index, std::string name);
std::string without_paths(std::string text);
std::string public_lines(std::string_view text);  // without those paths, and each with the prefix

}  // namespace hone::compliance
