#pragma once

#include <vector>

#include "core/metrics/metrics.h"

namespace hone::metrics {

// Keeps every pair of values, because ranks cannot be summed up piece by piece.
class RegressionScores {
 public:
  void add(double truth, double predicted);

  const std::vector<double>& truths() const { return truths_; }
  const std::vector<double>& predictions() const { return predictions_; }
  // pearson, spearman and rmse. As in SciPy, a correlation with constant values is NaN.
  Metrics metrics() const;

 private:
  std::vector<double> truths_;
  std::vector<double> predictions_;
};

}  // namespace hone::metrics
