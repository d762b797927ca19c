// From labels as files spell them to what a model predicts.
#pragma once

#include <cmath>
#include <map>

#include "core/data/classes.h"
#include "core/data/split.h"

namespace hone::data {

enum class Task : uint8_t {
  unknown,
  classification,
  multilabel,
  regression,
  ner,
  seq2seq,
  masked_lm,
  causal_lm,
  image_classification
};

std::string_view name_of(Task task);  // as in the config, where unknown is auto
Task task_named(std::string_view name);
inline bool predicts_tokens(Task task) {
  return task == Task::seq2seq || task == Task::masked_lm || task == Task::causal_lm;
}

// Whether a row's answer is any number of labels, tags or tokens, and not one class or value.
inline bool predicts_several(Task task) {
  return task == Task::multilabel || task == Task::ner || predicts_tokens(task);
}

// What a model's outputs mean.
struct Head {
  Task task = Task::classification;
  Classes classes;
  std::optional<int64_t> positive;  // the class that f1 is about

  int64_t outputs() const { return task == Task::regression ? 1 : classes.size(); }
  // By default the second of two.
  void choose_positive(const std::string& label);
};

// How the training split was read. It is saved with the model, so that all others are read alike.
struct Usage {
  Fields fields;
  std::vector<std::string> label_names;
  std::vector<std::string> renamed;  // a file's own class names that label_names replaces, in order
  std::string positive_label;
  std::string decimal;                      // data.decimal, if it was given
  std::vector<config::CleaningStep> clean;  // the steps that change text
  std::string label_separator;
  std::optional<double> threshold;  // multilabel's, as tuned
  std::optional<int64_t> stride, max_target_length;
  std::optional<double> mask_ratio;

  // Takes data.label_names, or without it the split's own class names.
  void name_labels(std::vector<std::string> names, const Split& split);
};

// Gives the labels 0, 1, ... of one split their names. -1 is no label where there are names and it is none of them.
class LabelNamer {
 public:
  LabelNamer(const Split& split, const Usage& usage);

  std::string_view operator()(std::string_view label) const;

 private:
  std::vector<std::string> names_;
  bool hides_minus_one_;
};

// How a file may spell the classes: by name, and by number where numbers have names.
std::vector<std::string> known_labels(const Head& head, const Usage& usage);

struct LabelCount {
  size_t rows = 0;
  size_t first = 0;  // an example that has it
};
// By name, without the empty label. Counting ends once there are too many for classes.
using LabelCounts = std::map<std::string, LabelCount, std::less<>>;
LabelCounts count_labels(const Split& split, const Usage& usage);
// Of a row with a list of labels, tags or spans: false if the list is null, or has -1 alone, or has no tags.
bool has_list(const Split& split, size_t index);

// Whether every label is -1, as in a test set whose labels are withheld.
bool are_hidden(const LabelCounts& counts);

// In numeric or alphabetical order, each by its commonest spelling. Warns of what it merges.
Classes classes_of(const Split& split, const LabelCounts& counts);
// Refuses a label that is no class, naming example `index`. Nothing for an empty or hidden label.
std::optional<int64_t> class_of(std::string_view name, const Classes& classes, const Split& split, size_t index);

// For each example its class's index or its value; NaN if it has no label. Empty if a label is not one of those.
std::vector<float> targets(const Split& split, const Head& head, const Usage& usage);
inline bool has_no_label(float target) { return std::isnan(target); }

}  // namespace hone::data
