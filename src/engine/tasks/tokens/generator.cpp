#include "engine/tasks/tokens/generator.h"

#include <ATen/ATen.h>
#include <fmt/format.h>

#include "core/base/error.h"
#include "core/base/log.h"
#include "core/base/process.h"
#include "core/base/strings.h"

namespace hone::tasks {
namespace {

constexpr const char* kFile = "generation_config.json";
constexpr int64_t kUsualNewTokens = 128;

// Older models have their settings in config.json.
BigJson stored_settings(const ModelFolder& folder) {
  const std::optional<fs::path> file = folder.source.find(kFile);
  BigJson settings = file ? read_json_object(*file) : BigJson::object();
  for (const auto& [key, value] : folder.config.items()) {
    const bool names_token =
        key == "bos_token_id" || key == "eos_token_id" || key == "pad_token_id" || key == "decoder_start_token_id";
    if (!settings.contains(key) && !value.is_null() && (names_token || (!file && is_generation_key(key))))
      settings[key] = value;
  }
  for (const char* key : {"bad_words_ids", "suppress_tokens", "begin_suppress_tokens", "sequence_bias", "min_p",
                          "typical_p", "penalty_alpha", "num_beam_groups"}) {
    const BigJson value = settings.value(key, BigJson());
    if (!value.empty() && value != 1)
      log::warn(fmt::format("{} sets {}, which Hone's generation does not apply.", folder.source.name(), key));
  }
  return settings;
}

void apply(const config::GenerateConfig& given, BigJson& settings) {
  const auto set = [&](const char* key, const auto& value) {
    if (value) settings[key] = *value;
  };
  if (given.do_sample == true && given.num_beams > 1)
    throw UserError("generate.do_sample draws one sequence. Leave generate.num_beams out.");
  if (given.do_sample == true) settings["num_beams"] = 1;
  if (given.num_beams > 1) settings["do_sample"] = false;
  set("max_new_tokens", given.max_new_tokens);
  set("min_new_tokens", given.min_new_tokens);
  set("num_beams", given.num_beams);
  set("length_penalty", given.length_penalty);
  set("early_stopping", given.early_stopping);
  set("no_repeat_ngram_size", given.no_repeat_ngram_size);
  set("repetition_penalty", given.repetition_penalty);
  set("do_sample", given.do_sample);
  set("temperature", given.temperature);
  set("top_k", given.top_k);
  set("top_p", given.top_p);
}

models::GenerationOptions options_of(const models::HubConfig& settings, const models::Architecture& model) {
  // With an encoder, the older lengths count the start token. Without one they count the prompt, and are passed over.
  const bool has_source = model.kind == models::Architecture::Kind::encoder_decoder;
  const auto older = [&](const char* key, int64_t usual) {
    return has_source ? std::max<int64_t>(0, settings.integer(key, usual + 1, 0) - 1) : usual;
  };
  const auto id = [&](const std::string& key) {
    const int64_t value = settings.integer(key, -1, -1);
    return value < model.vocabulary ? value : -1;
  };
  models::GenerationOptions options{
      .max_new_tokens =
          std::min(settings.integer("max_new_tokens", std::max<int64_t>(1, older("max_length", kUsualNewTokens))),
                   model.max_length - (has_source ? 0 : 1)),
      .min_new_tokens = settings.integer("min_new_tokens", older("min_length", 0), 0),
      .beams = settings.integer("num_beams", 1, 1, 256),
      .length_penalty = settings.number("length_penalty", 1),
      .early_stopping = settings.flag("early_stopping"),
      .no_repeat_ngram_size = settings.integer("no_repeat_ngram_size", 0, 0),
      .repetition_penalty = settings.positive("repetition_penalty", 1),
      .samples = settings.flag("do_sample"),
      .top_k = settings.integer("top_k", 50, 0),
      .top_p = settings.positive("top_p", 1),
      .positions = has_source ? INT64_MAX : model.max_length,
      .start_id = id("decoder_start_token_id"),
      .forced_first_id = id("forced_bos_token_id"),
      .forced_last_id = id("forced_eos_token_id")};
  if (options.samples) {
    options.beams = 1;
    options.temperature = settings.positive("temperature", 1);
  }
  for (const auto& [key, value] : settings.values) {
    if (key.starts_with("eos_token_id") && id(key) >= 0) options.end_ids.push_back(id(key));
  }
  if (has_source && options.start_id < 0)
    options.start_id = id("bos_token_id") >= 0 ? id("bos_token_id") : id("pad_token_id");
  if (has_source && options.start_id < 0) settings.refuse("decoder_start_token_id", "is missing");
  return options;
}

class GeneratedTexts : public UnscoredOutcome {
 public:
  GeneratedTexts(const Generator& generator, at::Tensor outputs)
      : generator_(generator), outputs_(std::move(outputs)) {}

