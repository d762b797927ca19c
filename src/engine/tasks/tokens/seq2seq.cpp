// A target text for each source text.
#include <ATen/ATen.h>
#include <fmt/format.h>

#include "core/base/strings.h"
#include "core/data/row_index.h"
#include "core/metrics/bleu.h"
#include "core/metrics/rouge.h"
#include "engine/tasks/tokens/generator.h"

namespace hone::tasks {
namespace {

// Rows with the same source are one input with several references. Only the first of them generates.
class Pairs : public Sequences {
 public:
  Pairs(Tokenized sources, Tokenized targets, const Generator& text_generator)
      : Sequences(sources.split),
        generator(text_generator),
        sources_(std::move(sources)),
        targets_(std::move(targets)) {
    data::RowIndex index(split, data::RowIndex::by_text);
    for (size_t row = 0; row < split.size(); ++row) leaders.push_back(index.add(row));
    truncated = sources_.cut_rows();
    truncated_targets = targets_.cut_rows();
  }

  Sequence sequence(int64_t example, uint64_t /*key*/) const override {
    Sequence own{
        .source = sources_.ids(example), .inputs = {generator.options().start_id}, .targets = targets_.ids(example)};
    own.inputs.insert(own.inputs.end(), own.targets.begin(), own.targets.end() - 1);
    for (int64_t position = 0; position < std::ssize(own.targets); ++position) own.positions.push_back(position);
    return own;
  }

  const data::Corpus* corpus() const override { return &sources_.corpus; }
  std::array<int64_t, 2> outputs_shape() const override { return {examples(), 2 + generator.columns()}; }

  at::Tensor outputs_for(const models::Model& model, std::span<const int64_t> examples) const override {
    Ids rows, places;
    for (int64_t i = 0; i < std::ssize(examples); ++i) {
      if (std::cmp_not_equal(leaders[examples[i]], examples[i])) continue;
      rows.push_back(examples[i]);
      places.push_back(i);
    }
    const at::Tensor generated =
        generator.outputs_for(model, split, rows, [&](size_t row) { return sources_.ids(row); });
    return at::cat(
        {Sequences::outputs_for(model, examples), at::zeros({std::ssize(examples), generator.columns()})
                                                      .index_copy_(0, at::tensor(places, at::kLong), generated)},
        1);
  }

  std::unique_ptr<Outcome> outcome(const at::Tensor& outputs) const override;

  const Generator& generator;
  std::vector<size_t> leaders;  // for each row, the first with its source

 private:
  Tokenized sources_, targets_;
};

class Seq2seqOutcome : public PerplexityOutcome {
 public:
  Seq2seqOutcome(const Pairs& dataset, const at::Tensor& outputs)
      : PerplexityOutcome(dataset, outputs), dataset_(dataset) {
    for (size_t row = 0; row < dataset.split.size(); ++row)
      inputs_[dataset.leaders[row]].references.push_back(dataset.split[row].label);
    metrics::Bleu bleu;
    for (auto& [row, input] : inputs_) {
      const at::Tensor generated = outputs[static_cast<int64_t>(row)].slice(0, 2);
      input.text = dataset.generator.text_of(generated);
      input.scores = metrics::rouge(input.text, input.references);
      input.scores["capped"] = generated[0].item<double>();
      for (const auto& [name, value] : input.scores) scores_[name] += value / static_cast<double>(inputs_.size());
      bleu.add(input.text, input.references);
    }
    scores_["bleu"] = bleu.score();
  }

  Metrics metrics() const override {
    Metrics all = PerplexityOutcome::metrics();
    all.insert(scores_.begin(), scores_.end());
    return all;
  }

  Json prediction(size_t row, const config::PredictConfig& /*options*/) const override {
    const Input& input = inputs_.at(dataset_.leaders[row]);
    return {{"text", input.text}, {"capped", input.scores.at("capped") > 0}};
  }

  void add_details(run::SplitReport& report) const override {
    const auto add = [&](const char* title, const char* note, const std::function<double(size_t)>& weight) {
      run::Table table{title, note, {{"Line", true}, {"Input"}, {"Reference"}, {"Generated"}, {"ROUGE-L", true}}};
      for (const size_t row : heaviest_rows(dataset_.split.size(),
                                            [&](size_t each) { return inputs_.contains(each) ? weight(each) : 0; })) {
        const data::Example example = dataset_.split[row];
        const Input& input = inputs_.at(row);
        table.rows.push_back({std::to_string(example.line), std::string(example.text), std::string(example.label),
                              input.text, fmt::format("{:.3f}", input.scores.at("rougeL"))});
      }
      report.tables.push_back(std::move(table));
    };
    add("Sample outputs", "Drawn at random.", [](size_t row) { return 1 + uniform(0, row); });
    add("Weakest outputs", "By ROUGE-L against the nearest reference.",
        [&](size_t row) { return 1 - inputs_.at(row).scores.at("rougeL"); });
  }

 private:
  struct Input {
    std::vector<std::string_view> references;
    std::string text;
    Metrics scores;
  };

  const Pairs& dataset_;
  std::map<size_t, Input> inputs_;  // by their first rows
  Metrics scores_;
};

std::unique_ptr<Outcome> Pairs::outcome(const at::Tensor& outputs) const {
  return std::make_unique<Seq2seqOutcome>(*this, outputs);
}

class Seq2seq : public TokenTask {
 public:
  Seq2seq(Setting& context, config::Config& config)
      : TokenTask(context, config),
        target_length_(choose_target_length(config, 0, setting.folder.architecture.max_length)),
        generator_(setting, encoder, config, setting.train ? encoder.special_id("eos_token") : std::nullopt) {}

  std::unique_ptr<Dataset> dataset(const data::Split& split, Use use) override {
    const Tokenized sources = encoder.texts(split, use, max_length());
    if (use == Use::score && !trim(split[0].label).empty())
      return std::make_unique<Pairs>(sources, encoder.targets(split, target_length_), generator_);
    std::unique_ptr<Dataset> prompts = generator_.dataset(split, [sources](size_t row) { return sources.ids(row); });
    prompts->truncated = sources.cut_rows();
    return prompts;
  }

  std::vector<std::string> metric_names() const override {
    return {"rougeL", "bleu", "loss", "perplexity", "rouge1", "rouge2", "rougeLsum"};
  }
  void save_more(const fs::path& folder) const override { generator_.save(folder); }

 private:
  int64_t target_length_;
  Generator generator_;
};

}  // namespace

std::unique_ptr<Task> make_seq2seq(Setting& setting, config::Config& config) {
  return std::make_unique<Seq2seq>(setting, config);
}

}  // namespace hone::tasks
