// include/hone/nn.h and include/hone/dropout.h.
#include <torch/types.h>

#include <cmath>

#include "engine/nn/transformer.h"
#include "engine/ops/activation.h"
#include "engine/ops/softmax.h"
#include "engine/train/objective.h"
#include "hone/dropout.h"
#include "hone/nn.h"

namespace hone {
namespace {

void check_rate(double rate) {
  TORCH_CHECK(rate >= 0 && rate < 1, "a dropout rate must be at least 0 and below 1, not ", rate);
}

// The next dropout of the pass under way, over `rows` rows of each example.
ops::Dropout next_dropout(double rate, int64_t examples, int64_t rows) {
  check_rate(rate);
  if (rate == 0) return {};
  train::CurrentPass& pass = train::current_pass();
  const at::Tensor places = std::ssize(pass.places) == examples
                                ? at::tensor(pass.places, at::kLong)
                                : at::arange(examples, at::kLong) + (pass.places.empty() ? 0 : pass.places.front());
  const at::Tensor firsts = places * ops::row_id(1, 0);
  const uint64_t site = ~pass.dropouts++;  // from the far end, clear of the sites of Hone's layers
  return {static_cast<float>(rate), derive_key(pass.dropout_key, site),
          (firsts.unsqueeze(1) + at::arange(rows, at::kLong)).flatten()};
}

at::Tensor dropped(const at::Tensor& x, double rate) {
  return ops::dropout(x.reshape({x.size(0), -1}), next_dropout(rate, x.size(0), 1)).view(x.sizes());
}

// Applies an op on [rows, columns] to the last dimension.
at::Tensor by_rows(const at::Tensor& x, const auto& op) {
  std::vector<int64_t> shape = x.sizes().vec();
  shape.back() = -1;
  return op(x.reshape({-1, x.size(-1)})).view(shape);
}

at::Tensor product(const at::Tensor& x, const at::Tensor& weight, const at::Tensor& bias,
                   std::optional<ops::Outputs> only = {}) {
  return by_rows(x, [&](const at::Tensor& rows) { return ops::linear(rows, weight, bias, only); });
}

at::Tensor fresh(int64_t outputs, int64_t inputs) { return torch::randn({outputs, inputs}) * 0.02; }

}  // namespace

DropoutImpl::DropoutImpl(double rate) : rate_(rate) { check_rate(rate); }

at::Tensor DropoutImpl::forward(const at::Tensor& x) const { return is_training() ? dropped(x, rate_) : x; }

namespace nn {
namespace {

Attention attention_of(const LayerOptions& options) {
  return Attention(options.width, options.heads, options.attention_dropout);
}

Norm norm_of(const LayerOptions& options) { return Norm(options.width, options.norm, options.epsilon); }

// What an encoder's layer and a decoder's both have.
template <class Layer>
void add_common_parts(Layer& layer, const LayerOptions& options) {
  layer.self_attention = layer.register_module("self_attention", attention_of(options));
  layer.self_attention_norm = layer.register_module("self_attention_norm", norm_of(options));
  layer.feed_forward_norm = layer.register_module("feed_forward_norm", norm_of(options));
  layer.up_weight = layer.register_parameter("up_weight", fresh(options.feed_forward, options.width));
  layer.up_bias = layer.register_parameter("up_bias", torch::zeros({options.feed_forward}));
  layer.down_weight = layer.register_parameter("down_weight", fresh(options.width, options.feed_forward));
  layer.down_bias = layer.register_parameter("down_bias", torch::zeros({options.width}));
}

// One forward pass through either.
struct LayerPass {
  // The block with its dropout, residual and norm.
  at::Tensor around(const std::function<at::Tensor(const at::Tensor&)>& block, const Norm& norm,
                    const at::Tensor& x) const {
    at::Tensor sum = x + dropped(block(options.pre_norm ? norm->forward(x) : x), is_training ? options.dropout : 0);
    return options.pre_norm ? sum : norm->forward(sum);
  }

  template <class Layer>
  at::Tensor feed_forward(const Layer& layer, const at::Tensor& x) const {
    constexpr ops::Activation kKinds[] = {ops::Activation::gelu, ops::Activation::relu, ops::Activation::silu};
    const ops::Activation kind = kKinds[static_cast<size_t>(options.activation)];
    const double rate = is_training ? options.activation_dropout : 0;
    const auto expand = [&](const at::Tensor& rows) {
      return ops::bias_activation(ops::linear(rows, layer.up_weight), layer.up_bias, kind);
    };
    const auto block = [&](const at::Tensor& input) {
      return product(dropped(by_rows(input, expand), rate), layer.down_weight, layer.down_bias);
    };
    return around(block, layer.feed_forward_norm, x);
  }

