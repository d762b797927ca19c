// The loop on a plain torch::nn network: it knows nothing of text.
#include "engine/train/loop.h"

#include <torch/nn/modules/activation.h>
#include <torch/nn/modules/container/sequential.h>
#include <torch/nn/modules/dropout.h>
#include <torch/nn/modules/linear.h>

#include "engine/train/privacy.h"
#include "engine/train/rounding.h"
#include "engine/train/stored_state.h"
#include "engine/train/tensor_file.h"
#include "engine/train/validation.h"
#include "support/tensors.h"

namespace hone::train {
namespace {

using Examples = std::span<const int64_t>;

// Is the product of two inputs positive? Example i has `targets[i]` loss targets, as a text has tokens.
class Mlp : public Objective {
 public:
  explicit Mlp(std::vector<int64_t> target_counts, double dropout = 0) : targets(std::move(target_counts)) {
    at::manual_seed(0);
    inputs = at::randn({std::ssize(targets), 2});
    labels = inputs.prod(1).gt(0).to(at::kLong);
    network = torch::nn::Sequential(torch::nn::Linear(2, 32), torch::nn::Tanh(), torch::nn::Dropout(dropout),
                                    torch::nn::Linear(32, 2));
  }

  torch::nn::Module& module() const override { return *network.ptr(); }
  int64_t examples() const override { return std::ssize(targets); }
  int64_t tokens(int64_t example) const override { return std::max<int64_t>(1, targets[example]); }
  std::vector<double> term_counts(Examples examples) const override {
    double count = 0;
    for (const int64_t example : examples) count += static_cast<double>(targets[example]);
    return {count, static_cast<double>(examples.size())};
  }
  std::any collate(const MicroBatch& micro_batch) const override {
    return std::vector(micro_batch.examples.begin(), micro_batch.examples.end());
  }
  std::vector<at::Tensor> summed_losses(const std::any& batch) override {
    const auto& examples = std::any_cast<const std::vector<int64_t>&>(batch);
    if (examples.size() > most_examples && attempts++ > 0) throw std::bad_alloc();
    passes.push_back(examples);
    const at::Tensor index = at::tensor(examples, at::kLong);
    const at::Tensor logits = network->forward(inputs.index_select(0, index));
    const at::Tensor each = at::cross_entropy_loss(logits, labels.index_select(0, index), {}, at::Reduction::None);
    const double poison = passes.size() == poisoned_pass ? NAN : 1;
    return {(each * at::tensor(targets, at::kLong).index_select(0, index)).sum() * poison,
            1e-4 * logits.square().sum()};
  }

  std::vector<int64_t> targets;
  at::Tensor inputs, labels;
  torch::nn::Sequential network;
  std::vector<std::vector<int64_t>> passes;
  size_t poisoned_pass = 0;
  size_t most_examples = SIZE_MAX;  // of the larger passes, only the first fits
  int attempts = 0;
};

struct Recorder : Callback {
  void before_update(Step& /*step*/) override { gradients.push_back(flat->gradients().clone()); }
  void after_step(const Step& step) override {
    steps.push_back(step);
    weights.push_back(flat->values().clone());
  }
  bool wants_stop() const override { return gradients.size() == stop_at; }

