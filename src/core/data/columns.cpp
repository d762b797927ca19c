#include "core/data/columns.h"

#include <fmt/format.h>

#include "core/base/compliance.h"
#include "core/base/error.h"
#include "core/data/text_builder.h"
#include "core/formats/column_names.h"

namespace hone::data {
namespace {

using namespace formats;
using Label = ColumnRequest::Label;
using Positions = std::vector<size_t>;
using Names = std::vector<std::string>;

class Chooser {
 public:
  Chooser(const Table& table, const ColumnRequest& request) : table_(table), request_(request) {
    for (size_t column = 0; column < table.columns.size(); ++column) roles_.push_back(guess_role(table, column));
  }

  Columns choose() {
    const config::Fields& given = request_.given;
    const bool wants_label = request_.label != Label::unused && !request_.task.ends_with("_lm");
    if (!given.label.empty() && !given.target.empty())
      throw UserError("set data.label_field or data.target_field, not both.");
    take_known_text();
    if (wants_label) chosen_.label = require(given.label, "data.label_field");
    if (!given.target.empty()) chosen_.target = require_column(table_, given.target, "data.target_field");
    if (!has_answer()) take_known_answer();
    if (chosen_.text.empty()) chosen_.text = infer_text();
    if (!chosen_.templates.empty() && chosen_.text.size() != template_columns(chosen_.templates).size())
      refuse("the template's " + quote_some(request_.usual.text), with_role(Role::text), "data.text_field",
             ", or a list");
    if (!wants_label) chosen_.label.clear();
    if (wants_label && !has_answer()) request_.task == "seq2seq" ? infer_target() : infer_label();
    for (const size_t column : chosen_.target ? Positions{*chosen_.target} : chosen_.label) {
      if (std::ranges::count(chosen_.text, column) == 0) continue;
      throw UserError(fmt::format("{}: {} cannot be both text and label. Check data.text_field and data.label_field.",
                                  table_.name, quote(table_.columns[column])));
    }
    return chosen_;
  }

 private:
  static Positions only(const Positions& columns) { return columns.size() == 1 ? columns : Positions(); }
  std::string field(size_t column) const {
    return compliance::is_on() ? std::to_string(column) : table_.columns[column];
  }
  bool has_answer() const { return !chosen_.label.empty() || chosen_.target; }

  // The columns not yet chosen that pass the test.
  Positions free_columns(const std::function<bool(size_t)>& test) const {
    Positions columns;
    for (size_t c = 0; c < roles_.size(); ++c) {
      const bool taken =
          c == chosen_.target || std::ranges::count(chosen_.label, c) + std::ranges::count(chosen_.text, c) > 0;
      if (!taken && test(c)) columns.push_back(c);
    }
    return columns;
  }
  Positions with_role(Role role) const {
    return free_columns([&](size_t c) { return roles_[c] == role; });
  }
  Positions named(std::span<const std::string_view> names) const {
    return free_columns([&](size_t c) { return is_one_of(table_.columns[c], names); });
  }
  Positions named(const std::string_view& name) const { return only(named(std::span(&name, 1))); }
  Positions lists_named(std::span<const std::string_view> names) const {
    return only(free_columns([&](size_t c) { return roles_[c] == Role::list && is_one_of(table_.columns[c], names); }));
  }
  Positions require(const Names& fields, std::string_view key) const {
    Positions columns;
    columns.reserve(fields.size());
    for (const std::string& field : fields) columns.push_back(require_column(table_, field, key));
    return columns;
  }

  // Where it was by position, which suggests that the other columns are too.
  bool has_usual_label() const {
    const Names& label = request_.usual.label;
    const std::optional<size_t> column = label.empty() ? std::nullopt : find_by_position(table_, label[0]);
    return column && roles_[*column] == Role::label;
  }

  // A column of training. Its position counts only where this file has no better name for it either, and the
  // values there are not plainly of the `wrong` kind.
  Positions find_usual(const std::string& field, Role wrong) const {
    const auto& names = table_.columns;
    if (const std::optional<size_t> column = find_by_position(table_, field)) {
      const bool nameless = names[*column] == field || std::ranges::count(names, names[*column]) > 1;
      const bool is_row_index = table_.has_header && roles_[*column] == Role::other;
      const bool text_is_elsewhere = wrong == Role::label && roles_[*column] != Role::text && !has_usual_label() &&
                                     request_.usual.text.size() <= with_role(Role::text).size();
      if (nameless)
        return roles_[*column] == wrong || is_row_index || text_is_elsewhere ? Positions() : Positions{*column};
    }
    if (const std::optional<size_t> column = find_by_name(table_, field)) return {*column};
    return only(free_columns([&](size_t c) { return lower(names[c]) == lower(field); }));
  }
  Positions find_usual(const Names& fields, Role wrong) const {
    Positions columns;
    for (const std::string& field : fields) std::ranges::copy(find_usual(field, wrong), std::back_inserter(columns));
    return columns.size() == fields.size() ? columns : Positions();
  }

