#include "engine/tasks/own_job.h"

#include <ATen/ATen.h>
#include <fmt/format.h>

#include <mutex>
#include <numeric>

#include "core/base/error.h"
#include "core/base/random.h"
#include "core/base/strings.h"
#include "engine/dist/sharing.h"
#include "engine/ops/device.h"
#include "engine/train/tensor_file.h"

namespace hone::tasks {
namespace {

using Rows = std::span<const int64_t>;

at::Tensor tensor_of(Rows numbers) { return at::tensor(at::IntArrayRef(numbers.data(), numbers.size()), at::kLong); }

at::Tensor per_example(const at::Tensor& values, std::string_view name, size_t examples) {
  TORCH_CHECK(values.defined() && values.dim() > 0 && std::cmp_equal(values.size(0), examples), "the step function's ",
              name, " must have a row for each of the ", examples, " examples. Do not reduce it to a mean");
  return values;
}

void refuse_text_keys(const config::Config& config) {
  const auto flat = [](config::Config of) {
    of.data.train.path.clear();
    return config::to_json(std::move(of)).flatten();
  };
  for (const Json& change : Json::diff(flat(config::Config::defaults()), flat(config))) {
    std::string key = Json::json_pointer(change["path"].get<std::string>()).back().substr(1);
    std::ranges::replace(key, '/', '.');
    if (key == "data.batch_size" || key == "data.shuffle" || config.own.contains(key) ||
        config.own.contains(key.substr(0, key.rfind('.'))))
      continue;
    for (const char* section : {"model.", "data.", "generate.", "distill.", "trainer.loss.", "trainer.class_weights.",
                                "trainer.label_smoothing.", "trainer.activation_checkpointing."}) {
      if ((key + ".").starts_with(section))
        throw UserError(
            fmt::format("{} is for Hone's own tasks, and task={} does not read it. Leave it out.", key, config.task));
    }
  }
}

class OwnJob : public train::Job, train::Objective {
 public:
  OwnJob(Experiment experiment, const std::string& task, int64_t batch_size, const Program& program)
      : experiment_(std::move(experiment)), batch_size_(batch_size), program_(program) {
    TORCH_CHECK(experiment_.model && experiment_.step && experiment_.train.batch, "the task ", task,
                " must give a model, a step function and training data");
    if (experiment_.train.size <= 0)
      throw UserError(fmt::format("task={} has no training examples. Check the data.", task));
    optim::move_to_device(*experiment_.model);
    brief_ = {.facts = {{"task", task}},
              .model = {{"name", task}, {"commit", nullptr}},
              .default_metric = "loss",
              .adam_rate = 1e-3,
              .unit = "examples"};
    describe("train", experiment_.train);
    add_validation("validation", experiment_.validation);
    for (const auto& [name, dataset] : experiment_.more_validation) add_validation("validation_" + name, dataset);
    if (experiment_.test.size > 0) describe("test", experiment_.test);
    int64_t parameters = 0;
    for (const optim::Weight& weight : weights()) parameters += weight.value.numel();
    brief_.facts.emplace_back("model", with_commas(parameters) + " parameters");
    name_metrics();
  }

  const Brief& brief() const override { return brief_; }
  Objective& objective() override { return *this; }
  void declare(const State& state) override {
    for (size_t set = 0; set < sets_.size(); ++set)
      state.under("best_scores").add(brief_.validation_sets[set], &sets_[set].best);
  }

  std::optional<Metrics> score(size_t set) override {
    std::optional<Metrics> scores = score(*sets_[set].dataset, brief_.validation_sets[set]);
    sets_[set].latest = scores.value_or(Metrics());
    return scores;
  }
  void keep_scored() override {
    for (Set& set : sets_) set.best = set.latest;
  }
  void save_model(const fs::path& folder) const override {
    train::save_tensors(folder / "model.safetensors", train::state_dict(module()));
  }

  Conclusion conclude(const run::RunFolder* folder, bool has_best, bool test) override {
    Conclusion conclusion;
    const auto add = [&](const std::string& name, const hone::Dataset& dataset, const Metrics& scores) {
      conclusion.splits.push_back(
          {.name = name, .rows = static_cast<size_t>(dataset.size), .metrics = scores, .has_details = false});
    };
    for (size_t set = 0; has_best && set < sets_.size(); ++set)
      add(brief_.validation_sets[set], *sets_[set].dataset, sets_[set].best);
    const bool has_model = folder != nullptr && fs::exists(folder->model());
    const Tensors tensors = train::state_dict(module());
    if (has_model) train::load_tensors(folder->model() / "model.safetensors", tensors);  // the program goes on with it
    if (!dist::any(has_model)) return conclusion;
    dist::broadcast(tensors);
    if (test && experiment_.test.size > 0) conclusion.test = score(experiment_.test, "test").value_or(Metrics());
    if (!conclusion.test.empty()) add("test", experiment_.test, conclusion.test);
    return conclusion;
  }

 private:
  struct Set {
    const hone::Dataset* dataset;
    Metrics latest, best;
  };
  struct Batch {
    Tensors tensors;
    size_t examples;
  };
  struct Gathered {
    Metrics sums;
    std::map<std::string, std::vector<at::Tensor>> outputs;
  };

  torch::nn::Module& module() const override { return *experiment_.model; }
  int64_t examples() const override { return experiment_.train.size; }
  int64_t tokens(int64_t /*example*/) const override { return 1; }
  std::vector<double> term_counts(Rows examples) const override { return {targets_of(experiment_.train, examples)}; }

