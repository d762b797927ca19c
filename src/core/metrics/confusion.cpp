#include "core/metrics/confusion.h"

namespace hone::metrics {
namespace {

double ratio(double a, double b) { return b == 0 ? 0 : a / b; }

}  // namespace

ClassScores ClassScores::of(int64_t hits, int64_t support, int64_t predicted) {
  const auto right = static_cast<double>(hits);
  return {ratio(right, static_cast<double>(predicted)), ratio(right, static_cast<double>(support)),
          ratio(2 * right, static_cast<double>(support + predicted)), support, predicted};
}

int64_t ConfusionMatrix::count(int64_t truth, int64_t predicted) const {
  const auto cell = cells_.find({truth, predicted});
  return cell == cells_.end() ? 0 : cell->second;
}

std::vector<ClassScores> ConfusionMatrix::per_class() const {
  std::vector<ClassScores> scores(classes_);
  for (const auto& [cell, rows] : cells_) {
    scores.at(cell.first).support += rows;
    scores.at(cell.second).predicted += rows;
  }
  for (int64_t c = 0; c < classes_; ++c)
    scores[c] = ClassScores::of(count(c, c), scores[c].support, scores[c].predicted);
  return scores;
}

Metrics ConfusionMatrix::metrics(std::optional<int64_t> positive) const {
  const std::vector<ClassScores> scores = per_class();
  double rows = 0, right = 0, present = 0, f1_sum = 0, chance = 0, support_squares = 0, predicted_squares = 0;
  for (int64_t c = 0; c < classes_; ++c) {
    const auto support = static_cast<double>(scores[c].support);
    const auto predicted = static_cast<double>(scores[c].predicted);
    rows += support;
    right += static_cast<double>(count(c, c));
    present += support + predicted > 0 ? 1 : 0;
    f1_sum += scores[c].f1;
    chance += support * predicted;
    support_squares += support * support;
    predicted_squares += predicted * predicted;
  }
  Metrics result{
      {"accuracy", ratio(right, rows)},
      {"macro_f1", ratio(f1_sum, present)},
      {"mcc",
       ratio(right * rows - chance, std::sqrt((rows * rows - support_squares) * (rows * rows - predicted_squares)))},
  };
  if (positive) result["f1"] = scores.at(*positive).f1;
  return result;
}

}  // namespace hone::metrics
