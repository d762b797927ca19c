// The callbacks that tell what a run is doing.
#pragma once

#include "core/run/run_folder.h"
#include "engine/optim/parameters.h"
#include "engine/train/every.h"
#include "engine/train/timeline.h"

namespace hone::train {

// Writes metrics.jsonl, on the rank that has the folder.
class History : public Callback {
 public:
  History(run::RunFolder* folder, Every every) : folder_(folder), every_(every) {}

  void after_step(const Step& step) override;
  void add(const Step& step, const Metrics& metrics, const std::string& prefix);

 private:
  void write(const Step& step, const Json& values);

  run::RunFolder* folder_;
  Every every_;
  int64_t logged_step_ = 0;
};

// A bar on a terminal, and a plain line now and then elsewhere.
class Progress : public Callback {
 public:
  Progress(int64_t steps, std::string unit) : steps_(steps), unit_(std::move(unit)) {}

  void attach(torch::nn::Module& model, const State& state) override;
  void after_step(const Step& step) override;
  double recent_loss() const;  // the mean over the last few steps
  std::string speed() const;

 private:
  int64_t steps_;
  std::string unit_;
  int64_t tokens_ = 0;
  double busy_seconds_ = 0;
  std::vector<double> losses_;
  bool has_spoken_ = false;
  Stopwatch redraw_, line_;
};

// Now and then a record of each layer's norms, the memory in use and where the step's time went.
class Statistics : public Callback {
 public:
  Statistics(const optim::FlatParameters& parameters, const Timeline& timeline, Every every, History& history)
      : parameters_(parameters), timeline_(timeline), every_(every), history_(history) {}

  void before_training(const Step& step) override { latest_ = step; }
  void before_update(Step& step) override;
  void after_step(const Step& step) override;

 private:
  void add_norms(const std::string& name, const at::Tensor& buffer);

  const optim::FlatParameters& parameters_;
  const Timeline& timeline_;
  Every every_;
  History& history_;
  Step latest_;
  Metrics record_;
};

std::string format_metrics(const Metrics& metrics);
std::string format_epochs(double epochs);  // 0.333, 12.5, 3,000

}  // namespace hone::train
