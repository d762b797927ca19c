#include <fmt/format.h>

#include "core/base/error.h"
#include "core/base/machine.h"
#include "core/base/strings.h"
#include "platform/cli/client.h"
#include "platform/cli/tables.h"
#include "platform/control/run_files.h"

namespace hone::cli {
namespace {

std::string model_path(const std::string& name) { return "/models/" + http::escape(name); }

// A trial's own run folder, as `describe` shows it, is that trial.
Json source_in_folder(const hub::Server& server, const fs::path& given) {
  const fs::path run = fs::canonical(given);
  if (const std::optional<int64_t> trial = parse_integer(run.parent_path().filename().string());
      trial && run.filename() == "run") {
    const fs::path home = run.parent_path().parent_path().parent_path();
    std::error_code no_path;
    if (fs::exists(home / "home.json", no_path) && read_json_object(home / "home.json").value("kind", "") == "server" &&
        fs::equivalent(server.get(fmt::format("/trials/{}", *trial)).at("run").get<std::string>(), run, no_path))
      return {{"trial", *trial}};
  }
  const bool is_run = fs::exists(run / "run.json");
  const fs::path folder = is_run ? run / "model" : run;
  for (fs::path above = run; above.has_relative_path(); above = above.parent_path()) {
    if (control::is_compliant(above))
      throw UserError(
          fmt::format("the run in {} has logging.compliant, so its model is never uploaded.", above.string()));
  }
  if (!fs::is_directory(folder)) throw UserError(fmt::format("the run in {} has no model yet.", given.string()));
  for (const fs::path& path : fs::recursive_directory_iterator(folder)) {
    if (fs::is_symlink(path))
      throw UserError(fmt::format("{} is a link. Register a copy made with `cp -rL`.", path.string()));
  }
  const Json lineage = {{"origin", {{"host", host_name()}, {"folder", run}}},
                        {"run", control::run_state(is_run ? run : run.parent_path())}};
  return {{"upload", upload(server, "/uploads/model", folder, files::list_inside(folder))}, {"lineage", lineage}};
}

Json source_of(const hub::Server& server, const std::string& given) {
  if (std::error_code no_path; fs::is_directory(user_path(given), no_path))
    return source_in_folder(server,
                            fs::exists(user_path(given) / "home.json") ? user_path(given) / "best" : user_path(given));
  const size_t colon = given.find(':') + 1, slash = given.find('/');
  const std::string kind = given.substr(0, colon);
  const int64_t id = parse_integer(given.substr(colon, slash - colon)).value_or(-1);
  if (id >= 0 && (kind.empty() || kind == "trial:"))
    return {{"trial", id}, {"checkpoint", slash == std::string::npos ? Json() : Json(given.substr(slash + 1))}};
  if (id < 0 || kind != "experiment:" || slash != std::string::npos)
    throw UserError(
        fmt::format("{} is no folder, and none of experiment:ID, trial:ID and trial:ID/CHECKPOINT.", quote(given)));
  const Json best = server.get(fmt::format("/experiments/{}", id)).at("best");
  if (best.is_null()) throw UserError(fmt::format("experiment {} has no best trial yet.", id));
  return {{"trial", best["id"]}};
}

int register_model(Line& line) {
  std::vector<std::string> aliases;
  std::string comment;
  line.flag("--alias NAME", &aliases, "Point this alias at the new version")
      .flag("--comment TEXT", &comment, "Kept with the version")
      .parse();
  const hub::Server server;
  Json request = source_of(server, line.operand(0));
  request.update({{"aliases", aliases}, {"comment", comment}});
  const Json version = server.send("POST", model_path(line.operand(1)) + "/versions", request);
  return line.print(version,
                    fmt::format("Registered registry:{}@{}", cell(version["model"]), cell(version["version"])));
}

int list_models(Line& line) {
  line.parse();
  return list(line, "/models", "name owner latest aliases created");
}

int list_versions(Line& line) {
  line.parse();
  return list(line, model_path(line.operand(0)) + "/versions",
              "version aliases experiment=lineage.experiment trial=lineage.trial metric=lineage.value created comment");
}

int describe_version(Line& line) {
  line.parse();
  const Json version = hub::Server().get(hub::version_path(line.operand(0)));
  return line.print(version, facts(version,
                                   "model version aliases comment created registered_by=lineage.registered_by "
                                   "experiment=lineage.experiment trial=lineage.trial "
                                   "hyperparameters=lineage.hyperparameters metric=lineage.metric value=lineage.value "
                                   "base_model=lineage.run.model.name "
                                   "data=lineage.run.data.train.file commit=lineage.origin.git.commit") +
                                 "\n" + table(version["files"], "path bytes=size sha256"));
}

int set_alias(Line& line) {
  line.parse();
  const std::vector<std::string_view> parts = split(line.operands()[0], "@");
  if (parts.size() != 2) throw UserError("name the version, as in tickets@3 or tickets@latest.");
  const Json model = hub::Server().send(
      "PUT", fmt::format("{}/aliases/{}", model_path(std::string(parts[0])), http::escape(line.operand(1))),
      {{"version", parts[1]}});
  return line.print(model, fmt::format("registry:{}@{} is version {}", parts[0], line.operand(1),
                                       cell(model["aliases"][line.operand(1)])));
}

int remove_alias(Line& line) {
  line.parse();
  return line.print(
      hub::Server().send("DELETE",
                         fmt::format("{}/aliases/{}", model_path(line.operand(0)), http::escape(line.operand(1))),
                         http::Body()),
      "Removed the alias");
}

int download_version(Line& line) {
  std::string output;
  line.flag("-o,--output-dir DIR", &output, "By default NAME-VERSION").parse();
  const Json version = hub::Server().get(hub::version_path(line.operand(0)));
  const std::string name = fs::path(cell(version["model"])).filename(),
                    number = std::to_string(version.at("version").get<int64_t>());
  return download(line, hub::version_path(name + "@" + number), version.at("files"), "", output, name + "-" + number);
}

int delete_model(Line& line) {
  bool is_confirmed = false;
  line.flag("-y,--yes", &is_confirmed, "Do not ask").parse();
  const std::string name = line.operand(0);
  const bool is_version = name.find('@') != std::string::npos;
  confirm(fmt::format("Delete {}{} from the registry?", is_version ? "" : "every version of ", quote(name)),
          is_confirmed);
  hub::Server().send("DELETE", is_version ? hub::version_path(name) : model_path(name), http::Body());
  return line.print({{"deleted", name}}, "Deleted " + name);
}

}  // namespace

std::vector<Command> model_commands() {
  return {
      {"model", "register", "RUN NAME",
       "Copy a new version in. RUN is a folder, experiment:ID, trial:ID or trial:ID/CHECKPOINT", register_model},
      {"model", "list|ls", "", "List the registry's models", list_models},
      {"model", "list-versions", "NAME", "List a model's versions", list_versions},
      {"model", "describe", "NAME[@VERSION]", "Show a version, its lineage and its files", describe_version},
      {"model", "alias", "NAME@VERSION ALIAS", "Point an alias at a version", set_alias},
      {"model", "unalias", "NAME ALIAS", "Remove an alias", remove_alias},
      {"model", "download", "NAME[@VERSION]", "Download a version, and check its files", download_version},
      {"model", "delete", "NAME[@VERSION]", "Delete a version, or the whole model", delete_model},
  };
}

}  // namespace hone::cli
