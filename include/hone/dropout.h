#pragma once

#include <torch/nn/module.h>

namespace hone {

// Dropout whose mask for an example is the same however an update is cut into micro-batches, which that of
// torch::nn::Dropout is not. The input's first dimension must be the batch's examples.
class DropoutImpl : public torch::nn::Module {
 public:
  explicit DropoutImpl(double rate);
  at::Tensor forward(const at::Tensor& x) const;

 private:
  double rate_;
};
TORCH_MODULE(Dropout);

}  // namespace hone
