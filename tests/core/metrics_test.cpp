// Small cases worked out on paper. tests/python compares with scikit-learn and SciPy.
#include "core/metrics/confusion.h"
#include "core/metrics/regression.h"
#include "support/testing.h"

namespace hone::metrics {
namespace {

TEST(Confusion, ScoresTwoClasses) {
  ConfusionMatrix matrix(2);
  for (const auto& [truth, predicted] : {std::pair{1, 1}, {1, 1}, {1, 0}, {0, 0}}) matrix.add(truth, predicted);
  const Metrics scores = matrix.metrics(1);
  EXPECT_DOUBLE_EQ(scores.at("accuracy"), 0.75);
  EXPECT_DOUBLE_EQ(scores.at("f1"), 0.8);
  EXPECT_DOUBLE_EQ(scores.at("macro_f1"), (0.8 + 2.0 / 3) / 2);
  EXPECT_DOUBLE_EQ(scores.at("mcc"), 2 / std::sqrt(12));
  EXPECT_DOUBLE_EQ(matrix.per_class()[0].precision, 0.5);
}

TEST(Confusion, LeavesAbsentClassesOutOfTheMacroAverage) {
  ConfusionMatrix matrix(5);
  matrix.add(3, 3);
  EXPECT_EQ(matrix.metrics({}), (Metrics{{"accuracy", 1}, {"macro_f1", 1}, {"mcc", 0}}));
}

TEST(Regression, GivesTiesTheirMeanRank) {
  RegressionScores scores;
  for (const auto& [truth, predicted] : {std::pair{1, 1}, {2, 5}, {3, 5}}) scores.add(truth, predicted);
  EXPECT_DOUBLE_EQ(scores.metrics().at("spearman"), std::sqrt(3) / 2);
  EXPECT_DOUBLE_EQ(scores.metrics().at("rmse"), std::sqrt(13.0 / 3));
  scores.add(4, NAN);
  EXPECT_TRUE(std::isnan(scores.metrics().at("spearman")));
}

TEST(Direction, IsKnownAndNanRanksWorst) {
  EXPECT_TRUE(Goal::of("rmse").is_better(1, 2));
  EXPECT_TRUE(Goal::of("accuracy").is_better(2, 1));
  EXPECT_TRUE(Goal::of("pearson").is_better(-1, NAN));
  EXPECT_FALSE(Goal::of("loss").is_better(NAN, 1e9));
}

}  // namespace
}  // namespace hone::metrics
