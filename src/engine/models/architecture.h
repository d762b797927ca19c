// What a family makes of a config.json. docs/development.md shows how to add one.
#pragma once

#include "engine/models/encoder_spec.h"
#include "engine/models/hub_config.h"
#include "engine/models/language_model.h"

namespace hone::models {

struct Build {
  int64_t outputs = 0;  // of an image model
  bool may_tie = true;  // false where the checkpoint has a vocabulary product of its own
};

struct Architecture {
  enum class Kind : uint8_t { encoder, decoder, encoder_decoder, vision };

  Kind kind;
  std::string name;                       // transformers' class; for an encoder, how its classes begin
  std::string tokenizer;                  // the class of the tokenizer or image processor, where the files name none
  std::vector<std::string> dropout_keys;  // the entries of config.json that hold its rates
  int64_t hidden = 0;
  int64_t vocabulary = 0;
  int64_t max_length = 0;  // in tokens
  int64_t token_types = 0;
  int64_t image_size = 0;  // the only one that it takes; 0 for any
  int64_t patch_size = 0;  // a square of this many pixels counts as a token
  // Adam's automatic rates for pretrained and for fresh weights, where the width is no guide to them.
  std::optional<double> pretrained_rate, fresh_rate;

  // A LanguageModel, or for vision an ImageNetwork. Its weights are unset.
  std::function<std::shared_ptr<HubModel>(const Build&)> build;
  std::optional<EncoderSpec> encoder;  // from which a Classifier is made
};

Architecture encoder_architecture(const std::string& name, std::vector<std::string> dropout_keys,
                                  const EncoderSpec& spec);

}  // namespace hone::models
