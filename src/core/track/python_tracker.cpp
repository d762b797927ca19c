// Weights & Biases and ClearML have no public protocol, so side.py drives their own clients, in a process of its own.
#include <fcntl.h>
#include <fmt/format.h>
#include <poll.h>
#include <spawn.h>
#include <sys/resource.h>
#include <sys/socket.h>
#include <sys/wait.h>
#include <unistd.h>

#include <csignal>
#include <thread>

#include "core/base/error.h"
#include "core/base/process.h"
#include "core/base/stopwatch.h"
#include "core/base/strings.h"
#include "core/track/tracker.h"

namespace hone::track {

std::string side_source();  // CMake writes it, from side.py

namespace {

constexpr int kMissingClient = 3;  // side.py's exit status
constexpr int kSliceMilliseconds = 100;

std::string python() {
  const std::string given = environment("HONE_PYTHON").value_or("python3");
  return given.find('/') == std::string::npos ? given : absolute_path(user_path(given)).string();
}

// In a session of its own, so that Ctrl-C leaves it to finish the run. `channel` is its input and output.
pid_t spawn(std::vector<std::string> words, const fs::path& folder, int channel, const fs::path& log) {
  words.insert(words.begin(), {python(), "-c", side_source()});
  const std::vector<char*> argv = pointers_to(words);
  posix_spawn_file_actions_t actions;
  posix_spawn_file_actions_init(&actions);
  for (const int standard : {STDIN_FILENO, STDOUT_FILENO})
    posix_spawn_file_actions_adddup2(&actions, channel, standard);
  posix_spawn_file_actions_addopen(&actions, STDERR_FILENO, log.c_str(), O_WRONLY | O_CREAT | O_APPEND, 0666);
  posix_spawn_file_actions_addclosefrom_np(&actions, STDERR_FILENO + 1);
  posix_spawn_file_actions_addchdir_np(&actions, folder.c_str());
  posix_spawnattr_t attributes;
  posix_spawnattr_init(&attributes);
  posix_spawnattr_setflags(&attributes, POSIX_SPAWN_SETSID);
  pid_t child = 0;
  const int fault = posix_spawnp(&child, argv[0], &actions, &attributes, argv.data(), environ);
  posix_spawn_file_actions_destroy(&actions);
  posix_spawnattr_destroy(&attributes);
  if (fault != 0) throw std::system_error(fault, std::generic_category(), "cannot start " + words[0]);
  return child;
}

class PythonTracker : public Tracker {
 public:
  PythonTracker(std::string client, const Run& run, std::stop_token stop)
      : client_(std::move(client)), run_(run), stop_(std::move(stop)) {}
  PythonTracker(const PythonTracker&) = delete;
  PythonTracker& operator=(const PythonTracker&) = delete;

  // It gets a moment to close what it has open.
  ~PythonTracker() override {
    if (channel_ >= 0) close(channel_);
    if (child_ == 0) return;
    siginfo_t ended{};
    for (const Stopwatch clock;
         ended.si_pid == 0 && clock.seconds() < (stop_.stop_requested() && !has_finished_ ? 1 : 5);) {
      std::this_thread::sleep_for(std::chrono::milliseconds(10));
      waitid(P_PID, child_, &ended, WEXITED | WNOHANG | WNOWAIT);
    }
    kill(-child_, SIGKILL);  // with the client's helpers
    waitpid(child_, nullptr, 0);
  }

  Remote begin(const std::string& earlier_id) override {
    int ends[2];
    if (socketpair(AF_UNIX, SOCK_STREAM | SOCK_CLOEXEC, 0, ends) != 0)
      throw std::system_error(errno, std::generic_category(), "socketpair");
    channel_ = ends[0];
    {
      const std::unique_ptr<int, void (*)(int*)> theirs(&ends[1], [](int* end) { close(*end); });
      child_ = spawn({client_}, run_.folder / "trackers", ends[1], log());
    }
    setpriority(PRIO_PROCESS, child_, 5);
    const BigJson remote = ask({{"op", "begin"},
                                {"id", earlier_id.empty() ? Json() : Json(earlier_id)},
                                {"project", run_.options.project},
                                {"name", run_.name},
                                {"config", run_.config},
                                {"compliant", run_.options.compliant}});
    return {remote.at("id"), remote.value("url", BigJson()).is_string() ? remote["url"].get<std::string>() : ""};
  }

  void add(std::span<const Point> points) override {
    Json list = Json::array();
    for (const Point& point : points) list.push_back({point.name, point.step, json_number(point.value)});
    if (!list.empty()) ask({{"op", "log"}, {"points", list}});
  }

  void finish(const Ending& ending) override {
    ask({{"op", "finish"},
         {"status", ending.status},
         {"summary", ending.metrics},
         {"model", ending.model.empty() ? Json() : Json(ending.model)}});
    has_finished_ = true;
  }

 private:
  fs::path log() const { return run_.folder / "trackers" / (client_ + ".log"); }

  BigJson ask(const Json& request) const {
    std::string unsent = json_line(request), answer;
    while (!answer.ends_with('\n')) {
      if (stop_.stop_requested()) throw std::runtime_error("it was stopped");
      pollfd wanted{.fd = channel_, .events = static_cast<int16_t>(unsent.empty() ? POLLIN : POLLOUT)};
      if (poll(&wanted, 1, kSliceMilliseconds) != 1) continue;
      char piece[4096];
      const ssize_t count = unsent.empty() ? recv(channel_, piece, sizeof piece, MSG_DONTWAIT)
                                           : send(channel_, unsent.data(), unsent.size(), MSG_DONTWAIT | MSG_NOSIGNAL);
      if (count < 0 && (errno == EAGAIN || errno == EINTR)) continue;
      if (count <= 0) throw std::runtime_error(fmt::format("its client has ended. {} may say why.", log().string()));
      unsent.empty() ? answer.append(piece, count) : unsent.erase(0, count);
    }
    BigJson reply = parse_json(answer, "its client's answer");
    if (reply.contains("error")) throw std::runtime_error(reply["error"].get<std::string>());
    return reply;
  }

  std::string client_;
  const Run& run_;
  std::stop_token stop_;
  int channel_ = -1;
  pid_t child_ = 0;
  bool has_finished_ = false;
};

}  // namespace

void check_python_client(const std::string& client) {
  const std::string remedy =
      fmt::format("Run `{} -m pip install {}`, or set HONE_PYTHON to a Python that has it.", python(), client);
  const File nothing("/dev/null", O_RDWR);
  int status = 0;
  try {
    waitpid(spawn({client, "--check"}, "/", nothing.descriptor(), nothing.path()), &status, 0);
  } catch (const std::system_error& error) {
    throw UserError(
        fmt::format("logging.{} needs Python, and Hone {}. Install Python. {}", client, error.what(), remedy));
  }
  if (status == 0) return;
  const bool is_missing = WIFEXITED(status) && WEXITSTATUS(status) == kMissingClient;
  throw UserError(fmt::format("logging.{0} needs the package {0}{1}. {2}", client,
                              is_missing ? "" : " and Python 3.9 or later", remedy));
}

std::unique_ptr<Tracker> make_python_tracker(const std::string& client, const Run& run, std::stop_token stop) {
  return std::make_unique<PythonTracker>(client, run, std::move(stop));
}

}  // namespace hone::track
