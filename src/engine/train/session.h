// One attempt at a run, from its first step or a checkpoint to its report.
#pragma once

#include <deque>

#include "engine/train/agreed.h"
#include "engine/train/average.h"
#include "engine/train/checkpoints.h"
#include "engine/train/histograms.h"
#include "engine/train/loop.h"
#include "engine/train/plan.h"
#include "engine/train/stalling.h"
#include "engine/train/validation.h"

namespace hone::train {

class Session {
 public:
  // Every rank has one. Rank 0 alone has the folder and the checkpoint; the others give null.
  Session(const config::Config& config, Job& job, const Plan& plan, const Program& program, run::RunFolder* folder);

  void resume(const run::Checkpoint* checkpoint);  // loads it, and leaves the folder as it is
  // Trains, and leaves model/, predictions/ and the report. Rank 0 gets the result, with the run's status.
  Json run();
  const std::vector<run::SplitReport>& splits() const { return conclusion_.splits; }

 private:
  void add(const std::string& name, Callback& callback);
  void add_checkpoints();
  std::optional<Metrics> score();
  void save_model();
  std::string trial();
  std::string stopped_by() const;
  std::string failure(const std::string& divergence);
  void report(const std::string& status, bool has_model);

  const config::Config& config_;
  Job& job_;
  const Plan& plan_;
  run::RunFolder* folder_;
  State state_;
  Timeline timeline_;
  std::optional<Privacy> privacy_;
  Loop loop_;
  std::optional<Average> average_;
  std::optional<Plateau> plateau_;
  std::optional<Statistics> statistics_;
  std::optional<Histograms> histograms_;
  TimeLimit time_limit_;
  EarlyStopping early_stopping_;
  History history_;
  Progress progress_;
  Validation validation_;
  std::deque<Agreed> own_callbacks_;
  std::optional<ShardSender> shard_sender_;
  std::optional<Checkpoints> checkpoints_;
  std::vector<Callback*> callbacks_;
  Job::Conclusion conclusion_;
};

}  // namespace hone::train
