// Between tensors and safetensors files.
#pragma once

#include <torch/nn/module.h>

#include "core/hub/safetensors.h"
#include "hone/state.h"

namespace hone::train {

std::string_view bytes_of(const at::Tensor& contiguous);
Tensors state_dict(const torch::nn::Module& module);  // its weights and buffers, under PyTorch's names

void save_tensors(const fs::path& file, const Tensors& tensors);
at::Tensor read_tensor(const hub::SafetensorsFile& file, const std::string& name);  // undefined if its type is unknown
// Fills `tensors` in place. Of the file's tensors whose names start with `prefix`, each must have its like among them,
// and the other way round. Otherwise it throws UserError and changes nothing.
void load_tensors(const fs::path& path, const Tensors& tensors, std::string_view prefix = "");

}  // namespace hone::train
