// include/hone/nn.h against LibTorch's own functions.
#include "engine/train/objective.h"
#include "hone/nn.h"
#include "support/tensors.h"

namespace hone::nn {
namespace {

constexpr int64_t kWidth = 12;
constexpr int64_t kHeads = 3;

at::Tensor padding_after(at::IntArrayRef lengths, int64_t keys) {
  return at::arange(keys, at::kLong) >= at::tensor(lengths, at::kLong).unsqueeze(1);
}

void randomize(const torch::nn::Module& module) {
  at::manual_seed(1);
  for (const at::Tensor& parameter : module.parameters()) parameter.detach().normal_(0, 0.4);
}

at::Tensor plain_attention(const Attention& own, const at::Tensor& x, const at::Tensor& memory,
                           const Visibility& visibility) {
  const auto part = [&](const at::Tensor& input, size_t which) {
    return at::linear(input, own->in_proj_weight.chunk(3)[which], own->in_proj_bias.chunk(3)[which])
        .unflatten(2, {kHeads, -1})
        .transpose(1, 2);
  };
  at::Tensor added = at::zeros({x.size(0), kHeads, x.size(1), memory.size(1)});
  if (visibility.bias.defined()) added = added + visibility.bias;
  if (visibility.padding.defined()) added = added.masked_fill(visibility.padding.unsqueeze(1).unsqueeze(1), -INFINITY);
  if (visibility.causal) added = added + at::full({x.size(1), x.size(1)}, -INFINITY).triu(1);
  const at::Tensor heads = at::scaled_dot_product_attention(part(x, 0), part(memory, 1), part(memory, 2), added);
  return at::linear(heads.transpose(1, 2).flatten(2), own->out_proj_weight, own->out_proj_bias);
}

at::Tensor plain_norm(const Norm& own, const at::Tensor& x) {
  return own->bias.defined() ? at::layer_norm(x, {x.size(-1)}, own->weight, own->bias)
                             : at::rms_norm(x, {x.size(-1)}, own->weight, 1e-5);
}

// In its result, and in the gradients of all that it reads.
void expect_same(const std::function<at::Tensor()>& block, const std::function<at::Tensor()>& plain,
                 std::vector<at::Tensor> inputs, const torch::nn::Module& module) {
  for (const at::Tensor& parameter : module.parameters()) inputs.push_back(parameter);
  std::vector<at::Tensor> results[2];
  for (const bool is_plain : {false, true}) {
    const at::Tensor y = is_plain ? plain() : block();
    y.sin().sum().backward();
    results[is_plain ? 1 : 0].push_back(y.detach());
    for (const at::Tensor& input : inputs) results[is_plain ? 1 : 0].push_back(std::exchange(input.mutable_grad(), {}));
  }
  for (size_t i = 0; i < results[0].size(); ++i) EXPECT_TRUE(close(results[0][i], results[1][i])) << i;
}

TEST(Blocks, NormsTakeAnyWidth) {
  for (const NormKind kind : {NormKind::layer, NormKind::rms}) {
    for (const int64_t width : {5, 100, 1031}) {
      const Norm norm(width, kind);
      randomize(*norm);
      const at::Tensor x = at::randn({2, 3, width}).requires_grad_();
      expect_same([&] { return norm->forward(x); }, [&] { return plain_norm(norm, x); }, {x}, *norm);
    }
  }
}

TEST(Blocks, AttentionGivesItsBiasAGradient) {
  const Attention attention(kWidth, kHeads);
  randomize(*attention);
  const at::Tensor x = at::randn({2, 5, kWidth}).requires_grad_();
  const at::Tensor memory = at::randn({2, 7, kWidth}).requires_grad_();
  const Visibility own{padding_after({5, 2}, 5), at::randn({2, kHeads, 5, 5}).requires_grad_(), true};
  const Visibility other{padding_after({3, 7}, 7), at::randn({kHeads, 5, 7}).requires_grad_()};
  expect_same([&] { return attention->forward(x, own); }, [&] { return plain_attention(attention, x, x, own); },
              {x, own.bias}, *attention);
  expect_same([&] { return attention->forward(x, memory, other); },
              [&] { return plain_attention(attention, x, memory, other); }, {x, memory, other.bias}, *attention);
}

TEST(Blocks, LayersNormBeforeOrAfter) {
  for (const bool pre_norm : {false, true}) {
    const LayerOptions options{.width = kWidth,
                               .heads = kHeads,
                               .feed_forward = 20,
                               .pre_norm = pre_norm,
                               .dropout = 0,
                               .attention_dropout = 0};
    const auto around = [&](const Norm& norm, const at::Tensor& x,
                            const std::function<at::Tensor(const at::Tensor&)>& block) {
      return pre_norm ? x + block(plain_norm(norm, x)) : plain_norm(norm, x + block(x));
    };
    const auto attend = [&](const auto& layer, const at::Tensor& x, const Visibility& visibility) {
      return around(layer.self_attention_norm, x,
                    [&](const at::Tensor& h) { return plain_attention(layer.self_attention, h, h, visibility); });
    };
    const auto feed = [&](const auto& layer, const at::Tensor& x) {
      return around(layer.feed_forward_norm, x, [&](const at::Tensor& h) {
        return at::linear(at::gelu(at::linear(h, layer.up_weight, layer.up_bias)), layer.down_weight, layer.down_bias);
      });
    };
    const EncoderLayer encoder(options);
    const DecoderLayer decoder(options);
    randomize(*encoder);
    randomize(*decoder);
    const at::Tensor x = at::randn({2, 5, kWidth}).requires_grad_();
    const at::Tensor memory = at::randn({2, 4, kWidth}).requires_grad_();
    const Visibility padded{padding_after({4, 2}, 4)};

    expect_same([&] { return encoder->forward(memory, padded); },
                [&] { return feed(*encoder, attend(*encoder, memory, padded)); }, {memory}, *encoder);
    const auto cross = [&](const at::Tensor& h) {
      return plain_attention(decoder->cross_attention, h, memory, padded);
    };
    expect_same([&] { return decoder->forward(x, memory, {}, padded); },
                [&] {
                  return feed(*decoder,
                              around(decoder->cross_attention_norm, attend(*decoder, x, {.causal = true}), cross));
                },
                {x, memory}, *decoder);
  }
}

TEST(Blocks, DropTheSameHoweverAnUpdateIsCut) {
  EncoderLayer layer(LayerOptions{.width = kWidth, .heads = kHeads, .feed_forward = 20, .activation_dropout = 0.2});
  randomize(*layer);
  const at::Tensor x = at::randn({3, 6, kWidth});
  const auto from = [&](int64_t first) {
    train::current_pass() = {{first}, 9};
    return layer->forward(x.slice(0, first)).detach();
  };
  const at::Tensor whole = from(0);
  EXPECT_TRUE(close(from(2)[0], whole[2]));
  layer->eval();
  EXPECT_FALSE(close(from(0), whole));
}

TEST(Blocks, AQueryThatSeesNothingIsFinite) {
  const Attention attention(kWidth, kHeads);
  EXPECT_TRUE(
      attention->forward(at::randn({1, 3, kWidth}), Visibility{padding_after({0}, 3)}).isfinite().all().item<bool>());
}

TEST(Blocks, BucketsAreExactNearbyAndWidenWithDistance) {
  const at::Tensor keys = at::tensor({200, 199, 193, 192, 188, 136, 0, 201, 208, 399}, at::kLong);
  const auto buckets = [&](bool both_ways) {
    return relative_position_buckets(201, 400, 32, 128, both_ways)[200].index_select(0, keys);
  };
  EXPECT_TRUE(buckets(true).equal(at::tensor({0, 1, 7, 8, 9, 14, 15, 17, 24, 31}, at::kLong))) << buckets(true);
  EXPECT_TRUE(buckets(false).equal(at::tensor({0, 1, 7, 8, 12, 26, 31, 0, 0, 0}, at::kLong))) << buckets(false);
}

}  // namespace
}  // namespace hone::nn
