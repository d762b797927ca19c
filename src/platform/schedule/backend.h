// What runs the attempts of trials. All that it knows of one is in that attempt's folder, so it outlives this process.
#pragma once

#include <map>
#include <memory>
#include <vector>

#include "platform/schedule/job.h"

namespace hone::schedule {

struct Slot {
  std::string describe() const;

  std::string gpu;        // as CUDA_VISIBLE_DEVICES takes it; none for a slot of cores
  std::vector<int> cpus;  // none if it may use any
  int64_t threads = 1;
};

// One for each GPU, or else for each core. With `count`, that many share them.
std::vector<Slot> machine_slots(std::optional<int64_t> count, bool may_use_gpus);

struct Launch {
  std::vector<std::string> command;
  std::map<std::string, std::string> variables;  // all of its environment
  fs::path working_folder;
  std::string system_user;  // none for this process's own
  std::vector<Slot> slots;
  fs::path log;  // gets its output
  int64_t most_log_bytes;
  double grace;                   // seconds from SIGTERM to SIGKILL
  std::optional<ClusterJob> job;  // in place of slots
};

// What would take the log over `limit` bytes is left out, and the cut is marked.
void append_to_log(File& log, std::string_view text, int64_t limit);

struct Status {
  enum class Phase : uint8_t { unstarted, running, ended };  // the last, once every process of it is dead

  // Of its job on a cluster. These are stored by number.
  enum class Loss : uint8_t { none, preempted, timed_out, broken, refused };

  Phase phase;
  int exit_status = 0;
  std::string cause;       // of its end, as in "exited with status 3"
  bool was_asked = false;  // to stop, before it had ended
  Loss loss = Loss::none;
  std::string pending;  // why its job, which counts as running, has not started
};

inline constexpr const char* kBeingSubmitted = "its job is being submitted";

class Backend {
 public:
  virtual ~Backend() = default;

  virtual void start(const fs::path& attempt, const Launch& launch) = 0;
  virtual Status poll(const fs::path& attempt) = 0;
};

std::unique_ptr<Backend> make_local_backend();
std::unique_ptr<Backend> make_cluster_backend();
std::unique_ptr<Backend> make_backend();  // either, as each launch asks

void leave_request(const fs::path& attempt, bool at_once);  // to stop, whatever runs it; it may be repeated
int supervise(const fs::path& attempt);

}  // namespace hone::schedule
