// Trials and their checkpoints.
#include <fmt/format.h>

#include "core/base/error.h"
#include "core/base/log.h"
#include "core/base/strings.h"
#include "platform/cli/client.h"
#include "platform/cli/tables.h"

namespace hone::cli {
namespace {

int describe_trial(Line& line) {
  line.parse();
  const Json trial = hub::Server().get("/trials/" + line.id());
  return line.print(
      trial,
      facts(trial,
            "id experiment state steps metric hyperparameters attempts restarts error warning created ended run"));
}

int show_trial_log(Line& line) {
  bool follows = false;
  std::optional<int64_t> tail;
  line.flag("-f,--follow", &follows, "Go on until it ends").flag("--tail N", &tail, "Only the last N lines").parse();
  std::string all;
  LogReader reader(line.id(), tail, "",
                   [&](std::string_view text) { line.json ? static_cast<void>(all += text) : log::result(text); });
  const hub::Server server;
  keep_asking([&] { return reader.print_news(server) || !follows; });
  return line.print({{"text", all}}, "");
}

// As the records of a metrics.jsonl, with one for each step.
int show_metrics(Line& line) {
  bool follows = false;
  std::vector<std::string> names;
  line.flag("-f,--follow", &follows, "Go on until it ends")
      .flag("--name METRIC", &names, "Only this one; may be repeated")
      .parse();
  const hub::Server server;
  std::string query = "?max_points=0";
  for (const std::string& name : names) query += "&name=" + http::escape(name);
  JsonListPrinter printer(line.json);
  std::optional<int64_t> printed;
  keep_asking([&] {
    const bool is_last = !follows || !server.get("/trials/" + line.id())["ended"].is_null();
    const Json reply = server.get(fmt::format("/trials/{}/metrics{}{}", line.id(), query,
                                              printed ? fmt::format("&after_step={}", *printed) : ""));
    std::map<int64_t, Json> records;
    for (const auto& [name, curve] : reply.at("curves").items()) {
      for (size_t i = 0; i < curve["steps"].size(); ++i)
        records.try_emplace(curve["steps"][i], Json{{"step", curve["steps"][i]}}).first->second[name] =
            curve["values"][i];
    }
    if (!is_last && !records.empty()) records.erase(std::prev(records.end()));  // its validation may be yet to come
    for (const auto& [step, record] : records) {
      log::result(printer.item(record));
      printed = step;
    }
    return is_last;
  });
  log::result(printer.end());
  return 0;
}

int download_trial(Line& line) {
  std::string output;
  bool wants_all = false;
  line.flag("-o,--output-dir DIR", &output, "By default trial-ID")
      .flag("--all", &wants_all, "Its whole run folder")
      .parse();
  return download_from_trial(line, line.id(), wants_all ? "" : "?result=true", output, "trial-" + line.id());
}

int end_trial(Line& line, const char* action, const char* done) {
  line.parse();
  return line.print(hub::Server().send("POST", fmt::format("/trials/{}/{}", line.id(), action)),
                    fmt::format("{} trial {}", done, line.id()));
}

int list_checkpoints(Line& line) {
  bool is_trial = false;
  line.flag("--trial", &is_trial, "ID is a trial's, not an experiment's").parse();
  return list(line, fmt::format("/{}/{}/checkpoints", is_trial ? "trials" : "experiments", line.id()),
              "id step metric bytes=size");
}

std::pair<std::string, std::string> trial_and_name(const std::string& id) {
  const std::vector<std::string_view> parts = split(id, "/");
  if (parts.size() != 2 || !parse_integer(parts[0]) || parts[1].empty())
    throw UserError(
        fmt::format("{} is no checkpoint's id. Those are as in 7/step-000030; see `hone checkpoint list`.", quote(id)));
  return {std::string(trim(parts[0])), std::string(parts[1])};
}

int describe_checkpoint(Line& line) {
  line.parse();
  const auto [trial, name] = trial_and_name(line.operand(0));
  const hub::Server server;
  for (Json checkpoint : server.all_pages(fmt::format("/trials/{}/checkpoints", trial))) {
    if (checkpoint["name"] != name) continue;
    checkpoint["files"] =
        server.get(fmt::format("/trials/{}/files?under={}", trial, http::escape("checkpoints/" + name))).at("files");
    return line.print(checkpoint,
                      facts(checkpoint, "id step metric") + "\n" + table(checkpoint["files"], "path bytes=size"));
  }
  throw UserError(fmt::format("trial {} has no checkpoint {}.", trial, quote(name)));
}

int download_checkpoint(Line& line) {
  std::string output;
  line.flag("-o,--output-dir DIR", &output, "By default trial-ID-NAME").parse();
  const auto [trial, name] = trial_and_name(line.operand(0));
  return download_from_trial(line, trial, "?under=" + http::escape("checkpoints/" + name), output,
                             fmt::format("trial-{}-{}", trial, name));
}

int delete_checkpoints(Line& line) {
  line.parse();
  for (const std::string& id : line.operands()) {
    const auto [trial, name] = trial_and_name(id);
    hub::Server().send("DELETE", fmt::format("/trials/{}/checkpoints/{}", trial, http::escape(name)), http::Body());
  }
  return line.print({{"deleted", line.operands()}}, "Deleted " + count_of(line.operands().size(), "checkpoint"));
}

}  // namespace

std::vector<Command> trial_commands() {
  return {
      {"trial", "describe", "ID", "Show a trial", describe_trial},
      {"trial", "logs", "ID", "Print its log", show_trial_log},
      {"trial", "metrics", "ID", "Print its metrics, a JSON line for each step", show_metrics},
      {"trial", "download", "ID", "Download its model, or else its best checkpoint", download_trial},
      {"trial", "cancel", "ID", "End it, and let it save; the search goes on",
       [](Line& line) { return end_trial(line, "cancel", "Canceling"); }},
      {"trial", "kill", "ID", "End it at once", [](Line& line) { return end_trial(line, "kill", "Killing"); }},
      {"checkpoint", "list|ls", "ID", "List the checkpoints of experiment ID", list_checkpoints},
      {"experiment", "list-checkpoints|lc", "ID", "List its checkpoints", list_checkpoints},
      {"checkpoint", "describe", "TRIAL/NAME", "Show one, with its files", describe_checkpoint},
      {"checkpoint", "download", "TRIAL/NAME", "Download one", download_checkpoint},
      {"checkpoint", "delete|rm", "TRIAL/NAME...", "Delete some; registered copies stay", delete_checkpoints},
  };
}

}  // namespace hone::cli
