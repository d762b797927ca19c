#include "core/data/splits.h"

#include <fmt/format.h>

#include <algorithm>

#include "core/base/compliance.h"
#include "core/base/error.h"
#include "core/base/log.h"
#include "core/base/strings.h"
#include "core/data/filters.h"
#include "core/data/holdout.h"
#include "core/data/task_inference.h"

namespace hone::data {
namespace {

using Label = ColumnRequest::Label;
using Purpose = Splits::Purpose;
using Answer = Reading::Answer;

// -1, 0 and 1 with three names would be read as no label, the first name and the second.
void refuse_shifted_numbers(const Split& train, const Usage& usage) {
  if (usage.label_names.empty() || !train.reading().class_names.empty() || !LabelNamer(train, usage)("-1").empty())
    return;
  const LabelCounts spelled = count_labels(train, {});
  if (spelled.size() != usage.label_names.size() || !spelled.contains("-1") || !spelled.contains("0")) return;
  throw UserError(
      fmt::format("{}: data.label_names stands for the labels 0, 1, ..., but there are as many labels as "
                  "names only with -1. Number the classes from 0, or leave data.label_names out.",
                  train.where(spelled.at("-1").first)));
}

Head head_of(const Split& train, Task task, const Usage& usage, Purpose purpose) {
  refuse_shifted_numbers(train, usage);
  LabelCounts counts = count_labels(train, usage);
  if (are_hidden(counts)) counts.clear();
  if (task == Task::unknown) {
    refuse_doubtful_separators(train, counts);
    try {
      task = infer_task(train, counts, !usage.label_names.empty());
    } catch (const UserError& doubt) {
      if (purpose != Purpose::show) throw;
      log::warn(doubt.what());
      return {Task::unknown};
    }
  }
  check_fits(task, train);
  if (task == Task::regression) {
    if (!usage.label_names.empty() && train.reading().class_names.empty())
      throw UserError("data.label_names is for classes, but task is regression. Remove one of them.");
    return {task};
  }
  Head head{task, classes_of(train, counts)};  // also where names are given, for its warnings
  const std::vector<std::string>& columns = train.reading().fields.label;
  if (columns.size() > 1) head.classes = Classes(columns);
  if (!usage.label_names.empty()) head.classes = Classes(usage.label_names);
  for (const auto& [name, count] : counts) class_of(name, head.classes, train, count.first);
  return head;
}

// The labelled rows, which must give something to learn.
Split learnable_rows(const Split& all, const Head& head, const Usage& usage) {
  if (predicts_several(head.task)) {
    Split train = usable_rows(all, head, usage, "left out");
    if (train.size() == 0 || (!predicts_tokens(head.task) && head.classes.size() == 0)) refuse_unlabelled(all);
    return train;
  }
  const std::vector<float> values = targets(all, head, usage);
  if (!report_unlabelled(all, values, "left out")) refuse_unlabelled(all);
  Split train = all.filter([&](size_t i) { return !has_no_label(values[i]); });
  const Fields& fields = train.reading().fields;
  size_t texts = 0;
  while (texts < train.size() && trim(train[texts].text).empty()) ++texts;
  if (texts == train.size())
    throw UserError(
        fmt::format("{}: no row has a text in {}. Check data.text_field.", train.name(), quote(fields.text.front())));
  const float first = *std::ranges::find_if_not(values, has_no_label);
  if (std::ranges::all_of(values, [&](float value) { return value == first || has_no_label(value); })) {
    throw UserError(fmt::format("{}: the labels in {} are all {}: {}. Check data.label_field.", train.name(),
                                quote_some(fields.label), quote(train[0].label),
                                head.task == Task::regression ? "there is nothing to learn"
                                                              : "a single class. Classification needs at least two"));
  }
  return train;
}

void narrow_training(Splits& splits, const config::DataConfig& options) {
  Split& train = splits.train.split;
  const auto take = [&](double fraction) {
    const std::vector<bool> held =
        hold_out(train, targets(train, splits.head, splits.usage), splits.head.task, fraction, options.split_seed);
    Split taken = train.filter([&](size_t i) { return held[i]; });
    train = train.filter([&](size_t i) { return !held[i]; });
    return taken;
  };
  train = learnable_rows(train, splits.head, splits.usage);
  if (options.subset_ratio < 1) {
    const size_t unused = take(1 - options.subset_ratio).size();
    log::info(fmt::format("data.subset_ratio keeps {} of {}.", with_commas(static_cast<int64_t>(train.size())),
                          count_of(train.size() + unused, "row")));
  }
  if (options.validation.fraction == 0) {
    if (!options.group_field.empty() && options.subset_ratio == 1)
      log::warn("nothing is held out, so data.group_field has no effect.");
    return;
  }
  Split held = take(options.validation.fraction);
  if (held.size() > 0) return splits.validation.push_back({"validation", std::move(held)});
  log::warn(fmt::format("{} has too few different rows to hold any out, so there is no validation.", train.name()));
}

// Keys under `data` reach the other splits through what training chose, unless the training split has its own.
Fields fields_for_others(const config::DataConfig& options) {
  const Fields& own = options.train.fields;
  Fields fields = options.fields;
  if (own.text.empty() && own.templates.empty()) fields.text.clear();
  if (own.templates.empty()) fields.templates.clear();
  if (own.label.empty()) fields.label.clear();
  if (own.target.empty()) fields.target.clear();
  return fields;
}

void read_others(Splits& splits, config::DataConfig& options, ReadRequest request, Purpose purpose) {
  const Fields fields = fields_for_others(options);
  request.group_field.clear();
  request.known_labels = known_labels(splits.head, splits.usage);
  request.columns.task = name_of(splits.head.task);
  const auto read = [&](config::Source& source, const std::string& role, bool needs_labels) {
    request.role = role;
    request.columns.label = needs_labels ? Label::required : role == "test" ? Label::if_present : Label::if_any;
    Split split = read_like_training(with_defaults(source, options.layout, fields), splits.usage, request);
    check_fits(splits.head.task, split);
    const Task task = splits.head.task;
    if (purpose == Purpose::train && predicts_several(task)) {
      if (const std::string& target = splits.usage.fields.target;
          needs_labels && !target.empty() && split.reading().answer == Answer::none)
        throw UserError(fmt::format("{} has no column {}. Add it, or set target_field in the split's own map.",
                                    split.name(), quote(target)));
      const bool keeps_all = !needs_labels && !predicts_tokens(task);  // the others get predictions
      const Split usable = usable_rows(split, splits.head, splits.usage, keeps_all ? "not scored" : "left out");
      if (usable.size() == 0 && needs_labels) refuse_unlabelled(split);
      if (usable.size() > 0 && !keeps_all) split = usable;
    } else if (task != Task::unknown) {
      const std::vector<float> values = targets(split, splits.head, splits.usage);
      if (!report_unlabelled(split, values, "not scored") && needs_labels && !values.empty()) refuse_unlabelled(split);
    }
    config::Source pinned = split.origin().pinned;
    pinned.layout = source.layout;
    pinned.fields = source.fields;
    source = pinned;
    return NamedSplit{source.name.empty() ? role : role + "_" + source.name, split};
  };
  for (config::Source& source : options.validation.sources)
    splits.validation.push_back(read(source, "validation", purpose == Purpose::train));
  if (!options.test.empty()) splits.test = read(options.test, "test", false);
}

void record_choices(const Splits& splits, config::Config& config) {
  config::DataConfig& options = config.data;
  config::Source pinned = splits.train.split.origin().pinned;
  pinned.layout = options.train.layout;
  pinned.fields = options.train.fields;
  const Fields& chosen = splits.usage.fields;
  if (pinned.fields.text.empty() && pinned.fields.templates.empty()) options.fields.text = chosen.text;
  if (pinned.fields.label.empty()) options.fields.label = chosen.label;
  if (pinned.fields.target.empty()) options.fields.target = chosen.target;
  options.train = pinned;
  options.label_names = splits.usage.label_names;
  config.task = name_of(splits.head.task);
}

}  // namespace

config::Source with_defaults(config::Source source, const config::Layout& layout, const Fields& fields) {
  const auto fill = [](auto& own, const auto& shared) {
    if (own == std::remove_cvref_t<decltype(own)>()) own = shared;
  };
  fill(source.layout.format, layout.format);
  fill(source.layout.header, layout.header);
  fill(source.layout.delimiter, layout.delimiter);
  fill(source.layout.quoting, layout.quoting);
  fill(source.layout.encoding, layout.encoding);
  fill(source.layout.decimal, layout.decimal);
  fill(source.layout.sheet, layout.sheet);
  if (source.fields.templates.empty()) fill(source.fields.text, fields.text);
  fill(source.fields.templates, fields.templates);
  fill(source.fields.label, fields.label);
  fill(source.fields.target, fields.target);
  return source;
}

Split read_like_training(const config::Source& source, const Usage& usage, ReadRequest request) {
  const Fields& usual = usage.fields;
  request.columns.given = source.fields;
  request.columns.usual = usual;
  request.clean = usage.clean;
  if (request.label_separator.empty()) request.label_separator = usage.label_separator;
  Split split = read_split(source, request);
  const Fields& fields = split.reading().fields;
  const bool had_pairs = (usual.templates.empty() ? usual.text : usual.templates).size() == 2;
  if (!usual.text.empty() && split.reading().has_pairs != had_pairs) {
    throw UserError(
        fmt::format("{}: the model is trained on {} ({}), but here the text is {}. Name the columns as in training{}.",
                    split.name(), had_pairs ? "pairs" : "single texts", quote_some(usual.text), quote_some(fields.text),
                    source.fields.text.empty() ? ", or with data.text_field" : ""));
  }
  if (request.columns.label == Label::if_present && fields.label.empty() && !usual.label.empty())
    log::info(fmt::format("{} has no column {}, so it gets predictions and no score.", split.name(),
                          quote_some(usual.label)));
  const bool guessed_text = source.fields.text.empty() && fields.text != usual.text;
  const bool guessed_label = source.fields.label.empty() && !fields.label.empty() && fields.label != usual.label;
  if (guessed_text || guessed_label) {
    log::warn(fmt::format("{} is read with text {}{}.", split.name(), quote_some(fields.text),
                          !fields.target.empty() ? ", target " + quote(fields.target)
                          : fields.label.empty() ? ""
                                                 : ", label " + quote_some(fields.label)));
  }
  return split;
}

std::vector<const NamedSplit*> Splits::all() const {
  std::vector<const NamedSplit*> list{&train};
  for (const NamedSplit& named : validation) list.push_back(&named);
  if (test) list.push_back(&*test);
  return list;
}

Splits Splits::read(config::Config& config, Purpose purpose) {
  config::DataConfig& options = config.data;
  if (options.train.empty()) {
    throw UserError(purpose == Purpose::train
                        ? "there is nothing to train on. Name a file, as in `hone train FILE`, or set data.train."
                        : "there is nothing to prepare. Name a file, as in `hone prepare FILE`, or set data.train.");
  }
  const config::Source source = with_defaults(options.train, options.layout, options.fields);
  const Label label = purpose == Purpose::train  ? Label::required
                      : purpose == Purpose::show ? Label::if_clear
                                                 : Label::if_any;
  const ReadRequest request{
      "train", {source.fields, {}, label, config.task}, options.clean, options.label_separator, options.group_field};

  Splits splits{{"train"}};
  Split& train = splits.train.split;
  train = drop_rows(read_split(source, request), options.clean, splits.train.notes);
  train.warn(splits.train.notes);
  Usage& usage = splits.usage;
  usage = {.fields = train.reading().fields, .positive_label = options.positive_label, .clean = options.clean};
  usage.decimal = source.layout.decimal.value_or("");
  usage.label_separator = options.label_separator;
  std::erase_if(usage.clean, std::mem_fn(&config::CleaningStep::drops_rows));
  usage.name_labels(read_label_names(options.label_names), train);
  splits.head = head_of(train, task_named(config.task), usage, purpose);
  compliance::name_classes(splits.head.classes.names());
  if (splits.head.task == Task::regression) usage.label_names.clear();
  if (splits.head.task == Task::ner && !usage.clean.empty())
    throw UserError("a step of data.clean changes text, which would part the tokens from their tags. Leave it out.");
  if (splits.head.task == Task::ner && !usage.fields.templates.empty())
    throw UserError("data.text_template would part the tokens from their tags. Leave it out.");
  if (purpose != Purpose::train && splits.head.task != Task::unknown)
    report_unlabelled(train, targets(train, splits.head, usage), "left out of training");
  if (purpose == Purpose::show) return splits;

  splits.head.choose_positive(usage.positive_label);
  if (purpose == Purpose::train) narrow_training(splits, options);
  read_others(splits, options, request, purpose);
  record_choices(splits, config);
  return splits;
}

}  // namespace hone::data
