#include "core/hub/model_source.h"

#include <fmt/format.h>

#include "core/base/error.h"
#include "core/config/search_path.h"
#include "core/hub/server.h"

namespace hone::hub {
namespace {

constexpr std::string_view kRegistry = "registry:";
constexpr std::string_view kScheme = "hf://";

}  // namespace

ModelSource::ModelSource(const std::string& model, const Settings& settings) : name_(model) {
  if (model.starts_with(kScheme)) {
    const size_t at = model.find('@');
    name_ = model.substr(0, at).substr(kScheme.size());
    repository_.emplace(settings, name_, at == std::string::npos ? "main" : model.substr(at + 1));
    return;
  }
  if (model.starts_with(kRegistry)) {
    name_ = std::string(kRegistry) + registered_model(model.substr(kRegistry.size())).pinned;
    return;
  }
  fs::path folder = user_path(model);
  std::error_code no_path;
  if (fs::exists(folder / "home.json", no_path) && fs::exists(folder / "best", no_path)) folder /= "best";  // a sweep's
  if (fs::exists(folder / "run.json", no_path)) {
    name_ = folder / "model";
    if (!fs::exists(name_))
      throw UserError(fmt::format("the run in {} has not saved a model. Its log.txt may say why.", model));
    return;
  }
  if (fs::exists(folder / "config.json", no_path)) {
    name_ = folder;
    return;
  }
  if (fs::exists(folder / "checkpoint.json", no_path))
    throw UserError(
        fmt::format("{0} is a checkpoint, not a model. Train from it with checkpoint.weights_from={0}.", model));
  name_ = config::preset_model(model).value_or(model);
  if (name_ == model && fs::exists(folder, no_path)) {
    throw UserError(fmt::format("{} is not a run or model folder: it holds no run.json and no config.json.", model));
  }
  if (!is_repository_name(name_))
    throw UserError(fmt::format("there is no run or model folder at {}. Check the path.", model));
  repository_.emplace(settings, name_, "main");
}

std::optional<std::string> ModelSource::commit() const {
  return repository_ ? std::optional(repository_->commit()) : std::nullopt;
}

std::string ModelSource::pinned() const {
  if (name_.starts_with(kRegistry)) return name_;
  return repository_ ? fmt::format("{}{}@{}", kScheme, name_, repository_->commit()) : absolute_path(name_).string();
}

std::optional<fs::path> ModelSource::find(const std::string& file) const {
  if (repository_) return repository_->find(file);
  const fs::path path =
      (name_.starts_with(kRegistry) ? registered_model(name_.substr(kRegistry.size())).folder : fs::path(name_)) / file;
  return fs::exists(path) ? std::optional(path) : std::nullopt;
}

fs::path ModelSource::require(const std::string& file) const {
  if (std::optional<fs::path> path = find(file)) return *path;
  refuse_missing(file);
}

void ModelSource::refuse_missing(std::string_view what, std::string_view remedy) const {
  if (repository_ && repository_->is_offline()) {
    throw UserError(
        fmt::format("the cached copy of {} has no {}, and the Hub is offline. Run once with a connection and without "
                    "HF_HUB_OFFLINE.",
                    name_, what));
  }
  throw UserError(fmt::format("{} has no {}.{}{}", name_, what, remedy.empty() ? "" : " ", remedy));
}

}  // namespace hone::hub
