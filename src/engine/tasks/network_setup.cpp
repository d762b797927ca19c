#include "engine/tasks/network_setup.h"

#include <ATen/Context.h>
#include <fmt/format.h>
#include <fmt/ranges.h>

#include "core/base/error.h"
#include "core/base/random.h"
#include "core/base/strings.h"
#include "engine/models/classifier.h"
#include "engine/ops/device.h"
#include "engine/train/tensor_file.h"

namespace hone::tasks {
namespace {

class OwnNetwork : public models::Model, public models::TextNetwork {
 public:
  OwnNetwork(const std::shared_ptr<TextModel>& model, int64_t outputs)
      : model_(register_module("model", model)), outputs_(outputs) {}

  at::Tensor forward(const nn::PackedTokens& tokens) const override {
    const at::Tensor outputs =
        model_->forward({tokens.ids, tokens.type_ids, ops::beside(tokens.ids, tokens.rows.offsets)});
    const int64_t shape[] = {tokens.rows.examples(), outputs_};
    TORCH_CHECK(outputs.sizes() == shape, "the model gave the shape ", outputs.sizes(), " where ",
                at::IntArrayRef(shape), " is needed");
    return outputs.to(at::kFloat);
  }
  std::vector<optim::Weight> weights() const override { return optim::weights_of(*model_); }
  Tensors exported() const override { return train::state_dict(*model_); }

 private:
  std::shared_ptr<TextModel> model_;
  int64_t outputs_;
};

std::shared_ptr<models::Model> make_own(const ModelFolder& folder, const Head& head, bool trained, uint64_t seed,
                                        const Program& program) {
  const auto maker = program.models.find(folder.own_architecture);
  if (maker == program.models.end()) {
    throw UserError(
        fmt::format("{} has the architecture {}, which this program lacks. Use the program that trained it.",
                    folder.source.name(), quote(folder.own_architecture)));
  }
  if (head.task == data::Task::ner || head.task == data::Task::masked_lm)
    throw UserError(
        fmt::format("{} is the program's own model, which gives outputs for whole texts alone.", folder.source.name()));
  at::manual_seed(stream_key(seed, Stream::init));
  auto network =
      std::make_shared<OwnNetwork>(maker->second({folder.architecture.vocabulary, head.outputs()}), head.outputs());
  if (trained) train::load_tensors(folder.source.require("model.safetensors"), network->exported());
  optim::move_to_device(*network);
  return network;
}

models::LoraOptions lora_options(config::LoraConfig& config) {
  const auto& known = models::LoraOptions::kTargets;
  if (config.targets == std::vector<std::string>{"all"}) config.targets.assign(std::begin(known), std::end(known));
  const auto is_known = [&](const std::string& target) { return std::ranges::count(known, target) > 0; };
  if (config.targets.empty() || !std::ranges::all_of(config.targets, is_known))
    throw UserError(fmt::format("model.lora.targets is [{}], and takes all, or some of {}.",
                                printable(join(config.targets)), fmt::join(known, ", ")));
  const double alpha = config.alpha.value_or(2 * static_cast<double>(config.rank));
  config.alpha = alpha;
  return {config.rank, alpha, config.dropout, config.targets};
}

}  // namespace

std::shared_ptr<models::Model> make_model(const ModelFolder& folder, const Head& head,
                                          const models::WeightSource* weights, bool keep_output, uint64_t seed,
                                          const Program& program) {
  if (!folder.own_architecture.empty()) return make_own(folder, head, keep_output, seed, program);
  std::shared_ptr<models::HubModel> model;
  if (folder.architecture.encoder && head.task != data::Task::masked_lm) {
    model = std::make_shared<models::Classifier>(
        head.task == data::Task::ner ? models::with_token_head(folder.encoder()) : folder.encoder(), head.outputs());
  } else {
    model = folder.architecture.build({head.outputs()});
    if (weights != nullptr && models::breaks_tie(model->hub_weights(), *weights, model->base()))
      model = folder.architecture.build({.may_tie = false});
  }
  model->fill(weights, keep_output, seed);
  optim::move_to_device(*model);
  return model;
}

void prepare_for_training(models::Model& network, const ModelFolder& folder, config::Config& config) {
  config::ModelConfig& model = config.model;
  auto* known = dynamic_cast<models::HubModel*>(&network);
  if (known == nullptr) {
    if (model.freeze_base || model.freeze_layers > 0 || model.lora.rank > 0 || model.dropout || model.head.pooling ||
        model.head.hidden || model.head.activation || config.trainer.activation_checkpointing) {
      throw UserError(fmt::format(
          "{} is the program's own model. Leave out the keys for Hone's: dropout, freezing, the head, LoRA and "
          "activation checkpointing.",
          quote(folder.own_architecture)));
    }
    return;
  }
  const models::WeightList list = known->listed();
  const int64_t layers = list.layers;
  if (model.freeze_layers > layers)
    throw UserError(fmt::format("model.freeze_layers is {}, but {} has {}.", model.freeze_layers, folder.source.name(),
                                count_of(layers, "layer")));
  if (model.lora.rank > 0 && (model.freeze_base || model.freeze_layers == layers))
    throw UserError(
        "model.lora adapts the layers that are not frozen, and all are. Leave out model.freeze_base, or lower "
        "model.freeze_layers.");
  if (list.products.empty() && (model.lora.rank > 0 || config.trainer.activation_checkpointing))
    throw UserError(fmt::format(
        "model.lora and trainer.activation_checkpointing are for transformer layers, and {} has none. Leave them out.",
        folder.source.name()));
  known->freeze_layers(model.freeze_layers);
  if (model.freeze_base) known->freeze_base();
  if (std::ranges::none_of(known->parameters(), &at::Tensor::requires_grad))
    throw UserError(
        fmt::format("{} has no head of its own, so with all its layers frozen there is nothing to train. Freeze fewer, "
                    "or try model.lora.",
                    folder.source.name()));
  if (model.lora.rank > 0) known->add_adapters(lora_options(model.lora), config.seed);
  optim::move_to_device(*known);
  if (config.trainer.activation_checkpointing) known->recompute_activations();
}

}  // namespace hone::tasks
