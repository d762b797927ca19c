#include "platform/files/snapshot.h"

#include <archive.h>
#include <archive_entry.h>
#include <fcntl.h>
#include <fmt/format.h>
#include <fnmatch.h>

#include <algorithm>
#include <numeric>
#include <utility>

#include "core/base/error.h"
#include "core/base/log.h"
#include "core/base/strings.h"

namespace hone::files {
namespace {

using Names = std::span<const std::string_view>;

bool matches(Names pattern, Names names) {
  if (pattern.empty()) return names.empty();
  if (pattern.front() == "**" && pattern.size() > 1)
    return matches(pattern.subspan(1), names) || (!names.empty() && matches(pattern, names.subspan(1)));
  return !names.empty() && fnmatch(std::string(pattern.front()).c_str(), std::string(names.front()).c_str(), 0) == 0 &&
         matches(pattern.subspan(1), names.subspan(1));
}

// By .gitignore's rules: the last line that matches decides.
bool is_ignored(std::string_view lines, const std::string& path, bool is_folder) {
  const std::vector<std::string_view> names = split(path, "/");
  bool ignored = false;
  while (!lines.empty()) {
    std::string_view line = trim(take_line(lines));
    if (line.empty() || line.starts_with('#') || (line.ends_with('/') && !is_folder)) continue;
    const bool keeps = line.starts_with('!');
    line.remove_prefix(keeps ? 1 : 0);
    line.remove_suffix(line.ends_with('/') ? 1 : 0);
    const bool is_anchored = line.find('/') != std::string_view::npos;
    line.remove_prefix(line.starts_with('/') ? 1 : 0);
    if (matches(split(line, "/"), is_anchored ? Names(names) : Names(names).last(1))) ignored = !keeps;
  }
  return ignored;
}

void check(archive* tar, int64_t status) {
  if (status >= ARCHIVE_WARN) return;
  const char* reason = archive_error_string(tar);
  throw UserError(fmt::format("the archive is not a sound tar file ({}).",
                              printable(reason != nullptr ? reason : "it is cut short", 200)));
}

}  // namespace

std::vector<Entry> code_of(const fs::path& folder) {
  if (std::error_code no_path; !fs::is_directory(folder, no_path))
    throw UserError(fmt::format("{} is not a folder.", folder.string()));
  const std::string lines =
      ".git\n__pycache__/\n*.pyc\n.venv/\n.DS_Store\n" + read_inside(folder, ".detignore", 1 << 16).value_or("");
  const std::vector<Entry> entries = list_inside(folder, ".", [&](const std::string& path, bool is_folder) {
    if (is_ignored(lines, path, is_folder)) return false;
    if (fs::is_symlink(folder / path))
      log::warn(fmt::format("{} is a link, so it is left out.", (folder / path).string()));
    return !is_folder || std::ranges::none_of(split("run.json owner.lock", " "),
                                              [&](auto mark) { return fs::exists(folder / path / mark); });
  });
  const int64_t total =
      std::transform_reduce(entries.begin(), entries.end(), int64_t{0}, std::plus(), std::mem_fn(&Entry::size));
  if (total > kMostCodeBytes)
    throw UserError(fmt::format(
        "{} holds {} MiB, and an experiment's code may have {}. List large files, such as {}, in a .detignore there.",
        folder.string(), total >> 20, kMostCodeBytes >> 20, quote(std::ranges::max(entries, {}, &Entry::size).path)));
  return entries;
}

void copy_files(const fs::path& from, const std::vector<Entry>& entries, const fs::path& to) {
  fs::create_directories(to);
  for (const Entry& entry : entries) copy_inside(from, entry.path, to / entry.path, entry.is_executable ? 0777 : 0666);
}

void pack(const fs::path& folder, const std::vector<Entry>& entries, const std::function<void(std::string_view)>& sink,
          const std::string& prefix) {
  std::string packed;  // the sink may throw, which must not unwind through C
  const auto collect = [](archive* /*out*/, void* text, const void* bytes, size_t count) {
    static_cast<std::string*>(text)->append(static_cast<const char*>(bytes), count);
    return static_cast<la_ssize_t>(count);
  };
  const auto abandon = [](archive* unfinished) {  // or it would fill up the present file
    archive_write_fail(unfinished);
    archive_write_free(unfinished);
  };
  const std::unique_ptr<archive, decltype(abandon)> out(archive_write_new());
  archive_write_set_format_gnutar(out.get());
  check(out.get(), archive_write_open(out.get(), &packed, nullptr, collect, nullptr));
  std::string piece(size_t{1} << 16, '\0');
  for (const Entry& entry : entries) {
    std::optional<File> opened = open_inside(folder, entry.path);
    if (!opened) throw UserError(fmt::format("{} cannot be read. Try again.", quote(entry.path)));
    File& file = *opened;
    const std::unique_ptr<archive_entry, decltype(&archive_entry_free)> header(archive_entry_new(), archive_entry_free);
    archive_entry_set_pathname(header.get(), (prefix + entry.path).c_str());
    archive_entry_set_mtime(header.get(), std::time(nullptr), 0);
    archive_entry_set_mode(header.get(), S_IFREG | (entry.is_executable ? 0755 : 0644));
    archive_entry_set_size(header.get(), file.size());
    check(out.get(), archive_write_header(out.get(), header.get()));
    while (const size_t count = file.read_some(piece.data(), piece.size())) {
      if (archive_write_data(out.get(), piece.data(), count) < 0) check(out.get(), ARCHIVE_FATAL);
      if (!packed.empty()) sink(std::exchange(packed, {}));
    }
  }
  check(out.get(), archive_write_close(out.get()));
  if (!packed.empty()) sink(packed);
}

void unpack(const fs::path& tar, const fs::path& folder, int64_t most_bytes) {
  const std::unique_ptr<archive, decltype(&archive_read_free)> in(archive_read_new(), archive_read_free);
  archive_read_support_format_tar(in.get());
  archive_read_support_filter_gzip(in.get());
  check(in.get(), archive_read_open_filename(in.get(), tar.c_str(), 1 << 16));
  fs::create_directories(folder);
  std::string piece(size_t{1} << 16, '\0');
  int64_t entries = 0, room = most_bytes;
  archive_entry* header = nullptr;
  for (int status = 0; (status = archive_read_next_header(in.get(), &header)) != ARCHIVE_EOF;) {
    check(in.get(), status == ARCHIVE_RETRY ? ARCHIVE_FATAL : status);
    const std::string name = archive_entry_pathname(header) != nullptr ? archive_entry_pathname(header) : "";
    const bool is_folder = archive_entry_filetype(header) == AE_IFDIR;
    if (!stays_inside(name) || archive_entry_hardlink(header) != nullptr ||
        !(is_folder || archive_entry_filetype(header) == AE_IFREG))
      throw UserError(fmt::format("the archive has {}, and may only hold plain files and folders that stay inside it.",
                                  quote(name)));
    const int64_t size = archive_entry_size(header);
    if (++entries > kMostFiles || std::ranges::count(name, '/') > kDeepest || size < 0 || size > room)
      throw UserError(fmt::format("an archive may hold {} files and {} MiB, {} levels deep.", with_commas(kMostFiles),
                                  most_bytes >> 20, kDeepest));
    room -= size;
    if (is_folder) continue;
    try {
      fs::create_directories((folder / name).parent_path());
      File file(folder / name, O_WRONLY | O_CREAT | O_EXCL, (archive_entry_perm(header) & S_IXUSR) != 0 ? 0755 : 0644);
      for (int64_t count = 0; (count = archive_read_data(in.get(), piece.data(), piece.size())) != 0;) {
        if (count < 0) check(in.get(), ARCHIVE_FATAL);
        file.write({piece.data(), static_cast<size_t>(count)});
      }
    } catch (const std::system_error& error) {
      if (error.code() == std::errc::no_space_on_device) throw;
      throw UserError(fmt::format("the archive's {} cannot be unpacked: {}.", quote(name), error.code().message()));
    }
  }
}

}  // namespace hone::files
