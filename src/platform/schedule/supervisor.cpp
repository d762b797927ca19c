// Runs one attempt: keeps its output, passes on requests to stop, and records how it ended.
#include <fcntl.h>
#include <fmt/format.h>
#include <grp.h>
#include <poll.h>
#include <pwd.h>
#include <sched.h>
#include <sys/prctl.h>
#include <sys/wait.h>
#include <unistd.h>

#include <algorithm>
#include <csignal>
#include <cstring>
#include <set>
#include <thread>

#include "core/base/json.h"
#include "core/base/machine.h"
#include "core/base/process.h"
#include "core/base/process_table.h"
#include "core/base/stopwatch.h"
#include "core/base/strings.h"
#include "core/run/profiler.h"
#include "platform/schedule/attempt_files.h"
#include "platform/schedule/backend.h"

namespace hone::schedule {
namespace {

volatile std::sig_atomic_t is_orphan = 0;  // the node's process that started it has died

[[noreturn]] void give_up(const std::string& action) {
  fmt::print(stderr, "hone: cannot {}: {}.\n", action, std::strerror(errno));
  _exit(127);
}

void become(const std::string& user) {
  const passwd* account = getpwnam(user.c_str());
  if (account == nullptr || initgroups(user.c_str(), account->pw_gid) != 0 || setgid(account->pw_gid) != 0 ||
      setuid(account->pw_uid) != 0)
    give_up("run as " + user);
  setenv("HOME", account->pw_dir, /*replace=*/1);
  setenv("USER", user.c_str(), /*replace=*/1);
}

// It records itself before it runs anything, so that no trial is ever unknown.
[[noreturn]] void run_trial(const fs::path& attempt, const BigJson& launch, int output) {
  setsid();
  for (int signal = 1; signal < NSIG; ++signal) static_cast<void>(std::signal(signal, SIG_DFL));
  for (const int standard : {STDOUT_FILENO, STDERR_FILENO}) dup2(output, standard);
  const std::vector<ProcessFacts> all = all_processes();
  write_file_atomically(attempt / kProcessFile,
                        json_line({{"boot", boot_id()},
                                   {"id", getpid()},
                                   {"start_time", std::ranges::find(all, getpid(), &ProcessFacts::id)->start_time}}));
  cpu_set_t cpus{};
  for (const int cpu : launch.at("cpus")) CPU_SET(cpu, &cpus);
  if (CPU_COUNT(&cpus) > 0) sched_setaffinity(0, sizeof cpus, &cpus);
  if (const std::string user = launch.at("user"); !user.empty()) become(user);
  for (const auto& [name, value] : launch.at("variables").items())
    setenv(name.c_str(), value.get<std::string>().c_str(), /*replace=*/1);
  setenv(kMarkVariable, attempt.c_str(), /*replace=*/1);
  if (const std::string folder = launch.at("folder"); chdir(folder.c_str()) != 0) give_up("enter " + folder);
  std::vector<std::string> words = launch.at("command");
  const std::vector<char*> argv = pointers_to(words);
  execvp(argv[0], argv.data());
  give_up("run " + quote(words[0]));
}

class Log {
 public:
  explicit Log(const BigJson& launch)
      : file_(launch.at("log").get<std::string>(), O_WRONLY | O_CREAT | O_APPEND),
        limit_(launch.at("most_log_bytes")) {}

  // Returns whether anything came.
  bool take(int source, int milliseconds) {
    pollfd request{.fd = source, .events = POLLIN};
    char piece[1 << 16];
    const ssize_t count = poll(&request, 1, milliseconds) == 1 ? read(source, piece, sizeof piece) : 0;
    if (count <= 0) return false;
    try {
      append_to_log(file_, {piece, static_cast<size_t>(count)}, limit_);
    } catch (const std::system_error&) {
      return true;  // a full disk costs these lines, and not the trial
    }
    return true;
  }

