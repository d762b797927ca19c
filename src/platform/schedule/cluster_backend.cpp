// Attempts as jobs of a cluster. A scheduler can be slow to answer, so a thread of its own does all the asking.
#include <fcntl.h>
#include <fmt/format.h>

#include <future>
#include <mutex>
#include <ranges>
#include <set>
#include <thread>

#include "core/base/error.h"
#include "core/base/log.h"
#include "core/base/stopwatch.h"
#include "core/base/strings.h"
#include "platform/files/confined.h"
#include "platform/schedule/attempt_files.h"
#include "platform/schedule/cluster.h"
#include "platform/schedule/job_ending.h"

namespace hone::schedule {
namespace {

constexpr double kFenceSeconds = 10;  // for a node that may still be alive to see the kill file
constexpr double kLongestPause = 15;

void write_private(const fs::path& file, const Json& value) {
  File staged(file.string() + ".staged", O_WRONLY | O_CREAT | O_TRUNC, 0600);
  staged.write(json_line(value));
  staged.sync();
  fs::rename(staged.path(), file);
  sync_path(file.parent_path());
}

// Longer each time.
class Pause {
 public:
  bool is_over() const { return clock_.seconds() >= seconds_; }
  void again() { std::tie(clock_, seconds_) = std::tuple(Stopwatch(), std::clamp(seconds_ * 1.5, 0.5, kLongestPause)); }
  void end() { seconds_ = 0; }

 private:
  Stopwatch clock_;
  double seconds_ = 0;
};

struct Watched {
  Json job;
  Notes notes;
  std::optional<JobState> state;  // as last listed
  std::string fault;              // of the last call that failed
  Pause until_listing, until_retry;
  bool is_cancelled = false;
  std::optional<Stopwatch> killed, fenced, exited;
};

class ClusterBackend : public Backend {
 public:
  ClusterBackend() {
    clusters_["slurm"] = make_slurm();
    clusters_["pbs"] = make_pbs();
    clusters_["kubernetes"] = make_kubernetes();
  }

  void start(const fs::path& attempt, const Launch& launch) override {
    if (!launch.job) throw std::logic_error("a launch on a cluster has no job.");
    const ClusterJob& job = *launch.job;
    fs::permissions(attempt, static_cast<fs::perms>(0755));
    if (fs::create_directory(attempt / kNotesFolder)) {
      fs::permissions(attempt / kNotesFolder, fs::perms::owner_all);
      hand_over(attempt / kNotesFolder, launch.system_user);
    }
    Json record = {{"backend", job.pool.backend}, {"name", job.name},
                   {"nodes", job.nodes},          {"log", launch.log},
                   {"user", launch.system_user},  {"most_log_bytes", launch.most_log_bytes}};
    record.update(clusters_.at(job.pool.backend)->describe(attempt, launch, job));
    if (!job.preparation.empty())
      record["preparation"] = {{"key", job.preparation_key},
                               {"words", job.preparation},
                               {"variables", launch.variables},
                               {"folder", launch.working_folder}};
    write_private(attempt / kJobFile, record);
    poll(attempt);
  }

  Status poll(const fs::path& attempt) override {
    const std::scoped_lock lock(mutex_);
    if (fs::exists(attempt / kExitFile)) return read_ending(attempt);
    if (!thread_.joinable()) thread_ = std::jthread([this](const std::stop_token& stop) { work(stop); });
    if (!pending_.contains(attempt)) {
      const int64_t nodes = read_json_object(attempt / kJobFile).at("nodes");
      pending_[attempt] = count_notes(read_notes(attempt), started_note, nodes) < nodes ? kBeingSubmitted : "";
    }
    return {.phase = Status::Phase::running, .pending = pending_[attempt]};
  }

 private:
  Cluster& cluster_of(const Json& job) { return *clusters_.at(job["backend"]); }

  std::string title_of(const Json& job) {
    return fmt::format("{} job {}", cluster_of(job).title(), job.value("id", job["name"].get<std::string>()));
  }

