// Attempts on this machine, each under a supervisor that belongs to nobody's session.
#include <fcntl.h>
#include <fmt/format.h>
#include <sys/wait.h>
#include <unistd.h>

#include <algorithm>
#include <csignal>
#include <fstream>
#include <set>

#include "core/base/json.h"
#include "core/base/machine.h"
#include "core/base/process.h"
#include "core/base/process_table.h"
#include "core/base/strings.h"
#include "platform/schedule/attempt_files.h"
#include "platform/schedule/job_ending.h"

namespace hone::schedule {
namespace {

Json to_json(const Launch& launch) {
  std::map<std::string, std::string> variables = launch.variables;
  std::set<int> cpus;
  std::vector<std::string> gpus;
  int64_t threads = 0;
  for (const Slot& slot : launch.slots) {
    cpus.insert(slot.cpus.begin(), slot.cpus.end());
    if (!slot.gpu.empty() && std::ranges::count(gpus, slot.gpu) == 0) gpus.push_back(slot.gpu);
    threads += slot.threads;
  }
  threads = std::clamp<int64_t>(threads, 1, automatic_threads().threads) / std::max<int64_t>(1, std::ssize(gpus));
  variables["CUDA_VISIBLE_DEVICES"] = join(gpus, ",");
  variables.try_emplace("OMP_NUM_THREADS", std::to_string(std::max<int64_t>(1, threads)));
  return {{"command", launch.command},
          {"variables", variables},
          {"folder", launch.working_folder},
          {"user", launch.system_user},
          {"cpus", cpus},
          {"log", launch.log},
          {"profile", fs::path(launch.log).replace_filename("profile.jsonl")},
          {"most_log_bytes", launch.most_log_bytes},
          {"grace", launch.grace}};
}

bool is_marked(int process, const fs::path& attempt) {
  std::ifstream variables(fmt::format("/proc/{}/environ", process));
  const std::string mark = fmt::format("{}={}", kMarkVariable, attempt.string());
  for (std::string variable; std::getline(variables, variable, '\0');) {
    if (variable == mark) return true;
  }
  return false;
}

// After its supervisor was killed. A process is known by boot, id and start time, since ids come round again.
bool has_survivors(const fs::path& attempt) {
  const BigJson process = read_json_object(attempt / kProcessFile);
  if (process.at("boot") != boot_id()) return false;
  const std::vector<ProcessFacts> all = all_processes();
  const auto leader = std::ranges::find(all, process.at("id").get<int>(), &ProcessFacts::id);
  const bool is_own_session = leader == all.end() || process.at("start_time") == leader->start_time;
  bool found = false;
  for (const ProcessFacts& each : all) {
    if (each.is_dead || !((is_own_session && each.session == process.at("id")) || is_marked(each.id, attempt)))
      continue;
    kill(each.id, SIGKILL);
    found = true;
  }
  return found;
}

class LocalBackend : public Backend {
 public:
  void start(const fs::path& attempt, const Launch& launch) override {
    File lock(attempt / kLockFile, O_RDWR | O_CREAT, 0600);
    lock.lock(/*wait=*/true);
    File(attempt / kLaunchFile, O_WRONLY | O_CREAT | O_TRUNC, 0600).write(json_line(to_json(launch)));
    std::string words[] = {"hone", std::string(kSuperviseFlag), attempt};
    char* const argv[] = {words[0].data(), words[1].data(), words[2].data(), nullptr};
    // NVIDIA's library may be found by this alone. It is not the trial's value, since the supervisor may be root.
    const std::optional<std::string> folders = environment("LD_LIBRARY_PATH");
    std::string library_path = "LD_LIBRARY_PATH=" + folders.value_or("");
    char* const variables[] = {folders ? library_path.data() : nullptr, nullptr};
    const fs::path program = fs::exists(executable_path()) ? executable_path() : "/proc/self/exe";  // if it was rebuilt
    const pid_t child = fork();
    if (child < 0) throw std::system_error(errno, std::generic_category(), "cannot start a process");
    if (child > 0) {
      TEMP_FAILURE_RETRY(waitpid(child, nullptr, 0));
      return;
    }
    if (setsid() < 0 || fork() != 0) _exit(0);
    const int held = fcntl(lock.descriptor(), F_DUPFD, 4);
    const int nothing = open("/dev/null", O_RDWR);
    for (const int standard : {0, 1, 2}) dup2(nothing, standard);
    dup2(held, 3);
    for (int descriptor = 4; descriptor < 4096; ++descriptor) close(descriptor);
    execve(program.c_str(), argv, variables);
    _exit(127);
  }

  Status poll(const fs::path& attempt) override {
    if (!fs::exists(attempt / kLockFile)) return {Status::Phase::unstarted};
    if (!File(attempt / kLockFile, O_RDWR).lock(/*wait=*/false)) return {Status::Phase::running};
    if (fs::exists(attempt / kExitFile)) return read_ending(attempt);
    if (!fs::exists(attempt / kProcessFile)) return {Status::Phase::unstarted};
    if (has_survivors(attempt)) return {Status::Phase::running};
    return {Status::Phase::ended, 1, "lost its supervisor, as when the machine restarts"};
  }
};

}  // namespace

std::unique_ptr<Backend> make_local_backend() { return std::make_unique<LocalBackend>(); }

}  // namespace hone::schedule
