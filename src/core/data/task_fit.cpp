#include "core/data/task_fit.h"

#include <fmt/format.h>

#include <algorithm>

#include "core/base/error.h"
#include "core/base/strings.h"

namespace hone::data {

using Answer = Reading::Answer;

void check_fits(Task task, const Split& split) {
  const Reading& reading = split.reading();
  Answer needed = task == Task::multilabel ? Answer::labels : task == Task::ner ? Answer::tags : Answer::label;
  if (predicts_tokens(task)) needed = Answer::target;
  const bool fits = reading.answer == needed || reading.answer == Answer::none ||
                    (task == Task::ner && reading.answer == Answer::spans);
  if (reading.has_pairs && (task == Task::ner || task == Task::masked_lm || task == Task::causal_lm))
    throw UserError(fmt::format("{}: task={} takes one text for each row, not a pair. Check data.text_field.",
                                split.name(), name_of(task)));
  if (task == Task::unknown || (fits && reading.has_images == (task == Task::image_classification))) return;
  constexpr std::string_view kWords[] = {"no label",       "one label", "a list of labels",
                                         "a list of tags", "a target",  "a list of spans"};
  throw UserError(
      fmt::format("{}: each row has {} and {}, which does not fit task={}. Check the task, data.label_field "
                  "and data.label_separator.",
                  split.name(), reading.has_images ? "an image" : "a text", kWords[static_cast<size_t>(reading.answer)],
                  name_of(task)));
}

bool report_unlabelled(const Split& split, std::span<const float> targets, std::string_view outcome) {
  if (std::ranges::all_of(targets, has_no_label)) return false;
  formats::Notes notes;
  for (size_t i = 0; i < targets.size(); ++i) {
    if (has_no_label(targets[i])) split.note(notes, i, "without a label", outcome);
  }
  split.warn(notes);
  return true;
}

Split usable_rows(const Split& split, const Head& head, const Usage& usage, std::string_view outcome) {
  const Answer answer = split.reading().answer;
  const bool is_plain_text = head.task == Task::masked_lm ||
                             (head.task == Task::causal_lm && usage.fields.target.empty() && answer == Answer::none);
  if (is_plain_text)
    return split.filter([&](size_t i) { return !trim(split[i].text).empty(); });  // reading has noted them
  formats::Notes notes;
  Split usable = split.filter([&](size_t i) {
    const bool has_answer = predicts_tokens(head.task) ? !trim(split[i].label).empty() : has_list(split, i);
    if (!has_answer) split.note(notes, i, answer == Answer::target ? "without a target" : "without a label", outcome);
    return has_answer;
  });
  if (usable.size() > 0) split.warn(notes);
  return usable;
}

void refuse_unlabelled(const Split& split) {
  const Fields& fields = split.reading().fields;
  if (fields.label.empty()) {
    throw UserError(fmt::format("{}: no row has a text in {}. Check data.text_field and data.target_field.",
                                split.name(), fields.target.empty() ? quote_some(fields.text) : quote(fields.target)));
  }
  throw UserError(
      fmt::format("{}: no row has a label in {}. Check data.label_field.", split.name(), quote_some(fields.label)));
}

}  // namespace hone::data