  const optim::FlatParameters* flat = nullptr;
  size_t stop_at = SIZE_MAX;
  std::vector<Step> steps;
  std::vector<at::Tensor> gradients, weights;
};

Recorder fit(Mlp& mlp, LoopOptions options, size_t stop_at = SIZE_MAX) {
  optim::FlatParameters flat(optim::trainable_parameters(*mlp.network));
  optim::AdamW optimizer(flat, {});
  if (options.schedule.peak == 0) options.schedule.peak = 0.02;
  Recorder recorder;
  recorder.flat = &flat;
  recorder.stop_at = stop_at;
  Timeline timeline;
  Loop(mlp, optimizer, options, timeline).run(std::array<Callback*, 1>{&recorder});
  return recorder;
}

std::vector<int64_t> ones(size_t count) { return std::vector<int64_t>(count, 1); }

TEST(Loop, TrainsAPlainMlp) {
  Mlp mlp(ones(512));
  fit(mlp, {.steps = 400, .batch_size = 32, .clip_norm = 1});
  EXPECT_GT(mlp.network->forward(mlp.inputs).argmax(1).eq(mlp.labels).to(at::kFloat).mean().item<float>(), 0.95);
}

TEST(Loop, DividesEachTermByItsCountOverTheWholeUpdate) {
  Mlp whole({1, 9});
  const Recorder expected = fit(whole, {.steps = 1, .batch_size = 2});
  for (const LoopOptions& options : {LoopOptions{.steps = 1, .batch_size = 2, .least_micro_batches = 2},
                                     LoopOptions{.steps = 1, .batch_size = 2, .micro_batch_tokens = 9}}) {
    Mlp cut({1, 9});
    const Recorder actual = fit(cut, options);
    EXPECT_EQ(cut.passes.size(), 2);
    EXPECT_TRUE(close(actual.gradients[0], expected.gradients[0], 1e-6));
    EXPECT_NEAR(actual.steps[0].loss, expected.steps[0].loss, 1e-6);
    EXPECT_EQ(actual.steps[0].tokens, 10);
  }
}

TEST(Loop, LeavesOutATermWithNothingToCount) {
  Mlp mlp({0, 0});
  EXPECT_TRUE(fit(mlp, {.steps = 2, .batch_size = 2}).steps.back().is_finite());
}

TEST(Loop, SeesEveryRowInEveryEpochAndDividesTheShortUpdateByItsSize) {
  Mlp mlp(ones(9));
  const Recorder recorded = fit(mlp, {.steps = 9, .batch_size = 4, .least_micro_batches = 2});
  std::vector<int> seen(9);
  for (const auto& pass : mlp.passes) {
    for (const int64_t example : pass) ++seen[example];
  }
  EXPECT_THAT(seen, testing::Each(3));
  ASSERT_EQ(recorded.steps.size(), 9);
  EXPECT_EQ(recorded.steps.back().epoch, 3);

  Mlp unchanged(ones(9));  // the rate below is too small to move it
  const Recorder in_order =
      fit(unchanged, {.steps = 3, .batch_size = 4, .shuffle = false, .schedule = {.peak = 1e-20}});
  const std::vector<at::Tensor> last = unchanged.summed_losses(std::vector<int64_t>{8});
  EXPECT_NEAR(in_order.steps[2].loss, (last[0] + last[1]).item<double>(), 1e-6);
}

TEST(Loop, ReportsTheRateThatItApplied) {
  Mlp mlp(ones(8));
  const Recorder recorded =
      fit(mlp, {.steps = 3, .batch_size = 8, .schedule = {optim::Schedule::Shape::linear, 0.01, 2, 3}});
  EXPECT_EQ(recorded.steps[0].learning_rate, 0);
  EXPECT_EQ(recorded.steps[1].learning_rate, 0.005);
  // With the same gradient twice, Adam moves each weight by the rate itself.
  EXPECT_NEAR((recorded.weights[1] - recorded.weights[0]).abs().max().item<double>(), 0.005, 1e-4);
}

TEST(Loop, ReportsANanAndStopsWithoutApplyingIt) {
  Mlp mlp(ones(8));
  mlp.poisoned_pass = 3;
  const Recorder recorded = fit(mlp, {.steps = 10, .batch_size = 4});
  ASSERT_EQ(recorded.steps.size(), 3);
  EXPECT_TRUE(std::isnan(recorded.steps[2].loss));
  EXPECT_TRUE(recorded.weights[2].equal(recorded.weights[1]));
}

TEST(Loop, SeedsLibTorchsOwnGenerator) {
  const auto weights = [](uint64_t seed, uint64_t stray_seed) {
    Mlp mlp(ones(8), 0.5);
    at::manual_seed(stray_seed);
    return fit(mlp, {.steps = 3, .batch_size = 4, .seed = seed, .shuffle = false}).weights.back();
  };
  EXPECT_TRUE(weights(1, 10).equal(weights(1, 11)));
  EXPECT_FALSE(weights(1, 10).equal(weights(2, 10)));
}

TEST(Loop, StopsWhenACallbackWantsTo) {
  Mlp mlp(ones(8));
  const Recorder recorded = fit(mlp, {.steps = 10, .batch_size = 4}, 2);
  ASSERT_EQ(recorded.steps.size(), 2);
  EXPECT_TRUE(recorded.steps.back().last);
}

TEST(Loop, StartsAnUpdateAgainInSmallerPartsWhenMemoryRunsOutHalfway) {
  const LoopOptions options{.steps = 3, .batch_size = 16, .least_micro_batches = 2};
  Mlp roomy(ones(32));
  Mlp tight(ones(32));
  tight.most_examples = 3;
  const Recorder expected = fit(roomy, options);
  const Recorder actual = fit(tight, options);
  for (size_t i = 0; i < 3; ++i) {
    EXPECT_TRUE(close(actual.gradients.at(i), expected.gradients[i]));
    EXPECT_EQ(actual.steps[i].tokens, 16);
  }
  EXPECT_EQ(tight.passes.back().size(), 2);

  Mlp hopeless(ones(32));
  hopeless.most_examples = 0;
  EXPECT_THROW(fit(hopeless, options), std::bad_alloc);
}

TEST(StochasticRounding, IsUnbiasedAndGivesTheMastersBack) {
  const torch::nn::Linear layer(500, 400);
  const optim::FlatParameters flat(optim::trainable_parameters(*layer));
  const float value = -(1 + 0.3F / 128);  // three tenths of the way from one bf16 number to the next
  flat.values().fill_(value);
  {
    const StochasticRounding rounding(flat, 7);
    const at::Tensor far = layer->weight.eq(-(1 + 1.0 / 128));
    EXPECT_TRUE(far.logical_or(layer->weight.eq(-1)).all().item<bool>());
    EXPECT_NEAR(far.to(at::kDouble).mean().item<double>(), 0.3, 0.005);
    EXPECT_TRUE(layer->bias.eq(value).all().item<bool>());
  }
  EXPECT_TRUE(flat.values().eq(value).all().item<bool>());
}

TEST(Privacy, TakesEachExampleByACoinOfItsOwn) {
  const std::string key(SecretStream::kKeyBytes, 'k');
  const Privacy privacy({.examples = 400, .batch_size = 100, .noise_multiplier = 1, .delta = 1e-5}, key);
  const at::Tensor taken = at::zeros({4000, 400});
  for (int64_t step = 1; step <= 4000; ++step)
    taken[step - 1].index_fill_(0, at::tensor(privacy.sample(step), at::kLong), 1);
  EXPECT_LT((taken.mean(0) - 0.25).abs().max().item<double>(), 0.03);
  EXPECT_NEAR(taken.sum(1).var().item<double>(), 400 * 0.25 * 0.75, 6);
  EXPECT_EQ(privacy.sample(9), privacy.sample(9));
  EXPECT_THAT(Privacy({3, 8, 1, 1e-5}, key).sample(1), ElementsAre(0, 1, 2));
}

TEST(Privacy, AddsNormalNoiseThatNeverRepeats) {
  const torch::nn::Sequential model(torch::nn::Linear(301, 301), torch::nn::Linear(301, 301));
  optim::FlatParameters flat(optim::trainable_parameters(*model));
  const Privacy privacy({400, 100, 2, 1e-5}, std::string(SecretStream::kKeyBytes, 'k'));
  std::vector<at::Tensor> draws;
  for (const int64_t step : {1, 2}) {
    flat.gradients().zero_();
    privacy.add_noise(flat, step, 0.5);
    for (const size_t piece : {0, 2}) draws.push_back(flat.pieces()[piece].of(flat.gradients()).flatten().clone());
  }
  const at::Tensor noise = at::stack(draws);
  EXPECT_LT((noise.cov() - at::eye(4)).abs().max().item<double>(), 0.02);
  EXPECT_NEAR(noise.pow(4).mean().item<double>(), 3, 0.1);
  EXPECT_EQ(noise.eq(0).sum().item<int64_t>(), 0);
}

RC_GTEST_PROP(State, ComesBackExactly, (std::vector<double> numbers, std::string bytes, int64_t whole, bool flag)) {
  const TemporaryFolder temporary;
  numbers.insert(numbers.end(), {INFINITY, -INFINITY, 5e-324});
  Metrics named{{"a", NAN}};
  const at::Tensor tensor = at::randint(100, {3, 2}, at::kLong).t();
  const State state;
  state.add("numbers", &numbers);
  state.add("bytes", &bytes);
  state.add("whole", &whole);
  state.add("flag", &flag);
  state.under("part").add("named", &named);
  state.under("part").add("tensor", tensor);
  const run::CheckpointStore store(temporary.path());
  run::Checkpoint staged = store.stage();
  staged.manifest = {{"state", variables_of(state)}};
  save_tensors(staged.tensors(), tensors_of(state));
  store.publish(staged, 1);

  const auto before = std::tuple(std::exchange(numbers, {}), std::exchange(bytes, "?"), std::exchange(whole, 0),
                                 std::exchange(flag, !flag));
  const at::Tensor values = tensor.clone();
  tensor.fill_(-1);
  named.clear();
  restore(state, run::Checkpoint::open(store.path_of(1)));
  const bool same = before == std::tuple(numbers, bytes, whole, flag);
  RC_ASSERT(same && tensor.equal(values) && std::isnan(named.at("a")));
}

TEST(Every, CountsStepsEpochsAndSeconds) {
  using Unit = config::Interval::Unit;
  const auto due = [](config::Interval interval) {
    const Every every(interval, 5);
    std::vector<int64_t> steps;
    for (int64_t n = 1; n <= 11; ++n) {
      const double seconds = 7.0 * static_cast<double>(n);
      if (every.is_due({.number = n, .seconds = seconds, .previous_seconds = seconds - 7, .last = n == 11}))
        steps.push_back(n);
    }
    return steps;
  };
  EXPECT_THAT(due({4, Unit::steps}), ElementsAre(4, 8, 11));
  EXPECT_THAT(due({0.5, Unit::epochs}), ElementsAre(3, 5, 8, 10, 11));
  EXPECT_THAT(due({30, Unit::seconds}), ElementsAre(5, 9, 11));
  EXPECT_THAT(due(config::Interval::none()), ElementsAre(11));
}

TEST(Logging, SpellsOutManyEpochs) {
  EXPECT_EQ(format_epochs(1.0 / 3), "0.333");
  EXPECT_EQ(format_epochs(12.5), "12.5");
  EXPECT_EQ(format_epochs(999.7), "1,000");
  EXPECT_EQ(format_epochs(3000), "3,000");
}

TEST(Validation, KeepsTheBestAndBreaksTiesByLoss) {
  const TemporaryFolder temporary;
  auto folder = run::RunFolder::create(temporary.path(), "");
  History history(&folder, {{}, 1});
  const std::vector<std::pair<double, double>> scores{{NAN, 1},    {0.5, 0.9}, {0.4, 0.1}, {0.5, 0.8},
                                                      {0.5, 0.85}, {0.9, NAN}, {NAN, 0.1}};
  int64_t step = 0;
  std::vector<int64_t> kept;
  Validation validation(
      {"mcc"}, {{}, 1}, history,
      {[&] { return metrics::Metrics{{"mcc", scores[step - 1].first}, {"loss", scores[step - 1].second}}; },
       [&] { kept.push_back(step); }});
  while (++step <= std::ssize(scores)) validation.after_step({.number = step});
  EXPECT_THAT(kept, ElementsAre(1, 2, 4));
}

}  // namespace
}  // namespace hone::train