  void work(const std::stop_token& stop) {
    for (const std::unique_ptr<Cluster>& cluster : clusters_ | std::views::values) cluster->stop = stop;
    for (; !stop.stop_requested(); std::this_thread::sleep_for(std::chrono::milliseconds(200))) {
      list_jobs();
      std::unique_lock lock(mutex_);
      const auto attempts = pending_ | std::views::keys;
      const std::vector<fs::path> all(attempts.begin(), attempts.end());
      lock.unlock();
      for (const fs::path& attempt : all) {
        if (stop.stop_requested()) return;
        const std::optional<std::string> pending = tend(attempt, watched_[attempt], stop);
        if (!pending) watched_.erase(attempt);
        const std::scoped_lock held(mutex_);
        pending ? static_cast<void>(pending_[attempt] = *pending) : static_cast<void>(pending_.erase(attempt));
      }
    }
  }

  void complain(Watched& watched, const std::string& fault) {
    watched.fault = fault;
    if (std::exchange(last_fault_, fault) != fault) log::warn(fault + ". It will be tried again.");
  }

  // Before the notes are read, so that those of a job that has ended are all there.
  void list_jobs() {
    std::map<std::string, std::vector<Watched*>> sites;
    for (Watched& each : watched_ | std::views::values) {
      if (each.job.contains("id")) sites[each.job["backend"].dump() + each.job["site"].dump()].push_back(&each);
    }
    for (const std::vector<Watched*>& site : sites | std::views::values) {
      if (std::ranges::none_of(site, [](const Watched* each) { return each->until_listing.is_over(); })) continue;
      std::vector<Json> jobs;
      jobs.reserve(site.size());
      for (const Watched* each : site) jobs.push_back(each->job);
      try {
        std::map<std::string, JobState> states = cluster_of(jobs[0]).list(jobs);
        for (Watched* each : site) std::tie(each->state, each->fault) = std::tuple(states[each->job["name"]], "");
      } catch (const std::exception& error) {
        for (Watched* each : site) complain(*each, error.what());
      }
      for (Watched* each : site) each->until_listing.again();
    }
  }

  // Returns why it waits, which is empty while it runs; or nothing once it has ended.
  std::optional<std::string> tend(const fs::path& attempt, Watched& watched, const std::stop_token& stop) {
    try {
      if (!fs::exists(attempt / kJobFile)) return std::nullopt;
      if (watched.job.is_null())
        watched.job = parse_ordered_json(read_file(attempt / kJobFile, 1 << 26), (attempt / kJobFile).string());
      const size_t known = watched.notes.size();
      watched.notes = read_notes(attempt, watched.notes);
      if (watched.notes.size() > known) watched.until_listing.end();
      if (watched.until_retry.is_over()) {
        if (const std::optional<Status> ending = advance(attempt, watched, stop)) {
          finish(attempt, watched, *ending);
          return std::nullopt;
        }
      }
    } catch (const std::exception& error) {
      if (!stop.stop_requested()) complain(watched, error.what());
      watched.until_retry.again();
    }
    return why_pending(watched);
  }

  std::string why_pending(const Watched& watched) {
    if (watched.job.is_null()) return watched.fault;
    const int64_t nodes = watched.job["nodes"], started = count_notes(watched.notes, started_note, nodes);
    if (started == nodes) return "";
    if (!watched.fault.empty()) return watched.fault;
    if (watched.job.contains("preparation")) return "its model and data are being downloaded";
    if (!watched.state) return kBeingSubmitted;
    if (watched.state->phase == JobState::Phase::waiting)
      return fmt::format("{} is pending: {}", title_of(watched.job), watched.state->words);
    return fmt::format("{} has started on {} of {}", title_of(watched.job), started, count_of(nodes, "node"));
  }

