#pragma once

#include "core/hub/repository.h"

namespace hone::hub {

// Where a model's files come from. A MODEL is hf://org/name[@revision], registry:name[@version], or else the first of:
// a run or model folder, a preset, a Hub name.
class ModelSource {
 public:
  explicit ModelSource(const std::string& model, const Settings& settings = Settings::from_environment());

  const std::string& name() const { return name_; }  // the Hub name or the folder
  std::optional<std::string> commit() const;
  std::string pinned() const;  // a MODEL that will mean the same files later, and from any folder

  std::optional<fs::path> find(const std::string& file) const;
  fs::path require(const std::string& file) const;
  [[noreturn]] void refuse_missing(std::string_view what, std::string_view remedy = "") const;

 private:
  std::string name_;
  std::optional<Repository> repository_;
};

}  // namespace hone::hub
