// What the tasks that predict tokens share: their loss, and perplexity.
#pragma once

#include "engine/models/language_model.h"
#include "engine/tasks/text_encoder.h"

namespace hone::tasks {

using Ids = std::vector<int64_t>;

struct Sequence {
  Ids source;  // for a model that has an encoder
  Ids inputs;
  Ids positions;  // rising; the state at each predicts its target
  Ids targets;
};

// Each example's outputs start with its summed loss and its number of targets.
class Sequences : public Dataset {
 public:
  using Dataset::Dataset;

  // What is random in it is a function of `key`, which is 0 outside training. Its sizes are not.
  virtual Sequence sequence(int64_t example, uint64_t key) const = 0;
  virtual size_t row_of(int64_t example) const { return example; }

  int64_t tokens(int64_t example) const override;
  void add_to(Digest& digest) const override;
  std::array<int64_t, 2> outputs_shape() const override { return {examples(), 2}; }
  at::Tensor outputs_for(const models::Model& model, std::span<const int64_t> examples) const override;
  std::unique_ptr<Outcome> outcome(const at::Tensor& outputs) const override;
};

// A run of one row's tokens.
struct Piece {
  size_t row;
  uint32_t first, count;
};

// Cuts each row's `length(row)` tokens into pieces of at most `room`, and counts the divided rows.
std::vector<Piece> cut_into_pieces(Dataset& dataset, int64_t room, const std::function<int64_t(size_t)>& length);

// Of each row, and of all: the summed loss over the number of targets.
class PerplexityOutcome : public Outcome {
 public:
  PerplexityOutcome(const Sequences& dataset, const at::Tensor& outputs);

  size_t labelled_rows() const override { return labelled_rows_; }
  Metrics metrics() const override;
  Json expected(size_t row) const override;
  Json prediction(size_t row, const config::PredictConfig& options) const override;
  void add_details(run::SplitReport& report) const override;

 private:
  struct Sum {
    double mean() const { return loss / targets; }

    double loss = 0, targets = 0;
  };

  const data::Split& split_;
  std::vector<Sum> rows_;
  Sum all_;
  size_t labelled_rows_ = 0;
};

// Predictions alone, for rows that have no target.
class UnscoredOutcome : public Outcome {
 public:
  size_t labelled_rows() const override { return 0; }
  Metrics metrics() const override { return {}; }
  Json expected(size_t /*row*/) const override { return {}; }
  void add_details(run::SplitReport& /*report*/) const override {}
};

class TokenTask : public Task {
 public:
  TokenTask(Setting& context, config::Config& config) : setting(context), encoder(context, config) {}

  std::unique_ptr<train::Objective> objective(models::Model& model, const Dataset& train,
                                              const config::TrainerConfig& trainer) const override;
  std::vector<std::string> metric_names() const override { return {"perplexity", "loss"}; }
  int64_t max_length() const override { return encoder.max_length(); }

 protected:
  // data.max_target_length, of at most `most` tokens. In training it also settles generate.max_new_tokens. `extra` is
  // what a target has more than the tokenizer gives it.
  int64_t choose_target_length(config::Config& config, int64_t extra, int64_t most);

  Setting& setting;
  TextEncoder encoder;
};

}  // namespace hone::tasks
