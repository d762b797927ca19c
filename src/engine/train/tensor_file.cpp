#include "engine/train/tensor_file.h"

#include <ATen/ATen.h>

#include "core/base/error.h"
#include "core/base/strings.h"

namespace hone::train {
namespace {

using Type = std::pair<std::string_view, at::ScalarType>;
constexpr Type kTypes[] = {{"F64", at::kDouble},
                           {"F32", at::kFloat},
                           {"F16", at::kHalf},
                           {"BF16", at::kBFloat16},
                           {"F8_E4M3", at::kFloat8_e4m3fn},
                           {"F8_E5M2", at::kFloat8_e5m2},
                           {"I64", at::kLong},
                           {"I32", at::kInt},
                           {"I16", at::kShort},
                           {"I8", at::kChar},
                           {"U8", at::kByte},
                           {"BOOL", at::kBool}};

std::string type_name(const std::string& name, const at::Tensor& tensor) {
  const Type* type = std::ranges::find(kTypes, tensor.scalar_type(), &Type::second);
  TORCH_CHECK(type != std::end(kTypes), name, " has the type ", tensor.scalar_type(), ", which cannot be saved");
  return std::string(type->first);
}

}  // namespace

std::string_view bytes_of(const at::Tensor& contiguous) {
  return {static_cast<const char*>(contiguous.const_data_ptr()), contiguous.nbytes()};
}

Tensors state_dict(const torch::nn::Module& module) {
  Tensors tensors;
  for (const auto& named : {module.named_parameters(), module.named_buffers()}) {
    for (const auto& item : named) {
      if (item.value().defined()) tensors[item.key()] = item.value().detach();
    }
  }
  return tensors;
}

void save_tensors(const fs::path& file, const Tensors& tensors) {
  std::vector<std::pair<std::string, at::Tensor>> ordered;
  for (const auto& [name, tensor] : tensors) ordered.emplace_back(name, tensor.cpu().contiguous());
  // The widest types first, so that every tensor is aligned for readers that map the file.
  std::ranges::stable_sort(ordered, std::greater(), [](const auto& entry) { return entry.second.itemsize(); });
  std::vector<hub::TensorBytes> entries;
  entries.reserve(ordered.size());
  for (const auto& [name, tensor] : ordered)
    entries.push_back({name, type_name(name, tensor), tensor.sizes().vec(), bytes_of(tensor)});
  hub::write_safetensors(file, entries);
}

at::Tensor read_tensor(const hub::SafetensorsFile& file, const std::string& name) {
  const hub::TensorEntry& entry = file.tensors().at(name);
  const Type* type = std::ranges::find(kTypes, entry.dtype, &Type::first);
  if (type == std::end(kTypes)) return {};
  at::Tensor tensor = at::empty(entry.shape, type->second);
  file.read(entry, tensor.data_ptr());
  return tensor;
}

void load_tensors(const fs::path& path, const Tensors& tensors, std::string_view prefix) {
  const hub::SafetensorsFile file(path);
  const auto refuse = [&](const std::string& fault) {
    throw UserError(c10::str(path.string(), " does not fit this model: ", fault,
                             ". Use the model and the keys that it was saved with."));
  };
  for (const auto& [name, entry] : file.tensors()) {
    if (name.starts_with(prefix) && !tensors.contains(name))
      refuse("there is no place for its " + printable(name, 200));
  }
  for (const auto& [name, tensor] : tensors) {
    const auto entry = file.tensors().find(name);
    if (entry == file.tensors().end()) refuse("it lacks " + name);
    const at::IntArrayRef shape = entry->second.shape;
    if (shape != tensor.sizes() || entry->second.dtype != type_name(name, tensor)) {
      refuse(c10::str(name, " is ", printable(entry->second.dtype), shape, " where ", type_name(name, tensor),
                      tensor.sizes(), " is needed"));
    }
  }
  for (const auto& [name, tensor] : tensors) {
    if (tensor.is_cpu() && tensor.is_contiguous()) {
      file.read(file.tensors().at(name), tensor.data_ptr());
    } else {
      tensor.detach().copy_(read_tensor(file, name));
    }
  }
}

}  // namespace hone::train
