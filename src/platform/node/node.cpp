#include "platform/node/node.h"

#include <fcntl.h>
#include <fmt/format.h>

#include <future>
#include <thread>

#include "core/base/error.h"
#include "core/base/process.h"
#include "core/base/stopwatch.h"
#include "core/base/strings.h"
#include "core/group/socket.h"
#include "platform/files/confined.h"
#include "platform/schedule/attempt_files.h"
#include "platform/schedule/backend.h"
#include "platform/store/tokens.h"

namespace hone::node {
namespace {

using namespace std::chrono_literals;
using schedule::Notes;

constexpr double kGraceAfterFailure = 30;
constexpr int64_t kLogPieceBytes = 1 << 20;
constexpr const char* kOwnLog = "log.txt";

// With these, Hone's trainer and Lightning would take each node for one rank of srun's.
constexpr std::string_view kTaskVariables =
    "SLURM_PROCID SLURM_LOCALID SLURM_NTASKS SLURM_NPROCS SLURM_NTASKS_PER_NODE SLURM_STEP_NUM_TASKS PMI_RANK PMI_SIZE "
    "RANK LOCAL_RANK WORLD_SIZE";

Json ending_note(int status, const std::string& cause, bool was_asked) {
  return {{"status", status}, {"cause", shorten(cause, 900)}, {"was_asked", was_asked}};
}

class Node {
 public:
  Node(Link& link, Json launch, int64_t number, fs::path scratch)
      : link_(link),
        launch_(std::move(launch)),
        number_(number),
        nodes_(launch_.at("nodes")),
        scratch_(std::move(scratch)),
        log_(scratch_ / kOwnLog, O_RDWR | O_CREAT, 0600) {}

  void run(const std::string& address) {
    const std::string name = schedule::started_note(number_);
    own_[name] = json_line(
        {{"id", store::random_hex()}, {"host", address}, {"port", group::Socket::listen(/*on_loopback=*/true).port()}});
    wait_until([&] { return all_.contains(name); });
    if (all_[name] != own_[name]) throw Dismissed("another process has taken this node's place.");
    Json ending;
    try {
      wait_until([&] { return must_stop() || (is_furnished() && count(schedule::started_note) == nodes_); });
      ending = must_stop() ? ending_note(1, "was stopped before it began", true) : supervise();
      wait_until([&] { return all_.contains(schedule::kKillFile) || succeeds([&] { return link_.keep_up(true); }); });
    } catch (const UserError& error) {
      say(scratch_, error.what());
      ending = ending_note(1, fmt::format("could not get or keep its files ({})", error.what()), false);
      own_[schedule::kFailedNote];
    }
    wait_until([&] { return succeeds([&] { return forward_log(/*is_last=*/true); }); });
    own_[schedule::exit_note(number_)] = json_line(ending);
    wait_until([&] { return all_.contains(schedule::exit_note(number_)); });
  }

 private:
  int64_t count(std::string (*name_of)(int64_t)) const { return schedule::count_notes(all_, name_of, nodes_); }

  bool must_stop() const {
    return StopSignals::received() != 0 ||
           std::ranges::any_of(std::array{schedule::kStopFile, schedule::kKillFile, schedule::kFailedNote,
                                          schedule::kInterruptedNote, schedule::kLimitNote},
                               [&](const char* name) { return all_.contains(name); });
  }

  bool is_furnished() {
    is_furnished_ = is_furnished_ || succeeds([&] { return link_.furnish(launch_), true; });
    return is_furnished_;
  }

  bool succeeds(const std::function<bool()>& call) {
    try {
      return call();
    } catch (const Dismissed&) {
      throw;
    } catch (const UserError&) {
      throw;
    } catch (const std::exception& error) {
      if (std::exchange(last_fault_, error.what()) != error.what()) fmt::print(stderr, "hone: {}\n", last_fault_);
      return false;
    }
  }

  void talk() {
    if (StopSignals::received() != 0) own_[schedule::kInterruptedNote];
    succeeds([&] {
      all_ = link_.exchange(own_);
      return forward_log(/*is_last=*/false);
    });
  }

  // A short wait is answered quickly, and a long one costs the server and the file system little.
  static std::chrono::duration<double> pause_after(const Stopwatch& clock) {
    return std::chrono::duration<double>(std::clamp(clock.seconds() / 50, 0.2, 2.0));
  }

  void wait_until(const std::function<bool()>& is_done) {
    const Stopwatch clock;
    for (talk(); !is_done(); talk()) std::this_thread::sleep_for(pause_after(clock));
  }

  // Whole lines, so that the nodes' do not mix. Returns whether all has gone.
  bool forward_log(bool is_last) {
    for (int pieces = 0; pieces < 8 && (!outbox_.empty() || fill_outbox(is_last)); ++pieces) {
      link_.send_log(log_taken_, outbox_);
      outbox_.clear();
    }
    return log_taken_ == log_.size() && outbox_.empty();
  }

