#include "core/metrics/regression.h"

#include <algorithm>
#include <numeric>

namespace hone::metrics {
namespace {

using Values = std::vector<double>;

double mean(const Values& x) { return std::accumulate(x.begin(), x.end(), 0.0) / static_cast<double>(x.size()); }

double pearson(const Values& x, const Values& y) {
  const double mean_x = mean(x);
  const double mean_y = mean(y);
  double xy = 0, xx = 0, yy = 0;
  for (size_t i = 0; i < x.size(); ++i) {
    xy += (x[i] - mean_x) * (y[i] - mean_y);
    xx += (x[i] - mean_x) * (x[i] - mean_x);
    yy += (y[i] - mean_y) * (y[i] - mean_y);
  }
  return xy / std::sqrt(xx * yy);
}

// Equal values share the mean of their ranks.
Values ranks(const Values& x) {
  if (std::ranges::any_of(x, [](double value) { return std::isnan(value); })) return x;
  Values sorted = x;
  std::ranges::sort(sorted);
  Values result;
  for (const double value : x) {
    const auto equal = std::ranges::equal_range(sorted, value);
    result.push_back(static_cast<double>((equal.begin() - sorted.begin()) + (equal.end() - sorted.begin()) + 1) / 2);
  }
  return result;
}

}  // namespace

void RegressionScores::add(double truth, double predicted) {
  truths_.push_back(truth);
  predictions_.push_back(predicted);
}

Metrics RegressionScores::metrics() const {
  Values squares;
  for (size_t i = 0; i < truths_.size(); ++i) squares.push_back(std::pow(truths_[i] - predictions_[i], 2));
  return {{"pearson", pearson(truths_, predictions_)},
          {"spearman", pearson(ranks(truths_), ranks(predictions_))},
          {"rmse", std::sqrt(mean(squares))}};
}

}  // namespace hone::metrics
