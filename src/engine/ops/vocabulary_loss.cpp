#include "engine/ops/vocabulary_loss.h"

#include <ATen/ATen.h>

#include "engine/ops/autograd.h"
#include "engine/ops/gpu_checks.h"
#include "engine/ops/kernels.h"
#include "engine/ops/launch_gpu.h"
#include "engine/ops/linear.h"
#include "engine/ops/precision.h"
#include "engine/ops/product.h"
#include "engine/ops/softmax_cpu.h"
#include "engine/ops/softmax_gpu.h"

namespace hone::ops {
namespace {

constexpr int64_t kNoIgnoredTarget = -100;

// Even chunks of at most 16 million logits, or on a GPU 128. Each is a pass over the weights, so smaller ones would be
// slower.
int64_t chunk_rows(const at::Tensor& x, const Vocabulary& vocabulary) {
  const int64_t most = std::max<int64_t>(128, (int64_t{x.is_cpu() ? 16 : 128} << 20) / vocabulary.weight.size(0));
  const int64_t chunks = (x.size(0) + most - 1) / most;
  return (x.size(0) + chunks - 1) / chunks;
}

at::Tensor twin(const at::Tensor& x, const Vocabulary& vocabulary, const at::Tensor& targets, double smoothing) {
  return at::cross_entropy_loss(linear(x, vocabulary.weight, vocabulary.bias).to(vocabulary.weight.scalar_type()),
                                targets, {}, at::Reduction::None, kNoIgnoredTarget, smoothing);
}

struct FusedVocabularyLoss : torch::autograd::Function<FusedVocabularyLoss> {
  struct Options {
    at::Tensor targets;
    float smoothing;
    float gradient;
  };

  struct Saved {
    variable_list gradients;
    float gradient;
  };

  // Calls use(first row, the gradient of that chunk's logits), and returns each row's loss.
  static at::Tensor run(const at::Tensor& x, const Vocabulary& vocabulary, const Options& options, const auto& use) {
    at::Tensor losses = at::empty({x.size(0)}, x.options().dtype(at::kFloat));
    for (int64_t first = 0, rows = chunk_rows(x, vocabulary); first < x.size(0); first += rows) {
      const at::Tensor logits = linear(x.slice(0, first, first + rows), vocabulary.weight, vocabulary.bias);
      const int64_t* targets = options.targets.data_ptr<int64_t>() + first;
      if (is_on_gpu(x)) {
        gpu::launch(gpu::CrossEntropy{logits.size(1), targets, options.smoothing, options.gradient, gpu::values(logits),
                                      floats(losses) + first},
                    logits.size(0), logits.size(1));
      } else if constexpr (kHaveCpuKernels) {
        cpu::cross_entropy({logits.size(0), logits.size(1), targets, options.smoothing, options.gradient},
                           floats(logits), floats(losses) + first);
      }
      use(first, logits);
    }
    return losses;
  }

  static at::Tensor forward(AutogradContext* context, const at::Tensor& x, const at::Tensor& weight,
                            const OptionalTensor& bias, const Options& options) {
    const at::Tensor grad_x = at::empty_like(x);
    const GradientSink grad_weight(weight);
    const GradientSink grad_bias(or_undefined(bias));
    const at::Tensor factor = weight.to(x.scalar_type());
    const at::Tensor losses = run(x, {factor, or_undefined(bias)}, options, [&](int64_t first, const at::Tensor& grad) {
      const at::Tensor rows = x.narrow(0, first, grad.size(0));
      grad_x.narrow(0, first, grad.size(0)).copy_(product(grad, factor));
      if (x.scalar_type() == at::kFloat) {
        add_parameter_gradients(rows, grad, grad_weight.target(), grad_bias.target());
      } else {
        if (grad_weight.wanted()) grad_weight.add(at::mm(grad.t(), rows));
        if (grad_bias.wanted()) grad_bias.add(grad.sum(0, /*keepdim=*/false, at::kFloat));
      }
    });
    save_options(context, Saved{{grad_x, grad_weight.result(), grad_bias.result(), {}}, options.gradient});
    return losses.sum();
  }

  static variable_list backward(AutogradContext* context, const variable_list& grads) {
    const auto saved = saved_options<Saved>(context);
    context->saved_data.clear();
    const auto given = grads[0].is_cpu() ? grads[0].item<float>() : saved.gradient;  // the host would wait for a GPU's
    TORCH_CHECK(std::abs(given - saved.gradient) <= 1e-5F * std::abs(given),
                "summed_vocabulary_loss was promised the gradient ", saved.gradient, ", and got ", given);
    return saved.gradients;
  }
};

bool is_fused(const at::Tensor& x, const Vocabulary& vocabulary, const at::Tensor& targets) {
  TORCH_CHECK(x.dim() == 2 && x.size(0) > 0 && targets.sizes() == x.sizes().slice(0, 1), "vocabulary loss: x is ",
              x.sizes(), ", the targets ", targets.sizes());
  if (use_gpu_kernel(GpuKernel::cross_entropy, x, precision())) return true;
  if (!use_cpu_kernel(x) || precision() != at::kFloat) return false;
  TORCH_CHECK(targets.ge(0).logical_and(targets.lt(vocabulary.weight.size(0))).all().item<bool>(),
              "vocabulary loss: a target is out of range");
  return true;
}

}  // namespace

at::Tensor vocabulary_losses(const at::Tensor& x, const Vocabulary& vocabulary, const at::Tensor& targets) {
  const at::NoGradGuard no_grad;
  if (is_fused(x, vocabulary, targets))
    return FusedVocabularyLoss::run(x, vocabulary, {targets.contiguous(), 0, 0}, [](int64_t, const at::Tensor&) {});
  variable_list parts;
  for (int64_t first = 0, rows = chunk_rows(x, vocabulary); first < x.size(0); first += rows)
    parts.push_back(twin(x.slice(0, first, first + rows), vocabulary, targets.slice(0, first, first + rows), 0));
  return at::cat(parts);
}

at::Tensor summed_vocabulary_loss(const at::Tensor& x, const Vocabulary& vocabulary, const at::Tensor& targets,
                                  double smoothing, double gradient) {
  if (at::GradMode::is_enabled() && is_fused(x, vocabulary, targets)) {
    const FusedVocabularyLoss::Options options{targets.contiguous(), static_cast<float>(smoothing),
                                               static_cast<float>(gradient)};
    return FusedVocabularyLoss::apply(x.to(precision()).contiguous(), vocabulary.weight, if_defined(vocabulary.bias),
                                      options);
  }
  return twin(x, vocabulary, targets, smoothing).sum();
}

}  // namespace hone::ops
