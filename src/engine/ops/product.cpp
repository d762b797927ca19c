#include "engine/ops/product.h"

#include <atomic>
#include <chrono>

#include "engine/ops/autograd.h"
#include "engine/ops/kernels.h"
#include "engine/ops/product_cpu.h"

namespace hone::ops {
namespace {

std::atomic<double> total_seconds;

class Timed {
 public:
  explicit Timed(const at::Tensor& operand) : counts_(operand.is_cpu()) {}
  Timed(const Timed&) = delete;
  Timed& operator=(const Timed&) = delete;
  ~Timed() {
    if (counts_) total_seconds += std::chrono::duration<double>(std::chrono::steady_clock::now() - began_).count();
  }

 private:
  bool counts_;
  std::chrono::steady_clock::time_point began_ = std::chrono::steady_clock::now();
};

// On Intel's processors MKL runs kernels that are tuned for them. On AMD's it copies both factors and clears the result
// first, which is a tenth of its time at a few hundred rows.
bool has_faster_kernel() {
#ifdef __x86_64__
  return __builtin_cpu_is("amd") && __builtin_cpu_supports("avx2");
#else
  return false;
#endif
}

bool suits_kernel(const at::Tensor& a, const at::Tensor& b, const at::Tensor& bias) {
  constexpr int64_t kFewestRows = 2;  // one row does not repay packing b
  return use_cpu_kernel(a) && use_cpu_kernel(b) && has_faster_kernel() && a.dim() == 2 && b.dim() == 2 &&
         a.size(0) >= kFewestRows && a.size(1) == b.size(0) && b.numel() > 0 && a.stride(1) == 1 &&
         (b.stride(0) == 1 || b.stride(1) == 1) &&
         (!bias.defined() || (use_cpu_kernel(bias) && bias.is_contiguous() && bias.sizes() == b.sizes().slice(1)));
}

cpu::Matrix matrix(const at::Tensor& t) { return {floats(t), t.size(0), t.size(1), t.stride(0), t.stride(1)}; }

}  // namespace

at::Tensor product(const at::Tensor& a, const at::Tensor& b, const at::Tensor& bias) {
  const Timed timed(a);
  if constexpr (kHaveCpuKernels) {
    if (suits_kernel(a, b, bias)) {
      at::Tensor c = at::empty({a.size(0), b.size(1)}, a.options());
      cpu::product(matrix(a), matrix(b), floats(bias), {floats(c), c.size(1)});
      return c;
    }
  }
  return bias.defined() ? at::addmm(bias, a, b) : at::mm(a, b);
}

// LibTorch's product is the faster one where the left factor is transposed.
void add_parameter_gradients(const at::Tensor& x, const at::Tensor& grad_y, const at::Tensor& grad_weight,
                             const at::Tensor& grad_bias) {
  const Timed timed(grad_y);
  if (grad_weight.defined()) grad_weight.addmm_(grad_y.t(), x);
  if (grad_bias.defined()) grad_bias.addmv_(grad_y.t(), at::ones({grad_y.size(0)}, grad_y.options()));
}

double product_seconds() { return total_seconds; }

}  // namespace hone::ops
