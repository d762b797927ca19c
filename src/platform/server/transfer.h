// Files on their way in and out.
#pragma once

#include "platform/server/api.h"

namespace hone::server {

// A folder among the home's uploads, which goes with this object unless it has been moved.
class Staged {
 public:
  explicit Staged(const control::Home& home);           // an empty one
  Staged(const Call& call, const std::string& upload);  // one that the caller has uploaded
  Staged(const Staged&) = delete;
  Staged& operator=(const Staged&) = delete;
  ~Staged();

  const fs::path& path() const { return path_; }

 private:
  fs::path path_;
};

void require_room(const Call& call, int64_t bytes);
std::string body_to_store(const Call& call);  // if there is room for it
Reply take_upload(Call& call);                // a tar file, which is unpacked at once

// None follows links, or shows a run's privacy key.
Json list_files(const fs::path& root, const std::string& under = ".");
Reply serve_file(const fs::path& root, const std::string& path);
Reply serve_folder(const fs::path& root, const std::string& under, const std::string& name);  // as NAME.tar

// With those of its files that are on object storage alone.
Json list_run_files(const control::Home& home, int64_t trial, const std::string& under);
// The trial's run folder; or if `path` is on object storage alone, one that has a copy.
fs::path run_with(const Call& call, int64_t trial, const std::string& path);

// Of a compliant run, only the files that are known to hold nothing from the data may leave.
bool is_public_in_compliant_run(const std::string& path);
void require_public(const fs::path& run, const std::string& path);

}  // namespace hone::server
