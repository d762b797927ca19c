#include "core/metrics/detections.h"

#include <algorithm>
#include <cmath>

namespace hone::metrics {

void Detections::add(size_t kind, bool is_true, bool is_predicted) {
  Counts& counts = counts_.at(kind);
  counts.hits += is_true && is_predicted ? 1 : 0;
  counts.support += is_true ? 1 : 0;
  counts.predicted += is_predicted ? 1 : 0;
}

std::vector<ClassScores> Detections::per_class() const {
  std::vector<ClassScores> scores(counts_.size());
  std::ranges::transform(counts_, scores.begin(), &Counts::scores);
  return scores;
}

ClassScores Detections::overall() const {
  Counts all;
  for (const Counts& counts : counts_)
    all = {all.hits + counts.hits, all.support + counts.support, all.predicted + counts.predicted};
  return all.scores();
}

double Detections::macro_f1() const {
  double sum = 0;
  for (const Counts& counts : counts_) sum += counts.scores().f1;
  return sum / static_cast<double>(counts_.size());
}

double best_threshold(std::vector<std::pair<float, bool>> probability_and_truth) {
  auto& decisions = probability_and_truth;
  std::erase_if(decisions, [](const auto& decision) { return std::isnan(decision.first); });
  std::ranges::sort(decisions, std::greater());
  const int64_t support = std::ranges::count_if(decisions, [](const auto& decision) { return decision.second; });
  double threshold = 0.5;
  double best = 0;
  int64_t hits = 0;
  for (int64_t taken = 1; taken <= std::ssize(decisions); ++taken) {
    const auto [probability, is_true] = decisions[taken - 1];
    hits += is_true ? 1 : 0;
    const double next = taken < std::ssize(decisions) ? decisions[taken].first : 0;
    const double f1 = ClassScores::of(hits, support, taken).f1;
    if (next == probability || f1 <= best) continue;
    best = f1;
    threshold = (probability + next) / 2;
  }
  return threshold;
}

}  // namespace hone::metrics
