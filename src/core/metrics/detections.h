#pragma once

#include <vector>

#include "core/metrics/confusion.h"

namespace hone::metrics {

// Hits and misses where a row may have any number of things of each class: labels, or entities.
class Detections {
 public:
  explicit Detections(size_t classes) : counts_(classes) {}

  void add(size_t kind, bool is_true, bool is_predicted);

  std::vector<ClassScores> per_class() const;
  ClassScores overall() const;  // the micro average
  double macro_f1() const;      // over all classes, as scikit-learn has it for several labels

 private:
  struct Counts {
    ClassScores scores() const { return ClassScores::of(hits, support, predicted); }

    int64_t hits = 0, support = 0, predicted = 0;
  };

  std::vector<Counts> counts_;
};

// The threshold that gives these decisions the best F1: midway between two of their probabilities.
double best_threshold(std::vector<std::pair<float, bool>> probability_and_truth);

}  // namespace hone::metrics
