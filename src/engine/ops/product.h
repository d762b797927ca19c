// The matrix products of the fused ops, each by the faster back end for its shape. Autograd does not see them.
#pragma once

#include <ATen/core/Tensor.h>

namespace hone::ops {

// a b, plus any bias in each row. a: [rows, k]; b: [k, columns]; bias: [columns].
at::Tensor product(const at::Tensor& a, const at::Tensor& b, const at::Tensor& bias = {});

// The backward pass of y = x weight^T + bias, but for x: adds to each of the two gradients that is defined.
void add_parameter_gradients(const at::Tensor& x, const at::Tensor& grad_y, const at::Tensor& grad_weight,
                             const at::Tensor& grad_bias);

// What this process has spent in both, on the CPU.
double product_seconds();

}  // namespace hone::ops
