#pragma once

#include <cstdlib>

#include "core/base/files.h"

namespace hone::files {

// Under TMPDIR, and for this user alone. It goes with this object.
class TemporaryFolder {
 public:
  explicit TemporaryFolder(const std::string& prefix) : path_(fs::temp_directory_path() / (prefix + "XXXXXX")) {
    if (mkdtemp(path_.data()) == nullptr)
      throw std::system_error(errno, std::generic_category(), "cannot make " + path_);
  }
  TemporaryFolder(const TemporaryFolder&) = delete;
  TemporaryFolder& operator=(const TemporaryFolder&) = delete;
  ~TemporaryFolder() {
    std::error_code ignored;
    fs::remove_all(path_, ignored);
  }

  fs::path path() const { return path_; }

 private:
  std::string path_;
};

}  // namespace hone::files