  bool fill_outbox(bool is_last) {
    std::string piece = files::bytes_at(log_, log_taken_, kLogPieceBytes);
    const size_t whole = piece.find_last_of(nodes_ == 1 ? "\r\n" : "\n") + 1;
    if (whole > 0 || (!is_last && std::ssize(piece) < kLogPieceBytes)) piece.resize(whole);
    log_taken_ += std::ssize(piece);
    if (nodes_ == 1) outbox_ = piece;
    for (std::string_view rest = piece; nodes_ > 1 && !rest.empty();)
      outbox_ += fmt::format("{}{}\n", number_ > 0 ? fmt::format("[node {}] ", number_) : "", take_line(rest));
    return !outbox_.empty();
  }

  void add_meeting(Json& variables) const {
    const BigJson first = parse_json(all_.at(schedule::started_note(0)), "the first node's note");
    const std::string size = std::to_string(nodes_), rank = std::to_string(number_), port = first.at("port").dump();
    const std::string host = nodes_ > 1 ? first.at("host").get<std::string>() : group::kLoopback;
    variables.update({{"HONE_NODES", size}, {"HONE_NODE_RANK", rank}});
    if (nodes_ == 1 && launch_["slots"] <= 1) return;
    variables.update({{"MASTER_ADDR", host}, {"MASTER_PORT", port}});
    variables.update(launch_["is_built_in"] ? Json{{"RANK", rank}, {"WORLD_SIZE", size}}
                                            : Json{{"PET_MASTER_ADDR", host},
                                                   {"PET_MASTER_PORT", port},
                                                   {"PET_NNODES", size},
                                                   {"PET_NODE_RANK", rank},
                                                   {"PET_NPROC_PER_NODE", launch_["slots"].dump()}});
  }

  schedule::Invocation supervisor() {
    schedule::Invocation invocation{.words = {executable_path(), std::string(schedule::kSuperviseFlag), scratch_},
                                    .orphan_signal = SIGQUIT};
    for (const std::string_view name : split(kTaskVariables, " ")) invocation.variables.erase(std::string(name));
    for (const std::string name : launch_.value("unset", Json::array())) invocation.variables.erase(name);
    Json& variables = launch_["variables"];
    add_meeting(variables);
    if (!launch_["is_built_in"]) {
      const std::string path = variables.value("PYTHONPATH", environment("PYTHONPATH").value_or(""));
      variables["PYTHONPATH"] = (schedule::share_folder() / "python").string() + (path.empty() ? "" : ":") + path;
    }
    launch_.update({{"log", log_.path()}, {"user", ""}, {"cpus", Json::array()}});
    launch_.erase("luggage");
    File(scratch_ / schedule::kLaunchFile, O_WRONLY | O_CREAT | O_TRUNC, 0600).write(json_line(launch_));
    return invocation;
  }

  Json supervise() {
    std::future<schedule::Outcome> running =
        std::async(std::launch::async, [invocation = supervisor()] { return schedule::run(invocation); });
    try {
      const Stopwatch clock;
      for (std::optional<Stopwatch> failed; running.wait_for(pause_after(clock)) != std::future_status::ready;) {
        if (must_stop()) schedule::leave_request(scratch_, /*at_once=*/false);
        if (!failed && all_.contains(schedule::kFailedNote)) failed.emplace();
        if (all_.contains(schedule::kKillFile) || (failed && failed->seconds() > kGraceAfterFailure))
          schedule::leave_request(scratch_, /*at_once=*/true);
        talk();
        succeeds([&] { return link_.keep_up(/*has_ended=*/false); });
      }
    } catch (...) {
      schedule::leave_request(scratch_, /*at_once=*/true);
      throw;
    }
    std::this_thread::sleep_for(100ms);  // a signal for all processes may have reached the trial first
    const fs::path file = scratch_ / schedule::kExitFile;
    Json ending = fs::exists(file) ? Json(read_json_object(file)) : ending_note(1, "lost its supervisor", false);
    if (StopSignals::received() != 0) ending["was_asked"] = true;
    if (ending["status"] != 0 && !ending["was_asked"]) own_[schedule::kFailedNote];
    return ending;
  }

  const StopSignals signals_;
  Link& link_;
  Json launch_;
  int64_t number_, nodes_;
  fs::path scratch_;
  File log_;
  int64_t log_taken_ = 0;
  std::string outbox_, last_fault_;
  Notes own_, all_;
  bool is_furnished_ = false;
};

}  // namespace

int run_node(Link& link, Json launch, int64_t number, const std::string& address, const fs::path& scratch) {
  Node(link, std::move(launch), number, scratch).run(address);
  return 0;
}

void say(const fs::path& scratch, std::string_view message) {
  File(scratch / kOwnLog, O_WRONLY | O_APPEND).write(fmt::format("[hone: {}]\n", message));
}

std::optional<int> run_hidden(const std::vector<std::string>& words) {
  const auto is = [&](std::string_view flag, size_t operands) {
    return words.size() == operands + 1 && words[0] == flag;
  };
  if (is(schedule::kSuperviseFlag, 1)) return schedule::supervise(words[1]);
  if (is(schedule::kNodeFlag, 2)) return run_on_shared_folder(words[1], parse_integer(words[2]).value_or(0));
  if (is(schedule::kPodFlag, 2)) return run_in_pod(words[1], words[2]);
  if (is(schedule::kLendFlag, 1)) return lend_programs(words[1]);
  return std::nullopt;
}

}  // namespace hone::node
