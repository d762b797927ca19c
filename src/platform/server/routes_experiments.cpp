#include "core/base/strings.h"
#include "platform/control/origin.h"
#include "platform/files/snapshot.h"
#include "platform/server/lookup.h"
#include "platform/server/transfer.h"

namespace hone::server {
namespace {

using control::State;

Reply describe_experiment(Call& call) {
  Json view = call.views().experiment(call.id());
  if (view.is_null()) refuse_missing(fmt::format("experiment {}", call.id()));
  return view;
}

// Adds " AND condition" if the field is given.
void narrow(const Call& call, const char* field, const char* condition, std::string& sql,
            store::Database::Cells& values) {
  if (!call.in.contains(field)) return;
  if (field == std::string_view("state") && control::state_named(call.in[field]) >= State::deleting)
    throw UserError("state takes queued, running, paused, completed, stopped, canceled or failed.");
  sql += fmt::format(" AND {}", condition);
  values.push_back(call.in[field]);
}

Reply list_experiments(Call& call) {
  std::string from = control::select_experiments("").substr(std::strlen("SELECT "));
  store::Database::Cells values;
  narrow(call, "state", "shown = ?", from, values);
  narrow(call, "owner", "owner_name = ?", from, values);
  narrow(call, "archived", "is_archived = ?", from, values);
  narrow(call, "name",
         call.database.is_postgres() ? "strpos(lower(name), lower(?)) > 0" : "instr(lower(name), lower(?)) > 0", from,
         values);
  return call.page("*", from, "id DESC", values, [&](const Json& row) { return call.views().summary(row); });
}

Reply list_trials(Call& call) {
  experiment_row(call, call.id());
  const std::string sort = call.in.value("sort", "id");
  if (sort != "id" && sort != "best") throw UserError("sort takes id or best.");
  std::string from = "FROM trials WHERE experiment = ?";
  store::Database::Cells values{call.id()};
  narrow(call, "state", "state = ?", from, values);
  return call.page("*", from, sort == "id" ? "number" : "score NULLS LAST, id", values,
                   [&](const Json& row) { return call.views().trial(row); });
}

// The snapshot may well hold the config's file, unmasked.
fs::path readable_code(const Call& call, int64_t id) {
  const Json row = experiment_row(call, id);
  if (experiment::masked(row["document"]) != row["document"])
    call.require_owner(row["owner"], "an experiment with secrets in its config");
  return call.service.home.code(id);
}

void fork(const Call& call, control::Submission& submission, std::optional<Staged>& code) {
  const fs::path snapshot = readable_code(call, call.in["from"]);
  const Json original = experiment_row(call, call.in["from"]);
  submission.document = experiment::unmasked(submission.document, original["document"]);
  if (submission.document.dump().find(experiment::kMask) != std::string::npos)
    throw UserError(
        fmt::format("a value that was changed still has {} in it. Put the secret there.", experiment::kMask));
  if (!call.in.contains("origin")) submission.origin = original["origin"];
  submission.origin["forked_from"] = original["id"];
  if (code || !fs::exists(snapshot)) return;
  require_room(call, files::kMostCodeBytes);
  files::copy_files(snapshot, files::list_inside(snapshot), code.emplace(call.service.home).path());
}

Reply create_experiment(Call& call) {
  control::Submission submission{call.in["config"], call.in.value("origin", Json::object()), call.caller.user};
  std::optional<Staged> code;
  if (call.in.contains("code")) code.emplace(call, call.in["code"].get<std::string>());
  if (call.in.contains("from")) fork(call, submission, code);
  if (code) submission.code = code->path();
  if (!submission.origin.value("folder", Json("")).is_string()) throw UserError("origin.folder must be a string.");
  const control::Settings& settings = call.service.controller.settings();
  submission.document = settings.pools.placed(submission.document);
  const auto spec = experiment::Experiment::from_document(submission.document);
  const bool is_local = settings.pools.at(spec.placement.pool).is_local();
  submission.origin["environment"] = control::environment_of(settings.variables);
  submission.is_paused = call.in.value("paused", false);
  Json view = call.views().experiment(call.service.controller.submit(submission));
  view["warnings"] = spec.warnings_in(is_local);
  if (!spec.run.output.empty()) view["warnings"].push_back("output has no effect: a server keeps trials in its home.");
  if (const int64_t slots = std::ssize(settings.slots); is_local && spec.resources.slots > slots)
    view["warnings"].push_back(fmt::format("a trial needs {} and the server has {}, so the experiment will wait.",
                                           count_of(spec.resources.slots, "slot"), slots));
  return view;
}

Json patched(const Call& call, const Json& row) {
  Json document = row["document"];
  document.merge_patch(call.in.value("config", Json::object()));
  return document;
}

std::mutex& editing_mutex(const Call& call) {
  return call.service.editing[static_cast<size_t>(call.id()) % call.service.editing.size()];
}

Reply edit_experiment(Call& call) {
  const std::scoped_lock lock(editing_mutex(call));
  const Json row = own_experiment_row(call, call.id());
  if (call.in.value("archived", false) && row["ended"].is_null())
    throw control::Conflict(fmt::format("experiment {} has not ended. Cancel it first.", call.id()));
  if (call.in.contains("config")) call.service.controller.edit(call.id(), patched(call, row));
  if (call.in.contains("archived"))
    call.database.update("experiments", call.id(), {{"is_archived", call.in["archived"]}});
  return describe_experiment(call);
}

template <State kState, bool kKills = false>
Reply steer(Call& call) {
  if (!own_experiment_row(call, call.id())["report_key"].is_null() && kState == State::canceled)
    call.service.reports.cancel(call.database, call.id());
  call.service.controller.set_state(call.id(), kState, kKills);
  return describe_experiment(call);
}

Reply continue_experiment(Call& call) {
  const std::scoped_lock lock(editing_mutex(call));
  call.service.controller.reopen(call.id(), patched(call, own_experiment_row(call, call.id())),
                                 /*retries_failures=*/true);
  return describe_experiment(call);
}

Reply delete_experiment(Call& call) {
  own_experiment_row(call, call.id());
  call.service.controller.remove(call.id());
  return Json::object();
}

Reply list_code(Call& call) { return Json{{"files", list_files(readable_code(call, call.id()))}}; }
Reply get_code_file(Call& call) { return serve_file(readable_code(call, call.id()), call.in["path"]); }
Reply get_code_archive(Call& call) {
  return serve_folder(readable_code(call, call.id()), ".", fmt::format("experiment-{}-code", call.id()));
}
Reply report_run(Call& call) {
  return call.service.reports.update(call.database, call.caller.user, call.in["key"], call.in);
}

}  // namespace

std::vector<Route> experiment_routes() {
  const Field state{"state", "string?", "Only those in this state."};
  const Field patch{"config", "object?", "Changes to its config, as a JSON merge patch."};
  return {
      {"GET",
       "/experiments",
       Role::viewer,
       "List experiments, from the newest",
       "page:Experiment",
       list_experiments,
       {state, {"owner", "string?"}, {"name", "string?", "A part of the name."}, {"archived", "boolean?"}}},
      {"POST",
       "/experiments",
       Role::member,
       "Submit an experiment",
       "Experiment",
       create_experiment,
       {{"config", "object", "An experiment file's keys. Nothing in it is interpolated."},
        {"code", "string?", "From /uploads/code."},
        {"origin", "object?", "Kept as given. Without code, built-in trials run in its folder."},
        {"from", "integer?",
         "An experiment to fork. Its code and origin are copied, and masked values that are unchanged are restored."},
        {"paused", "boolean?"}}},
      {"POST",
       "/uploads/code",
       Role::member,
       "Upload an experiment's code as a tar file, perhaps gzipped",
       "Upload",
       take_upload,
       {},
       "application/x-tar",
       2 * files::kMostCodeBytes},
      {"GET", "/experiments/{id}", Role::viewer, "An experiment, with its config and origin", "Experiment",
       describe_experiment},
      {"PATCH",
       "/experiments/{id}",
       Role::member,
       "Change its name, labels, resources or retention, or archive it",
       "Experiment",
       edit_experiment,
       {patch, {"archived", "boolean?"}}},
      {"DELETE", "/experiments/{id}", Role::member, "Delete one that has ended, with its files", "object",
       delete_experiment},
      {"POST", "/experiments/{id}/pause", Role::member, "Have its trials save and give up their slots", "Experiment",
       steer<State::paused>},
      {"POST", "/experiments/{id}/activate", Role::member, "Queue a paused one again", "Experiment",
       steer<State::running>},
      {"POST", "/experiments/{id}/cancel", Role::member, "End it, and let its trials save", "Experiment",
       steer<State::canceled>},
      {"POST", "/experiments/{id}/kill", Role::member, "End it at once", "Experiment", steer<State::canceled, true>},
      {"POST",
       "/experiments/{id}/continue",
       Role::member,
       "Take up one that has ended",
       "Experiment",
       continue_experiment,
       {patch}},
      {"GET",
       "/experiments/{id}/trials",
       Role::viewer,
       "List its trials",
       "page:Trial",
       list_trials,
       {state, {"sort", "string?", "id or best."}}},
      {"GET", "/experiments/{id}/code", Role::viewer, "List the snapshot of its code", "Files", list_code},
      {"GET",
       "/experiments/{id}/code/file",
       Role::viewer,
       "A file of that snapshot",
       "bytes",
       get_code_file,
       {{"path", "string"}}},
      {"GET", "/experiments/{id}/code/archive", Role::viewer, "That snapshot as a tar file", "bytes", get_code_archive},
      {"PUT",
       "/reports/{key}",
       Role::member,
       "Make or update the record of a run that goes on elsewhere",
       "Report",
       report_run,
       {{"run", "object", "Its run.json, with at least status. Another attempt empties its metrics."},
        {"config", "object?"},
        {"origin", "object?"}}},
  };
}

}  // namespace hone::server
