// Reads below a folder whose contents are somebody else's. No path leaves it, and no link is followed.
#pragma once

#include <optional>
#include <vector>

#include "core/base/files.h"

namespace hone::files {

// Of a folder or an archive.
inline constexpr int64_t kMostFiles = 100'000;
inline constexpr int64_t kDeepest = 32;

// Nothing unless it is a plain file, or with `is_folder` a folder.
std::optional<File> open_inside(const fs::path& root, const std::string& relative, bool is_folder = false);
File append_inside(const fs::path& root, const std::string& name);  // a missing one is made, for the folder's owner
std::optional<std::string> read_inside(const fs::path& root, const std::string& relative, int64_t most_bytes);
fs::path path_of(const File& file);  // which means that very file or folder while it is open
// Fewer than `most` where the file ends, also if its writer cuts it meanwhile.
std::string bytes_at(const File& file, int64_t offset, int64_t most = INT64_MAX);
std::string stamp_of(const fs::path& file);  // changes when it is written, replaced or removed

struct Entry {
  std::string path;  // relative
  int64_t size;
  bool is_executable;
};
using Filter = std::function<bool(const std::string& path, bool is_folder)>;

// The plain files at any depth under `relative`, by name. Throws UserError beyond kMostFiles or kDeepest.
std::vector<Entry> list_inside(const fs::path& root, const std::string& relative = ".", const Filter& takes = {});
void copy_inside(const fs::path& root, const std::string& relative, const fs::path& copy, int mode);

}  // namespace hone::files
