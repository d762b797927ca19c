#include "engine/tasks/labels/labelled.h"

#include <fmt/format.h>

#include <numeric>

#include "core/base/error.h"
#include "core/base/strings.h"
#include "engine/ops/device.h"

namespace hone::tasks {
namespace {

bool has_one_class(const Head& head) {
  return head.task != data::Task::regression && head.task != data::Task::multilabel;
}

// scikit-learn's: rows / (classes that have rows * rows of the class).
at::Tensor balanced_weights(const LabelledDataset& dataset, int64_t classes) {
  const at::Tensor rows = at::bincount(at::tensor(dataset.targets, at::kFloat).to(at::kLong), {}, classes);
  return at::where(rows > 0, rows.sum() / (rows.count_nonzero() * rows), 1).to(at::kFloat);
}

at::Tensor weights_by_class(const config::ClassWeights& given, const LabelledDataset& dataset,
                            const data::Classes& classes) {
  if (given.balanced) return balanced_weights(dataset, classes.size());
  if (given.classes.empty() && std::ssize(given.weights) != classes.size()) {
    throw UserError(
        fmt::format("trainer.class_weights has {}, and the classes are {}. Give one for each, or a map by name.",
                    count_of(given.weights.size(), "weight"), quote_some(classes.names())));
  }
  std::vector<double> weights = given.classes.empty() ? given.weights : std::vector<double>(classes.size(), 1);
  for (size_t i = 0; i < given.classes.size(); ++i) {
    const std::optional<int64_t> index = classes.find(given.classes[i]);
    if (!index) {
      throw UserError(fmt::format("trainer.class_weights names {}, which is not one of the classes ({}).",
                                  quote(given.classes[i]), quote_some(classes.names())));
    }
    weights[*index] = given.weights[i];
  }
  return at::tensor(weights, at::kDouble).to(at::kFloat);
}

}  // namespace

at::Tensor LabelledBatch::outputs_of(const models::Model& model) const {
  if (pixels.defined())
    return dynamic_cast<const models::ImageNetwork&>(model).forward(pixels, tokens.rows).to(at::kFloat);
  return dynamic_cast<const models::TextNetwork&>(model).forward(tokens);
}

Metrics LabelledDataset::with_own_metrics(Metrics scores, const at::Tensor& outputs, const at::Tensor& truths) const {
  if (setting.program.metrics.empty()) return scores;
  const at::Tensor labelled = truths.reshape({truths.size(0), -1}).isnan().any(1).logical_not().nonzero().squeeze(1);
  const Tensors all = {
      {"outputs", outputs.index_select(0, labelled)},
      {"targets", truths.index_select(0, labelled).to(has_one_class(setting.head) ? at::kLong : at::kFloat)}};
  for (const auto& [name, compute] : setting.program.metrics) scores[name] = compute(all);
  return scores;
}

TextDataset::TextDataset(Tokenized texts, const Setting& context)
    : LabelledDataset(texts.split, context), texts_(std::move(texts)) {
  truncated = texts_.cut_rows();
}

void TextDataset::add_to(Digest& digest) const {
  for (int64_t example = 0; example < examples(); ++example) {
    const std::vector<float> own = targets_of(example);
    digest.add(bytes_of(texts_[example])).add(bytes_of(std::span(own)));
  }
}

LabelledBatch TextDataset::inputs(const train::MicroBatch& micro_batch, bool /*for_training*/) const {
  Packer packer;
  for (const int64_t example : micro_batch.examples) {
    for (const text::PackedToken token : texts_[example]) packer.add(token.id, token.type_id);
    packer.end_example();
  }
  return {packer.finish(micro_batch)};
}

LabelObjective::LabelObjective(models::Model& model, const LabelledDataset& dataset,
                               const config::TrainerConfig& config)
    : model_(model), dataset_(dataset), label_smoothing_(config.label_smoothing) {
  if (config.class_weights.is_set())
    class_weights_ = weights_by_class(config.class_weights, dataset, dataset.setting.head.classes);
  if (config.loss != "auto") own_loss_ = dataset.setting.program.losses.at(config.loss);
}

std::vector<double> LabelObjective::term_counts(std::span<const int64_t> examples) const {
  double total = 0;
  for (const int64_t example : examples) {
    for (const float target : dataset_.targets_of(example))
      total += class_weights_.defined() ? class_weights_.const_data_ptr<float>()[static_cast<int64_t>(target)] : 1;
  }
  return {total};
}

std::any LabelObjective::collate(const train::MicroBatch& micro_batch) const {
  std::vector<float> targets;
  for (const int64_t example : micro_batch.examples)
    std::ranges::copy(dataset_.targets_of(example), std::back_inserter(targets));
  LabelledBatch batch = dataset_.inputs(micro_batch, /*for_training=*/true);
  batch.targets = ops::sent_ahead(
      at::tensor(targets, at::kFloat).to(has_one_class(dataset_.setting.head) ? at::kLong : at::kFloat));
  return batch;
}

std::vector<at::Tensor> LabelObjective::summed_losses(const std::any& batch) {
  const auto& own = std::any_cast<const LabelledBatch&>(batch);
  return {summed_loss(own.outputs_of(model_), own.targets)};
}

at::Tensor LabelObjective::summed_loss(const at::Tensor& outputs, const at::Tensor& targets) const {
  constexpr int64_t kNoIgnoredClass = -100;
  const at::Tensor weights = class_weights_.defined() ? ops::beside(outputs, class_weights_) : at::Tensor();
  if (own_loss_) {
    const at::Tensor each = own_loss_(outputs, targets);
    TORCH_CHECK(each.sizes() == targets.sizes(), "a loss must give one value for each example, not the shape ",
                each.sizes());
    return (weights.defined() ? each * weights.index_select(0, targets) : each).sum();
  }
  const data::Task task = dataset_.setting.head.task;
  if (task == data::Task::regression) return at::mse_loss(outputs.squeeze(1), targets, at::Reduction::Sum);
  if (task == data::Task::multilabel)
    return at::binary_cross_entropy_with_logits(outputs.flatten(), targets, {}, {}, at::Reduction::Sum);
  return at::cross_entropy_loss(outputs, targets, weights, at::Reduction::Sum, kNoIgnoredClass, label_smoothing_);
}

std::vector<std::string> LabelTask::with_own_names(std::vector<std::string> metrics) const {
  for (const auto& [name, compute] : setting.program.metrics) metrics.push_back(name);
  return metrics;
}

Json scores_json(const data::Classes& classes, std::optional<int64_t> count,
                 const std::function<float(size_t)>& probability) {
  std::vector<size_t> shown(classes.size());
  std::iota(shown.begin(), shown.end(), 0);
  if (count) {
    std::ranges::stable_sort(shown, std::greater(), probability);
    shown.resize(std::min<size_t>(shown.size(), *count));
  }
  Json::object_t scores;  // names are distinct, so this skips the map's search for each
  scores.reserve(shown.size());
  for (const size_t c : shown) scores.emplace_back(classes.names()[c], json_float(probability(c)));
  return scores;
}

std::vector<std::pair<std::string, metrics::ClassScores>> by_name(std::span<const std::string> names,
                                                                  std::span<const metrics::ClassScores> scores) {
  std::vector<std::pair<std::string, metrics::ClassScores>> named;
  named.reserve(scores.size());
  for (size_t c = 0; c < scores.size(); ++c) named.emplace_back(names[c], scores[c]);
  return named;
}

}  // namespace hone::tasks
