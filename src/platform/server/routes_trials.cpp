#include "core/base/strings.h"
#include "platform/control/checkpoints.h"
#include "platform/control/run_files.h"
#include "platform/files/confined.h"
#include "platform/server/lookup.h"
#include "platform/server/transfer.h"

namespace hone::server {
namespace {

constexpr int64_t kLogPiece = 1 << 20;
constexpr int64_t kMostAppended = 16 << 20;

// Of a trial that the caller may change.
Json experiment_of_own_trial(const Call& call) {
  const int64_t experiment = trial_row(call, call.id())["experiment"];
  return call.caller.trial ? experiment_row(call, experiment) : own_experiment_row(call, experiment);
}

Reply describe_trial(Call& call) {
  Json view = call.views().trial(trial_row(call, call.id()));
  const fs::path run = call.service.home.run(call.id());
  view.update(
      {{"has_report", files::open_inside(run, "report.json").has_value()}, {"compliant", control::is_compliant(run)}});
  return view;
}

template <bool kKills>
Reply cancel_trial(Call& call) {
  call.service.controller.cancel_trial(experiment_of_own_trial(call)["id"], call.id(), kKills);
  return describe_trial(call);
}

std::optional<int64_t> offset_given(const Call& call) {
  return call.in.contains("offset") ? std::optional(call.in["offset"].get<int64_t>()) : std::nullopt;
}

Reply add_metrics(Call& call) {
  experiment_of_own_trial(call);
  const std::string lines = body_to_store(call);
  return Json{{"offset", call.service.reports.add_metrics(call.database, call.id(), offset_given(call), lines)}};
}

Reply add_log(Call& call) {
  if (experiment_of_own_trial(call)["report_key"].is_null())
    throw UserError("the log of a trial of this server is what it prints.");
  const std::string text = body_to_store(call);
  return Json{{"offset", call.service.reports.add_log(call.id(), offset_given(call), text)}};
}

int64_t start_of_tail(const File& log, int64_t lines) {
  for (int64_t end = log.size() - 1; end > 0 && lines > 0; end -= kLogPiece) {
    std::string piece(std::min(end, kLogPiece), '\0');
    log.read_at(end - std::ssize(piece), piece.data(), piece.size());
    for (int64_t back = 1; back <= std::ssize(piece); ++back) {
      if (piece[piece.size() - back] == '\n' && --lines == 0) return end - back + 1;
    }
  }
  return lines > 0 ? 0 : log.size();
}

std::string lines_with(std::string_view text, const std::string& word) {
  std::string found;
  while (!text.empty()) {
    if (const std::string_view line = take_line(text); lower(line).find(word) != std::string::npos)
      found.append(line).push_back('\n');
  }
  return found;
}

// Whole lines while more may come, so that no character is cut in two.
Reply get_log(Call& call) {
  const Json trial = trial_row(call, call.id());
  const std::optional<File> log = trial_file(call, "log.txt");
  const int64_t size = log ? log->size() : 0;
  const int64_t offset = log && call.in.contains("tail") ? start_of_tail(*log, call.in["tail"])
                                                         : std::min(size, call.in.value<int64_t>("offset", 0));
  std::string text = log ? files::bytes_at(*log, offset, std::clamp<int64_t>(size - offset, 0, kLogPiece)) : "";
  const bool has_more = offset + std::ssize(text) < size;
  if (const size_t whole = text.find_last_of("\r\n") + 1; has_more ? whole > 0 : trial["state"] == "running")
    text.resize(whole);
  return Json{
      {"text", call.in.contains("search") ? lines_with(text, lower(call.in["search"].get<std::string>())) : text},
      {"offset", offset + std::ssize(text)},
      {"more", has_more},
      {"ended", !trial["ended"].is_null() && !has_more}};
}

Reply get_files(Call& call) {
  const Json trial = trial_row(call, call.id());
  std::optional<std::string> under = call.in.value("under", ".");
  if (call.in.value("result", false))
    under = result_of(call.service.home, call.database, call.id(),
                      control::goal_of(experiment_row(call, trial["experiment"])));
  if (!under) refuse_missing(fmt::format("model or checkpoint of trial {}", call.id()));
  const fs::path run = call.service.home.run(call.id());
  if (under != ".") require_public(run, *under);
  Json listed = list_run_files(call.service.home, call.id(), *under);
  if (under == "." && control::is_compliant(run))
    std::erase_if(listed.get_ref<Json::array_t&>(),
                  [](const Json& file) { return !is_public_in_compliant_run(file["path"]); });
  return Json{{"under", *under}, {"files", std::move(listed)}};
}

Reply get_file(Call& call) {
  trial_row(call, call.id());
  require_public(call.service.home.run(call.id()), call.in["path"]);
  return serve_file(run_with(call, call.id(), call.in["path"]), call.in["path"]);
}

Reply get_archive(Call& call) {
  trial_row(call, call.id());
  const std::string under = call.in.value("under", "."), last = (fs::path(under) / "").parent_path().filename();
  require_public(call.service.home.run(call.id()), under);
  return serve_folder(run_with(call, call.id(), under), under,
                      fmt::format("trial-{}{}", call.id(), last == "." ? "" : "-" + last));
}

Json size_of(const control::Home& home, int64_t trial, const std::string& folder) try {
  int64_t size = 0;
  for (const Json& file : list_run_files(home, trial, folder)) size += file["size"].get<int64_t>();
  return size;
} catch (const UserError&) {  // it has too many files to count
  return nullptr;
}

Json checkpoint_page(const Call& call, const Json& experiment, const Json& trials) {
  Json all = Json::array();
  for (const Json& trial : trials) {
    for (const auto& [name, step, metric] :
         scored_checkpoints(call.service.home, call.database, trial["id"], control::goal_of(experiment))) {
      all.push_back({{"id", trial["id"].dump() + "/" + name},
                     {"trial", trial["id"]},
                     {"name", name},
                     {"step", step ? Json(*step) : Json()},
                     {"metric", metric ? Json(*metric) : Json()}});
    }
  }
  Json page = call.page(all);
  for (Json& checkpoint : page["items"])
    checkpoint["size"] =
        size_of(call.service.home, checkpoint["trial"], "checkpoints/" + checkpoint["name"].get<std::string>());
  return page;
}

Reply list_trial_checkpoints(Call& call) {
  const Json trial = trial_row(call, call.id());
  return checkpoint_page(call, experiment_row(call, trial["experiment"]), Json::array({trial}));
}

Reply list_experiment_checkpoints(Call& call) {
  const Json experiment = experiment_row(call, call.id());
  return checkpoint_page(call, experiment,
                         call.database.rows("SELECT id FROM trials WHERE experiment = ? ORDER BY number", {call.id()}));
}

Reply delete_checkpoint(Call& call) {
  experiment_of_own_trial(call);
  const std::string name = call.in["name"];
  const std::vector<control::SavedCheckpoint> all = checkpoints_of(call.service.home, call.id());
  if (std::ranges::count(all, name, &control::SavedCheckpoint::name) == 0)
    refuse_missing(fmt::format("checkpoint {} of trial {}", quote(name), call.id()));
  if (trial_row(call, call.id())["ended"].is_null())
    throw control::Conflict(fmt::format("trial {} has not ended, and may need its checkpoints.", call.id()));
  remove_checkpoint(call.service.home, call.database, call.id(), name);
  return Json::object();
}

}  // namespace

std::vector<Route> trial_routes() {
  const Field offset{"offset", "integer?",
                     "Where in the run's file the body begins. What the server already has is skipped."};
  std::vector<Route> routes = {
      {"GET", "/trials/{id}", Role::viewer, "A trial", "Trial", describe_trial},
      {"POST",
       "/trials/{id}/metrics",
       Role::member,
       "Add lines to its metrics.jsonl",
       "Offset",
       add_metrics,
       {offset},
       "application/jsonl",
       kMostAppended},
      {"GET",
       "/trials/{id}/logs",
       Role::viewer,
       "Up to 1 MiB of its log. To follow it live, ask again from the offset",
       "Log",
       get_log,
       {{"offset", "integer?", "In bytes."},
        {"tail", "integer?", "Start this many lines before the end."},
        {"search", "string?", "Only the lines that have this text, in any case."}}},
      {"GET",
       "/trials/{id}/files",
       Role::viewer,
       "List the files of its run folder",
       "Files",
       get_files,
       {{"under", "string?", "A folder in it."},
        {"result", "boolean?", "Under model/, or else its best checkpoint, or else its latest."}}},
      {"GET", "/trials/{id}/file", Role::viewer, "A file of its run folder", "bytes", get_file, {{"path", "string"}}},
      {"GET",
       "/trials/{id}/archive",
       Role::viewer,
       "Its run folder as a tar file",
       "bytes",
       get_archive,
       {{"under", "string?", "Only this folder in it."}}},
      {"GET", "/trials/{id}/checkpoints", Role::viewer, "List its checkpoints", "page:Checkpoint",
       list_trial_checkpoints}};
  for (Route& route : routes) route.admits_trial = is_own_trial;
  routes.insert(routes.end(),
                {{"POST",
                  "/trials/{id}/logs",
                  Role::member,
                  "Add to the log of a reported run",
                  "Offset",
                  add_log,
                  {offset},
                  "text/plain",
                  kMostAppended},
                 {"POST", "/trials/{id}/cancel", Role::member, "End it, and let it save; the search goes on", "Trial",
                  cancel_trial<false>},
                 {"POST", "/trials/{id}/kill", Role::member, "End it at once", "Trial", cancel_trial<true>},
                 {"DELETE", "/trials/{id}/checkpoints/{name}", Role::member,
                  "Delete a checkpoint of a trial that has ended", "object", delete_checkpoint},
                 {"GET", "/experiments/{id}/checkpoints", Role::viewer, "List the checkpoints of all its trials",
                  "page:Checkpoint", list_experiment_checkpoints}});
  return routes;
}

}  // namespace hone::server
