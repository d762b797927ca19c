#include <fmt/format.h>
#include <unistd.h>

#include "core/base/error.h"
#include "core/base/log.h"
#include "core/base/strings.h"
#include "core/config/yaml.h"
#include "platform/cli/client.h"
#include "platform/cli/tables.h"
#include "platform/control/origin.h"
#include "platform/files/snapshot.h"

namespace hone::cli {
namespace {

std::string experiment_path(const std::string& id) { return "/experiments/" + id; }

Json with_trials(const hub::Server& server, const std::string& id) {
  Json experiment = server.get(experiment_path(id));
  experiment["trials"] = server.all_pages(experiment_path(id) + "/trials");
  return experiment;
}

std::string description_of(const hub::Server& server, Json experiment) {
  for (const Json& job : server.all_pages("/jobs")) {
    if (job["id"] == experiment["id"]) experiment["waits"] = job["reason"];
  }
  std::string text = facts(experiment,
                           "id name state waits_because=waits owner description=config.description labels created "
                           "ended commit=origin.git.commit "
                           "best_trial=best.id best_metric=best.metric best_run=best.run");
  text += "\n" + trial_table(experiment["trials"], experiment["metric"]);
  for (const Json& trial : experiment["trials"]) {
    if (!trial["error"].is_null())
      return fmt::format("{}\nTrial {}: {}", text, cell(trial["id"]), cell(trial["error"]));
  }
  return text;
}

// Of all its trials, as they come.
void print_logs(const hub::Server& server, const std::string& id, std::optional<int64_t> tail, bool follows,
                const LogReader::Sink& sink, bool has_answered = false) {
  std::map<int64_t, LogReader> open;
  size_t known = 0;
  keep_asking(
      [&] {
        const bool has_ended = !server.get(experiment_path(id))["ended"].is_null();
        for (Json page; page.is_null() || !page.empty();) {
          page = server.get(fmt::format("{}/trials?offset={}", experiment_path(id), known)).at("items");
          known += page.size();
          for (const Json& trial : page)
            open.try_emplace(trial["id"], cell(trial["id"]), tail, fmt::format("[trial {}] ", cell(trial["id"])), sink);
        }
        for (auto reader = open.begin(); reader != open.end();)
          reader = reader->second.print_news(server) ? open.erase(reader) : std::next(reader);
        return has_ended || !follows;
      },
      has_answered);
}

int conclude_waiting(const Line& line, const hub::Server& server, const std::string& id) {
  const Json experiment = with_trials(server, id);
  line.print(experiment, description_of(server, experiment));
  return experiment["state"] == "completed" ? 0 : 1;
}

int create(Line& line) {
  bool follows = false, is_paused = false;
  line.flag("-f,--follow", &follows, "Print its trials' logs until it ends")
      .flag("--paused", &is_paused, "Start no trial until it is activated")
      .config_flags()
      .parse();
  const experiment::Experiment spec = read_experiment(line);
  spec.check_runnable();
  const hub::Server server;
  const fs::path code = user_path(line.operand(1));
  Json request = {
      {"config", spec.document}, {"origin", control::origin_of(code.empty() ? "." : code)}, {"paused", is_paused}};
  if (spec.name.empty() && !spec.is_built_in()) request["config"]["name"] = fs::path(line.operand(0)).stem().string();
  if (!code.empty()) request["code"] = upload(server, "/uploads/code", code, files::code_of(code));
  if (code.empty() && !spec.is_built_in()) log::warn("without DIR, the entrypoint runs in an empty folder.");
  const Json experiment = server.send("POST", "/experiments", request);
  for (const std::string warning : experiment.at("warnings")) {
    if (std::ranges::none_of(spec.warnings, [&](const std::string& own) { return own.ends_with(warning); }))
      log::warn(printable(warning, 2000));
  }
  const std::string id = cell(experiment["id"]);
  if (!follows) return line.print(experiment, "Created experiment " + id);
  log::info("Created experiment " + id);
  print_logs(
      server, id, std::nullopt, /*follows=*/true,
      [&](std::string_view text) { line.json ? fmt::print(stderr, "{}", text) : log::result(text); },
      /*has_answered=*/true);
  return conclude_waiting(line, server, id);
}

int list_experiments(Line& line) {
  bool with_archived = false;
  std::string state, owner, name;
  line.flag("-a,--all", &with_archived, "Archived ones too")
      .flag("--state STATE", &state, "Only those in that state")
      .flag("--owner USER", &owner, "Only that user's")
      .flag("--name TEXT", &name, "Only those with that in their name")
      .parse();
  std::vector<std::string> query;
  for (const auto& [key, value] :
       {std::pair{"state", state}, {"owner", owner}, {"name", name}, {"archived", with_archived ? "" : "false"}}) {
    if (!value.empty()) query.push_back(fmt::format("{}={}", key, http::escape(value)));
  }
  return list(line, "/experiments" + (query.empty() ? "" : "?" + join(query, "&")),
              "id name state owner trials=trial_counts metric best=best.metric created");
}

int describe(Line& line) {
  line.parse();
  const hub::Server server;
  const Json experiment = with_trials(server, line.id());
  return line.print(experiment, description_of(server, experiment));
}

int show_config(Line& line) {
  line.parse();
  const Json config = hub::Server().get(experiment_path(line.id())).at("config");
  return line.print(config, config::to_yaml(config));
}

int list_trials(Line& line) {
  line.parse();
  const Json experiment = with_trials(hub::Server(), line.id());
  return line.print(experiment["trials"], trial_table(experiment["trials"], experiment["metric"]));
}

int show_logs(Line& line) {
  bool follows = false;
  std::optional<int64_t> tail;
  line.flag("-f,--follow", &follows, "Go on until it ends")
      .flag("--tail N", &tail, "Only the last N lines of each trial")
      .parse();
  std::string all;
  print_logs(hub::Server(), line.id(), tail, follows,
             [&](std::string_view text) { line.json ? static_cast<void>(all += text) : log::result(text); });
  return line.print({{"text", all}}, "");
}

int wait_for_end(Line& line) {
  std::optional<double> timeout;
  line.flag("--timeout SECONDS", &timeout, "Give up after that long").parse();
  const hub::Server server;
  const Stopwatch clock;
  keep_asking([&] {
    const Json experiment = server.get(experiment_path(line.id()));
    if (experiment["ended"].is_null() && timeout && clock.seconds() > *timeout)
      throw std::runtime_error(
          fmt::format("experiment {} is still {} after {} s.", line.id(), cell(experiment["state"]), *timeout));
    return !experiment["ended"].is_null();
  });
  return conclude_waiting(line, server, line.id());
}

// One refusal does not keep the others from their turn.
int for_each_id(const Line& line, const std::vector<std::string>& ids, const char* done,
                const std::function<Json(const std::string&)>& act) {
  Json results = Json::array();
  std::string text;
  for (const std::string& id : ids) {
    try {
      results.push_back(act(id));
      text += fmt::format("{} experiment {}\n", done, id);
    } catch (const UserError& error) {
      if (ids.size() == 1) throw;
      log::error(error.what());
    }
  }
  line.print(line.operands().size() == 1 ? results[0] : results, text);
  return results.size() == ids.size() ? 0 : 2;
}

std::vector<std::string> ids_of(const Line& line) {
  std::vector<std::string> ids(line.operands().size());
  for (size_t i = 0; i < ids.size(); ++i) ids[i] = line.id(i);
  return ids;
}

int send_to_each(Line& line, const char* method, const char* action, const char* done,
                 const Json& body = Json::object()) {
  line.parse();
  return for_each_id(line, ids_of(line), done, [&](const std::string& id) {
    return hub::Server().send(method, experiment_path(id) + action, body);
  });
}

int continue_experiment(Line& line) {
  line.parse();
  return line.print(
      hub::Server().send("POST", experiment_path(line.id()) + "/continue", Json{{"config", line.patch()}}),
      "Continuing experiment " + line.id());
}

int set_keys(Line& line) {
  line.parse();
  if (line.patch().empty()) throw UserError("give the keys to change, as in name=NEW or resources.priority=10.");
  return line.print(hub::Server().send("PATCH", experiment_path(line.id()), Json{{"config", line.patch()}}),
                    "Changed experiment " + line.id());
}

int delete_experiments(Line& line) {
  bool is_confirmed = false, archived = false;
  std::string state;
  line.flag("-y,--yes", &is_confirmed, "Do not ask")
      .flag("--state STATE", &state, "In place of ids: all of yours in that state")
      .flag("--archived", &archived, "In place of ids: all of yours that are archived")
      .parse();
  const hub::Server server;
  std::vector<std::string> ids = ids_of(line);
  if (ids.empty() == (state.empty() && !archived)) throw UserError("give ids, or else --state or --archived.");
  if (ids.empty()) {
    const std::string query =
        fmt::format("?owner={}{}{}", cell(server.get("/me").at("name")), archived ? "&archived=true" : "",
                    state.empty() ? "" : "&state=" + http::escape(state));
    for (const Json& experiment : server.all_pages("/experiments" + query)) ids.push_back(cell(experiment["id"]));
    confirm(fmt::format("Delete {}, with their runs and checkpoints?", count_of(ids.size(), "experiment")),
            is_confirmed || ids.empty());
  } else if (isatty(STDIN_FILENO) == 1) {
    confirm(fmt::format("Delete experiment {}, with its runs and checkpoints?", join(ids)), is_confirmed);
  }
  return for_each_id(line, ids, "Deleted", [&](const std::string& id) {
    server.send("DELETE", experiment_path(id), http::Body());
    return Json{{"id", std::stoll(id)}};
  });
}

int download_best(Line& line) {
  std::string output;
  bool wants_code = false;
  line.flag("-o,--output-dir DIR", &output, "By default experiment-ID")
      .flag("--code", &wants_code, "The snapshot of its code instead")
      .parse();
  const std::string path = experiment_path(line.id());
  if (wants_code)
    return download(line, path + "/code", hub::Server().get(path + "/code").at("files"), "", output,
                    fmt::format("experiment-{}-code", line.id()));
  const Json best = hub::Server().get(path).at("best");
  if (best.is_null())
    throw UserError(
        fmt::format("experiment {} has no best trial yet. `hone trial download` takes any trial.", line.id()));
  return download_from_trial(line, cell(best["id"]), "?result=true", output, "experiment-" + line.id());
}

}  // namespace

std::vector<Command> experiment_commands() {
  const std::string noun = "experiment";
  return {
      {noun, "create", "FILE [DIR] [KEY=VALUE...]", "Submit an experiment, with a snapshot of DIR", create},
      {noun, "check", "FILE [DIR] [KEY=VALUE...]", "Say what of a Determined project carries over", check_project},
      {noun, "report", "RUN", "Record a run of `hone train` on the server", report_run},
      {noun, "list|ls", "", "List experiments, from the newest", list_experiments},
      {noun, "describe", "ID", "Show one, with its trials", describe},
      {noun, "config", "ID", "Print its config, with secrets masked", show_config},
      {noun, "list-trials|lt", "ID", "List its trials", list_trials},
      {noun, "logs", "ID", "Print its trials' logs", show_logs},
      {noun, "wait", "ID", "Wait for its end; the status is 0 if it completes", wait_for_end},
      {noun, "pause", "ID...", "Have its trials save and give up their slots",
       [](Line& line) { return send_to_each(line, "POST", "/pause", "Pausing"); }},
      {noun, "activate", "ID...", "Queue a paused one again",
       [](Line& line) { return send_to_each(line, "POST", "/activate", "Activated"); }},
      {noun, "cancel", "ID...", "End it, and let its trials save",
       [](Line& line) { return send_to_each(line, "POST", "/cancel", "Canceling"); }},
      {noun, "kill", "ID...", "End it at once",
       [](Line& line) { return send_to_each(line, "POST", "/kill", "Killing"); }},
      {noun, "continue", "ID [KEY=VALUE...]", "Take up one that has ended, perhaps with more trials or epochs",
       continue_experiment},
      {noun, "set", "ID [KEY=VALUE...]", "Change its name, labels, resources or retention", set_keys},
      {noun, "archive", "ID...", "Hide it from the list",
       [](Line& line) { return send_to_each(line, "PATCH", "", "Archived", {{"archived", true}}); }},
      {noun, "unarchive", "ID...", "Show it again",
       [](Line& line) { return send_to_each(line, "PATCH", "", "Unarchived", {{"archived", false}}); }},
      {noun, "delete", "[ID...]", "Delete experiments that have ended; registered models stay", delete_experiments},
      {noun, "download", "ID", "Download its best trial's model or checkpoint", download_best},
  };
}

}  // namespace hone::cli
