#pragma once

#include <ATen/core/Tensor.h>

#include <optional>

namespace hone::ops {

// A range of a layer's outputs, such as the queries of a joint query-key-value layer.
struct Outputs {
  int64_t first;
  int64_t count;

  at::Tensor of(const at::Tensor& parameter) const {
    return !parameter.defined() || count == parameter.size(0) ? parameter : parameter.narrow(0, first, count);
  }
};

// x weight^T + bias. x: [rows, in]; weight: [out, in]; bias: [out], or undefined.
// The product runs in the thread's precision. On a GPU its result stays so; the CPU's kernels need fp32 again.
at::Tensor linear(const at::Tensor& x, const at::Tensor& weight, const at::Tensor& bias = {},
                  std::optional<Outputs> only = {});

}  // namespace hone::ops
