// Appends the use of CPU, memory and GPU to profile.jsonl: each second at first, and after a while less often.
// It never throws, since a profile is not worth a run.
#pragma once

#include <optional>

#include "core/base/files.h"
#include "core/base/stopwatch.h"

namespace hone::run {

class Profiler {
 public:
  struct Subject {
    int process;                      // with all that descend from it
    std::optional<std::string> gpus;  // as CUDA_VISIBLE_DEVICES has them; unset is all
  };

  Profiler(fs::path file, Subject subject);

  void sample_if_due();

 private:
  struct Use {
    double cpu_seconds = 0;
    int64_t bytes = 0;
  };

  Use measure() const;

  fs::path file_;
  Subject subject_;
  Stopwatch clock_;
  double sampled_at_ = 0, cpu_seconds_ = 0;
};

}  // namespace hone::run