  Json prediction(size_t row, const config::PredictConfig& /*options*/) const override {
    const at::Tensor own = outputs_[static_cast<int64_t>(row)];
    return {{"text", generator_.text_of(own)}, {"capped", own[0].item<bool>()}};
  }

 private:
  const Generator& generator_;
  at::Tensor outputs_;
};

class Prompts : public Dataset {
 public:
  Prompts(const data::Split& rows, const Generator& generator, std::function<Ids(size_t)> prompt)
      : Dataset(rows), generator_(generator), prompt_(std::move(prompt)) {}

  int64_t tokens(int64_t example) const override { return std::ssize(prompt_(example)); }
  std::array<int64_t, 2> outputs_shape() const override { return {examples(), generator_.columns()}; }
  std::unique_ptr<Outcome> outcome(const at::Tensor& outputs) const override {
    return std::make_unique<GeneratedTexts>(generator_, outputs);
  }

  void add_to(Digest& digest) const override {
    for (size_t row = 0; row < split.size(); ++row) digest.add(split[row].text);
  }

  at::Tensor outputs_for(const models::Model& model, std::span<const int64_t> examples) const override {
    return generator_.outputs_for(model, split, examples, prompt_);
  }

 private:
  const Generator& generator_;
  std::function<Ids(size_t)> prompt_;
};

}  // namespace

Generator::Generator(const Setting& setting, const TextEncoder& encoder, const config::Config& config,
                     std::optional<int64_t> taught_end)
    : folder_(setting.folder),
      tokenizer_(encoder.tokenizer()),
      settings_(stored_settings(folder_)),
      key_(stream_key(config.seed, Stream::sampling)) {
  const config::GenerateConfig& given = config.generate;
  apply(given, settings_);
  options_ =
      options_of(scalars_of(settings_, fmt::format("{}/{}", folder_.source.name(), kFile)), folder_.architecture);
  if (taught_end && std::ranges::count(options_.end_ids, *taught_end) == 0) {
    options_.end_ids.push_back(*taught_end);
    settings_["eos_token_id"] = options_.end_ids;
  }
  if (!options_.samples && (given.temperature || given.top_k || given.top_p))
    log::warn("generate.temperature, top_k and top_p have no effect without generate.do_sample=true.");
  if (options_.beams == 1 && (given.length_penalty || given.early_stopping))
    log::warn("generate.length_penalty and early_stopping have no effect without generate.num_beams.");
  if (given.max_new_tokens > options_.max_new_tokens)
    log::warn(fmt::format("{} has room for {} alone.", folder_.source.name(),
                          count_of(options_.max_new_tokens, "new token")));
}

at::Tensor Generator::outputs_for(const models::Model& model, const data::Split& split, std::span<const int64_t> rows,
                                  const std::function<Ids(size_t)>& prompt) const {
  at::Tensor outputs = at::full({std::ssize(rows), columns()}, -1.0F);
  if (rows.empty()) return outputs;
  Packer prompts;
  std::vector<uint64_t> keys;
  for (const int64_t row : rows) {
    prompts.add(prompt(row));
    prompts.end_example();
    keys.push_back(derive_key(derive_key(key_, split[row].file), split[row].line));
  }
  auto* next = outputs.data_ptr<float>();
  for (const models::Generated& result :
       models::generate(dynamic_cast<const models::LanguageModel&>(model), prompts.finish(), options_, keys,
                        [] { return StopSignals::received() == 0; })) {
    *next = result.hit_limit ? 1 : 0;
    std::ranges::copy(result.ids, next + 1);
    next += columns();
  }
  return outputs;
}

std::string Generator::text_of(const at::Tensor& row) const {
  const auto values = row.accessor<float, 1>();
  Ids ids;
  for (int64_t i = 1; i < values.size(0) && values[i] >= 0; ++i) ids.push_back(static_cast<int64_t>(values[i]));
  return folder_.tokenizer.tidy(tokenizer_.decode(ids, /*skip_special=*/true));
}

std::unique_ptr<Dataset> Generator::dataset(const data::Split& split, std::function<Ids(size_t)> prompt) const {
  return std::make_unique<Prompts>(split, *this, std::move(prompt));
}

void Generator::save(const fs::path& folder) const {
  BigJson saved = settings_;
  for (const char* stale : {"max_length", "min_length", "_from_model_config", "transformers_version"})
    saved.erase(stale);
  saved["max_new_tokens"] = options_.max_new_tokens;
  if (options_.min_new_tokens > 0) saved["min_new_tokens"] = options_.min_new_tokens;
  write_file_atomically(folder / kFile, saved.dump(2) + "\n");
}

}  // namespace hone::tasks
