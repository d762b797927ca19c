// What a run needs of a task: one of Hone's, or a program's own.
#pragma once

#include "core/run/run_folder.h"
#include "engine/train/objective.h"
#include "hone/state.h"

namespace hone::train {

inline constexpr std::string_view kValidationPrefix = "validation_";

class Job {
 public:
  struct Brief {
    run::Facts facts;
    Json model;  // for run.json, as is the next
    Json data;   // by split; the digest of each but the test set's must be the same for a run to resume
    std::vector<std::string> classes;
    std::vector<std::string> validation_sets;  // validation or validation_NAME; the first picks the model
    std::vector<std::string> metrics;          // of each set
    std::string default_metric;
    double adam_rate = 0;  // a sound learning rate for Adam
    std::string unit;      // what Objective::tokens counts
  };
  struct Conclusion {
    std::vector<run::SplitReport> splits;
    Metrics test;
  };

  virtual ~Job() = default;

  virtual const Brief& brief() const = 0;
  virtual Objective& objective() = 0;
  virtual void declare(const State& state) = 0;  // what keep_scored holds on to

  // A validation set's metrics, loss among them; nothing if a signal came first. All ranks share the work, and only
  // rank 0's metrics count.
  virtual std::optional<Metrics> score(size_t set) = 0;
  virtual void keep_scored() = 0;  // those scores are the best
  virtual void save_model(const fs::path& empty_folder) const = 0;
  // Writes predictions and, with `test`, scores the test set with the folder's model. Rank 0 alone has the folder.
  virtual Conclusion conclude(const run::RunFolder* folder, bool has_best, bool test) = 0;
};

// What a metric of one validation set is also called: far_loss for validation_far. Nothing if the set has no name.
inline std::optional<std::string> metric_of_named_set(const std::string& set, const std::string& metric) {
  if (!set.starts_with(kValidationPrefix)) return std::nullopt;
  return set.substr(kValidationPrefix.size()) + "_" + metric;
}

// Shows how far scoring has come. Returns false once a signal asks to stop.
bool scoring_goes_on(std::string_view set, size_t done, size_t rows);

}  // namespace hone::train
