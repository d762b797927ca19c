#include "platform/schedule/backend.h"

#include <fcntl.h>
#include <fmt/format.h>

#include "core/base/strings.h"
#include "platform/schedule/attempt_files.h"

namespace hone::schedule {
namespace {

// An attempt's folder says which it belongs to.
class EitherBackend : public Backend {
 public:
  void start(const fs::path& attempt, const Launch& launch) override {
    (launch.job ? cluster_ : local_)->start(attempt, launch);
  }
  Status poll(const fs::path& attempt) override {
    return (fs::exists(attempt / kJobFile) ? cluster_ : local_)->poll(attempt);
  }

 private:
  std::unique_ptr<Backend> local_ = make_local_backend();
  std::unique_ptr<Backend> cluster_ = make_cluster_backend();
};

}  // namespace

void append_to_log(File& log, std::string_view text, int64_t limit) {
  const int64_t room = limit - log.size();
  if (room >= 0) log.write(text.substr(0, room));
  if (room >= 0 && std::ssize(text) > room)
    log.write(fmt::format("\n[hone: the log is cut here, at {} bytes]\n", with_commas(limit)));
}

std::unique_ptr<Backend> make_backend() { return std::make_unique<EitherBackend>(); }

void leave_request(const fs::path& attempt, bool at_once) {
  const fs::path file = attempt / (at_once ? kKillFile : kStopFile);
  if (fs::exists(attempt) && !fs::exists(file)) static_cast<void>(File(file, O_WRONLY | O_CREAT, 0600));
}

}  // namespace hone::schedule
