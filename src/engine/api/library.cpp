// include/hone/experiment.h.
#include <ATen/ATen.h>

#include "core/base/digest.h"
#include "engine/train/tensor_file.h"
#include "hone/experiment.h"

namespace hone {

Dataset Dataset::of(const Tensors& tensors) {
  TORCH_CHECK(!tensors.empty(), "a dataset needs a tensor");
  const int64_t size = tensors.begin()->second.size(0);
  Digest digest;
  for (const auto& [name, tensor] : tensors) {
    TORCH_CHECK(tensor.size(0) == size, "a dataset's tensors need the same number of rows, and ", name, " has ",
                tensor.size(0), ", not ", size);
    digest.add(c10::str(name, tensor.sizes())).add(train::bytes_of(tensor.cpu().contiguous()));
  }
  const auto batch = [tensors](const at::Tensor& rows, const at::Tensor& /*seeds*/) {
    Tensors chosen;
    for (const auto& [name, tensor] : tensors) chosen[name] = tensor.index_select(0, rows.to(tensor.device()));
    return chosen;
  };
  return {.size = size, .batch = batch, .fingerprint = digest.hex()};
}

void load_model(torch::nn::Module& model, const std::filesystem::path& folder) {
  train::load_tensors((fs::exists(folder / "run.json") ? folder / "model" : folder) / "model.safetensors",
                      train::state_dict(model));
}

}  // namespace hone