  const LayerOptions& options;
  bool is_training;
};

}  // namespace

at::Tensor softmax_dropout(const at::Tensor& x, double rate, const at::Tensor& mask, const at::Tensor& bias) {
  TORCH_CHECK(x.dim() > 1 && x.numel() > 0, "softmax_dropout: x is ", x.sizes());
  return ops::softmax_dropout(x, mask, bias, next_dropout(rate, x.size(0), x[0].numel() / x.size(-1)));
}

at::Tensor relative_position_buckets(int64_t queries, int64_t keys, int64_t buckets, int64_t max_distance,
                                     bool both_ways) {
  const at::Tensor distances = at::arange(keys, at::kLong) - at::arange(queries, at::kLong).unsqueeze(1);
  return ops::sent_ahead(relative_buckets(distances, buckets, max_distance, both_ways));
}

NormImpl::NormImpl(int64_t width, NormKind kind, double epsilon)
    : weight(register_parameter("weight", torch::ones({width}))),
      bias(kind == NormKind::layer ? register_parameter("bias", torch::zeros({width})) : at::Tensor()),
      epsilon_(epsilon) {}

at::Tensor NormImpl::forward(const at::Tensor& x) const {
  return by_rows(x, [&](const at::Tensor& rows) {
    return bias.defined() ? ops::layer_norm(rows, weight, bias, epsilon_) : ops::rms_norm(rows, weight, epsilon_);
  });
}

AttentionImpl::AttentionImpl(int64_t width, int64_t heads, double dropout)
    : in_proj_weight(register_parameter("in_proj_weight", fresh(3 * width, width))),
      in_proj_bias(register_parameter("in_proj_bias", torch::zeros({3 * width}))),
      out_proj_weight(register_parameter("out_proj_weight", fresh(width, width))),
      out_proj_bias(register_parameter("out_proj_bias", torch::zeros({width}))),
      heads_(heads),
      dropout_(dropout) {
  TORCH_CHECK(heads > 0 && width % heads == 0, "an attention's width, ", width, ", must be a multiple of its ", heads,
              " heads");
}

at::Tensor AttentionImpl::forward(const at::Tensor& x, const Visibility& visibility) const {
  const at::Tensor joint = product(x, in_proj_weight, in_proj_bias);
  return attend(joint.slice(-1, 0, x.size(-1)), joint.slice(-1, x.size(-1)), visibility);
}

at::Tensor AttentionImpl::forward(const at::Tensor& x, const at::Tensor& memory, const Visibility& visibility) const {
  const int64_t width = x.size(-1);
  return attend(product(x, in_proj_weight, in_proj_bias, ops::Outputs{0, width}),
                product(memory, in_proj_weight, in_proj_bias, ops::Outputs{width, 2 * width}), visibility);
}

at::Tensor AttentionImpl::attend(const at::Tensor& query, const at::Tensor& key_value,
                                 const Visibility& visibility) const {
  TORCH_CHECK(query.dim() == 3 && key_value.dim() == 3, "attention takes [batch, length, width], not ", query.sizes());
  const auto by_head = [&](const at::Tensor& x) { return x.unflatten(2, {heads_, -1}).transpose(1, 2); };
  const std::vector<at::Tensor> halves = key_value.chunk(2, 2);
  const int64_t queries = query.size(1);
  const int64_t keys = key_value.size(1);

  at::Tensor hidden =
      visibility.padding.defined() ? visibility.padding.to(at::kBool).reshape({-1, 1, 1, keys}) : at::Tensor();
  if (visibility.causal) {
    const at::Tensor later = at::ones({queries, keys}, query.options().dtype(at::kBool)).triu(keys - queries + 1);
    hidden = hidden.defined() ? hidden.logical_or(later) : later;
  }
  // Not infinity, so that a query that sees nothing, as in left padding, gives no NaN.
  const at::Tensor mask = hidden.defined() ? hidden * -1e30F : hidden;
  const at::Tensor logits =
      at::matmul(by_head(query) / std::sqrt(query.size(2) / heads_), by_head(halves[0]).transpose(2, 3));
  const at::Tensor weights =
      softmax_dropout(logits.to(at::kFloat), is_training() ? dropout_ : 0, mask, visibility.bias);
  return product(at::matmul(weights, by_head(halves[1])).transpose(1, 2).flatten(2), out_proj_weight, out_proj_bias);
}

EncoderLayerImpl::EncoderLayerImpl(const LayerOptions& options) : options_(options) {
  add_common_parts(*this, options);
}

at::Tensor EncoderLayerImpl::forward(const at::Tensor& x, const Visibility& visibility) const {
  const LayerPass pass{options_, is_training()};
  const auto attend = [&](const at::Tensor& input) { return self_attention->forward(input, visibility); };
  return pass.feed_forward(*this, pass.around(attend, self_attention_norm, x));
}

DecoderLayerImpl::DecoderLayerImpl(const LayerOptions& options) : options_(options) {
  add_common_parts(*this, options);
  cross_attention = register_module("cross_attention", attention_of(options));
  cross_attention_norm = register_module("cross_attention_norm", norm_of(options));
}

at::Tensor DecoderLayerImpl::forward(const at::Tensor& x, const at::Tensor& memory, const Visibility& own,
                                     const Visibility& of_memory) const {
  const LayerPass pass{options_, is_training()};
  Visibility earlier = own;
  earlier.causal = true;
  const auto attend = [&](const at::Tensor& input) { return self_attention->forward(input, earlier); };
  const auto consult = [&](const at::Tensor& input) { return cross_attention->forward(input, memory, of_memory); };
  return pass.feed_forward(*this,
                           pass.around(consult, cross_attention_norm, pass.around(attend, self_attention_norm, x)));
}

}  // namespace nn
}  // namespace hone
