#include "engine/ops/linear.h"

#include "engine/ops/autograd.h"
#include "engine/ops/kernels.h"
#include "engine/ops/precision.h"
#include "engine/ops/product.h"

namespace hone::ops {
namespace {

at::Tensor twin(const at::Tensor& x, const at::Tensor& weight, const at::Tensor& bias, Outputs outputs) {
  return bias.defined() ? at::addmm(outputs.of(bias), x, outputs.of(weight).t()) : at::mm(x, outputs.of(weight).t());
}

// The weight's gradient is accumulated by the product itself.
struct FusedLinear : torch::autograd::Function<FusedLinear> {
  static at::Tensor forward(AutogradContext* context, const at::Tensor& x, const at::Tensor& weight,
                            const OptionalTensor& bias, Outputs outputs) {
    context->save_for_backward({x, weight, or_undefined(bias)});
    save_options(context, outputs);
    return product(x, outputs.of(weight).t(), outputs.of(or_undefined(bias)));
  }

  static variable_list backward(AutogradContext* context, const variable_list& grads) {
    const variable_list saved = context->get_saved_variables();
    const auto outputs = saved_options<Outputs>(context);
    const at::Tensor& x = saved[0];
    const at::Tensor& grad_y = grads[0];
    const GradientSink weight(saved[1]);
    const GradientSink bias(saved[2]);
    add_parameter_gradients(x, grad_y, outputs.of(weight.target()), outputs.of(bias.target()));
    const at::Tensor grad_x = x.requires_grad() ? product(grad_y, outputs.of(saved[1])) : at::Tensor();
    return {grad_x, weight.result(), bias.result(), {}};
  }
};

}  // namespace

at::Tensor linear(const at::Tensor& x, const at::Tensor& weight, const at::Tensor& bias, std::optional<Outputs> only) {
  const Outputs outputs = only.value_or(Outputs{0, weight.size(0)});
  if (precision() != at::kFloat) return twin(x, weight, bias, outputs).to(is_on_gpu(x) ? precision() : at::kFloat);
  if (kernels() == Kernels::reference) return twin(x, weight, bias, outputs);
  return FusedLinear::apply(x, weight, if_defined(bias), outputs);
}

}  // namespace hone::ops
