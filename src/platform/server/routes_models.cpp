// The registry. A version's files are its own copy, so nothing that happens to a trial reaches them.
#include "core/base/digest.h"
#include "core/base/strings.h"
#include "platform/control/checkpoints.h"
#include "platform/control/run_files.h"
#include "platform/files/confined.h"
#include "platform/server/lookup.h"
#include "platform/server/transfer.h"
#include "platform/store/tokens.h"

namespace hone::server {
namespace {

constexpr int64_t kMostModelBytes = int64_t{64} << 30;

// One whose versions are all deleted is hidden, and keeps its owner and its count: NAME@1 never means other files.
constexpr const char* kModels = "FROM models m WHERE EXISTS (SELECT 1 FROM versions WHERE model = m.id)";

Json model_row(const Call& call) {
  Json row = call.database.row(fmt::format("SELECT * {} AND name = ?", kModels), {call.in["name"]});
  if (row.is_null()) refuse_missing("model " + quote(call.in["name"].get<std::string>()));
  return row;
}

// Null if the name is free.
Json claimed_model_row(const Call& call) {
  Json row = call.database.row("SELECT * FROM models WHERE name = ?", {call.in["name"]});
  if (!row.is_null()) call.require_owner(row["owner"], "the model " + quote(call.in["name"].get<std::string>()));
  return row;
}

Json own_model_row(const Call& call) {
  model_row(call);
  return claimed_model_row(call);
}

Json version_row(const Call& call, const Json& model, const std::string& reference) {
  Json row = call.database.row(
      "SELECT * FROM versions v WHERE model = ? AND (version = ? OR ? = 1 OR id IN (SELECT version FROM aliases WHERE "
      "model = v.model AND name = ?)) ORDER BY version DESC LIMIT 1",
      {model["id"], parse_integer(reference).value_or(0), reference == "latest", reference});
  if (row.is_null())
    refuse_missing(
        fmt::format("version or alias {} of the model {}", quote(reference), quote(model["name"].get<std::string>())));
  return row;
}

Json version_view(const Call& call, const Json& model, const Json& row) {
  Json aliases = Json::array();
  for (const Json& alias : call.database.rows("SELECT name FROM aliases WHERE model = ? AND version = ? ORDER BY name",
                                              {model["id"], row["id"]}))
    aliases.push_back(alias["name"]);
  return {{"model", model["name"]},
          {"version", row["version"]},
          {"aliases", aliases},
          {"comment", row["comment"]},
          {"created", store::iso_time(row["created"])},
          {"lineage", row["lineage"]},
          {"files", row["files"]}};
}

Json model_view(const Call& call, const Json& row) {
  Json aliases = Json::object();
  for (const Json& alias : call.database.rows("SELECT a.name, v.version FROM aliases a JOIN versions v ON v.id = "
                                              "a.version WHERE a.model = ? ORDER BY a.name",
                                              {row["id"]}))
    aliases[alias["name"].get<std::string>()] = alias["version"];
  return {{"name", row["name"]},
          {"owner", call.database.value("SELECT name FROM users WHERE id = ?", {row["owner"]})},
          {"latest", call.database.value("SELECT MAX(version) FROM versions WHERE model = ?", {row["id"]})},
          {"aliases", aliases},
          {"created", store::iso_time(row["created"])}};
}

void check_alias(const std::string& alias) {
  check_name(alias, "an alias");
  if (alias == "latest" || parse_integer(alias))
    throw UserError(fmt::format("{} already means a version, so it cannot be an alias.", quote(alias)));
}

void point_alias(const Call& call, const Json& model, const std::string& alias, const Json& version) {
  call.database.run(
      "INSERT INTO aliases VALUES (?, ?, ?) ON CONFLICT (model, name) DO UPDATE SET version = excluded.version",
      {model["id"], alias, version});
}

Json lineage_of(const Call& call, const Json& trial) {
  const Json experiment = call.views().experiment(trial["experiment"]);
  return {{"experiment", trial["experiment"]},
          {"trial", trial["id"]},
          {"name", experiment.at("name")},
          {"owner", experiment["owner"]},
          {"hyperparameters", experiment::masked(trial["hyperparameters"])},
          {"metric", experiment["metric"]},
          {"value", trial["metric"]},
          {"config", experiment["config"]},
          {"origin", experiment["origin"]},
          {"run", experiment::masked(control::run_state(call.service.home.run(trial["id"])))}};
}

// From the folder as it is when opened, should the trial replace it meanwhile. Returns its name in the run.
std::string copy_from_trial(const Call& call, const Json& trial, const fs::path& copy) {
  require_public(call.service.home.run(trial["id"]), "model");
  const std::optional<std::string> under = call.in.contains("checkpoint")
                                               ? "checkpoints/" + call.in["checkpoint"].get<std::string>()
                                               : result_of(call.service.home, call.database, trial["id"],
                                                           control::goal_of(experiment_row(call, trial["experiment"])));
  const std::optional<File> folder =
      under ? files::open_inside(run_with(call, trial["id"], *under), *under, /*is_folder=*/true) : std::nullopt;
  if (!under || !folder)
    refuse_missing(fmt::format("{} in trial {}", under ? quote(*under) : "model or checkpoint", trial["id"].dump()));
  for (const Json& file : list_files(files::path_of(*folder))) {
    require_room(call, file["size"]);
    files::copy_inside(files::path_of(*folder), file["path"], copy / file["path"].get<std::string>(), 0444);
  }
  if (!fs::exists(fs::read_symlink(files::path_of(*folder))))
    throw UserError("the trial has replaced those files meanwhile. Try again.");
  return *under;
}

Json seal(const fs::path& folder) {
  Json listed = list_files(folder);
  if (listed.empty()) throw UserError("there are no files to register.");
  for (Json& file : listed) {
    const fs::path path = folder / file["path"].get<std::string>();
    file["sha256"] = sha256_of_file(path);
    fs::permissions(path, static_cast<fs::perms>(0444));
    sync_path(path);
    sync_path(path.parent_path());
  }
  return listed;
}

Reply add_version(Call& call) {
  const control::Home& home = call.service.home;
  check_name(call.in["name"], "a model");
  const std::vector<std::string> aliases = call.in.value("aliases", std::vector<std::string>());
  std::ranges::for_each(aliases, check_alias);
  claimed_model_row(call);
  if (!call.in.contains("trial") && !call.in.contains("upload"))
    throw UserError("give a trial or an upload to register.");
  const Json trial = call.in.contains("trial") ? trial_row(call, call.in["trial"]) : Json();
  Json lineage =
      trial.is_null() ? experiment::masked(call.in.value("lineage", Json::object())) : lineage_of(call, trial);
  const Staged staged = call.in.contains("upload") ? Staged(call, call.in["upload"]) : Staged(home);
  lineage["files_from"] = call.in.contains("upload") ? "an upload" : copy_from_trial(call, trial, staged.path());
  lineage["registered_by"] = call.caller.name;
  const Json listed = seal(staged.path());

  Json view;
  home.make_folder(home.registry());
  call.database.transaction([&] {
    call.database.run("INSERT INTO models (name, owner, created) VALUES (?, ?, ?) ON CONFLICT DO NOTHING",
                      {call.in["name"], call.caller.user, store::now()});
    const Json model = claimed_model_row(call);
    const Json number = call.database.value(
        "UPDATE models SET last_version = last_version + 1 WHERE id = ? RETURNING last_version", {model["id"]});
    const int64_t id = call.database.insert("versions", {{"model", model["id"]},
                                                         {"version", number},
                                                         {"comment", call.in.value("comment", "")},
                                                         {"folder", staged.path().filename()},
                                                         {"files_json", listed},
                                                         {"lineage_json", lineage},
                                                         {"created", store::now()}});
    for (const std::string& alias : aliases) point_alias(call, model, alias, id);
    replace_folder(staged.path(), home.registry() / staged.path().filename());
    view = version_view(call, model, version_row(call, model, number.dump()));
  });
  return view;
}

Reply list_models(Call& call) {
  return call.page("*", kModels, "name", {}, [&](const Json& row) { return model_view(call, row); });
}
Reply describe_model(Call& call) { return model_view(call, model_row(call)); }

Reply list_versions(Call& call) {
  const Json model = model_row(call);
  return call.page("*", "FROM versions WHERE model = ?", "version DESC", {model["id"]},
                   [&](const Json& row) { return version_view(call, model, row); });
}

Reply describe_version(Call& call) {
  const Json model = model_row(call);
  return version_view(call, model, version_row(call, model, call.in["version"]));
}

Reply get_model_file(Call& call) {
  return serve_file(call.service.home.registry() /
                        version_row(call, model_row(call), call.in["version"])["folder"].get<std::string>(),
                    call.in["path"]);
}

Reply get_model_archive(Call& call) {
  const Json model = model_row(call), version = version_row(call, model, call.in["version"]);
  return serve_folder(call.service.home.registry(), version["folder"],
                      fmt::format("{}-{}", model["name"].get<std::string>(), version["version"].dump()));
}

Reply delete_versions(Call& call) {
  const Json model = own_model_row(call);
  const Json one = call.in.contains("version") ? version_row(call, model, call.in["version"])["id"] : Json();
  const Json gone = call.database.rows("DELETE FROM versions WHERE model = ? AND id = COALESCE(?, id) RETURNING folder",
                                       {model["id"], one});
  for (const Json& version : gone) fs::remove_all(call.service.home.registry() / version["folder"].get<std::string>());
  return Json::object();
}

Reply set_alias(Call& call) {
  const Json model = own_model_row(call);
  check_alias(call.in["alias"]);
  point_alias(call, model, call.in["alias"], version_row(call, model, call.in["version"])["id"]);
  return describe_model(call);
}

Reply delete_alias(Call& call) {
  if (call.database
          .value("DELETE FROM aliases WHERE model = ? AND name = ? RETURNING name",
                 {own_model_row(call)["id"], call.in["alias"]})
          .is_null())
    refuse_missing("alias " + quote(call.in["alias"].get<std::string>()));
  return describe_model(call);
}

// A trial may fetch the models that its config or hyperparameters name.
bool names_model(Call& call, int64_t trial) {
  const std::string text = experiment_row(call, trial_row(call, trial)["experiment"])["document"].dump();
  const std::string name = "\"registry:" + call.in["name"].get<std::string>();
  return text.find(name + "@") != std::string::npos || text.find(name + "\"") != std::string::npos;
}

}  // namespace

std::vector<Route> model_routes() {
  return {
      {"GET", "/models", Role::viewer, "List the registry's models", "page:Model", list_models},
      {"GET", "/models/{name}", Role::viewer, "A model", "Model", describe_model},
      {"DELETE", "/models/{name}", Role::member, "Delete a model with all its versions", "object", delete_versions},
      {"GET", "/models/{name}/versions", Role::viewer, "List its versions, from the newest", "page:Version",
       list_versions},
      {"POST",
       "/models/{name}/versions",
       Role::member,
       "Register a version, and the model if it is new",
       "Version",
       add_version,
       {{"trial", "integer?", "Its model/, or else its best checkpoint. With an upload, this gives the lineage alone."},
        {"checkpoint", "string?", "That one of the trial's."},
        {"upload", "string?", "From /uploads/model."},
        {"lineage", "object?", "Of an upload with no trial."},
        {"aliases", "string[]?"},
        {"comment", "string?"}}},
      {"POST",
       "/uploads/model",
       Role::member,
       "Upload a model's files as a tar file",
       "Upload",
       take_upload,
       {},
       "application/x-tar",
       kMostModelBytes},
      {"GET",
       "/models/{name}/versions/{version}",
       Role::viewer,
       "A version, by number, by alias or as latest",
       "Version",
       describe_version,
       {},
       "",
       0,
       names_model},
      {"GET",
       "/models/{name}/versions/{version}/file",
       Role::viewer,
       "A file of it",
       "bytes",
       get_model_file,
       {{"path", "string"}},
       "",
       0,
       names_model},
      {"GET", "/models/{name}/versions/{version}/archive", Role::viewer, "All its files as a tar file", "bytes",
       get_model_archive},
      {"DELETE", "/models/{name}/versions/{version}", Role::member, "Delete a version; its number is not used again",
       "object", delete_versions},
      {"PUT",
       "/models/{name}/aliases/{alias}",
       Role::member,
       "Point an alias at a version",
       "Model",
       set_alias,
       {{"version", "string", "A number, an alias or latest."}}},
      {"DELETE", "/models/{name}/aliases/{alias}", Role::member, "Remove an alias", "Model", delete_alias},
  };
}

}  // namespace hone::server
