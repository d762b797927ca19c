#include "platform/node/file_mirror.h"

#include <fmt/format.h>

#include "core/base/error.h"
#include "core/base/strings.h"
#include "platform/control/run_files.h"
#include "platform/files/confined.h"

namespace hone::node {
namespace {

constexpr size_t kMostMirrored = 1000;
constexpr int64_t kMostMirroredBytes = 256 << 20;
constexpr int64_t kMirrorPieceBytes = 8 << 20;

bool only_grows(const std::string& path) {
  return path.ends_with(".jsonl") || path.ends_with(".log") || path == "log.txt" ||
         path.find("tfevents") != std::string::npos;
}

std::string tail_before(const File& file, int64_t end) {
  return files::bytes_at(file, std::max<int64_t>(0, end - 256), std::min<int64_t>(end, 256));
}

std::string version_of(const File& file) { return files::stamp_of(files::path_of(file)); }

}  // namespace

FileMirror::FileMirror(const PodClient& client, fs::path run, std::function<void(std::string_view)> warn)
    : client_(client),
      run_(std::move(run)),
      warn_(std::move(warn)),
      attempt_(control::run_state(run_).value("attempt", Json())) {
  for (const auto& [path, file] : open_files())
    sent_[path] = {file.size(), version_of(file), tail_before(file, file.size())};
}

void FileMirror::leave_out(const std::string& path, const std::string& reason) {
  if (left_out_.insert(path).second && left_out_.size() <= 20)
    warn_(fmt::format("{} does not reach the server: {}", printable(path, 200), reason));
}

// Those that may have changed.
std::map<std::string, File> FileMirror::open_files() {
  const auto is_small = [&](const std::string& path, bool /*is_folder*/) {
    return path != "checkpoints" && path != "model" && !fs::path(path).filename().string().starts_with('.') &&
           !left_out_.contains(path);
  };
  std::vector<files::Entry> entries = files::list_inside(run_, ".", is_small);
  std::ranges::stable_sort(entries, {}, [](const files::Entry& entry) { return entry.path != "metrics.jsonl"; });
  std::map<std::string, File> changed;
  for (const files::Entry& entry : entries) {
    if (entry.size > kMostMirroredBytes && entry.path != "metrics.jsonl") {
      leave_out(entry.path, "it is over 256 MiB");
    } else if (!sent_.contains(entry.path) && sent_.size() >= kMostMirrored && entry.path != "metrics.jsonl") {
      leave_out(entry.path, "the run has over 1,000 files");
    } else if (std::optional<File> file = files::open_inside(run_, entry.path);
               file && sent_[entry.path].version != version_of(*file)) {
      changed.emplace(entry.path, std::move(*file));
    }
  }
  return changed;
}

void FileMirror::send(const std::string& path, std::optional<int64_t> offset, std::string bytes) {
  try {
    client_.send("PUT",
                 fmt::format("/file?path={}{}", http::escape(path), offset ? fmt::format("&offset={}", *offset) : ""),
                 PodClient::bytes_of(std::move(bytes)));
  } catch (const UserError& error) {
    if (offset && sent_[path].size > 0) {  // the server has lost its end
      sent_[path] = {};
      throw std::runtime_error(error.what());
    }
    leave_out(path, error.what());
  }
}

void FileMirror::send_rest(const std::string& path, const File& file, Sent& sent) {
  const std::string version = version_of(file);
  for (bool is_first = sent.version.empty(); !left_out_.contains(path); is_first = false) {
    const std::string piece = files::bytes_at(file, sent.size, kMirrorPieceBytes);
    if (piece.empty() && !is_first) break;
    send(path, sent.size, piece);
    sent.size += std::ssize(piece);
    sent.tail += piece.substr(piece.size() - std::min<size_t>(piece.size(), 256));
    sent.tail.erase(0, sent.tail.size() - std::min<size_t>(sent.tail.size(), 256));
    if (std::ssize(piece) < kMirrorPieceBytes) break;
  }
  sent.version = version;
}

// A resumed run cuts its files back, and raises its attempt. The server must have the cut first, and the new lines
// last.
void FileMirror::send_changes() {
  const Json attempt = control::run_state(run_).value("attempt", Json());
  if (attempt != attempt_ && !attempt_.is_null() && sent_.contains("metrics.jsonl"))
    sent_["metrics.jsonl"] = {sent_["metrics.jsonl"].size, "cut", "cut"};
  attempt_ = attempt;
  const std::map<std::string, File> changed = open_files();
  for (const auto& [path, file] : changed) {
    if (Sent& sent = sent_[path]; only_grows(path) && tail_before(file, sent.size) != sent.tail) {
      send(path, 0, "");
      sent = {};
    }
  }
  for (const auto& [path, file] : changed) {
    if (only_grows(path)) continue;
    Sent& sent = sent_[path] = {};
    if (file.size() > kMirrorPieceBytes) {
      send_rest(path, file, sent);
      continue;
    }
    const std::string version = version_of(file);
    send(path, std::nullopt, files::bytes_at(file, 0, kMirrorPieceBytes));
    sent.version = version;
  }
  for (const auto& [path, file] : changed) {
    if (only_grows(path)) send_rest(path, file, sent_[path]);
  }
}

}  // namespace hone::node
