#pragma once

#include "engine/ops/activation_kind.h"

namespace hone::ops::cpu {

struct ActivationArgs {
  Activation kind;
  const float* x;     // [rows, columns]
  const float* bias;  // [columns]
  int64_t rows;
  int64_t columns;
};

void activation_forward(const ActivationArgs& args, float* y);
// Overwrites grad_x, which may be grad_y. Adds into grad_bias, and writes forward's result to y, unless they are null.
void activation_backward(const ActivationArgs& args, const float* grad_y, float* grad_x, float* grad_bias,
                         float* y = nullptr);

struct GateArgs {
  Activation kind;
  const float* x;  // [rows, 2 * columns]: the gates, then the values
  int64_t rows;
  int64_t columns;
};

void gate_forward(const GateArgs& args, float* y);
void gate_backward(const GateArgs& args, const float* grad_y, float* grad_x);

}  // namespace hone::ops::cpu
