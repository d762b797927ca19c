#include "platform/files/confined.h"

#include <fcntl.h>
#include <fmt/format.h>
#include <sys/stat.h>
#include <unistd.h>

#include <algorithm>

#include "core/base/error.h"
#include "core/base/strings.h"

namespace hone::files {
namespace {

void walk(const File& folder, const std::string& prefix, const Filter& takes, int depth, std::vector<Entry>& found) {
  for (const fs::directory_entry& item : fs::directory_iterator(path_of(folder))) {
    const std::string name = item.path().filename();
    struct stat status{};
    if (fstatat(folder.descriptor(), name.c_str(), &status, AT_SYMLINK_NOFOLLOW) != 0) continue;
    if (takes && !takes(prefix + name, S_ISDIR(status.st_mode))) continue;
    if (S_ISREG(status.st_mode)) found.push_back({prefix + name, status.st_size, (status.st_mode & S_IXUSR) != 0});
    if (std::ssize(found) > kMostFiles || depth > kDeepest)
      throw UserError(fmt::format("a folder may hold {} files, {} levels deep.", with_commas(kMostFiles), kDeepest));
    if (!S_ISDIR(status.st_mode)) continue;
    if (const std::optional<File> inner = open_inside(path_of(folder), name, /*is_folder=*/true))
      walk(*inner, prefix + name + "/", takes, depth + 1, found);
  }
}

}  // namespace

fs::path path_of(const File& file) { return fmt::format("/proc/self/fd/{}", file.descriptor()); }

std::string bytes_at(const File& file, int64_t offset, int64_t most) {
  std::string bytes(std::clamp<int64_t>(file.size() - offset, 0, most), '\0');
  for (int64_t done = 0; done < std::ssize(bytes);) {
    const ssize_t count =
        TEMP_FAILURE_RETRY(pread(file.descriptor(), &bytes[done], bytes.size() - done, offset + done));
    if (count < 0) throw std::system_error(errno, std::generic_category(), "cannot read " + file.path().string());
    if (count == 0) bytes.resize(done);
    done += count;
  }
  return bytes;
}

std::string stamp_of(const fs::path& file) {
  struct stat status{};
  stat(file.c_str(), &status);
  return fmt::format("{} {} {}.{};", status.st_ino, status.st_size, status.st_mtim.tv_sec, status.st_mtim.tv_nsec);
}

// One name at a time, each from the folder that is already open, so that none can be swapped for a link in between.
std::optional<File> open_inside(const fs::path& root, const std::string& relative, bool is_folder) try {
  if (!stays_inside(relative)) return std::nullopt;
  std::optional<File> file(std::in_place, root, O_RDONLY | O_DIRECTORY);
  for (const fs::path& name : fs::path(relative)) {
    if (!name.empty()) file.emplace(File(path_of(*file) / name, O_RDONLY | O_NOFOLLOW | O_NONBLOCK));
  }
  struct stat status{};
  if (fstat(file->descriptor(), &status) != 0 || !(is_folder ? S_ISDIR(status.st_mode) : S_ISREG(status.st_mode)))
    return std::nullopt;
  return file;
} catch (const std::system_error& error) {
  if (error.code() == std::errc::too_many_files_open || error.code() == std::errc::io_error) throw;
  return std::nullopt;
}

File append_inside(const fs::path& root, const std::string& name) {
  const auto refuse = [&] {
    throw UserError(fmt::format("{} must be a plain file, with no other name.", (root / name).string()));
  };
  struct stat status{};
  if (lstat((root / name).c_str(), &status) == 0 && !S_ISREG(status.st_mode)) refuse();
  File file(root / name, O_RDWR | O_CREAT | O_APPEND | O_NOFOLLOW | O_NONBLOCK);
  if (fstat(file.descriptor(), &status) != 0 || !S_ISREG(status.st_mode) || status.st_nlink != 1) refuse();
  if (struct stat folder{}; status.st_size == 0 && geteuid() == 0 && stat(root.c_str(), &folder) == 0 &&
                            fchown(file.descriptor(), folder.st_uid, folder.st_gid) != 0)
    throw std::system_error(errno, std::generic_category(), "cannot give away " + (root / name).string());
  return file;
}

std::optional<std::string> read_inside(const fs::path& root, const std::string& relative, int64_t most_bytes) {
  const std::optional<File> file = open_inside(root, relative);
  if (!file || file->size() > most_bytes) return std::nullopt;
  return bytes_at(*file, 0, most_bytes);
}

std::vector<Entry> list_inside(const fs::path& root, const std::string& relative, const Filter& takes) {
  std::vector<Entry> found;
  if (const std::optional<File> folder = open_inside(root, relative, /*is_folder=*/true))
    walk(*folder, "", takes, 0, found);
  std::ranges::sort(found, {}, &Entry::path);
  return found;
}

void copy_inside(const fs::path& root, const std::string& relative, const fs::path& copy, int mode) {
  std::optional<File> from = open_inside(root, relative);
  if (!from) throw UserError(fmt::format("{} cannot be read. Try again.", quote(relative)));
  fs::create_directories(copy.parent_path());
  File to(copy, O_WRONLY | O_CREAT | O_EXCL, mode);
  std::string piece(size_t{1} << 16, '\0');
  while (const size_t count = from->read_some(piece.data(), piece.size())) to.write({piece.data(), count});
}

}  // namespace hone::files