  void take_known_text() {
    const config::Fields& given = request_.given;
    chosen_.templates = given.templates.empty() ? request_.usual.templates : given.templates;
    const Names slots = template_columns(chosen_.templates);
    const auto is_given = [&](const std::string& slot) { return std::ranges::count(given.text, slot) > 0; };
    if (!slots.empty() && (given.text.empty() ? !given.templates.empty() : std::ranges::all_of(slots, is_given))) {
      chosen_.text = require(slots, "data.text_template");
      return;
    }
    chosen_.text = given.text.empty() ? find_usual(request_.usual.text, slots.size() > 1 ? Role::list : Role::label)
                                      : require(given.text, "data.text_field");
    if (!given.text.empty() && !slots.empty() && given.text.size() != slots.size()) {
      if (!given.templates.empty()) {
        throw UserError(fmt::format("data.text_template names {}, and data.text_field {}. Leave data.text_field out.",
                                    quote_some(slots), quote_some(given.text)));
      }
      chosen_.remarks.push_back(
          fmt::format("is read without the template of training, {}", quote_some(chosen_.templates)));
      chosen_.templates.clear();
    }
    if (chosen_.templates.empty() && chosen_.text.size() > 2)
      throw UserError("data.text_field must be one column, or two for a pair. data.text_template joins more.");
  }

  void take_known_answer() {
    chosen_.label = find_usual(request_.usual.label, Role::text);
    if (!request_.usual.target.empty()) {
      for (const size_t column : find_usual(request_.usual.target, Role::list)) chosen_.target = column;
    }
    if (!has_answer() && request_.task != "seq2seq" && request_.task != "causal_lm")
      chosen_.label = only(named(kSureLabelNames));
    const bool could_complete =
        request_.task == "causal_lm" && request_.label != Label::unused && request_.usual.text.empty();
    const bool could_generate = request_.task == "auto" && request_.label != Label::unused &&
                                request_.usual.label.empty() &&
                                with_role(Role::label).size() <= (chosen_.text.empty() ? 1U : 0U);
    if (has_answer() || (request_.task != "seq2seq" && !could_complete && !could_generate)) return;
    for (const auto& [from, to] : kTargetNames) {
      const Positions text = chosen_.text.empty() ? named(from) : chosen_.text;
      const Positions target = named(to);
      if (text.empty() || target.empty() || lower(table_.columns[text[0]]) != from) continue;
      const Positions labels = with_role(Role::label);
      if (request_.task == "auto" && (roles_[target[0]] != Role::text || (!labels.empty() && labels != text))) continue;
      const bool is_guessed = chosen_.text.empty();
      chosen_.text = text;
      chosen_.target = target[0];
      if (const Positions more = named(kPromptNames); is_guessed && !more.empty()) {
        throw UserError(fmt::format(
            "{0}: both {1} and {2} seem to belong to the prompt. Join them, as in 'data.text_template=\"{{{3}}} "
            "{{{4}}}\"' data.target_field={5}, or name one with data.text_field.",
            table_.name, quote(table_.columns[more[0]]), quote(table_.columns[text[0]]), field(more[0]), field(text[0]),
            field(target[0])));
      }
      return;
    }
  }

  Positions infer_text() const {
    Positions texts = with_role(Role::text);
    if (const auto& usual = request_.usual.text; !usual.empty() && texts.size() > usual.size()) {
      refuse(fmt::format("the text that training had in {}", quote_some(usual)), texts, "data.text_field",
             ", or name the column as in training");
    }
    for (const auto& [one, other] : kPairNames) {
      if (!named(one).empty() && !named(other).empty()) return {named(one)[0], named(other)[0]};
    }
    Positions tokens = lists_named(kTokenNames);
    if (!tokens.empty() &&
        (!lists_named(kTagNames).empty() || (request_.task == "ner" && lists_named(kSpanNames).empty())))
      return tokens;
    // A second text column is never taken on a guess: it may give the label away.
    if (named(kSureTextNames).size() == 1) return named(kSureTextNames);
    if (texts.size() == 1) return texts;
    if (texts.empty()) {
      if (!tokens.empty()) return tokens;
      if (named(kLikelyTextNames).size() == 1) return named(kLikelyTextNames);
      Positions rest = free_columns([&](size_t c) {
        const std::string& name = table_.columns[c];
        return roles_[c] != Role::empty && (!is_usual_column_name(name) || is_one_of(name, kOtherNames));
      });
      if (rest.size() == 1) return rest;
      texts = free_columns([](size_t) { return true; });
    }
    const bool generates = request_.task == "causal_lm" || request_.task == "seq2seq";
    refuse("the text", texts, "data.text_field",
           generates ? ", and data.target_field for the text to generate"
                     : ", or data.text_field=[A,B] for a sentence pair");
  }

