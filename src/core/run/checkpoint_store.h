// The folders under checkpoints/: their names, checksums and life cycle. docs/checkpoints.md has the format.
#pragma once

#include <optional>
#include <vector>

#include "core/base/files.h"
#include "core/base/json.h"

namespace hone::run {

struct Checkpoint {
  // Checks every file against its checksum. Throws UserError if one is damaged, or the format is newer.
  static Checkpoint open(const fs::path& folder);

  fs::path tensors() const { return folder / "state.safetensors"; }
  fs::path model() const { return folder / "model"; }  // the run's, as it was then; may be absent

  fs::path folder;
  BigJson manifest;  // checkpoint.json
};

class CheckpointStore {
 public:
  explicit CheckpointStore(const fs::path& run) : folder_(run / "checkpoints") {}

  const fs::path& folder() const { return folder_; }
  fs::path path_of(int64_t step) const;
  std::vector<int64_t> steps() const;  // rising

  // The newest sound one. Damaged ones that are newer are moved aside, and half-written ones removed.
  std::optional<Checkpoint> recover() const;

  // A hidden folder to fill, and then to publish or discard. It holds on to the present files of `model`, if that
  // exists, by hard links where it can; publishing copies them.
  Checkpoint stage(const fs::path& model = {}) const;
  // Adds the manifest and checksums, syncs everything, and only then gives the folder its name.
  void publish(const Checkpoint& staged, int64_t step) const;
  void discard_staged() const;
  void remove(int64_t step) const;

 private:
  fs::path folder_;
};

}  // namespace hone::run
