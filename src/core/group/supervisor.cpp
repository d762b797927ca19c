#include "core/group/supervisor.h"

#include <fcntl.h>
#include <fmt/format.h>
#include <sys/prctl.h>
#include <sys/wait.h>
#include <unistd.h>

#include <algorithm>
#include <csignal>
#include <cstring>

#include "core/base/digest.h"
#include "core/base/files.h"
#include "core/base/log.h"
#include "core/base/secret_stream.h"
#include "core/base/strings.h"
#include "core/group/watch.h"
#include "core/run/run_folder.h"

namespace hone::group {
namespace {

constexpr const char* kOrders = "HONE_WORKER";
constexpr double kGraceSeconds = 2;

// With this process's own arguments, which need not be those that the program passed on to Hone.
pid_t start_copy(std::vector<std::string> variables, std::initializer_list<int> inherited) {
  const std::string line = read_file("/proc/self/cmdline", int64_t{1} << 30);
  const std::vector<std::string_view> pieces = split(line, std::string_view("\0", 1));
  std::vector<std::string> arguments(pieces.begin(), pieces.end() - 1);
  for (char** entry = environ; *entry != nullptr; ++entry) variables.emplace_back(*entry);
  const std::vector<char*> argv = pointers_to(arguments);
  const std::vector<char*> envp = pointers_to(variables);
  const fs::path program = fs::exists(executable_path()) ? executable_path() : "/proc/self/exe";  // if it was rebuilt
  const pid_t parent = getpid();
  const pid_t child = fork();
  if (child < 0) throw std::system_error(errno, std::generic_category(), "cannot start a process");
  if (child > 0) return child;
  for (const int signal : {SIGINT, SIGTERM, SIGUSR1, SIGPIPE, SIGXFSZ}) static_cast<void>(std::signal(signal, SIG_DFL));
  if (prctl(PR_SET_PDEATHSIG, SIGKILL) == 0 && getppid() == parent) {
    for (const int descriptor : inherited) fcntl(descriptor, F_SETFD, 0);
    execve(program.c_str(), argv.data(), envp.data());
  }
  _exit(127);
}

class Attempt {
 public:
  Attempt(const Supervision& supervision, int64_t number, std::string& run) : supervision_(supervision), run_(run) {
    const Socket listener = supervision.processes > 1 ? Socket::listen(/*on_loopback=*/true) : Socket();
    Json orders = {{"count", supervision.processes},
                   {"attempt", number},
                   {"resume", run},
                   {"job", sha256(SecretStream::new_key())},
                   {"port", listener.port()}};
    for (int64_t index = 0; index < supervision.processes; ++index) {
      auto [near, far] = Socket::pair();
      const int given = index == 0 ? listener.descriptor() : -1;
      orders.update({{"link", far.descriptor()}, {"listener", given}});
      const pid_t id = start_copy({fmt::format("HONE_RANK={}", index), fmt::format("HONE_PARENT={}", getppid()),
                                   fmt::format("{}={}", kOrders, json_line(orders))},
                                  {far.descriptor(), given});
      children_.push_back({id, index, std::move(near)});
    }
  }
  Attempt(const Attempt&) = delete;
  Attempt& operator=(const Attempt&) = delete;

  ~Attempt() {
    signal_all(SIGKILL);
    for (const Child& child : children_) {
      if (!child.status) TEMP_FAILURE_RETRY(waitpid(child.id, nullptr, 0));
    }
  }

  // Without a message, all have ended of their own accord.
  Failure wait() {
    Ticks ticks;
    for (double failed_for = 0; failed_for < kGraceSeconds;) {
      if (std::ranges::all_of(children_, [](const Child& child) { return child.status.has_value(); })) break;
      std::vector<const Socket*> links;
      links.reserve(children_.size());
      for (const Child& child : children_) links.push_back(&child.link);
      wait_for(links, Ticks::kSeconds / 5);
      if (StopSignals::received() != 0 && !std::exchange(has_passed_on_, true)) signal_all(StopSignals::received());
      const double elapsed = ticks.elapsed();
      for (Child& child : children_) look_at(child, elapsed);
      if (death_ || reported_) failed_for += elapsed;
    }
    return death_.value_or(reported_.value_or(Failure{"", children_.front().status.value_or(1)}));
  }

  bool should_print() const { return should_print_; }

 private:
  struct Child {
    pid_t id;
    int64_t rank;
    Socket link;
    bool has_spoken = false;  // of its end or its failure
    std::optional<double> stopped_for;
    std::optional<int> status;
  };

  void signal_all(int signal) const {
    for (const Child& child : children_) {
      if (!child.status) kill(child.id, signal);
    }
  }

