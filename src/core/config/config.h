// Every config key. config.cpp, data_keys.cpp, task_keys.cpp and trainer_keys.cpp give each its meaning and limits.
// What is unset, Hone chooses.
#pragma once

#include <optional>
#include <vector>

#include "core/config/overrides.h"
#include "core/config/schema.h"
#include "core/config/trainer_config.h"

namespace hone::config {

struct HeadConfig {
  bool reset = false;
  std::optional<std::string> pooling;
  std::optional<std::vector<int64_t>> hidden;
  std::optional<std::string> activation;
};

struct LoraConfig {
  int64_t rank = 0;
  std::optional<double> alpha;
  double dropout = 0;
  std::vector<std::string> targets{"query", "value"};
};

struct ModelConfig {
  std::string model_name = "auto";
  std::string architecture = "auto";
  bool pretrained = true;
  std::optional<double> dropout;
  bool freeze_base = false;
  int64_t freeze_layers = 0;
  HeadConfig head;
  LoraConfig lora;
};

struct DataConfig {
  Source train;
  ValidationSources validation{.fraction = 0.1};
  Source test;
  Layout layout;  // of every split that does not give its own
  Fields fields;
  std::vector<std::string> label_names;
  std::string label_separator;
  std::string positive_label;
  std::vector<CleaningStep> clean;
  std::string group_field;
  int64_t split_seed = 0;
  double subset_ratio = 1;
  int64_t batch_size = 32;
  std::optional<int64_t> max_length;
  bool shuffle = true;
  std::optional<int64_t> max_target_length;
  std::optional<int64_t> stride;
  std::optional<double> mask_ratio;
  std::optional<int64_t> image_size;
  std::vector<std::string> augment{"crop", "flip"};
};

struct GenerateConfig {
  std::optional<int64_t> max_new_tokens, min_new_tokens, num_beams, no_repeat_ngram_size, top_k;
  std::optional<double> length_penalty, repetition_penalty, temperature, top_p;
  std::optional<bool> early_stopping, do_sample;
};

struct DistillConfig {
  std::string teacher;
  std::vector<int64_t> layers;
  double temperature = 1;
  double labels = 1, logits = 1;
  std::optional<double> hidden_states;
};

struct PredictConfig {
  std::vector<std::string> keep;
  std::string format = "jsonl";
  std::optional<int64_t> top_k;
  std::optional<double> threshold;
};

struct Config {
  static Config defaults();  // with those of the program

  std::string name;
  int64_t seed = 42;
  std::string output;
  std::string task = "auto";
  int64_t max_restarts = 0;
  ModelConfig model;
  DataConfig data;
  TrainerConfig trainer;
  CheckpointConfig checkpoint;
  PrivacyConfig privacy;
  LoggingConfig logging;
  GenerateConfig generate;
  DistillConfig distill;
  PredictConfig predict;
  std::map<std::string, OwnValue> own;  // the program's keys
};

// What a command line says about the config.
struct Arguments {
  std::string file;  // a YAML config, or else the data: data.train, and for eval and predict data.test
  std::vector<Override> overrides;
  std::vector<std::string> config_dirs;
  std::string config_name;  // a config in those folders, in place of a YAML `file`
};

// The top-level keys of an experiment file that are no keys of a run.
bool is_experiment_key(std::string_view key);
// The arguments as one tree. With an entrypoint, ${...} is left for its shell. logging.compliant holds from here on.
Node compose_tree(const Arguments& arguments, Verb verb);
// Refuses the keys that `verb` does not read. What the arguments leave unsaid is as in `base`, a tree of keys.
Config load(const Arguments& arguments, Verb verb, const Node* base = nullptr);
Schema schema_of(Config& config);
void warn_of_idle_keys(const Config& config);  // those that are set, and that its other choices leave without effect
Json to_json(Config config);
Config from_json(const Json& tree);     // keys that it lacks have their defaults
Json own_values(const Config& config);  // the program's keys, by their whole names

}  // namespace hone::config
