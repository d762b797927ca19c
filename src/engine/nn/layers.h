// The parameter-holding layers. Weights start unset: a model loads or initializes them.
#pragma once

#include <torch/nn/module.h>

#include "engine/nn/packed.h"
#include "engine/ops/device.h"
#include "engine/ops/embedding.h"
#include "engine/ops/layer_norm.h"
#include "engine/ops/linear.h"

namespace hone::nn {

// A place in a model where dropout happens. Each has its own number, and so its own random stream.
struct DropoutSite {
  float rate = 0;
  uint64_t number = 0;

  ops::Dropout over(const PackedRows& rows, bool training) const {
    return {training ? rate : 0, derive_key(rows.dropout_key, number), rows.ids};
  }
};

// Makes a layer and registers it with its parent.
template <class Layer, class... Args>
std::shared_ptr<Layer> add(torch::nn::Module* parent, const std::string& name, Args&&... args) {
  return parent->register_module(name, std::make_shared<Layer>(std::forward<Args>(args)...));
}

// LoRA: adds scale * up down to some rows of a linear layer's weight.
struct Adapter : torch::nn::Module {
  Adapter(int64_t inputs, ops::Outputs adapted, int64_t rank, double output_scale, DropoutSite input_dropout);
  at::Tensor forward(const at::Tensor& x, const PackedRows& rows, ops::Outputs only) const;  // of its own outputs

  at::Tensor down;  // [rank, inputs]
  at::Tensor up;    // [outputs.count, rank]
  ops::Outputs outputs;
  double scale;
  DropoutSite dropout;
};

struct Linear : torch::nn::Module {
  Linear(int64_t inputs, int64_t outputs, bool has_bias = true);
  at::Tensor forward(const at::Tensor& x, const PackedRows& rows, std::optional<ops::Outputs> only = {}) const;
  // Without the bias, for an op that adds it in its own pass.
  at::Tensor product(const at::Tensor& x, const PackedRows& rows) const;
  void add(const std::shared_ptr<Adapter>& adapter);
  bool is_adapted() const { return !adapters_.empty(); }

  at::Tensor weight;  // [outputs, inputs]
  at::Tensor bias;    // may be undefined

 private:
  at::Tensor adapt(at::Tensor y, int64_t first_output, const at::Tensor& x, const PackedRows& rows) const;

  std::vector<std::shared_ptr<Adapter>> adapters_;
};

struct LayerNorm : torch::nn::Module {
  LayerNorm(int64_t size, double norm_epsilon, bool is_rms = false);
  at::Tensor forward(const at::Tensor& x, const ops::Residual& before = {}) const;

  at::Tensor weight;
  at::Tensor bias;  // undefined for the RMS norm
  double epsilon;
};

struct Embedding : torch::nn::Module {
  Embedding(int64_t rows, int64_t size, int64_t padding = ops::kNoPadding);
  at::Tensor forward(const at::Tensor& ids);

  at::Tensor weight;
  int64_t padding_id;
  bool holds_biases = false;  // of attention; like other biases they do not decay
  // [rows] of ops::Activity, by which the optimizer skips idle rows. Forward marks the rows that it reads.
  // A model that also uses `weight` elsewhere, as a tied head does, must clear this tensor.
  at::Tensor row_activity;
};

// Numbers a model's sites in the order in which they are added.
class DropoutSites {
 public:
  // With no rate, the model has no such site.
  DropoutSite add(std::optional<double> rate) {
    return rate ? DropoutSite{static_cast<float>(*rate), count_++} : DropoutSite{};
  }

 private:
  uint64_t count_ = 0;
};

}  // namespace hone::nn
