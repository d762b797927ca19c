#pragma once

#include <cstdint>
#include <optional>
#include <vector>

#include "core/metrics/metrics.h"

namespace hone::metrics {

struct ClassScores {
  static ClassScores of(int64_t hits, int64_t support, int64_t predicted);

  double precision = 0;
  double recall = 0;
  double f1 = 0;
  int64_t support = 0;    // rows that have the class
  int64_t predicted = 0;  // rows that were given it
};

// Counts of (true class, predicted class). Scores equal scikit-learn's, with 0 for a division by zero.
class ConfusionMatrix {
 public:
  using Cells = std::map<std::pair<int64_t, int64_t>, int64_t>;

  explicit ConfusionMatrix(int64_t classes) : classes_(classes) {}

  void add(int64_t truth, int64_t predicted) { ++cells_[{truth, predicted}]; }

  const Cells& cells() const { return cells_; }  // those that are not 0
  int64_t count(int64_t truth, int64_t predicted) const;
  std::vector<ClassScores> per_class() const;
  // accuracy, macro_f1 (over the classes that occur or are predicted), mcc, and the f1 of any `positive` class.
  Metrics metrics(std::optional<int64_t> positive) const;

 private:
  int64_t classes_;
  Cells cells_;
};

}  // namespace hone::metrics