  void infer_target() {
    const Positions texts = with_role(Role::text);
    if (texts.size() == 1) chosen_.target = texts[0];
    if (texts.size() > 1 || (texts.empty() && request_.label == Label::required))
      refuse("the target", texts.empty() ? with_role(Role::label) : texts, "data.target_field",
             texts.empty() ? "; for classes, choose an encoder such as model=minilm" : "");
  }

  void infer_label() {
    Positions& label = chosen_.label;
    label = roles_[chosen_.text[0]] == Role::list ? lists_named(kTagNames) : lists_named(kSpanNames);
    if (!label.empty()) return;
    // A wrong column of classes shows in its labels, but one of numbers would not.
    const Names& usual = request_.usual.label;
    if (request_.task == "regression" && table_.has_header && !usual.empty() && !parse_integer(usual[0])) {
      if (request_.label != Label::required) return;
      refuse("the label that training had in " + quote_some(usual), with_role(Role::label), "data.label_field",
             ", also in a split's own map");
    }
    const Positions likely = named(kLikelyLabelNames);
    const Positions candidates =
        free_columns([&](size_t c) { return roles_[c] == Role::label || roles_[c] == Role::list; });
    const bool by_name_alone = request_.label == Label::if_present && table_.has_header;
    label = only(likely.empty() && !by_name_alone ? candidates : likely);
    if (!label.empty() || request_.label == Label::if_present) return;

    Positions plausible =
        free_columns([&](size_t c) { return std::ranges::count(candidates, c) + std::ranges::count(likely, c) > 0; });
    if (request_.label != Label::required && plausible.empty()) return;
    if (request_.label == Label::if_clear && !request_.given.text.empty()) {
      chosen_.remarks.emplace_back(
          "has several columns that could be the label, so none is shown. Set data.label_field");
      return;
    }
    const Positions rest =
        free_columns([&](size_t c) { return roles_[c] != Role::empty && !is_one_of(table_.columns[c], kIdNames); });
    if (rest.empty()) {
      throw UserError(
          fmt::format("{} has no label column: its columns are {}. Add one, and name it label. To learn from the text "
                      "alone, set task=masked_lm or task=causal_lm.",
                      table_.name, quote_some(table_.columns)));
    }
    if (rest.size() > 1) refuse("the label", plausible.empty() ? rest : plausible, "data.label_field", "");
    label = rest;
  }

  [[noreturn]] void refuse(std::string_view what, const Positions& candidates, std::string_view key,
                           std::string_view more) const {
    constexpr size_t kMostShown = 12;
    if (candidates.empty()) {
      throw UserError(fmt::format("{} has no column left for {}: it has only {}. Check {}.", table_.name, what,
                                  quote_some(table_.columns), key));
    }
    Names shown;
    for (const size_t c : std::span(candidates).first(std::min(kMostShown, candidates.size()))) {
      shown.push_back(quote(table_.columns[c]));
      const auto filled =
          std::ranges::find_if(table_.sample, [c](const formats::Row& row) { return !row[c].text.empty(); });
      if (!compliance::is_on() && filled != table_.sample.end())
        shown.back() += fmt::format(" (such as '{}')", printable((*filled)[c].text, 24));
    }
    throw UserError(fmt::format("{}: cannot tell which column holds {}. The candidates are {}. Set {}=NAME{}.",
                                table_.name, what, join(shown), key, more));
  }

  const Table& table_;
  const ColumnRequest& request_;
  std::vector<Role> roles_;
  Columns chosen_;
};

}  // namespace

config::Fields Columns::fields(const Table& table) const {
  config::Fields result{.target = target ? field_of(table, *target) : "", .templates = templates};
  for (const size_t column : text) result.text.push_back(field_of(table, column));
  for (const size_t column : label) result.label.push_back(field_of(table, column));
  return result;
}

Columns choose_columns(const Table& table, const ColumnRequest& request) { return Chooser(table, request).choose(); }

}  // namespace hone::data
