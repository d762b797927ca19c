// Mirrors the runs and sweeps under a folder into a home of its own, for `hone ui`. It changes nothing in that folder.
// The home's trials are links to theirs. Any thread may call it.
#pragma once

#include <atomic>
#include <mutex>
#include <stop_token>

#include "core/base/stopwatch.h"
#include "platform/control/home.h"
#include "platform/control/trial.h"

namespace hone::control {

class FolderIndex {
 public:
  FolderIndex(const Home& home, fs::path folder, int64_t owner);

  const fs::path& folder() const { return folder_; }
  size_t scan();  // finds what is new, changed or gone, and returns how many runs and sweeps there are
  void read_curves(const std::stop_token& stop);  // of all trials, for a few seconds at most
  void catch_up(int64_t trial);                   // with that one's curves

 private:
  struct Entry {
    int64_t experiment = 0;
    Json began;         // tells it from an earlier one in the same place
    std::string stamp;  // of its files, as they were read
    bool is_running = false;
    Stopwatch since_probe;  // of its lock
  };
  struct Followed {
    Trial trial;
    std::optional<metrics::Goal> goal;
    int64_t experiment = 0;
    int64_t last_step = INT64_MAX;  // where the searcher stopped it. As on a server, later records do not count.
    bool is_plain = false;          // or else its sweep has its figures
    bool is_settled = false;        // it has ended, and all of it has been read
  };

  std::unique_lock<std::mutex> lock_politely();
  void refresh(const fs::path& place, bool is_sweep);
  void read_run(const fs::path& run, Entry& entry);
  void read_sweep(const fs::path& sweep, Entry& entry, bool may_be_gone);
  void store_experiment(Entry& entry, const Json& began, Json columns);
  Followed& store_trial(const Entry& entry, Json columns);
  void forget(Entry& entry);
  bool follow(Followed& followed);

  const Home& home_;
  fs::path folder_;
  int64_t owner_;
  std::unique_ptr<store::Database> database_ = home_.connect();
  std::mutex mutex_;
  std::atomic<int> waiting_{0};  // requests, which go before the work in the background
  std::map<fs::path, Entry> entries_;
  std::map<int64_t, Followed, std::greater<>> followed_;  // the newest first
};

}  // namespace hone::control
