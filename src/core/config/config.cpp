#include "core/config/config.h"

#include <fmt/format.h>

#include "core/config/data_keys.h"
#include "core/config/extensions.h"
#include "core/config/familiar_keys.h"
#include "core/config/task_keys.h"
#include "core/config/trainer_keys.h"

namespace hone::config {
namespace {

void declare(Schema& s, HeadConfig& c) {
  s.add("model.head.reset", c.reset, "Start with a new output layer even if the model has a trained one.");
  s.add("model.head.pooling", c.pooling, "Which token states the head reads. auto is the model's own, usually first.")
      .one_of({"first", "mean", "max"});
  s.add("model.head.hidden", c.hidden, "The widths of the head's hidden layers; [] for none. auto is the model's own.")
      .items(0, 16)
      .between(1, 65536);
  s.add("model.head.activation", c.activation, "What follows each of them. auto is the model's own.")
      .one_of({"tanh", "relu", "gelu"});
}

void declare(Schema& s, LoraConfig& c) {
  const auto is_on = [&c] { return c.rank > 0; };
  s.add("model.lora.rank", c.rank, "Train adapters of this rank, and the head, in place of the model. 0 is off.")
      .between(0, 4096);
  s.add("model.lora.alpha", c.alpha, "An adapter's output is scaled by alpha / rank. auto is twice the rank.")
      .above(0)
      .needs(is_on, "model.lora.rank");
  s.add("model.lora.dropout", c.dropout, "On an adapter's input.").at_least(0).below(1).needs(is_on, "model.lora.rank");
  s.add("model.lora.targets", c.targets,
        "The products of each layer that get one: query, key, value, attention_output, up, down, or all.")
      .needs(is_on, "model.lora.rank");
  s.shorthand("model.lora", "rank");
}

void declare(Schema& s, ModelConfig& c) {
  s.add("model.model_name", c.model_name,
        "A Hub name, hf://org/name@revision, a run or model folder, or a preset. model=NAME is short for it. auto is "
        "minilm; for masked_lm distilbert, for causal_lm smollm2, for seq2seq t5, for images resnet.");
  s.add("model.architecture", c.architecture,
        "auto is that of model.model_name. A program may add others, which take only the tokenizer from it.")
      .one_of(with_own({"auto"}, extensions().models));
  s.add("model.pretrained", c.pretrained, "false takes the architecture and tokenizer, with fresh weights.");
  s.add("model.dropout", c.dropout, "Every dropout rate of the model, the head's included. auto keeps the model's own.")
      .at_least(0)
      .below(1);
  s.add("model.freeze_base", c.freeze_base, "Train the head alone.");
  s.add("model.freeze_layers", c.freeze_layers, "Freeze the embeddings and this many of the lowest layers.")
      .at_least(0);
  declare(s, c.head);
  declare(s, c.lora);
  s.shorthand("model", "model_name");
}

void declare(Schema& s, PredictConfig& c) {
  s.add("predict.keep", c.keep, "Columns of DATA to copy into each prediction, such as an id.").for_predict();
  s.add("predict.format", c.format, "csv has a header, and is safe to open in a spreadsheet.")
      .one_of({"jsonl", "csv"})
      .for_predict();
  s.add("predict.top_k", c.top_k, "Give the scores of this many classes, the likeliest first. auto gives all.")
      .at_least(1)
      .for_predict();
  s.add("predict.threshold", c.threshold,
        "Of two classes, the positive one is the label from this probability on. Of more, the label is null below it. "
        "For multilabel, it replaces the tuned one.")
      .between(0, 1)
      .for_predict();
}

}  // namespace

Schema schema_of(Config& c) {
  Schema s;
  s.add("name", c.name, "Names the run in its folder and report. By default, the training file's name.");
  s.add("seed", c.seed, "Decides fresh weights, the order of examples, dropout, masking, augmentation and sampling.")
      .for_inference();
  s.add("output", c.output, "The run folder. By default a new one under runs/.");
  s.add("task", c.task, "auto goes by the model, and else by the labels.")
      .one_of(with_own({"auto", "classification", "multilabel", "regression", "ner", "seq2seq", "masked_lm",
                        "causal_lm", "image_classification"},
                       extensions().tasks));
  s.add("max_restarts", c.max_restarts, "How often a run that crashes or hangs resumes by itself.").between(0, 1000);
  declare(s, c.model);
  declare(s, c.data);
  declare_task_keys(s, c);
  declare(s, c.trainer);
  declare(s, c.checkpoint);
  declare(s, c.privacy);
  declare(s, c.logging);
  declare(s, c.predict);
  for (const Extensions::Key& key : extensions().keys) {
    if (s.knows(key.name) || s.default_of(key.name.substr(0, key.name.rfind('.'))))
      throw std::logic_error(
          fmt::format("the program adds the key {}, which is taken. Choose another name.", key.name));
    std::visit([&](auto& field) { s.add(key.name, field, key.help).for_inference(); },
               c.own.try_emplace(key.name, key.initial).first->second);
  }
  for (const auto& [name, advice] : kFamiliarKeys) s.familiar(name, advice);
  return s;
}

Config Config::defaults() {
  Config config;
  const Schema schema = schema_of(config);
  for (const std::string& word : extensions().defaults) {
    const Override change = Override::parse(word);
    schema.set(change.key, change.value.value_or(Node()));
  }
  return config;
}

void warn_of_idle_keys(const Config& config) {
  Config compared = Config::defaults();
  const Schema schema = schema_of(compared);
  schema.set("", to_node(to_json(config)));
  schema.warn_of_idle_keys();
}

Json to_json(Config config) { return schema_of(config).values(); }

Config from_json(const Json& tree) {
  Config config = Config::defaults();
  schema_of(config).set("", to_node(tree));
  return config;
}

Json own_values(const Config& config) {
  Json values = Json::object();
  for (const auto& [key, value] : config.own)
    values[key] = std::visit([](const auto& field) { return codec::print(field); }, value);
  return values;
}

}  // namespace hone::config
