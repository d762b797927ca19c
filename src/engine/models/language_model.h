#pragma once

#include "engine/models/hub_model.h"
#include "engine/ops/vocabulary_loss.h"

namespace hone::models {

// A model that predicts tokens: masked ones, the next one, or the next one of a target given its source.
class LanguageModel : public HubModel {
 public:
  using HubModel::HubModel;

  virtual nn::Memory encode(const nn::PackedTokens& /*source*/) const { return {}; }

  // For the rows tokens.read, what the vocabulary's product takes. `past` is null but in generation.
  virtual at::Tensor states(const nn::PackedTokens& tokens, const nn::Memory& memory, nn::Past* past) const = 0;

  const ops::Vocabulary& vocabulary() const { return vocabulary_; }
  // [rows that are read, vocabulary], all at once, which training avoids.
  at::Tensor logits(const nn::PackedTokens& tokens, const nn::Memory& memory = {}, nn::Past* past = nullptr) const;

 protected:
  enum class Bias : uint8_t { none, trained, fixed };

  // After all other layers. Tied, the product's weights are those of `words`.
  void add_vocabulary(nn::Embedding& words, bool tied, Bias bias = Bias::none);

  // After all other weights, as the head's.
  void list_vocabulary(WeightList& list, const std::string& module) const;

 private:
  ops::Vocabulary vocabulary_;
};

}  // namespace hone::models
