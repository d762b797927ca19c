#include "engine/ops/activation.h"

#include "engine/ops/activation_cpu.h"
#include "engine/ops/activation_gpu.h"
#include "engine/ops/autograd.h"
#include "engine/ops/gpu_checks.h"
#include "engine/ops/kernels.h"
#include "engine/ops/launch_gpu.h"
#include "engine/ops/linear.h"
#include "engine/ops/precision.h"
#include "engine/ops/product.h"

namespace hone::ops {
namespace {

using gpu::values;

at::Tensor twin(const at::Tensor& x, Activation kind) {
  switch (kind) {
    case Activation::gelu: return at::gelu(x);
    case Activation::gelu_tanh: return at::gelu(x, "tanh");
    case Activation::relu: return at::relu(x);
    case Activation::tanh: return at::tanh(x);
    case Activation::silu: return at::silu(x);
  }
  TORCH_CHECK(false, "unknown activation");
}

struct FusedActivation : torch::autograd::Function<FusedActivation> {
  static at::Tensor forward(AutogradContext* context, const at::Tensor& x, const at::Tensor& bias, Activation kind) {
    context->save_for_backward({x, bias});
    save_options(context, kind);
    at::Tensor y = at::empty_like(x);
    if (is_on_gpu(x)) {
      gpu::launch(gpu::BiasActivation{kind, x.size(1), values(x), values(bias), {}, values(y)}, x.size(0), x.size(1));
    } else if constexpr (kHaveCpuKernels) {
      cpu::activation_forward({kind, floats(x), floats(bias), x.size(0), x.size(1)}, floats(y));
    }
    return y;
  }

  static variable_list backward(AutogradContext* context, const variable_list& grads) {
    const variable_list saved = context->get_saved_variables();
    const at::Tensor& x = saved[0];
    const at::Tensor& bias = saved[1];
    const at::Tensor grad_y = grads[0].contiguous();
    const at::Tensor grad_x = at::empty_like(x);
    const GradientSink grad_bias(bias);
    const auto kind = saved_options<Activation>(context);
    if (is_on_gpu(x)) {
      gpu::launch(gpu::BiasActivation{kind, x.size(1), values(x), values(bias), values(grad_y), values(grad_x)},
                  x.size(0), x.size(1));
      if (grad_bias.wanted()) grad_bias.add(grad_x.sum(0, /*keepdim=*/false, at::kFloat));
    } else if constexpr (kHaveCpuKernels) {
      cpu::activation_backward({kind, floats(x), floats(bias), x.size(0), x.size(1)}, floats(grad_y), floats(grad_x),
                               floats(grad_bias.target()));
    }
    return {grad_x, grad_bias.result(), {}};
  }
};

struct FusedActivatedLinear : torch::autograd::Function<FusedActivatedLinear> {
  static at::Tensor forward(AutogradContext* context, const at::Tensor& x, const at::Tensor& bias, Activation kind,
                            const at::Tensor& weight, const OptionalTensor& output_bias) {
    context->save_for_backward({x, bias, weight, or_undefined(output_bias)});
    save_options(context, kind);
    return product(bias_activation(x, bias, kind), weight.t(), or_undefined(output_bias));
  }

  static variable_list backward(AutogradContext* context, const variable_list& grads) {
    const variable_list saved = context->get_saved_variables();
    const at::Tensor& x = saved[0];
    const GradientSink bias(saved[1]);
    const GradientSink weight(saved[2]);
    const GradientSink output_bias(saved[3]);
    const at::Tensor grad_x = product(grads[0], saved[2]).contiguous();
    const at::Tensor y = weight.wanted() ? at::empty_like(x) : at::Tensor();
    if constexpr (kHaveCpuKernels) {
      cpu::activation_backward({saved_options<Activation>(context), floats(x), floats(saved[1]), x.size(0), x.size(1)},
                               floats(grad_x), floats(grad_x), floats(bias.target()), floats(y));
    }
    add_parameter_gradients(y, grads[0], weight.target(), output_bias.target());
    return {grad_x, bias.result(), {}, weight.result(), output_bias.result()};
  }
};

struct FusedGate : torch::autograd::Function<FusedGate> {
  static at::Tensor forward(AutogradContext* context, const at::Tensor& x, Activation kind) {
    context->save_for_backward({x});
    save_options(context, kind);
    at::Tensor y = at::empty({x.size(0), x.size(1) / 2}, x.options());
    if (is_on_gpu(x)) {
      gpu::launch(gpu::Gate{kind, y.size(1), values(x), {}, values(y)}, y.size(0), y.size(1));
    } else if constexpr (kHaveCpuKernels) {
      cpu::gate_forward({kind, floats(x), y.size(0), y.size(1)}, floats(y));
    }
    return y;
  }

  static variable_list backward(AutogradContext* context, const variable_list& grads) {
    const at::Tensor x = context->get_saved_variables()[0];
    const at::Tensor grad_y = grads[0].contiguous();
    const at::Tensor grad_x = at::empty_like(x);
    const auto kind = saved_options<Activation>(context);
    const int64_t columns = grad_y.size(1);
    if (is_on_gpu(x)) {
      gpu::launch(gpu::Gate{kind, columns, values(x), values(grad_y), values(grad_x)}, x.size(0), columns);
    } else if constexpr (kHaveCpuKernels) {
      cpu::gate_backward({kind, floats(x), x.size(0), columns}, floats(grad_y), floats(grad_x));
    }
    return {grad_x, {}};
  }
};

}  // namespace

at::Tensor bias_activation(const at::Tensor& x, const at::Tensor& bias, Activation kind) {
  if (!bias.defined()) return bias_activation(x, at::zeros({x.size(-1)}, x.options()), kind);
  TORCH_CHECK(x.dim() == 2 && bias.sizes() == x.sizes().slice(1), "bias_activation: x is ", x.sizes(), ", bias ",
              bias.sizes());
  if (use_cpu_kernel(x) || use_gpu_kernel(GpuKernel::activation, x))
    return FusedActivation::apply(x.contiguous(), bias.contiguous(), kind);
  return twin(x + bias, kind);
}

at::Tensor activated_linear(const at::Tensor& x, const at::Tensor& bias, Activation kind, const at::Tensor& weight,
                            const at::Tensor& output_bias) {
  if (!use_cpu_kernel(x) || precision() != at::kFloat)
    return linear(bias_activation(x, bias, kind), weight, output_bias);
  return FusedActivatedLinear::apply(x.contiguous(), bias.defined() ? bias.contiguous() : at::zeros({x.size(-1)}), kind,
                                     weight, if_defined(output_bias));
}

at::Tensor gated_activation(const at::Tensor& x, Activation kind) {
  TORCH_CHECK(x.dim() == 2 && x.size(1) % 2 == 0, "gated_activation: x is ", x.sizes());
  if (use_cpu_kernel(x) || use_gpu_kernel(GpuKernel::activation, x)) return FusedGate::apply(x.contiguous(), kind);
  const variable_list halves = x.chunk(2, 1);
  return twin(halves[0], kind) * halves[1];
}

}  // namespace hone::ops
