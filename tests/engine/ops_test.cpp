// Each fused op against its twin in double precision, forward and backward.
#include <ATen/Parallel.h>
#include <torch/csrc/autograd/utils/lambda_post_hook.h>

#include "engine/ops/activation.h"
#include "engine/ops/attention.h"
#include "engine/ops/embedding.h"
#include "engine/ops/layer_norm.h"
#include "engine/ops/linear.h"
#include "engine/ops/product_cpu.h"
#include "engine/ops/rotary.h"
#include "engine/ops/softmax.h"
#include "engine/ops/vocabulary_loss.h"
#include "support/tensors.h"

namespace hone::ops {
namespace {

using Tensors = std::vector<at::Tensor>;
using Op = std::function<at::Tensor(const Tensors&)>;

// The output, then the gradient of each input.
Tensors run(const Op& op, const Tensors& values, Kernels kernels, bool with_old_gradients = false) {
  const UsingKernels choice(kernels);
  const at::ScalarType type = kernels == Kernels::fused ? at::kFloat : at::kDouble;
  Tensors inputs;
  for (const at::Tensor& value : values) {
    inputs.push_back(value.to(type).clone().requires_grad_());
    if (with_old_gradients) inputs.back().mutable_grad() = at::full(value.sizes(), 0.125, type);
  }
  const at::Tensor output = op(inputs);
  output.backward(at::arange(output.numel(), at::kFloat).mul(1.7).sin().view_as(output).to(type));
  Tensors results{output.detach()};
  for (const at::Tensor& input : inputs) results.push_back(input.grad());
  return results;
}

void expect_matches_twin(const Op& op, const Tensors& values) {
  for (const bool with_old_gradients : {false, true}) {  // the second takes the path that adds in place
    const Tensors fused = run(op, values, Kernels::fused, with_old_gradients);
    const Tensors twin = run(op, values, Kernels::reference, with_old_gradients);
    for (size_t i = 0; i < fused.size(); ++i)
      EXPECT_TRUE(close(fused[i], twin[i])) << "result " << i << " for " << values[0].sizes();
  }
}

Dropout dropout_over(int64_t rows, float rate) { return {rate, 77, at::arange(rows, at::kLong) * 3}; }

at::Tensor offsets_of(std::vector<int64_t> lengths) {
  lengths.insert(lengths.begin(), 0);
  return at::tensor(lengths, at::kLong).cumsum(0);
}

constexpr std::pair<int64_t, int64_t> kShapes[] = {{1, 3}, {3, 7}, {5, 16}, {33, 37}, {70, 131}};

using Ops = OnEachInstructionSet;
INSTANTIATE_TEST_SUITE_P(Each, Ops, Ops::all(), Ops::name);

TEST_P(Ops, RunOnTheChosenInstructionSet) {
  EXPECT_EQ(instruction_set(), hwy::TargetName(GetParam()));
  EXPECT_TRUE(use_cpu_kernel(at::ones({1})));
}

TEST_P(Ops, BiasActivationMatchesItsTwin) {
  for (const Activation kind :
       {Activation::gelu, Activation::gelu_tanh, Activation::relu, Activation::tanh, Activation::silu}) {
    const Op op = [&](const Tensors& t) { return bias_activation(t[0], t[1], kind); };
    for (const auto& [rows, columns] : kShapes)
      expect_matches_twin(op, {at::randn({rows, columns}) * 2, at::randn({columns})});
    for (const float far : {-1e4F, -30.0F, 30.0F, 1e4F})
      expect_matches_twin(op, {at::full({1, 1}, far), at::zeros({1})});
    EXPECT_TRUE(op({at::full({1, 1}, NAN), at::zeros({1})}).isnan().item<bool>());
  }
}

TEST_P(Ops, LayerNormMatchesItsTwin) {
  for (const auto& [rows, columns] : kShapes) {
    const Tensors plain{at::randn({rows, columns}) + 3, at::randn({columns}), at::randn({columns})};
    expect_matches_twin([](const Tensors& t) { return layer_norm(t[0], t[1], t[2], 1e-5); }, plain);
    for (const float rate : {0.0F, 0.3F}) {
      const Dropout dropout = dropout_over(rows, rate);
      expect_matches_twin([&](const Tensors& t) { return layer_norm(t[0], t[1], t[2], 1e-12, {t[3], dropout, t[4]}); },
                          {plain[0], plain[1], plain[2], at::randn({columns}), at::randn({rows, columns})});
    }
  }
}

TEST_P(Ops, GatedActivationMatchesItsTwin) {
  for (const Activation kind : {Activation::gelu_tanh, Activation::silu}) {
    for (const auto& [rows, columns] : kShapes)
      expect_matches_twin([&](const Tensors& t) { return gated_activation(t[0], kind); },
                          {at::randn({rows, 2 * columns}) * 2});
  }
}

TEST_P(Ops, RmsNormMatchesItsTwin) {
  for (const auto& [rows, columns] : kShapes) {
    const Dropout dropout = dropout_over(rows, 0.3F);
    expect_matches_twin(
        [&](const Tensors& t) { return rms_norm(t[0], t[1], 1e-6, {.dropout = dropout, .residual = t[2]}); },
        {at::randn({rows, columns}) + 3, at::randn({columns}), at::randn({rows, columns})});
  }
}

TEST_P(Ops, RotationMatchesItsTwin) {
  for (const auto& [rows, half] : kShapes) {
    const at::Tensor angles = at::randn({rows, half}) * 3;
    expect_matches_twin([&](const Tensors& t) { return rotate(t[0], {angles.cos(), angles.sin()}, 2); },
                        {at::randn({rows, 6 * half})});
  }
}

TEST_P(Ops, SoftmaxMatchesItsTwinOnEveryBroadcast) {
  using Shape = std::vector<int64_t>;
  const std::array<Shape, 3> cases[] = {{{{2, 3, 5, 19}, {2, 1, 1, 19}, {3, 5, 19}}},
                                        {{{2, 3, 2, 4, 8}, {2, 3, 1, 1, 8}, {1, 1, 2, 4, 8}}},
                                        {{{2, 3, 2, 4, 33}, {2, 3, 2, 1, 33}, {1, 3, 2, 4, 33}}},
                                        {{{3, 2100}, {2100}, {3, 2100}}},
                                        {{{4, 1}, {1}, {4, 1}}}};
  for (const auto& [shape, mask, bias] : cases) {
    const at::Tensor x = at::randn(shape) * 3;
    for (const float rate : {0.0F, 0.3F}) {
      const Dropout dropout = dropout_over(x.numel() / x.size(-1), rate);
      expect_matches_twin([&](const Tensors& t) { return softmax_dropout(t[0], t[1], t[2], dropout); },
                          {x, at::randn(mask), at::randn(bias)});
      expect_matches_twin([&](const Tensors& t) { return softmax_dropout(t[0], {}, t[1], dropout); },
                          {x, at::randn(bias)});
    }
  }
  EXPECT_THROW(softmax_dropout(at::ones({2, 3}), at::ones({3, 3}), {}, {}), c10::Error);
}

TEST_P(Ops, VocabularyLossMatchesItsTwin) {
  const double gradient = std::sin(1.7F);  // what `run` gives the second element
  for (const auto& [rows, tokens] :
       {std::pair<int64_t, int64_t>{1, 2}, {7, 37}, {131, 131'101}}) {  // the last in two chunks
    const at::Tensor targets = at::randint(tokens, {rows}, at::kLong);
    const Tensors values{at::randn({rows, 3}), at::randn({tokens, 3}), at::randn({tokens})};
    const double smoothing = rows == 7 ? 0.2 : 0;
    expect_matches_twin(
        [&](const Tensors& t) {
          return summed_vocabulary_loss(t[0], {t[1], t[2]}, targets, smoothing, gradient).expand({2});
        },
        values);
    EXPECT_TRUE(close(vocabulary_losses(values[0], {values[1]}, targets),
                      at::cross_entropy_loss(values[0].mm(values[1].t()), targets, {}, at::Reduction::None)));
  }
}

TEST(VocabularyLoss, RefusesAnotherGradientThanWasPromised) {
  const at::Tensor loss =
      summed_vocabulary_loss(at::ones({1, 2}).requires_grad_(), {at::ones({3, 2})}, at::zeros({1}, at::kLong), 0, 0.5);
  EXPECT_THROW(loss.backward(), c10::Error);
}

TEST_P(Ops, GroupedAttentionMatchesItsTwin) {
  for (const int64_t group : {2, 3, 6}) {
    for (const bool causal : {false, true}) {
      AttentionOptions options{
          offsets_of({1, 101, 0, 3}), offsets_of({19, 110, 4, 3}), 6, 0.4, causal, {}, dropout_over(105, 0.2F), group};
      const Tensors values{at::randn({105, 30}), at::randn({136, 60 / group}), at::randn({6, 101, 110})};
      expect_matches_twin([&](const Tensors& t) { return attention(t[0], t[1], options); }, {values[0], values[1]});
      expect_matches_twin(
          [&](const Tensors& t) {
            options.bias = t[2];
            return attention(t[0], t[1], options);
          },
          values);
    }
  }
}

TEST_P(Ops, DropoutMatchesItsTwin) {
  for (const auto& [rows, columns] : kShapes) {
    const Dropout site = dropout_over(rows, 0.4F);
    expect_matches_twin([&](const Tensors& t) { return dropout(t[0], site); }, {at::randn({rows, columns})});
  }
}

TEST_P(Ops, SelfAttentionMatchesItsTwin) {
  const at::Tensor offsets = offsets_of({1, 5, 16, 17, 101});
  const auto rows = offsets[-1].item<int64_t>();
  for (const auto& [heads, size] : {std::pair<int64_t, int64_t>{1, 1}, {5, 7}, {2, 32}, {3, 41}}) {
    for (const float rate : {0.0F, 0.25F}) {
      for (const bool causal : {false, true}) {
        const AttentionOptions options{
            offsets, offsets, heads, 1 / std::sqrt(size), causal, {}, dropout_over(rows, rate)};
        expect_matches_twin([&](const Tensors& t) { return attention(t[0], options); },
                            {at::randn({rows, 3 * heads * size})});
      }
    }
  }
}

TEST_P(Ops, AttentionWithSeparateQueriesAndABiasMatchesItsTwin) {
  for (const bool causal : {false, true}) {
    const Op op = [&](const Tensors& t) {
      return attention(t[0], t[1],
                       {offsets_of({1, 50, 3}), offsets_of({19, 53, 3}), 3, 0.4, causal, t[2], dropout_over(54, 0.2F)});
    };
    expect_matches_twin(op, {at::randn({54, 27}), at::randn({75, 54}), at::randn({3, 51, 55})});
  }
}

TEST_P(Ops, AttentionSurvivesHugeLogits) {
  const AttentionOptions options{offsets_of({9}), offsets_of({9}), 1, 1};
  const Tensors x{at::randn({9, 12}) * 100};
  const Op op = [&](const Tensors& t) { return attention(t[0], options); };
  const Tensors fused = run(op, x, Kernels::fused);
  EXPECT_TRUE(close(fused[0], run(op, x, Kernels::reference)[0]));
  EXPECT_TRUE(fused[1].isfinite().all().item<bool>());
}

TEST(AttentionTwin, IsLibTorchsAttention) {
  const UsingKernels twin(Kernels::reference);
  const at::Tensor x = at::randn({6, 24});
  const Tensors qkv = x.view({6, 3, 2, 4}).permute({1, 2, 0, 3}).unbind();
  for (const bool causal : {false, true}) {
    const at::Tensor expected = at::scaled_dot_product_attention(qkv[0], qkv[1], qkv[2], {}, 0, causal);
    EXPECT_TRUE(
        close(attention(x, {offsets_of({6}), offsets_of({6}), 2, 0.5, causal}), expected.transpose(0, 1).flatten(1)));
  }
}

TEST(Attention, RefusesOffsetsThatMissRows) {
  EXPECT_THROW(attention(at::randn({6, 12}), {offsets_of({7}), offsets_of({7})}), c10::Error);
  EXPECT_THROW(attention(at::randn({6, 12}), {offsets_of({6, 0}), offsets_of({6, 0})}), c10::Error);
}

// Directly, since `product` takes the kernel on some processors only. The sizes cross each of its blocks.
TEST_P(Ops, ProductIsLibTorchsAndTheSameForARowInAnyCompany) {
  const auto multiply = [](const at::Tensor& a, const at::Tensor& b, const at::Tensor& bias) {
    const auto view = [](const at::Tensor& t) {
      return cpu::Matrix{t.data_ptr<float>(), t.size(0), t.size(1), t.stride(0), t.stride(1)};
    };
    const at::Tensor c = at::full({a.size(0), b.size(1) + 1}, NAN);
    cpu::product(view(a), view(b), bias.defined() ? bias.data_ptr<float>() : nullptr, {c.data_ptr<float>(), c.size(1)});
    EXPECT_TRUE(c.select(1, -1).isnan().all().item<bool>());
    return c.slice(1, 0, -1);
  };
  const int threads = at::get_num_threads();
  for (const auto [rows, depth, columns] :
       {std::array<int64_t, 3>{1, 1, 1}, {2, 3, 9}, {5, 16, 33}, {9, 47, 64}, {22, 770, 141}, {203, 1601, 270}}) {
    const at::Tensor a = at::randn({rows, depth + 2}).narrow(1, 1, depth) / std::sqrt(depth);
    for (const at::Tensor& b : {at::randn({depth, columns}), at::randn({columns, depth}).t()}) {
      const at::Tensor bias = at::randn({columns});
      const at::Tensor exact = a.to(at::kDouble).mm(b.to(at::kDouble));
      EXPECT_TRUE(close(multiply(a, b, {}), exact)) << b.sizes();
      const at::Tensor whole = multiply(a, b, bias);
      EXPECT_TRUE(close(whole, exact + bias)) << b.sizes();
      at::set_num_threads(3);
      EXPECT_TRUE(multiply(a.slice(0, rows / 2), b, bias).equal(whole.slice(0, rows / 2))) << b.sizes();
      at::set_num_threads(threads);
    }
  }
}

TEST_P(Ops, ActivatedLinearMatchesItsTwin) {
  for (const auto& [rows, columns] : kShapes) {
    const Tensors values{at::randn({rows, columns}) * 2, at::randn({11, columns}), at::randn({columns}),
                         at::randn({11})};
    expect_matches_twin([](const Tensors& t) { return activated_linear(t[0], t[2], Activation::gelu, t[1], t[3]); },
                        values);
    expect_matches_twin([](const Tensors& t) { return activated_linear(t[0], {}, Activation::relu, t[1], {}); },
                        {values[0], values[1]});
    const Op frozen = [&](const Tensors& t) {
      return activated_linear(t[0], t[1], Activation::gelu, values[1].to(t[0].scalar_type()), t[2]);
    };
    expect_matches_twin(frozen, {values[0], values[2], values[3]});
  }
}

TEST(Linear, MatchesItsTwin) {
  const Tensors values{at::randn({13, 7}), at::randn({9, 7}), at::randn({9})};
  expect_matches_twin([](const Tensors& t) { return linear(t[0], t[1], t[2]); }, values);
  expect_matches_twin([](const Tensors& t) { return ops::linear(t[0], t[1]); }, {values[0], values[1]});
  expect_matches_twin([](const Tensors& t) { return linear(t[0], t[1], t[2], Outputs{3, 5}); }, values);
  expect_matches_twin([](const Tensors& t) { return linear(t[0], t[1] * 2, t[2]); },
                      values);  // a weight that is no leaf
}

TEST(Embedding, MatchesItsTwin) {
  for (const int64_t padding : {kNoPadding, int64_t{2}}) {
    expect_matches_twin(
        [&](const Tensors& t) { return ops::embedding(t[0], at::tensor({4, 2, 4, 0, 2}, at::kLong), padding); },
        {at::randn({6, 5})});
  }
}

TEST(Kernels, GiveTheSameBitsOnAnyNumberOfThreads) {
  const at::Tensor offsets = offsets_of({40, 90, 70});
  const Op op = [&](const Tensors& t) {
    const at::Tensor x = layer_norm(bias_activation(t[0], t[1], Activation::gelu), t[2], t[1], 1e-5);
    return attention(x, {offsets, offsets, 2, 0.3, false, {}, dropout_over(200, 0.1F)});
  };
  const Tensors values{at::randn({200, 48}), at::randn({48}), at::randn({48})};
  const int before = at::get_num_threads();
  at::set_num_threads(1);
  const Tensors one = run(op, values, Kernels::fused);
  at::set_num_threads(3);
  const Tensors three = run(op, values, Kernels::fused);
  at::set_num_threads(before);
  for (size_t i = 0; i < one.size(); ++i) EXPECT_TRUE(one[i].equal(three[i])) << i;
}

// Gradient exchange between processes will hang on these hooks.
TEST(InPlaceGradients, FireTheAccumulatorsHookOnceWhenComplete) {
  at::Tensor weight = at::ones({4, 3}).requires_grad_();
  weight.mutable_grad() = at::zeros({4, 3});
  std::vector<float> sums_seen;
  const auto accumulator = torch::autograd::impl::grad_accumulator(weight);
  accumulator->add_post_hook(
      std::make_unique<torch::autograd::utils::LambdaPostHook>([&](const Tensors& outputs, const Tensors&) {
        sums_seen.push_back(weight.grad().sum().item<float>());
        return outputs;
      }));
  const at::Tensor x = at::ones({2, 3});
  (linear(x, weight, {}, Outputs{0, 1}).sum() + linear(x, weight, {}, Outputs{1, 3}).sum()).backward();
  EXPECT_THAT(sums_seen, ElementsAre(24));
}

}  // namespace
}  // namespace hone::ops
