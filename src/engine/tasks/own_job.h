#pragma once

#include "engine/train/job.h"
#include "engine/train/runtime.h"
#include "hone/program.h"

namespace hone::tasks {

// The program's task that `config` names. Writes what it chose into `config`.
std::unique_ptr<train::Job> make_own_job(config::Config& config, const train::Runtime& runtime, const Program& program);

}  // namespace hone::tasks
