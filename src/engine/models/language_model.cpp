#include "engine/models/language_model.h"

#include <torch/types.h>

#include "engine/ops/linear.h"

namespace hone::models {

at::Tensor LanguageModel::logits(const nn::PackedTokens& tokens, const nn::Memory& memory, nn::Past* past) const {
  return ops::linear(states(tokens, memory, past), vocabulary_.weight, vocabulary_.bias);
}

void LanguageModel::add_vocabulary(nn::Embedding& words, bool tied, Bias bias) {
  const auto head = nn::add<torch::nn::Module>(this, "vocabulary");
  vocabulary_.weight = tied ? words.weight : head->register_parameter("weight", torch::empty(words.weight.sizes()));
  if (tied) words.row_activity.reset();
  if (bias != Bias::none)
    vocabulary_.bias = head->register_parameter("bias", torch::empty({words.weight.size(0)}), bias == Bias::trained);
}

void LanguageModel::list_vocabulary(WeightList& list, const std::string& module) const {
  list.begin_head();
  const auto tied = std::ranges::find_if(
      list.weights, [&](const HubWeight& weight) { return weight.parameter.is_same(vocabulary_.weight); });
  if (tied != list.weights.end()) {
    tied->aliases.push_back(module + ".weight");
  } else {
    list.add(module + ".weight", vocabulary_.weight, WeightList::Start::normal);
  }
}

}  // namespace hone::models
