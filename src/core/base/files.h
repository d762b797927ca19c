#pragma once

#include <cstdint>
#include <filesystem>
#include <functional>
#include <string>
#include <string_view>

namespace hone {

namespace fs = std::filesystem;

// An open file. Every failure is an exception that names the path.
class File {
 public:
  File(fs::path path, int flags, int mode = 0666);  // open(2)'s
  File(File&& other) noexcept;
  File& operator=(File&&) = delete;
  ~File();

  const fs::path& path() const { return path_; }
  int descriptor() const { return descriptor_; }
  int64_t size() const;
  size_t read_some(char* into, size_t size);  // 0 at the end
  void read_at(int64_t offset, void* into, size_t size) const;
  void write(std::string_view bytes);
  void truncate(int64_t size = 0);
  void sync();
  // An exclusive advisory lock, held until the file closes. Returns false if it is taken and `wait` is not set.
  bool lock(bool wait);

 private:
  [[noreturn]] void fail(std::string_view action) const;

  fs::path path_;
  int descriptor_;
};

// Throws UserError if the file is missing, unreadable or over `limit` bytes.
std::string read_file(const fs::path& path, int64_t limit);
// For what has a later format_version than this Hone knows.
[[noreturn]] void refuse_newer_format(const fs::path& path);
// Readers see the old contents or the new, also after a crash.
void write_file_atomically(const fs::path& path, std::string_view contents);
// The same for contents that `write` gives piece by piece.
void write_file_atomically(const fs::path& path, const std::function<void(File&)>& write);
// Puts the folder `staged` in the place of `target`, in one step where the file system can.
void replace_folder(const fs::path& staged, const fs::path& target);
// `fill` gets an empty folder, which is then synced and replaces `target`.
void write_folder_atomically(const fs::path& target, const std::function<void(const fs::path&)>& fill);
void sync_path(const fs::path& path);  // a file's contents, or a folder's names
// Expands a leading ~/, which shells leave alone after key=.
fs::path user_path(std::string_view text);
fs::path absolute_path(const fs::path& path);    // without . and ..
bool stays_inside(const std::string& relative);  // whatever folder it is joined to, links aside

}  // namespace hone
