#pragma once

#include <ATen/core/Tensor.h>

#include "engine/ops/activation_kind.h"

namespace hone::ops {

// activation(x + bias). x: [rows, columns]; bias: [columns], or undefined.
at::Tensor bias_activation(const at::Tensor& x, const at::Tensor& bias, Activation kind);

// linear(bias_activation(x, bias, kind), weight, output_bias), which on a CPU keeps only x for backward. That is a
// quarter less of a transformer's activations, and backward's pass over x gives the values along with the slopes.
at::Tensor activated_linear(const at::Tensor& x, const at::Tensor& bias, Activation kind, const at::Tensor& weight,
                            const at::Tensor& output_bias);

// activation(gate) * value, where x is [gate, value] side by side: [rows, 2 * columns] to [rows, columns].
at::Tensor gated_activation(const at::Tensor& x, Activation kind);

}  // namespace hone::ops