  std::any collate(const train::MicroBatch& micro_batch) const override {
    const uint64_t key = stream_key(micro_batch.dropout_key, Stream::augmentation);
    std::vector<int64_t> seeds;
    for (const int64_t example : micro_batch.examples)
      seeds.push_back(static_cast<int64_t>(derive_key(key, example) >> 1));
    return Batch{batch_of(experiment_.train, micro_batch.examples, tensor_of(seeds)), seeds.size()};
  }

  std::vector<at::Tensor> summed_losses(const std::any& batch) override {
    const auto& [tensors, examples] = std::any_cast<const Batch&>(batch);
    return {per_example(experiment_.step(tensors).loss, "loss", examples).sum(at::kFloat)};
  }

  Tensors batch_of(const hone::Dataset& dataset, Rows rows, const at::Tensor& seeds) const {
    const std::scoped_lock lock(reading_);
    Tensors batch = dataset.batch(tensor_of(rows), seeds);
    for (auto& [name, tensor] : batch) tensor = ops::sent_ahead(tensor);
    return batch;
  }

  double targets_of(const hone::Dataset& dataset, Rows rows) const {
    const std::scoped_lock lock(reading_);
    double total = 0;
    for (const int64_t row : rows) total += dataset.targets ? dataset.targets(row) : 1;
    return total;
  }

  void describe(const std::string& name, const hone::Dataset& dataset) {
    brief_.data[name] = {{"rows", dataset.size}, {"digest", fmt::format("{}:{}", dataset.size, dataset.fingerprint)}};
    brief_.facts.emplace_back(name, count_of(dataset.size, "row"));
  }

  void add_validation(const std::string& name, const hone::Dataset& dataset) {
    if (dataset.size <= 0) return;
    describe(name, dataset);
    brief_.validation_sets.push_back(name);
    sets_.push_back({&dataset});
  }

  // By a trial on one example, which also shows a faulty step function before a run exists.
  void name_metrics() {
    const int64_t first_row[] = {0};
    Gathered trial;
    gather(sets_.empty() ? experiment_.train : *sets_.front().dataset, first_row, trial);
    for (const auto& [name, sum] : trial.sums) brief_.metrics.push_back(name);
    for (const auto& [name, metric] : program_.metrics) brief_.metrics.push_back(name);
  }

  void gather(const hone::Dataset& dataset, Rows rows, Gathered& all) const {
    const train::Evaluating evaluating(module());
    Output output = experiment_.step(batch_of(dataset, rows, at::zeros({std::ssize(rows)}, at::kLong)));
    output.metrics["loss"] = output.loss;
    for (const auto& [name, values] : output.metrics)
      all.sums[name] += per_example(values, name, rows.size()).sum(at::kDouble).item<double>();
    for (const auto& [name, values] : output.outputs) all.outputs[name].push_back(values.cpu());
  }

  // Every rank's, in their order.
  static Gathered of_all_ranks(const Gathered& own) {
    Tensors sums, outputs;
    for (const auto& [name, sum] : own.sums) sums[name] = at::scalar_tensor(sum, at::kDouble);
    for (const auto& [name, parts] : own.outputs) outputs[name] = at::cat(parts);
    Gathered all;
    for (const Tensors& each : dist::gather_tensors(sums)) {
      for (const auto& [name, sum] : each) all.sums[name] += sum.item<double>();
    }
    for (const Tensors& each : dist::gather_tensors(outputs)) {
      for (const auto& [name, part] : each) all.outputs[name].push_back(part);
    }
    return all;
  }

  std::optional<Metrics> score(const hone::Dataset& dataset, std::string_view name) const {
    std::vector<int64_t> rows(dataset.size);
    std::iota(rows.begin(), rows.end(), 0);
    const auto border = [&](int64_t rank) {
      return (dataset.size + batch_size_ - 1) / batch_size_ * rank / dist::size() * batch_size_;
    };
    const int64_t begin = border(dist::rank());
    const int64_t end = std::min(dataset.size, border(dist::rank() + 1));
    Gathered own;
    bool goes_on = true;
    for (int64_t first = begin; goes_on && first < end; first += batch_size_) {
      const Rows part = Rows(rows).subspan(first, std::min(batch_size_, end - first));
      gather(dataset, part, own);
      goes_on = train::scoring_goes_on(name, (first - begin + part.size()) * rows.size() / (end - begin), rows.size());
    }
    if (dist::any(!goes_on)) return std::nullopt;
    Gathered all = of_all_ranks(own);
    if (!dist::is_first()) return Metrics();
    const double targets = targets_of(dataset, rows);
    for (auto& [metric, sum] : all.sums) sum /= targets;
    Tensors joined;
    for (const auto& [output, parts] : all.outputs) joined[output] = at::cat(parts);
    for (const auto& [metric, compute] : program_.metrics) all.sums[metric] = compute(joined);
    return all.sums;
  }

  Experiment experiment_;
  int64_t batch_size_;
  const Program& program_;
  Brief brief_;
  std::vector<Set> sets_;
  mutable std::mutex reading_;  // scoring reads while the feed does
};

}  // namespace

std::unique_ptr<train::Job> make_own_job(config::Config& config, const train::Runtime& runtime,
                                         const Program& program) {
  refuse_text_keys(config);
  std::string& path = config.data.train.path;
  if (!path.empty()) path = absolute_path(user_path(path));
  if (config.name.empty()) config.name = config.task;
  const auto seed = static_cast<uint64_t>(config.seed);
  at::manual_seed(stream_key(seed, Stream::init));
  return std::make_unique<OwnJob>(program.tasks.at(config.task)({path, seed, ops::device()}), config.task,
                                  std::min(config.data.batch_size, runtime.micro_batch_tokens), program);
}

}  // namespace hone::tasks
