// What a pod has in place of a shared file system. node/pod.cpp is the other side.
#include <fcntl.h>

#include "core/base/strings.h"
#include "platform/control/checkpoints.h"
#include "platform/control/stored.h"
#include "platform/files/snapshot.h"
#include "platform/schedule/attempt_files.h"
#include "platform/schedule/notes.h"
#include "platform/server/lookup.h"
#include "platform/server/transfer.h"

namespace hone::server {
namespace {

constexpr int64_t kMostPodBytes = 32 << 20;

// Only a pod's run is known to be the server's own, with no links in it.
fs::path pod_attempt(const Call& call) {
  const fs::path attempt = call.service.home.attempt(call.id(), trial_row(call, call.id())["attempt"]);
  if (!fs::exists(attempt / schedule::kJobFile) || fs::exists(attempt / schedule::kExitFile) ||
      read_json_object(attempt / schedule::kJobFile).at("backend") != "kubernetes" ||
      !fs::exists(call.service.home.trial(call.id()) / control::kOfPodsFile))
    refuse_missing(fmt::format("pod of trial {}", call.id()));
  return attempt;
}

Reply as_tar(const fs::path& folder, std::vector<files::Entry> entries) {
  Reply reply("", std::string("application/octet-stream"));
  reply.stream = [folder, entries = std::move(entries)](const Request::Sink& sink) {
    files::pack(folder, entries, sink);
  };
  return reply;
}

Reply exchange_notes(Call& call) {
  const fs::path attempt = pod_attempt(call);
  const Json& notes = call.in["notes"];
  if (notes.size() > 8 || !std::ranges::all_of(notes, &Json::is_string))
    throw UserError("notes must be a few texts, by their names.");
  schedule::add_notes(attempt, notes);
  return Json{{"notes", schedule::read_notes(attempt)}};
}

// The mark comes first, and says how long the log is once the lines are in it.
Reply add_pod_log(Call& call) {
  const fs::path mark =
      pod_attempt(call) / fmt::format("log-{}.json", std::min<int64_t>(call.in["node"].get<int64_t>(), 10'000));
  const std::string lines = body_to_store(call);
  File log(call.service.home.log(call.id()), O_WRONLY | O_APPEND);
  log.lock(/*wait=*/true);
  const BigJson last = fs::exists(mark) ? read_json_object(mark) : BigJson::object();
  if (last.value<int64_t>("offset", -1) == call.in["offset"] && log.size() >= last["size"]) return Json::object();
  write_file_atomically(mark, json_line({{"offset", call.in["offset"]}, {"size", log.size() + std::ssize(lines)}}));
  schedule::append_to_log(log, lines, call.service.controller.settings().most_log_mib << 20);
  return Json::object();
}

Reply get_pod_code(Call& call) {
  pod_attempt(call);
  const fs::path code = call.service.home.code(trial_row(call, call.id())["experiment"]);
  return as_tar(code, files::list_inside(code));
}

Reply get_pod_run(Call& call) {
  pod_attempt(call);
  const fs::path run = call.service.home.run(call.id());
  return as_tar(run, files::list_inside(run));
}

Reply put_pod_file(Call& call) {
  pod_attempt(call);
  const fs::path name = fs::path(call.in["path"].get<std::string>()).lexically_normal();
  const fs::path file = call.service.home.run(call.id()) / name;
  if (!stays_inside(name) || !name.has_filename() || *name.begin() == "checkpoints" || *name.begin() == "model" ||
      std::distance(name.begin(), name.end()) > 16)
    throw UserError("the path must name a file of the run, outside checkpoints/ and model/, at most 16 levels deep.");
  const std::string bytes = body_to_store(call);
  std::error_code fault;
  fs::create_directories(file.parent_path(), fault);
  if (fault || fs::is_directory(file, fault) || name.filename().native().size() > 200)
    throw UserError("the run cannot have a file of that name.");
  if (!call.in.contains("offset")) {
    write_file_atomically(file, bytes);
    return Json::object();
  }
  File own(file, O_RDWR | O_CREAT | O_APPEND);
  own.lock(/*wait=*/true);
  const int64_t offset = call.in["offset"];
  if (offset > own.size()) throw UserError("the offset is past the end of the server's copy.");
  // Bytes that are sent again are not cut off first, which the follower would take for a rewind.
  if (offset == 0 && bytes.empty()) own.truncate();
  const std::string known = files::bytes_at(own, offset, std::ssize(bytes));
  if (!bytes.starts_with(known) || own.size() > offset + std::ssize(bytes)) own.truncate(offset);
  own.write(std::string_view(bytes).substr(own.size() - offset));
  return Json::object();
}

Reply get_pod_folders(Call& call) {
  pod_attempt(call);
  const std::vector<std::string> all = control::result_folders(call.service.home.run(call.id()));
  return Json{{"folders", control::Stored(call.service.home, call.id()).records()},
              {"latest", all.empty() || all.back() == "model" ? Json() : Json(all.back())}};
}

Reply put_pod_folder(Call& call) {
  pod_attempt(call);
  const control::Home& home = call.service.home;
  const control::Stored stored(home, call.id());
  const std::string under = call.in["under"];
  if (!storage::is_shelved_name(under)) throw UserError("under must be model, or checkpoints/NAME.");
  if (call.in.contains("record")) {
    if (const fs::path metrics = home.run(call.id()) / "metrics.jsonl"; fs::exists(metrics)) sync_path(metrics);
    stored.add(under, call.in["record"]);
    stored.empty_out(under);
  } else {
    fs::remove(home.run(call.id()) / under);
    stored.forget(under);
  }
  return Json::object();
}

}  // namespace

std::vector<Route> pod_routes() {
  const std::string bytes = "application/octet-stream";
  std::vector<Route> routes = {
      {"POST", "notes", Role::admin, "leave notes, and get all", "object", exchange_notes, {{"notes", "object"}}},
      {"POST",
       "log",
       Role::admin,
       "add to the log",
       "object",
       add_pod_log,
       {{"node", "integer"}, {"offset", "integer"}},
       bytes},
      {"GET", "code", Role::admin, "the experiment's code, as a tar file", "bytes", get_pod_code},
      {"GET", "run", Role::admin, "the run's small files, as a tar file", "bytes", get_pod_run},
      {"PUT",
       "file",
       Role::admin,
       "write a file of the run",
       "object",
       put_pod_file,
       {{"path", "string"}, {"offset", "integer?", "Without it, the file is replaced in one step."}},
       bytes},
      {"GET", "folders", Role::admin, "the records of the stored folders", "object", get_pod_folders},
      {"PUT",
       "folders",
       Role::admin,
       "record a stored folder, or with no record drop it",
       "object",
       put_pod_folder,
       {{"under", "string"}, {"record", "object?"}}}};
  for (Route& route : routes) {
    if (route.method == "PUT" || !route.body_type.empty()) route.most_bytes = kMostPodBytes;
    route.path = "/trials/{id}/pod/" + route.path;
    route.summary = "For Hone's own pods: " + route.summary;
    route.admits_trial = is_own_trial;
  }
  return routes;
}

}  // namespace hone::server