 private:
  File file_;
  int64_t limit_;
};

// Its group, and whatever has left that and been orphaned, since those become this process's children.
void kill_all(pid_t trial) {
  kill(-trial, SIGKILL);
  for (const ProcessFacts& each : all_processes()) {
    if (each.parent == getpid()) kill(each.id, SIGKILL);
  }
}

// Those that have left its group, once they are orphans. Each is asked once.
void ask_strays(pid_t trial, std::set<int>& asked) {
  for (const ProcessFacts& each : all_processes()) {
    if (each.parent == getpid() && getpgid(each.id) != trial && asked.insert(each.id).second) kill(each.id, SIGTERM);
  }
}

// Returns the first process's wait status, and whether it was asked to stop. A shell dies of SIGTERM at once, so after
// that the others get their time too.
std::pair<int, bool> watch(const fs::path& attempt, const BigJson& launch, pid_t trial, int output) {
  Log log(launch);
  std::optional<int> result;
  std::optional<Stopwatch> asked;
  std::set<int> strays;
  const BigJson gpus = launch.at("variables").value("CUDA_VISIBLE_DEVICES", BigJson());
  run::Profiler profiler(launch.value("profile", (attempt / "profile.jsonl").string()),
                         {getpid(), gpus.is_null() ? environment("CUDA_VISIBLE_DEVICES") : gpus.get<std::string>()});
  for (pid_t reaped = 0;;) {
    log.take(output, 20);
    profiler.sample_if_due();
    for (int status = 0; (reaped = waitpid(-1, &status, WNOHANG)) > 0;) {
      if (reaped == trial) result = status;
    }
    if (reaped < 0) break;
    if (!asked && !result && fs::exists(attempt / kStopFile) && fs::exists(attempt / kProcessFile)) {
      asked.emplace();
      kill(-trial, SIGTERM);
    }
    if (asked && result) ask_strays(trial, strays);
    if ((asked ? asked->seconds() > launch.at("grace") : result.has_value()) || is_orphan != 0 ||
        fs::exists(attempt / kKillFile))
      kill_all(trial);
  }
  while (log.take(output, 0)) {
  }
  return {result.value_or(0), asked.has_value()};
}

}  // namespace

int supervise(const fs::path& attempt) {
  fcntl(3, F_SETFD, FD_CLOEXEC);  // the lock
  prctl(PR_SET_CHILD_SUBREAPER, 1);
  for (const int signal : {SIGINT, SIGTERM, SIGHUP, SIGUSR1, SIGXFSZ}) static_cast<void>(std::signal(signal, SIG_IGN));
  static_cast<void>(std::signal(SIGQUIT, [](int) { is_orphan = 1; }));
  const BigJson launch = read_json_object(attempt / kLaunchFile);
  fs::remove(attempt / kLaunchFile);  // it holds secrets
  int ends[2];
  const pid_t trial = pipe2(ends, O_CLOEXEC) == 0 ? fork() : -1;
  if (trial < 0) return 1;
  if (trial == 0) _exit(exit_status_of([&]() -> int { run_trial(attempt, launch, ends[1]); }));

  const auto [state, was_asked] = watch(attempt, launch, trial, ends[0]);
  Json ending =
      WIFEXITED(state)
          ? Json{{"status", WEXITSTATUS(state)}, {"cause", fmt::format("exited with status {}", WEXITSTATUS(state))}}
          : Json{{"status", 128 + WTERMSIG(state)},
                 {"cause", fmt::format("was killed by signal {} ({})", WTERMSIG(state), strsignal(WTERMSIG(state)))}};
  ending["was_asked"] = was_asked;
  while (fs::exists(attempt) &&
         exit_status_of([&] { return write_file_atomically(attempt / kExitFile, json_line(ending)), 0; }) != 0)
    std::this_thread::sleep_for(std::chrono::seconds(1));  // until the disk has room
  return 0;
}

}  // namespace hone::schedule
