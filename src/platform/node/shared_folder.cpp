// A node that sees the attempt's folder, and whose trial writes its run in place.
#include <fcntl.h>
#include <fmt/format.h>

#include "core/base/machine.h"
#include "platform/files/temporary_folder.h"
#include "platform/node/node.h"
#include "platform/schedule/attempt_files.h"
#include "platform/schedule/backend.h"

namespace hone::node {
namespace {

class SharedFolder : public Link {
 public:
  SharedFolder(fs::path attempt, const Json& launch, int64_t number)
      : attempt_(std::move(attempt)),
        log_(launch.at("log").get<std::string>()),
        most_log_bytes_(launch.at("most_log_bytes")),
        number_(number) {}

  schedule::Notes exchange(const schedule::Notes& own) override {
    if (!fs::exists(attempt_ / schedule::kLaunchFile)) throw Dismissed("the attempt is over.");
    schedule::Notes fresh = own;
    std::erase_if(fresh, [&](const auto& note) { return known_.contains(note.first); });
    schedule::add_notes(attempt_, fresh);
    known_.insert(fresh.begin(), fresh.end());  // the server may end the attempt on seeing them
    if (const std::string first = schedule::started_note(number_); fresh.contains(first)) known_.erase(first);
    return known_ = schedule::read_notes(attempt_, known_);
  }

  // On NFS, appending is safe only under a lock. A full disk costs these lines, and not the trial.
  void send_log(int64_t /*offset*/, const std::string& lines) override {
    try {
      File log(log_, O_WRONLY | O_APPEND);
      log.lock(/*wait=*/true);
      schedule::append_to_log(log, lines, most_log_bytes_);
    } catch (const std::system_error& error) {
      fmt::print(stderr, "hone: {}\n", error.what());
    }
  }

  void furnish(Json& launch) override {
    if (number_ == 0) launch["profile"] = fs::path(log_).replace_filename("profile.jsonl");
  }

  bool keep_up(bool /*has_ended*/) override { return true; }

 private:
  fs::path attempt_, log_;
  int64_t most_log_bytes_, number_;
  schedule::Notes known_;
};

}  // namespace

int run_on_shared_folder(const fs::path& attempt, int64_t number) {
  const fs::path file = attempt / schedule::kLaunchFile;
  const Json launch = parse_ordered_json(read_file(file, 1 << 26), file.string());
  const files::TemporaryFolder scratch("hone-");
  SharedFolder link(attempt, launch, number);
  return run_node(link, launch, number, host_name(), scratch.path());
}

}  // namespace hone::node
