#include "engine/commands/ranks.h"

#include <fmt/format.h>

#include "core/base/error.h"
#include "core/base/log.h"
#include "core/base/strings.h"
#include "core/group/supervisor.h"
#include "core/run/run_folder.h"
#include "engine/commands/resumption.h"
#include "engine/dist/sharing.h"
#include "engine/ops/device.h"

namespace hone::commands {
namespace {

using group::Launch;
using Kind = config::Command::Kind;

// The watch's thread reads it too.
struct Process {
  std::optional<group::Worker> worker = group::Worker::adopt();
  int commands = 0;
  std::mutex mutex;
  fs::path run;
};

Process& process() {
  static auto* instance = new Process;
  return *instance;
}

double seconds_of(const config::Interval& limit) { return limit.is_none() ? INFINITY : limit.amount; }

struct Keys {
  config::Config given;  // by the command alone, as all ranks see them
  config::Config all;    // with those of the run that it resumes
};

// Nothing if they have a fault, which the command itself then names.
std::optional<Keys> read_keys(const config::Command& command) {
  std::optional<Keys> keys;
  log::set_quiet(true);
  try {
    keys = {command.config(), peek_at_config(command)};
  } catch (const std::exception&) {
    keys.reset();
  }
  log::set_quiet(false);
  return keys;
}

// The run has its keys, and the user's files may have changed since.
void resume_alone(config::Command& command, const std::string& run) {
  command.resume = run;
  if (!fs::exists(fs::path(run) / "config.yaml")) return;
  command.operands.clear();
  command.arguments = {};
}

// How many this process stands for.
int64_t count_processes(const config::Command& command, const config::TrainerConfig& trainer,
                        const std::optional<Launch>& launch) {
  if (launch && launch->local_size != 1) {
    if (trainer.processes && trainer.processes != launch->local_size && launch->rank == 0)
      log::warn(fmt::format("{} starts the processes, so trainer.processes has no effect.", launch->launcher));
    return 1;
  }
  const bool trains = command.kind == Kind::train || command.kind == Kind::find_lr;
  if (!trainer.processes && (!trains || (launch && !launch->owns_machine))) return 1;
  const int64_t gpus = trainer.device == "cpu" ? 0 : std::ssize(ops::gpus());
  if (gpus > 0 && trainer.processes > gpus)
    throw UserError(fmt::format("trainer.processes is {}, and each needs a GPU of its own, but there are only {}.",
                                trainer.processes.value_or(0), gpus));
  return trainer.processes.value_or(std::max<int64_t>(1, gpus));
}

void announce(const group::Verdict& verdict) {
  Process& own = process();
  const std::scoped_lock lock(own.mutex);
  std::vector<int64_t> speakers = dist::roster().local_ranks();
  std::erase(speakers, verdict.lost);
  // A rank that was silent may wake up to hear so, and be the only one of its machine.
  const bool speaks = speakers.empty() || speakers.front() == dist::rank();
  if (own.worker) return own.worker->report_failure(verdict.failure, speaks);
  if (!own.run.empty()) run::record_failure(own.run, verdict.failure.message);
  if (speaks) log::error(verdict.failure.message);
}

void join(const Launch& launch, const config::TrainerConfig& trainer) {
  std::optional<group::Worker>& worker = process().worker;
  const group::Watch::Limits limits{seconds_of(trainer.silence_timeout), seconds_of(trainer.wait_timeout)};

  std::optional<group::Board> board;
  if (launch.board == Launch::Board::torch) board = dist::torch_board(launch, limits.wait);
  if (launch.board == Launch::Board::horovod) board = group::Board::of_horovod(launch);
  group::Socket listener = worker && worker->job == launch.job ? std::move(worker->listener) : group::Socket();
  dist::join(group::Meeting::hold(launch, std::move(listener), board, limits.wait), limits, announce);
}

// What must be the same on all ranks. Machines may have their files in other places; the data is compared by content.
Json common_keys(const config::Config& config) {
  Json keys = config::to_json(config);
  keys.erase("output");
  keys["trainer"].erase("threads");
  keys["checkpoint"].erase("weights_from");
  for (const char* split : {"train", "validation", "test"}) keys["data"].erase(split);
  keys = keys.flatten();
  for (Json& value : keys) {
    const std::string text = value.is_string() ? value.get<std::string>() : "";
    if (std::error_code no_path; text.find('/') != std::string::npos && fs::exists(user_path(text), no_path))
      value = "a path";
  }
  return keys.unflatten();
}

int work(const config::Command& command, const Keys& keys, const Launch& launch, const Program& program, Body body) {
  const std::optional<group::Worker>& worker = process().worker;
  try {
    if (launch.size > 1) join(launch, keys.all.trainer);
    log::set_quiet(launch.rank > 0);
    if (!dist::any(worker && worker->attempt > 0)) dist::require_same(common_keys(keys.given));
    const int status = dist::leave(body(command, program));
    if (worker) worker->report_end();
    if (launch.rank > 0) std::exit(status);
    return status;
  } catch (const std::exception& error) {
    const Failure failure = Failure::of(error);
    if (dist::size() > 1) dist::fail(failure);
    if (!worker) throw;
    worker->report_failure(failure, /*should_print=*/true);
    std::exit(failure.status);
  }
}

}  // namespace

int run_on_ranks(config::Command command, const Program& program, Body body) {
  Process& own = process();
  const bool is_later = own.commands++ > 0;
  const bool is_worker = own.worker && !is_later;
  if (is_worker && !own.worker->resume.empty()) resume_alone(command, own.worker->resume);
  const std::optional<Keys> keys = read_keys(command);
  if (!keys) return body(command, program);
  const config::Config& config = keys->all;
  const std::optional<Launch> launch = is_later || config.trainer.launcher == "none" ? std::nullopt : Launch::detect();
  if (is_worker) return work(command, *keys, own.worker->place(launch), program, body);

  const bool has_peers = launch && launch->size > 1;
  const int64_t processes = count_processes(command, has_peers ? keys->given.trainer : config.trainer, launch);
  const int64_t restarts = command.kind == Kind::train ? config.max_restarts : 0;
  if (command.kind == Kind::predict && config.data.test.empty() && (has_peers || processes > 1))
    throw UserError("several processes cannot share standard input. Name a file.");
  if (processes == 1 && restarts == 0)
    return has_peers ? work(command, *keys, *launch, program, body) : body(command, program);
  if (is_later)
    throw UserError("only a program's first command can start processes. Set trainer.processes=1 and max_restarts=0.");
  std::exit(group::supervise({processes, restarts, seconds_of(config.trainer.silence_timeout)}));
}

void note_run(const fs::path& folder) {
  Process& own = process();
  const std::scoped_lock lock(own.mutex);
  own.run = folder;
  if (own.worker && own.commands == 1) own.worker->report_run(folder);
}

}  // namespace hone::commands
