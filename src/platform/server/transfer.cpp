#include "platform/server/transfer.h"

#include <fcntl.h>
#include <fmt/format.h>

#include "core/base/digest.h"
#include "core/base/strings.h"
#include "platform/control/run_files.h"
#include "platform/control/stored.h"
#include "platform/files/snapshot.h"
#include "platform/store/tokens.h"

namespace hone::server {
namespace {

fs::path upload_folder(const Call& call, const std::string& upload) {
  return call.service.home.uploads() / sha256(call.caller.user.dump() + " " + upload);
}

bool is_private(const std::string& path) { return path.find("privacy.key") != std::string::npos; }

void drop_stale_uploads(const control::Home& home) {
  std::error_code gone;
  for (const fs::path& path : fs::directory_iterator(home.uploads(), gone)) {
    const fs::file_time_type changed = fs::last_write_time(path, gone);
    if (!gone && changed < fs::file_time_type::clock::now() - std::chrono::hours(24)) fs::remove_all(path, gone);
  }
}

}  // namespace

Staged::Staged(const control::Home& home) : path_(home.uploads() / store::random_hex()) {
  home.make_folder(home.uploads());
  home.make_folder(path_);
}

Staged::Staged(const Call& call, const std::string& upload) : Staged(call.service.home) {
  std::error_code gone;
  fs::rename(upload_folder(call, upload), path_, gone);
  if (gone) refuse_missing(fmt::format("upload {}. Each is used once, by its sender, within a day", quote(upload)));
}

Staged::~Staged() {
  std::error_code ignored;
  fs::remove_all(path_, ignored);
}

void require_room(const Call& call, int64_t bytes) {
  if (call.service.home.free_bytes() - bytes < call.service.controller.settings().least_free_mib << 20)
    throw Refusal(507, "the server's disk is nearly full. Delete some experiments or models.");
}

std::string body_to_store(const Call& call) {
  std::string body = call.body();
  require_room(call, std::ssize(body));
  return body;
}

Reply take_upload(Call& call) {
  const control::Home& home = call.service.home;
  drop_stale_uploads(home);
  if (call.request.length <= call.route.most_bytes) require_room(call, call.request.length);
  const Staged archive(home), files(home);
  File tar(archive.path() / "tar", O_WRONLY | O_CREAT);
  call.read([&](std::string_view piece) { tar.write(piece); });
  const int64_t room = home.free_bytes() - (call.service.controller.settings().least_free_mib << 20);
  files::unpack(tar.path(), files.path(), std::clamp<int64_t>(room, 0, call.route.most_bytes));
  const std::string upload = store::random_hex();
  fs::rename(files.path(), upload_folder(call, upload));
  return Json{{"upload", upload}};
}

Json list_files(const fs::path& root, const std::string& under) {
  Json listed = Json::array();
  for (const files::Entry& entry : files::list_inside(root, under)) {
    if (!is_private(entry.path) && !first_invalid_utf8(entry.path))
      listed.push_back({{"path", entry.path}, {"size", entry.size}});
  }
  return listed;
}

Json list_run_files(const control::Home& home, int64_t trial, const std::string& under) {
  Json listed = list_files(home.run(trial), under);
  const control::Stored stored(home, trial);
  const fs::path base = fs::path(under).lexically_normal();
  const std::optional<std::string> only = stored.remote_folder(under);
  if (!only && base != "." && base / "" != "checkpoints/") return listed;
  for (const auto& [folder, record] :
       only ? std::map<std::string, Json>{{*only, stored.record(*only)}} : stored.records()) {
    if (!stored.remote_folder(folder)) continue;
    for (const Json& file : record["files"]) {
      const std::string path = (fs::path(folder) / file["path"].get<std::string>()).lexically_relative(base);
      if (stays_inside(path) && !is_private(path))
        listed.push_back({{"path", path}, {"size", file["size"]}, {"sha256", file["sha256"]}});
    }
  }
  return listed;
}

fs::path run_with(const Call& call, int64_t trial, const std::string& path) {
  const control::Home& home = call.service.home;
  const control::Stored stored(home, trial);
  const std::optional<std::string> under = stored.remote_folder(path);
  if (!under) return home.run(trial);
  drop_stale_uploads(home);
  int64_t size = 0;
  for (const Json& file : list_run_files(home, trial, *under)) size += file["size"].get<int64_t>();
  require_room(call, size);
  const storage::Shelf shelf =
      control::Stored::shelf_of(stored.address(call.database), call.service.controller.settings());
  try {
    return stored.fetch(shelf, *under);
  } catch (const std::runtime_error& error) {
    throw Refusal(502, error.what());
  }
}

Reply serve_file(const fs::path& root, const std::string& path) {
  std::optional<File> file = is_private(path) ? std::nullopt : files::open_inside(root, path);
  if (!file) refuse_missing("file " + quote(path));
  Reply reply(std::move(*file));
  reply.file_name = fs::path(path).filename();
  return reply;
}

// From the folder as it is when opened, should a trial replace it meanwhile.
Reply serve_folder(const fs::path& root, const std::string& under, const std::string& name) {
  std::optional<File> opened = files::open_inside(root, under, /*is_folder=*/true);
  if (!opened) refuse_missing("folder " + quote(under));
  const auto folder = std::make_shared<File>(std::move(*opened));
  std::vector<files::Entry> entries = files::list_inside(files::path_of(*folder));
  std::erase_if(entries, [](const files::Entry& entry) { return is_private(entry.path); });
  Reply reply("", std::string("application/octet-stream"));
  reply.file_name = name + ".tar";
  reply.stream = [folder, entries = std::move(entries), name](const Request::Sink& sink) {
    files::pack(files::path_of(*folder), entries, sink, name + "/");
  };
  return reply;
}

bool is_public_in_compliant_run(const std::string& path) {
  const std::string first(split(fs::path(path).lexically_normal().native(), "/").front());
  return first.starts_with("trace") ||
         std::ranges::count(split("config.yaml run.json metrics.jsonl histograms.jsonl profile.jsonl log.txt "
                                  "report.html report.json tensorboard",
                                  " "),
                            first) > 0;
}

void require_public(const fs::path& run, const std::string& path) {
  if (!is_public_in_compliant_run(path) && control::is_compliant(run))
    throw Refusal(403, "the run has logging.compliant, so its model, checkpoints and predictions stay in its folder.");
}

}  // namespace hone::server
