#pragma once

#include <ATen/core/Tensor.h>

#include <map>
#include <memory>
#include <string>
#include <variant>
#include <vector>

namespace hone {

using Metrics = std::map<std::string, double>;
using Tensors = std::map<std::string, at::Tensor>;

// What a checkpoint holds, by name. Saving reads each field where it lives, and resuming writes it there: a variable
// through its pointer, a tensor in place. So a tensor must keep its shape and its storage.
class State {
 public:
  using Field = std::variant<at::Tensor, bool*, int64_t*, double*, std::string*, std::vector<double>*, Metrics*>;

  void add(const std::string& name, Field field) const {
    const bool is_new = fields_->emplace(prefix_ + name, std::move(field)).second;
    TORCH_CHECK(is_new, "the state has two fields named ", prefix_, name);
  }
  // Adds to the same state, under "name/".
  State under(const std::string& name) const {
    State part = *this;
    part.prefix_ += name + "/";
    return part;
  }

 private:
  friend struct StateAccess;  // Hone's saving and resuming

  std::shared_ptr<std::map<std::string, Field>> fields_ = std::make_shared<std::map<std::string, Field>>();
  std::string prefix_;
};

}  // namespace hone
