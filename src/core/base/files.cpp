#include "core/base/files.h"

#include <fcntl.h>
#include <fmt/format.h>
#include <sys/file.h>
#include <sys/stat.h>
#include <unistd.h>

#include <algorithm>
#include <cstdio>
#include <utility>

#include "core/base/error.h"
#include "core/base/process.h"

namespace hone {
namespace {

void sync_folder_of(const fs::path& path) { sync_path(fs::absolute(path).parent_path()); }

}  // namespace

File::File(fs::path path, int flags, int mode)
    : path_(std::move(path)), descriptor_(open(path_.c_str(), flags | O_CLOEXEC, mode)) {
  if (descriptor_ < 0) fail("open");
}

File::File(File&& other) noexcept : path_(std::move(other.path_)), descriptor_(std::exchange(other.descriptor_, -1)) {}

File::~File() {
  if (descriptor_ >= 0) close(descriptor_);
}

void File::fail(std::string_view action) const {
  const int code = errno;
  throw std::system_error(code, std::generic_category(), fmt::format("cannot {} {}", action, path_.string()));
}

int64_t File::size() const {
  struct stat status{};
  if (fstat(descriptor_, &status) != 0) fail("inspect");
  return status.st_size;
}

size_t File::read_some(char* into, size_t size) {
  const ssize_t count = TEMP_FAILURE_RETRY(read(descriptor_, into, size));
  if (count < 0) fail("read");
  return count;
}

void File::read_at(int64_t offset, void* into, size_t size) const {
  for (size_t done = 0; done < size;) {
    const ssize_t count =
        TEMP_FAILURE_RETRY(pread(descriptor_, static_cast<char*>(into) + done, size - done, offset + done));
    if (count == 0) errno = ENODATA;
    if (count <= 0) fail("read");
    done += count;
  }
}

void File::write(std::string_view bytes) {
  while (!bytes.empty()) {
    const ssize_t count = TEMP_FAILURE_RETRY(::write(descriptor_, bytes.data(), bytes.size()));
    if (count < 0) fail("write");
    bytes.remove_prefix(count);
  }
}

void File::truncate(int64_t size) {
  if (ftruncate(descriptor_, size) != 0) fail("truncate");
}

void File::sync() {
  if (fsync(descriptor_) != 0 && errno != EINVAL) fail("write");
}

bool File::lock(bool wait) {
  // Some network file systems have no locks at all; work goes on without one there.
  return TEMP_FAILURE_RETRY(flock(descriptor_, LOCK_EX | (wait ? 0 : LOCK_NB))) == 0 || errno != EWOULDBLOCK;
}

std::string read_file(const fs::path& path, int64_t limit) try {
  File file(path, O_RDONLY);
  const auto check = [&](int64_t size) {
    if (size > limit)
      throw UserError(fmt::format("{} is larger than the limit of {} MiB.", path.string(), limit >> 20));
  };
  check(file.size());
  std::string contents;
  contents.reserve(file.size());
  char buffer[1 << 16];
  while (const size_t count = file.read_some(buffer, sizeof buffer)) {
    contents.append(buffer, count);
    check(std::ssize(contents));  // a pipe has no size
  }
  return contents;
} catch (const std::system_error& error) {
  throw UserError(fmt::format("{}: {}. Check the path.", path.string(), error.code().message()));
}

void refuse_newer_format(const fs::path& path) {
  throw UserError(fmt::format("{} was written by a newer Hone. Update this one.", path.string()));
}

void write_file_atomically(const fs::path& path, std::string_view contents) {
  write_file_atomically(path, [&](File& file) { file.write(contents); });
}

void write_file_atomically(const fs::path& path, const std::function<void(File&)>& write) {
  const fs::path staged = path.parent_path() / fmt::format(".{}.{}", path.filename().string(), gettid());
  try {
    File file(staged, O_WRONLY | O_CREAT | O_TRUNC);
    write(file);
    file.sync();
    fs::rename(staged, path);
  } catch (...) {
    std::error_code ignored;
    fs::remove(staged, ignored);
    throw;
  }
  sync_folder_of(path);
}

void replace_folder(const fs::path& staged, const fs::path& target) {
  fs::path old = staged;
  if (renameat2(AT_FDCWD, staged.c_str(), AT_FDCWD, target.c_str(), RENAME_EXCHANGE) != 0) {
    old += ".old";
    fs::remove_all(old);
    if (fs::exists(target)) fs::rename(target, old);
    fs::rename(staged, target);
  }
  sync_folder_of(target);
  fs::remove_all(old);
}

void write_folder_atomically(const fs::path& target, const std::function<void(const fs::path&)>& fill) {
  const fs::path staged = target.parent_path() / fmt::format(".{}.staged", target.filename().string());
  try {
    fs::remove_all(staged);
    fs::create_directories(staged);
    fill(staged);
    for (const fs::path& path : fs::recursive_directory_iterator(staged)) sync_path(path);
    sync_path(staged);
    replace_folder(staged, target);
  } catch (...) {
    std::error_code ignored;
    fs::remove_all(staged, ignored);
    throw;
  }
}

void sync_path(const fs::path& path) { File(path, O_RDONLY).sync(); }

fs::path absolute_path(const fs::path& path) { return fs::absolute(path).lexically_normal(); }

bool stays_inside(const std::string& relative) {
  const fs::path path(relative);
  return !path.empty() && path.is_relative() && relative.find('\0') == std::string::npos &&
         std::ranges::count(path, "..") == 0;
}

fs::path user_path(std::string_view text) {
  return text.starts_with("~/") ? home_folder() / text.substr(2) : fs::path(text);
}

}  // namespace hone
