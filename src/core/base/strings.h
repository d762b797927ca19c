#pragma once

#include <cstdint>
#include <map>
#include <optional>
#include <span>
#include <string>
#include <string_view>
#include <vector>

namespace hone {

std::string_view trim(std::string_view text);         // spaces, tabs, line ends and no-break spaces
std::string_view trim_spaces(std::string_view text);  // spaces and no-break spaces alone
std::string lower(std::string_view text);             // ASCII only
std::string join(std::span<const std::string> items, std::string_view separator = ", ");
std::vector<std::string_view> split(std::string_view text, std::string_view separator);  // at least one piece
std::string_view without_byte_order_mark(std::string_view text);
// Removes the first line from `text`, and returns it without its LF or CRLF.
std::string_view take_line(std::string_view& text);
size_t count_words(std::string_view text);

// The whole text as a finite number, ignoring space around it.
std::optional<double> parse_number(std::string_view text);
std::optional<int64_t> parse_integer(std::string_view text);

// The offset of the first byte that is not part of valid UTF-8.
std::optional<size_t> first_invalid_utf8(std::string_view text);
// At most `limit` bytes and an ellipsis, cut between characters.
std::string shorten(std::string_view text, size_t limit);
// A user's text for a terminal: shortened, with control characters spelled out.
std::string printable(std::string_view text, size_t limit = 60);
// Messages give whatever may be from the data through these two, which hide it in compliant mode.
std::string quote(std::string_view text);
// 'a', 'b', 'c' and 5 more
std::string quote_some(std::span<const std::string> items, size_t most = 8);

// With the mask in place of user:password in scheme://user:password@host.
std::string without_password(std::string word, std::string_view mask);

// The candidate that `word` is most likely a misspelling of.
std::optional<std::string> nearest(std::string_view word, std::span<const std::string> candidates);

std::string with_commas(int64_t number);                    // 12,345
std::string count_of(size_t count, std::string_view noun);  // 1 row, 2 rows
std::string format_duration(double seconds);                // 1:05, 2:03:04

template <class Value>
std::vector<std::string> keys_of(const std::map<std::string, Value>& map) {
  std::vector<std::string> keys;
  keys.reserve(map.size());
  for (const auto& [key, value] : map) keys.push_back(key);
  return keys;
}

}  // namespace hone
