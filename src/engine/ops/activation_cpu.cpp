#include "engine/ops/activation_cpu.h"

#undef HWY_TARGET_INCLUDE
#define HWY_TARGET_INCLUDE "engine/ops/activation_cpu.cpp"
#include <hwy/foreach_target.h>

#include "engine/ops/parallel_cpu.h"
#include "engine/ops/simd-inl.h"

HWY_BEFORE_NAMESPACE();
namespace hone::ops::cpu::HWY_NAMESPACE {

void activation_forward(const ActivationArgs& args, float* y) {
  with_function(args.kind, [&]<class Function>(Function) {
    parallel_rows(args.rows, [&](int64_t /*block*/, int64_t first, int64_t end) {
      for (int64_t row = first; row < end; ++row) {
        const float* x = args.x + row * args.columns;
        float* out = y + row * args.columns;
        for_chunks(args.columns,
                   [=, bias = args.bias](auto c) { c.store(Function::at(c.load(x) + c.load(bias)).value, out); });
      }
    });
  });
}

void activation_backward(const ActivationArgs& args, const float* grad_y, float* grad_x, float* grad_bias, float* y) {
  const ColumnSums sums(args.rows, args.columns, 1);
  with_function(args.kind, [&]<class Function>(Function) {
    parallel_rows(args.rows, [&](int64_t block, int64_t first, int64_t end) {
      float* bias_sum = sums.partial(block, 0);
      for (int64_t row = first; row < end; ++row) {
        const int64_t at = row * args.columns;
        for_chunks(args.columns, [=, x = args.x, bias = args.bias](auto c) {
          const Point point = Function::at(c.load(x + at) + c.load(bias));
          const Vec grad = c.load(grad_y + at) * point.slope;
          c.add(grad, bias_sum);
          c.store(grad, grad_x + at);
          if (y != nullptr) c.store(point.value, y + at);
        });
      }
    });
  });
  sums.add_into(0, grad_bias);
}

void gate_forward(const GateArgs& args, float* y) {
  with_function(args.kind, [&]<class Function>(Function) {
    parallel_rows(args.rows, [&](int64_t /*block*/, int64_t first, int64_t end) {
      for (int64_t row = first; row < end; ++row) {
        const float* gate = args.x + 2 * row * args.columns;
        const float* value = gate + args.columns;
        float* out = y + row * args.columns;
        for_chunks(args.columns, [=](auto c) { c.store(Function::at(c.load(gate)).value * c.load(value), out); });
      }
    });
  });
}

void gate_backward(const GateArgs& args, const float* grad_y, float* grad_x) {
  with_function(args.kind, [&]<class Function>(Function) {
    parallel_rows(args.rows, [&](int64_t /*block*/, int64_t first, int64_t end) {
      for (int64_t row = first; row < end; ++row) {
        const int64_t gate = 2 * row * args.columns;
        const int64_t value = gate + args.columns;
        for_chunks(args.columns, [=, x = args.x](auto c) {
          const Point point = Function::at(c.load(x + gate));
          const Vec grad = c.load(grad_y + gate / 2);
          c.store(grad * c.load(x + value) * point.slope, grad_x + gate);
          c.store(grad * point.value, grad_x + value);
        });
      }
    });
  });
}

}  // namespace hone::ops::cpu::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#if HWY_ONCE
namespace hone::ops::cpu {

HWY_EXPORT(activation_forward);
void activation_forward(const ActivationArgs& args, float* y) { HWY_DYNAMIC_DISPATCH(activation_forward)(args, y); }

HWY_EXPORT(activation_backward);
void activation_backward(const ActivationArgs& args, const float* grad_y, float* grad_x, float* grad_bias, float* y) {
  HWY_DYNAMIC_DISPATCH(activation_backward)(args, grad_y, grad_x, grad_bias, y);
}

HWY_EXPORT(gate_forward);
void gate_forward(const GateArgs& args, float* y) { HWY_DYNAMIC_DISPATCH(gate_forward)(args, y); }

HWY_EXPORT(gate_backward);
void gate_backward(const GateArgs& args, const float* grad_y, float* grad_x) {
  HWY_DYNAMIC_DISPATCH(gate_backward)(args, grad_y, grad_x);
}

}  // namespace hone::ops::cpu
#endif
