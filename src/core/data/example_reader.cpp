#include "core/data/example_reader.h"

#include <fmt/format.h>

#include "core/base/error.h"
#include "core/formats/column_names.h"

namespace hone::data {

using formats::Cell;
using formats::kItemEnd;
using formats::Row;
using Answer = Reading::Answer;

namespace {

std::optional<bool> mark_of(std::string_view text) {
  constexpr std::string_view kYes[] = {"1", "1.0", "true", "yes", "x"};
  constexpr std::string_view kNo[] = {"0", "0.0", "false", "no", ""};
  if (formats::is_one_of(text, kYes)) return true;
  return formats::is_one_of(text, kNo) ? std::optional(false) : std::nullopt;
}

// If every row has a list such as [1, 0, 1], with a mark for each label, how many that is. Otherwise 0.
size_t marks_in_lists(const formats::Table& table, size_t column) {
  const size_t size = formats::items_of(table.sample.front()[column].text).size();
  const bool all = std::ranges::all_of(table.sample, [&](const Row& row) {
    const std::vector<std::string_view> items = formats::items_of(row[column].text);
    return items.size() == size &&
           std::ranges::all_of(items, [](std::string_view m) { return mark_of(m).has_value(); });
  });
  return all && size > 1 ? size : 0;
}

// Of a list as Python or NumPy prints it: ['a', 'b'], ['a' 'b'], [1, 2] or [1 2].
std::vector<std::string_view> printed_items(std::string_view text) {
  text = text.substr(1, text.size() - 2);
  if (trim(text).find_first_of("'\"") != 0) return split(text, text.find(',') == std::string_view::npos ? " " : ",");
  std::vector<std::string_view> items;
  for (size_t open = 0; (open = text.find_first_of("'\"")) != std::string_view::npos;) {
    const size_t close = std::min(text.find(text[open], open + 1), text.size());
    items.push_back(text.substr(open + 1, close - open - 1));
    text.remove_prefix(std::min(close + 1, text.size()));
  }
  return items;
}

}  // namespace

ExampleReader::ExampleReader(const formats::Table& table, const Columns& columns, const ReadRequest& request)
    : table_(table),
      columns_(columns),
      request_(request),
      builder_(columns.templates, columns.text.size(), request.clean),
      values_(columns.text.size()),
      joined_(columns.text.size()) {
  if (!request.group_field.empty()) group_ = require_column(table, request.group_field, "data.group_field");
  for (const std::string& field : request.keep) keep_.push_back(require_column(table, field, "predict.keep"));
  if (columns.target) answer_ = Answer::target;
  if (columns.label.empty()) return;
  const std::string& task = request.columns.task;
  const Role role = guess_role(table, columns.label[0]);
  if (role == Role::empty && task == "ner") return;
  has_lists_ = role == Role::list;
  const bool has_several =
      has_lists_ || columns.label.size() > 1 || !request.label_separator.empty() || task == "multilabel";
  answer_ = has_several ? Answer::labels : Answer::label;
  if (has_lists_ && guess_role(table, columns.text[0]) == Role::list && task != "multilabel") answer_ = Answer::tags;
  const bool has_spans = std::ranges::any_of(
      table.sample, [&](const Row& row) { return row[columns.label[0]].kind == Cell::Kind::spans; });
  if (has_spans || (has_lists_ && task == "ner" && answer_ != Answer::tags)) answer_ = Answer::spans;
  if (has_lists_ && answer_ == Answer::labels) marks_ = marks_in_lists(table, columns.label[0]);
}

void ExampleReader::refuse(const Row& row, size_t column, std::string_view fault) const {
  table_.refuse(row, fmt::format("{} {}", quote(table_.columns[column]), fault));
}

const Cell& ExampleReader::cell(const Row& row, size_t column, bool may_be_list) const {
  const Cell& found = row[column];
  if (found.kind == Cell::Kind::opaque || found.kind == Cell::Kind::spans) {
    refuse(row, column,
           "holds an object, binary data, or a list that is nested or over the limit of a field. Name a "
           "member of an object as COLUMN.MEMBER");
  }
  if (found.kind == Cell::Kind::list && !may_be_list)
    refuse(row, column, "holds a list, where a single value is needed");
  if (found.text.size() > formats::kMaxFieldBytes) refuse(row, column, formats::over_field_limit());
  return found;
}

void ExampleReader::read_text(const Row& row, Example& example) {
  for (size_t i = 0; i < values_.size(); ++i) {
    const Cell& text = cell(row, columns_.text[i], /*may_be_list=*/true);
    if (text.kind == Cell::Kind::absent && (columns_.templates.empty() || values_.size() == 1))
      refuse(row, columns_.text[i], "is missing. Give the row a text, or remove it");
    values_[i] = text.text;
    if (text.kind != Cell::Kind::list) continue;
    if (i == 0) example.words = text.text;
    joined_[i] = text.text;
    std::ranges::replace(joined_[i], kItemEnd, ' ');
    values_[i] = trim(joined_[i]);
  }
  try {
    const std::span<const std::string> texts = builder_.build(values_);
    example.text = texts.front();
    if (has_pairs()) example.pair = texts.back();
  } catch (const UserError& error) {
    table_.refuse(row, error.what());
  }
}

void ExampleReader::add_separated(const Row& row, std::string_view text) {
  const std::string& separator = request_.label_separator;
  const bool is_printed = text.starts_with('[') && text.ends_with(']');
  if (!is_printed && separator.empty() && text.find_first_of(";|") != std::string_view::npos)
    refuse(row, columns_.label[0],
           fmt::format("is {}. Say what stands between labels with data.label_separator", quote(text)));
  for (const std::string_view item :
       is_printed ? printed_items(text) : split(text, separator.empty() ? "," : separator)) {
    if (!trim(item).empty()) labels_.append(trim(item)) += kItemEnd;
  }
}

void ExampleReader::add_positions(const Row& row) {
  const std::vector<std::string_view> marks = formats::items_of(row[columns_.label[0]].text);
  if (marks.size() != marks_ || !std::ranges::all_of(marks, [](std::string_view m) { return mark_of(m).has_value(); }))
    refuse(row, columns_.label[0], fmt::format("must be a 0 or 1 for each of {} labels, as in the other rows", marks_));
  for (size_t i = 0; i < marks.size(); ++i) {
    if (mark_of(marks[i]) == true) labels_.append(std::to_string(i)) += kItemEnd;
  }
}

void ExampleReader::add_marked(const Row& row) {
  for (const size_t column : columns_.label) {
    const std::string& mark = cell(row, column, /*may_be_list=*/false).text;
    if (mark_of(mark) == true) {
      labels_.append(field_of(table_, column)) += kItemEnd;
    } else if (!mark_of(mark)) {
      refuse(row, column, fmt::format("is {}, but a column for one label takes 1 or 0", quote(mark)));
    }
  }
}

std::string_view ExampleReader::read_spans(const Row& row) const {
  const Cell& spans = row[columns_.label[0]];
  if (spans.kind != Cell::Kind::spans && (spans.kind == Cell::Kind::opaque || !spans.text.empty()))
    refuse(row, columns_.label[0],
           R"(must be a list of spans, such as [{"start": 0, "end": 5, "label": "PER"}] or [[0, 5, "PER"]])");
  return spans.kind == Cell::Kind::null || spans.kind == Cell::Kind::absent ? kNoList : spans.text;
}

std::string_view ExampleReader::read_label(const Row& row) {
  if (answer_ == Answer::spans) return read_spans(row);
  if (columns_.target) return cell(row, *columns_.target, /*may_be_list=*/false).text;
  if (answer_ == Answer::none) return "";
  const Cell& label = cell(row, columns_.label[0], answer_ != Answer::label);
  if (answer_ == Answer::label) return trim(label.text);
  if (answer_ == Answer::tags && !label.text.empty()) {
    const auto count = [&](size_t column) {
      return static_cast<size_t>(std::ranges::count(row[column].text, kItemEnd));
    };
    if (count(columns_.label[0]) != count(columns_.text[0]))
      table_.refuse(row, fmt::format("{}, but {}", count_of(count(columns_.text[0]), "token"),
                                     count_of(count(columns_.label[0]), "tag")));
  }
  if (has_lists_ && answer_ == Answer::labels && (label.kind == Cell::Kind::null || label.kind == Cell::Kind::absent))
    return kNoList;
  labels_.clear();
  if (columns_.label.size() > 1) {
    add_marked(row);
  } else if (label.kind != Cell::Kind::list) {
    add_separated(row, trim(label.text));
  } else if (marks_ > 0) {
    add_positions(row);
  } else {
    return label.text;
  }
  return labels_;
}

std::string ExampleReader::kept_columns(const Row& row) const {
  Json kept;
  for (const size_t column : keep_) {
    const Cell& value = cell(row, column, /*may_be_list=*/true);
    Json& copy = kept[field_of(table_, column)];
    if (value.kind == Cell::Kind::list) copy = formats::items_of(value.text);
    // A number that a double would round stays text.
    if (value.kind == Cell::Kind::literal) copy = Json::parse(value.text, nullptr, /*allow_exceptions=*/false);
    const bool rounds =
        copy.is_discarded() || (copy.is_number_float() && value.text.find_first_of(".eE") == std::string::npos);
    if (value.kind == Cell::Kind::text || rounds) copy = value.text;
  }
  return json_line(kept);
}

bool ExampleReader::lacks_text(const Row& row, const Example& example) const {
  const auto is_blank = [](std::string_view text) { return trim(text).empty(); };
  return is_blank(example.text) || is_blank(example.pair.value_or("-")) || std::ranges::all_of(values_, is_blank) ||
         std::ranges::any_of(columns_.text, [&](size_t column) { return row[column].kind == Cell::Kind::absent; });
}

Example ExampleReader::read(const Row& row) {
  Example example{.line = row.line, .file = row.file};
  read_text(row, example);
  example.label = read_label(row);
  if (!keep_.empty()) example.kept = kept_ = kept_columns(row);
  const std::string_view group = group_ ? trim(cell(row, *group_, /*may_be_list=*/true).text) : "";
  if (!group.empty()) example.group_key = std::hash<std::string_view>()(group);
  return example;
}

}  // namespace hone::data