  std::optional<Status> advance(const fs::path& attempt, Watched& watched, const std::stop_token& stop) {
    const Notes& notes = watched.notes;
    const int64_t nodes = watched.job["nodes"];
    const int64_t started = count_notes(notes, started_note, nodes), exited = count_notes(notes, exit_note, nodes);
    const bool is_stopped = notes.contains(kStopFile) || notes.contains(kKillFile);
    if (!watched.job.contains("id") && !is_stopped && started == 0) return submit(attempt, watched, stop);
    if (!watched.job.contains("id") && started > 0) submit(attempt, watched, stop);  // finds it
    if (notes.contains(kKillFile) && !watched.killed) watched.killed.emplace();

    const bool is_gone =
        !watched.job.contains("id") || (watched.state && watched.state->phase == JobState::Phase::ended);
    const bool is_idle = started < nodes && (is_stopped || notes.contains(kFailedNote));
    const bool is_deaf = watched.killed && watched.killed->seconds() > kFenceSeconds && exited < nodes;
    if ((is_idle || is_deaf) && !watched.is_cancelled && watched.job.contains("tried")) {
      cluster_of(watched.job).cancel(watched.job);
      watched.is_cancelled = true;
      watched.until_listing.end();
    }
    if (exited == nodes && !is_gone) {  // after a signal, the cluster has yet to say why
      if (!watched.exited) watched.exited.emplace();
      if (notes.contains(kInterruptedNote) && watched.exited->seconds() < 3 * kLongestPause) return std::nullopt;
    } else if (!is_gone) {
      return std::nullopt;
    }
    if (exited < started) {
      if (!watched.fenced) watched.fenced.emplace();
      leave_request(attempt, /*at_once=*/true);
      if (watched.fenced->seconds() < kFenceSeconds) return std::nullopt;
    }
    return ending_of(notes, nodes, watched.is_cancelled ? JobState() : watched.state.value_or(JobState()),
                     title_of(watched.job));
  }

  // One at a time. Its failure is left for the trial to meet and explain.
  bool is_prepared(const Json& job, const std::stop_token& stop) {
    if (preparing_.valid() && preparing_.wait_for(std::chrono::seconds(0)) == std::future_status::ready)
      prepared_.insert(preparing_.get());
    const Json& own = job["preparation"];
    if (!prepared_.contains(own["key"]) && !preparing_.valid()) {
      const Invocation invocation{own["words"], own["variables"], "", job["user"], own["folder"].get<std::string>()};
      preparing_ = std::async(std::launch::async, [invocation, stop, key = own["key"].get<std::string>()] {
        if (const Outcome outcome = run(invocation, stop); outcome.status != 0 && !stop.stop_requested())
          log::warn("could not download what a trial needs: " + outcome.complaint());
        return key;
      });
    }
    return prepared_.contains(own["key"]);
  }

  std::optional<Status> submit(const fs::path& attempt, Watched& watched, const std::stop_token& stop) {
    Json& job = watched.job;
    if (job.contains("preparation") && !is_prepared(job, stop)) return std::nullopt;
    job.erase("preparation");
    const bool was_tried = job.contains("tried");
    job["tried"] = true;
    if (!was_tried) write_private(attempt / kJobFile, job);
    try {
      const std::string id = cluster_of(job).submit(job, was_tried);
      job["id"] = id;
    } catch (const UserError& error) {
      return Status{.phase = Status::Phase::ended,
                    .exit_status = 2,
                    .cause = fmt::format("was refused by {} ({})", cluster_of(job).title(), error.what()),
                    .loss = Status::Loss::refused};
    }
    job.erase("submission");
    write_private(attempt / kJobFile, job);
    watched.fault.clear();
    watched.until_listing.again();
    return std::nullopt;
  }

  void finish(const fs::path& attempt, Watched& watched, const Status& ending) {
    Json& job = watched.job;
    fs::remove(attempt / kLaunchFile);  // it holds secrets, and a job that starts late finds nothing to run
    if (job.contains("tried")) cluster_of(job).clear_away(job);
    if (count_notes(watched.notes, exit_note, job["nodes"]) < job["nodes"]) {
      File log(job["log"].get<std::string>(), O_WRONLY | O_APPEND);
      append_to_log(log, files::read_inside(attempt / kNotesFolder, kJobLog, 1 << 20).value_or(""),
                    job["most_log_bytes"]);
    }
    for (const char* key : {"submission", "preparation"}) job.erase(key);
    write_private(attempt / kJobFile, job);
    write_ending(attempt, ending);
  }

  std::map<std::string, std::unique_ptr<Cluster>> clusters_;
  std::mutex mutex_;
  std::map<fs::path, std::string> pending_;  // of all attempts under way

  // The thread's own.
  std::map<fs::path, Watched> watched_;
  std::set<std::string> prepared_;
  std::future<std::string> preparing_;
  std::string last_fault_;
  std::jthread thread_;
};

}  // namespace

std::unique_ptr<Backend> make_cluster_backend() { return std::make_unique<ClusterBackend>(); }

}  // namespace hone::schedule