  void look_at(Child& child, double elapsed) {
    int state = 0;
    const bool has_changed = !child.status && waitpid(child.id, &state, WNOHANG | WUNTRACED | WCONTINUED) > 0;
    while (const std::optional<BigJson> message = child.link.receive()) {
      run_ = message->value("run", run_);
      child.rank = message->value("rank", child.rank);
      should_print_ = should_print_ || message->value("print", false);
      child.has_spoken = child.has_spoken || message->contains("end") || message->contains("failure");
      if (message->contains("failure") && !reported_) reported_ = {message->at("failure"), message->at("status")};
    }
    if (child.stopped_for) *child.stopped_for += elapsed;
    if (child.stopped_for > supervision_.silence && !reported_) {
      reported_ = {fmt::format("rank {} has been frozen for {:g} s (trainer.silence_timeout).", child.rank,
                               supervision_.silence)};
      should_print_ = true;
    }
    if (!has_changed) return;
    child.stopped_for = WIFSTOPPED(state) ? std::optional(0.0) : std::nullopt;
    if (!WIFEXITED(state) && !WIFSIGNALED(state)) return;
    child.status = WIFEXITED(state) ? WEXITSTATUS(state) : 128 + WTERMSIG(state);
    if (!child.has_spoken && !death_) death_ = explain(child.rank, state);
    should_print_ = should_print_ || death_;
  }

  static Failure explain(int64_t rank, int state) {
    if (WIFEXITED(state)) return {fmt::format("rank {} exited with status {}.", rank, WEXITSTATUS(state))};
    const int signal = WTERMSIG(state);
    if (signal == SIGPIPE || signal == SIGINT || signal == SIGTERM || signal == SIGUSR1) return {"", 128 + signal};
    return {fmt::format("rank {} was killed by signal {} ({}).{}", rank, signal, strsignal(signal),
                        signal == SIGKILL ? " If nothing else did that, the machine ran out of memory." : "")};
  }

  const Supervision& supervision_;
  std::string& run_;
  std::vector<Child> children_;
  std::optional<Failure> death_, reported_;  // the first of each; a death is what the others then report
  bool has_passed_on_ = false;
  bool should_print_ = false;
};

}  // namespace

int supervise(const Supervision& supervision) {
  const StopSignals signals;
  std::string run;
  for (int64_t restarts = 0;; ++restarts) {
    auto attempt = std::make_unique<Attempt>(supervision, restarts, run);
    const Failure ending = attempt->wait();
    const bool should_print = attempt->should_print();
    attempt.reset();
    if (ending.message.empty()) return ending.status;
    if (!run.empty()) log::copy_to(fs::path(run) / "log.txt");
    if (restarts == supervision.max_restarts || ending.status == Failure::kBadInput || StopSignals::received() != 0) {
      if (!run.empty()) run::record_failure(run, ending.message);
      if (should_print) log::error(ending.message);
      return ending.status;
    }
    if (should_print)
      log::warn(fmt::format("{}{} Restart {} of {} begins.", ending.message, ending.message.ends_with('.') ? "" : ".",
                            restarts + 1, supervision.max_restarts));
  }
}

std::optional<Worker> Worker::adopt() {
  const std::optional<std::string> text = environment(kOrders);
  if (!text) return std::nullopt;
  const BigJson orders = parse_json(*text, kOrders);
  Worker worker{parse_integer(environment("HONE_RANK").value_or("")).value_or(0),
                orders.at("count"),
                orders.at("attempt"),
                orders.at("resume"),
                orders.at("job"),
                orders.at("port"),
                Socket(orders.at("listener").get<int>()),
                Socket(orders.at("link").get<int>())};
  unsetenv(kOrders);
  for (const Socket* each : {&worker.listener, &worker.link}) fcntl(each->descriptor(), F_SETFD, FD_CLOEXEC);
  return worker;
}

Launch Worker::place(const std::optional<Launch>& outer) const {
  Launch launch =
      outer && outer->size > 1
          ? *outer
          : Launch{.launcher = "trainer.processes", .local_size = 1, .host = kLoopback, .port = port, .job = job};
  launch.rank = launch.rank * count + index;
  launch.size *= count;
  launch.local_size *= count;
  link.send({{"rank", launch.rank}});
  return launch;
}

void Worker::report_run(const fs::path& folder) const { link.send({{"run", folder.string()}}); }

void Worker::report_failure(const Failure& failure, bool should_print) const {
  link.send({{"print", should_print}, {"failure", failure.message}, {"status", failure.status}});
}

void Worker::report_end() const { link.send({{"end", true}}); }

}  // namespace hone::group
