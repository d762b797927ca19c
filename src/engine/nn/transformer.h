// The transformer layers of every family: pre- or post-norm, causal or not, with or without cross-attention.
#pragma once

#include "engine/nn/layers.h"
#include "engine/nn/past.h"
#include "engine/ops/activation_kind.h"
#include "engine/ops/attention.h"
#include "engine/ops/rotary.h"

namespace hone::nn {

struct StackOptions {
  int64_t layers = 0;
  int64_t hidden = 0;
  int64_t heads = 0;
  int64_t group = 1;                 // query heads for each head of keys and values
  std::optional<int64_t> head_size;  // by default hidden / heads
  std::optional<double> scale;       // of the logits; by default 1 / sqrt(head size)
  int64_t feed_forward = 0;
  ops::Activation activation = ops::Activation::gelu;
  bool gated = false;
  bool attention_bias = true;  // whether the products have one, as for the next
  bool feed_forward_bias = true;
  bool pre_norm = false;  // then the stack ends with a norm too
  bool rms_norm = false;
  double norm_epsilon = 1e-5;
  bool causal = false;
  bool cross_attention = false;
  std::optional<double> attention_dropout;  // without a rate, there is no such site
  std::optional<double> attention_output_dropout;
  std::optional<double> inner_dropout;
  std::optional<double> output_dropout;

  int64_t size_of_head() const { return head_size.value_or(hidden / heads); }
};

// What a decoder attends to: an encoder's result.
struct Memory {
  at::Tensor states;
  PackedRows rows;
  at::Tensor query_offsets;  // the decoder's rows for each of those examples, where that has several sequences
};

// What the layers of one pass share.
struct Pass {
  PackedRows rows;
  at::Tensor read;  // the rows whose results are wanted, or undefined for all; if causal, each example's last ones
  at::Tensor bias;  // for self-attention's logits, optional, as is the rest
  ops::Angles angles;
  Memory memory;
  Past* past = nullptr;
};

class TransformerLayer : public torch::nn::Module {
 public:
  struct Block {
    std::shared_ptr<Linear> input;  // queries, keys and values side by side; or any gate, then the up projection
    std::shared_ptr<Linear> output;
    std::shared_ptr<LayerNorm> norm;
    DropoutSite inner_dropout, output_dropout;
  };

  TransformerLayer(const StackOptions& options, DropoutSites& sites);

  // With pass.read, the other rows only give keys and values.
  at::Tensor forward(const at::Tensor& x, const Pass& pass) const;

  ops::Outputs queries() const;  // of an attention's input layer
  ops::Outputs keys() const;
  ops::Outputs values() const;

  Block attention, cross_attention, feed_forward;  // the second may be empty

 private:
  ops::Outputs keys_and_values() const { return {keys().first, 2 * keys().count}; }
  ops::AttentionOptions attention_options(const Block& block, const PackedRows& queries,
                                          const at::Tensor& key_offsets) const;
  at::Tensor enter(const Block& block, const at::Tensor& x) const;
  // The block's output layer. Its bias is left to a norm that follows, which adds it in its own pass.
  at::Tensor project(const Block& block, const at::Tensor& inner, const PackedRows& rows) const;
  at::Tensor leave(const Block& block, const at::Tensor& x, const at::Tensor& projected, const PackedRows& rows) const;
  at::Tensor attend(const at::Tensor& x, const Pass& pass, const PackedRows& read_rows) const;
  at::Tensor attend_memory(const at::Tensor& x, const Pass& pass, const PackedRows& rows) const;
  at::Tensor expand_and_project(const at::Tensor& x, const PackedRows& rows) const;

  StackOptions options_;
};

class Stack : public torch::nn::Module {
 public:
  Stack(const StackOptions& options, DropoutSites& sites);

  // Returns the rows pass.read. If `states` is given, it gets each layer's result for all rows.
  at::Tensor forward(at::Tensor x, const Pass& pass, std::vector<at::Tensor>* states = nullptr) const;

  std::vector<std::shared_ptr<TransformerLayer>> layers;
  std::shared_ptr<LayerNorm> final_norm;  // null after post-norm layers
  bool recomputes = false;                // activation checkpointing, by layer
};

// T5's bucket for each distance from a query to a key: one each for near ones, then ever wider. One way, keys after
// the query share the first.
at::Tensor relative_buckets(const at::Tensor& distances, int64_t buckets, int64_t max_distance, bool both_ways);

}  // namespace hone::nn
