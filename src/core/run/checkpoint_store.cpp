#include "core/run/checkpoint_store.h"

#include <fmt/format.h>

#include <algorithm>
#include <ranges>

#include "core/base/digest.h"
#include "core/base/error.h"
#include "core/base/log.h"
#include "core/base/strings.h"

namespace hone::run {
namespace {

constexpr int kCheckpointFormat = 1;
constexpr const char* kManifest = "checkpoint.json";
constexpr const char* kSums = "SHA256SUMS";
constexpr const char* kStaged = ".staged";
constexpr const char* kRemoved = ".removed";
constexpr std::string_view kPrefix = "step-";
constexpr size_t kDigestLength = 64;
constexpr int64_t kMaxSumsBytes = 1 << 20;

// A newer Hone's checkpoint is not damaged, whatever its files look like.
void refuse_newer(const fs::path& folder) {
  BigJson version;
  try {
    version = read_json_object(folder / kManifest).value("format_version", BigJson());
  } catch (const UserError&) {
    return;  // the checksums tell
  }
  if (version.is_number() && version > kCheckpointFormat) refuse_newer_format(folder);
}

// What is wrong with the folder's files. The manifest's line comes last, which shows that the list is whole.
std::optional<std::string> damage_of(const fs::path& folder) {
  refuse_newer(folder);
  if (!fs::is_regular_file(folder / kSums)) return fmt::format("{} is missing", kSums);
  if (std::cmp_greater(fs::file_size(folder / kSums), kMaxSumsBytes)) return fmt::format("{} is too large", kSums);
  const std::string sums = read_file(folder / kSums, kMaxSumsBytes);
  fs::path name;
  for (std::string_view rest = sums; !rest.empty();) {
    const std::string_view line = take_line(rest);
    name = fs::path(line.substr(std::min(line.size(), kDigestLength + 2))).lexically_normal();
    if (name.empty() || name.is_absolute() || *name.begin() == "..") return fmt::format("{} has a bad line", kSums);
    if (std::error_code no_path; !fs::is_regular_file(folder / name, no_path))
      return printable(name.string()) + " is missing";
    if (sha256_of_file(folder / name) != line.substr(0, kDigestLength))
      return name.string() + " does not match its checksum";
  }
  return name == kManifest ? std::nullopt : std::optional(fmt::format("{} is cut short", kSums));
}

// Gives a hard link a file of its own, so that one fault cannot reach several checkpoints.
void unshare(const fs::path& file) {
  if (fs::hard_link_count(file) == 1) return;
  const fs::path copy = file.string() + ".copy";
  fs::copy_file(file, copy);
  fs::rename(copy, file);
}

}  // namespace

Checkpoint Checkpoint::open(const fs::path& folder) {
  if (const std::optional<std::string> damage = damage_of(folder))
    throw UserError(fmt::format("{} is not a sound checkpoint: {}. Name an older one, if there is one beside it.",
                                folder.string(), *damage));
  return {folder, read_json_object(folder / kManifest)};
}

fs::path CheckpointStore::path_of(int64_t step) const { return folder_ / fmt::format("{}{:06}", kPrefix, step); }

std::vector<int64_t> CheckpointStore::steps() const {
  std::vector<int64_t> steps;
  if (std::error_code no_path; !fs::is_directory(folder_, no_path)) return steps;
  for (const fs::path& path : fs::directory_iterator(folder_)) {
    const std::string name = path.filename();
    const std::optional<int64_t> step =
        name.starts_with(kPrefix) ? parse_integer(name.substr(kPrefix.size())) : std::nullopt;
    if (step && path == path_of(*step)) steps.push_back(*step);
  }
  std::ranges::sort(steps);
  return steps;
}

std::optional<Checkpoint> CheckpointStore::recover() const {
  discard_staged();
  fs::remove_all(folder_ / kRemoved);
  for (const int64_t step : steps() | std::views::reverse) {
    const fs::path path = path_of(step);
    const std::optional<std::string> damage = damage_of(path);
    if (!damage) return Checkpoint{path, read_json_object(path / kManifest)};
    const std::string stem = folder_ / ("damaged-" + path.filename().string());
    fs::path aside = stem;
    for (int copy = 2; fs::exists(aside); ++copy) aside = fmt::format("{}-{}", stem, copy);
    fs::rename(path, aside);
    log::warn(fmt::format("{} is damaged ({}), and is moved aside to {}.", path.string(), *damage,
                          aside.filename().string()));
  }
  return std::nullopt;
}

Checkpoint CheckpointStore::stage(const fs::path& model) const {
  discard_staged();
  Checkpoint staged{folder_ / kStaged};
  fs::create_directories(staged.folder);
  if (!fs::exists(model)) return staged;
  std::error_code no_links;
  fs::copy(model, staged.model(), fs::copy_options::recursive | fs::copy_options::create_hard_links, no_links);
  if (no_links) fs::copy(model, staged.model(), fs::copy_options::recursive | fs::copy_options::skip_existing);
  return staged;
}

void CheckpointStore::publish(const Checkpoint& staged, int64_t step) const {
  std::string sums;
  const auto add = [&](const fs::path& file) {
    sums += fmt::format("{}  {}\n", sha256_of_file(file), file.lexically_relative(staged.folder).string());
  };
  const std::vector<fs::path> paths(fs::recursive_directory_iterator(staged.folder), {});
  for (const fs::path& path : paths | std::views::reverse) {  // files before their folders
    if (fs::is_regular_file(path)) {
      unshare(path);
      add(path);
    }
    sync_path(path);
  }
  Json manifest = {{"format_version", kCheckpointFormat}, {"step", step}};
  manifest.update(Json(staged.manifest));
  write_file_atomically(staged.folder / kManifest, json_document(manifest));
  add(staged.folder / kManifest);
  write_file_atomically(staged.folder / kSums, sums);
  replace_folder(staged.folder, path_of(step));
  sync_path(folder_ / "..");
}

void CheckpointStore::discard_staged() const {
  std::error_code ignored;
  fs::remove_all(folder_ / kStaged, ignored);
}

// Renamed first, so that a folder with a step's name is always whole.
void CheckpointStore::remove(int64_t step) const {
  fs::remove_all(folder_ / kRemoved);
  fs::rename(path_of(step), folder_ / kRemoved);
  fs::remove_all(folder_ / kRemoved);
}

}  // namespace hone::run
