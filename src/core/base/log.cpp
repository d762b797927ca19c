#include "core/base/log.h"

#include <fmt/chrono.h>
#include <fmt/format.h>
#include <sys/ioctl.h>
#include <unistd.h>

#include <algorithm>
#include <atomic>
#include <chrono>
#include <fstream>
#include <mutex>
#include <utility>

#include "core/base/compliance.h"
#include "core/base/process.h"

namespace hone::log {
namespace {

constexpr size_t kMostBacklogBytes = size_t{1} << 20;  // some processes never name a file

struct State {
  std::mutex mutex;
  std::ofstream file;
  std::string backlog;
  bool bar_shown = false;
};

std::atomic<bool> is_quiet{false};

State& state() {
  static State instance;
  return instance;
}

void to_stderr(std::string_view text) { static_cast<void>(std::fwrite(text.data(), 1, text.size(), stderr)); }

void write(std::string_view message, bool shown = true) {
  if (shown) clear_progress();
  State& s = state();
  const std::scoped_lock lock(s.mutex);
  if (shown) to_stderr(compliance::public_lines(fmt::format("{}\n", message)));
  const auto now = std::chrono::floor<std::chrono::seconds>(std::chrono::system_clock::now());
  if (s.backlog.size() < kMostBacklogBytes) s.backlog += fmt::format("{:%FT%TZ} {}\n", now, message);
  if (s.file.is_open()) s.file << compliance::public_lines(std::exchange(s.backlog, {})) << std::flush;
}

size_t terminal_width() {
  winsize size{};
  return ioctl(STDERR_FILENO, TIOCGWINSZ, &size) == 0 && size.ws_col > 0 ? size.ws_col : 80;
}

}  // namespace

void info(std::string_view message) {
  if (!is_quiet) write(message);
}
void fact(std::string_view name, std::string_view value) { info(fmt::format("{:<11} {}", name, value)); }
void warn(std::string_view message) { info(fmt::format("warning: {}", message)); }
void warn_always(std::string_view message) { write(fmt::format("warning: {}", message)); }
void error(std::string_view message) { write(fmt::format("error: {}", message)); }
void set_quiet(bool quiet) { is_quiet = quiet; }

void progress_line(std::string_view message) {
  if (!is_quiet) write(message, !is_terminal());
}

void result(std::string_view text) {
  if (is_quiet) return;
  clear_progress();
  if (std::fwrite(text.data(), 1, text.size(), stdout) != text.size() || std::fflush(stdout) != 0) {
    throw std::system_error(errno, std::generic_category(), "cannot write to standard output");
  }
}

void summary(std::string_view lines) { result(compliance::public_lines(lines)); }

void copy_to(const std::filesystem::path& file) {
  State& s = state();
  const std::scoped_lock lock(s.mutex);
  s.file = std::ofstream(file, std::ios::app);
  s.file << compliance::public_lines(std::exchange(s.backlog, {})) << std::flush;
}

// What is redrawn would have no prefix.
bool is_terminal() { return !compliance::is_on() && isatty(STDERR_FILENO) == 1 && environment("TERM") != "dumb"; }

void progress(std::string_view before, double fraction, std::string_view after) {
  if (is_quiet || !is_terminal()) return;
  const size_t width = terminal_width() - 1;  // a line that wraps cannot be redrawn
  const size_t text = before.size() + after.size() + 2;
  std::string line(before);
  if (width >= text + 5) {
    const size_t cells = std::min<size_t>(30, width - text);
    const auto full = static_cast<size_t>(std::clamp(fraction, 0.0, 1.0) * static_cast<double>(cells));
    line += fmt::format(" {:█<{}}{:░<{}} {}", "", full, "", cells - full, after);
  } else {
    line = fmt::format("{} {}", before, after).substr(0, width);
  }
  State& s = state();
  const std::scoped_lock lock(s.mutex);
  to_stderr(fmt::format("\r{}\033[K", line));
  s.bar_shown = true;
}

void clear_progress() {
  State& s = state();
  const std::scoped_lock lock(s.mutex);
  if (std::exchange(s.bar_shown, false)) to_stderr("\r\033[K");
}

}  // namespace hone::log
