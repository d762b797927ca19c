// Blocks to build models from. They take padded batches, [batch, length, width], and run on Hone's fused kernels.
// Their dropout is hone::Dropout's, so the first dimension must be the batch's examples.
#pragma once

#include <torch/nn/module.h>
#include <torch/nn/pimpl.h>

namespace hone::nn {

// dropout(softmax(x + mask + bias)) over the last dimension. The mask and the bias are optional, and broadcast to x,
// whatever its number of dimensions. Either gets a gradient if it requires one. Give a rate of 0 outside training.
at::Tensor softmax_dropout(const at::Tensor& x, double rate, const at::Tensor& mask = {}, const at::Tensor& bias = {});

// T5's bucket of each key for each query: [queries, keys] int64. One way, all later keys share bucket 0.
at::Tensor relative_position_buckets(int64_t queries, int64_t keys, int64_t buckets = 32, int64_t max_distance = 128,
                                     bool both_ways = true);

enum class NormKind : uint8_t { layer, rms };

// LayerNorm or RMSNorm over the last dimension, of any width.
class NormImpl : public torch::nn::Module {
 public:
  explicit NormImpl(int64_t width, NormKind kind = NormKind::layer, double epsilon = 1e-5);
  at::Tensor forward(const at::Tensor& x) const;

  at::Tensor weight;
  at::Tensor bias;  // undefined for RMSNorm

 private:
  double epsilon_;
};
TORCH_MODULE(Norm);

// What an attention sees. All is optional.
struct Visibility {
  at::Tensor padding;  // [batch, keys] bool: true where there is no key
  at::Tensor bias;     // added to the logits; broadcasts to [batch, heads, queries, keys]
  bool causal = false;
};

// Multi-head attention. Its parameters have the names and shapes of torch.nn.MultiheadAttention's, with out_proj_
// for out_proj.
class AttentionImpl : public torch::nn::Module {
 public:
  AttentionImpl(int64_t width, int64_t heads, double dropout = 0);
  at::Tensor forward(const at::Tensor& x, const Visibility& visibility = {}) const;                            // self
  at::Tensor forward(const at::Tensor& x, const at::Tensor& memory, const Visibility& visibility = {}) const;  // cross

  at::Tensor in_proj_weight, in_proj_bias, out_proj_weight, out_proj_bias;

 private:
  at::Tensor attend(const at::Tensor& query, const at::Tensor& key_value, const Visibility& visibility) const;

  int64_t heads_;
  double dropout_;
};
TORCH_MODULE(Attention);

enum class Activation : uint8_t { gelu, relu, silu };

struct LayerOptions {
  int64_t width = 768;
  int64_t heads = 12;
  int64_t feed_forward = 3072;
  Activation activation = Activation::gelu;
  bool pre_norm = true;  // then a stack of them needs a last norm of its own
  NormKind norm = NormKind::layer;
  double epsilon = 1e-5;
  double dropout = 0.1;  // of each block's result
  double attention_dropout = 0.1;
  double activation_dropout = 0;
};

// Self-attention, then a feed-forward block.
class EncoderLayerImpl : public torch::nn::Module {
 public:
  explicit EncoderLayerImpl(const LayerOptions& options);
  at::Tensor forward(const at::Tensor& x, const Visibility& visibility = {}) const;

  Attention self_attention{nullptr};
  Norm self_attention_norm{nullptr}, feed_forward_norm{nullptr};
  at::Tensor up_weight, up_bias, down_weight, down_bias;

 private:
  LayerOptions options_;
};
TORCH_MODULE(EncoderLayer);

// Causal self-attention, attention to an encoder's result, then a feed-forward block. For a decoder that has no
// encoder, make an EncoderLayer causal.
class DecoderLayerImpl : public torch::nn::Module {
 public:
  explicit DecoderLayerImpl(const LayerOptions& options);
  at::Tensor forward(const at::Tensor& x, const at::Tensor& memory, const Visibility& own = {},
                     const Visibility& of_memory = {}) const;

  Attention self_attention{nullptr}, cross_attention{nullptr};
  Norm self_attention_norm{nullptr}, cross_attention_norm{nullptr}, feed_forward_norm{nullptr};
  at::Tensor up_weight, up_bias, down_weight, down_bias;

 private:
  LayerOptions options_;
};
TORCH_MODULE(DecoderLayer);

}  // namespace hone::nn
