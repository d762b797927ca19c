#include "core/base/process.h"

#include <fmt/format.h>

#include <algorithm>
#include <atomic>
#include <csignal>
#include <cstdlib>
#include <ctime>

#include "core/base/compliance.h"
#include "core/base/error.h"
#include "core/base/files.h"
#include "core/base/log.h"
#include "core/base/strings.h"

namespace hone {
namespace {

std::atomic<int> received_signal{0};
std::atomic<int64_t> received_at{0};  // milliseconds

// One request may arrive twice: timeout(1) signals both its child and its process group.
void on_stop_signal(int signal) {
  constexpr int64_t kSameRequestMilliseconds = 1000;
  timespec time{};
  clock_gettime(CLOCK_MONOTONIC, &time);
  const int64_t now = time.tv_sec * 1000 + time.tv_nsec / 1'000'000;
  if (int64_t never = 0; received_at.compare_exchange_strong(never, now)) {
    received_signal = signal;
  } else if (signal == SIGINT && now - received_at > kSameRequestMilliseconds) {
    static_cast<void>(std::signal(signal, SIG_DFL));
    static_cast<void>(std::raise(signal));
  }
}

}  // namespace

std::string_view version() { return HONE_VERSION; }

fs::path executable_path() { return fs::read_symlink("/proc/self/exe"); }

std::optional<std::string> environment(const char* name) {
  const char* value = std::getenv(name);
  if (value == nullptr || *value == '\0') return std::nullopt;
  return value;
}

bool environment_flag(const char* name) {
  const std::string value = lower(environment(name).value_or(""));
  return value == "1" || value == "true" || value == "yes" || value == "on";
}

fs::path home_folder() { return environment("HOME").value_or("."); }

fs::path user_cache_folder() { return user_path(environment("XDG_CACHE_HOME").value_or("~/.cache")); }

fs::path hone_cache_folder() { return user_path(environment("HONE_CACHE").value_or(user_cache_folder() / "hone")); }

std::vector<char*> pointers_to(std::vector<std::string>& words) {
  std::vector<char*> pointers(words.size() + 1);
  std::ranges::transform(words, pointers.begin(), [](std::string& word) { return word.data(); });
  return pointers;
}

Failure Failure::of(const std::exception& error) {
  if (dynamic_cast<const std::bad_alloc*>(&error) != nullptr)
    return {"out of memory. Lower trainer.micro_batch_tokens or data.max_length, or choose a smaller model."};
  const std::string message = compliance::without_paths(error.what());
  if (dynamic_cast<const UserError*>(&error) != nullptr) return {message, kBadInput};
  if (compliance::is_on() && dynamic_cast<const std::system_error*>(&error) == nullptr)
    return {fmt::format("a library has failed ({}). Its message may hold data, so logging.compliant keeps it back.",
                        typeid(error).name())};
  return {message.substr(0, message.find("\nException raised from"))};  // LibTorch appends a stack trace
}

int exit_status_of(const std::function<int()>& body) {
  try {
    return body();
  } catch (const std::exception& error) {
    const Failure failure = Failure::of(error);
    log::error(failure.message);
    return failure.status;
  }
}

StopSignals::StopSignals() {
  received_signal = 0;
  received_at = 0;
  for (const int signal : {SIGINT, SIGTERM, SIGUSR1}) previous_[signal] = std::signal(signal, on_stop_signal);
  // Ctrl-C also ends a `tee` that reads the messages, and that must not cost the model.
  previous_[SIGPIPE] = std::signal(SIGPIPE, SIG_IGN);
  previous_[SIGXFSZ] = std::signal(SIGXFSZ, SIG_IGN);  // so that a file size limit is an error like a full disk
}

StopSignals::~StopSignals() {
  for (const auto& [signal, handler] : previous_) static_cast<void>(std::signal(signal, handler));
}

int StopSignals::received() { return received_signal; }

}  // namespace hone
