// Mirrors a run folder to the server. It may be repeated at any time, and sends what is missing.
#include <fmt/format.h>

#include "core/base/digest.h"
#include "core/base/error.h"
#include "core/base/log.h"
#include "core/base/machine.h"
#include "core/base/stopwatch.h"
#include "platform/cli/client.h"
#include "platform/cli/tables.h"
#include "platform/control/origin.h"
#include "platform/control/run_files.h"
#include "platform/files/confined.h"

namespace hone::cli {
namespace {

// Whole lines, from `offset` on.
void send_rest(const hub::Server& server, const fs::path& run, const char* name, const std::string& path,
               int64_t offset) {
  const std::optional<File> file = files::open_inside(run, name);
  while (file && offset < file->size()) {
    std::string piece = files::bytes_at(*file, offset, 8 << 20);
    piece.resize(piece.rfind('\n') + 1);
    if (piece.empty()) return;
    const int64_t size = std::ssize(piece);
    server.send("POST", fmt::format("{}?offset={}", path, offset), http::Body::of(std::move(piece), "text/plain"));
    offset += size;
  }
}

// The run counts as running until all of it is there.
Json report_once(const hub::Server& server, const fs::path& run, const Json& origin, Json state) {
  const Json config = control::run_config(run);
  const std::string path =
      "/reports/" + sha256(fmt::format("{} {} {}", host_name(), run.string(), cell(state.value("started", Json()))));
  Json report = {{"run", state}, {"config", config}, {"origin", origin}};
  report["run"]["status"] = "running";
  Json ids = server.send("PUT", path, report);
  const std::string trial = "/trials/" + ids.at("trial").dump();
  send_rest(server, run, "metrics.jsonl", trial + "/metrics", ids.at("metrics_offset"));
  send_rest(server, run, "log.txt", trial + "/logs", ids.at("log_offset"));
  report["run"] = std::move(state);
  if (report["run"]["status"] != "running") server.send("PUT", path, report);
  return {{"id", ids["experiment"]}, {"trial", ids["trial"]}, {"state", report["run"]["status"]}};
}

}  // namespace

int report_run(Line& line) {
  bool follows = false;
  line.flag("-f,--follow", &follows, "Wait for the run to begin, and go on until it ends").parse();
  const fs::path run = fs::weakly_canonical(absolute_path(user_path(line.operand(0)) / "").parent_path());
  const hub::Server server;
  server.get("/me");
  Json origin = control::origin_of(".");
  origin["run"] = run;
  Json result;
  Stopwatch since_checked;
  keep_asking([&] {
    Json state = control::run_state(run);
    if (!state.contains("status") && !follows) throw UserError(fmt::format("there is no run in {}.", run.string()));
    if (!state.contains("status")) return false;
    if (result.is_null() || since_checked.lap_after(30)) control::note_if_gone(run, state);
    const bool is_first = result.is_null();
    result = report_once(server, run, origin, std::move(state));
    if (is_first && follows) log::info(fmt::format("The run is experiment {}.", cell(result["id"])));
    return !follows || result["state"] != "running";
  });
  return line.print(result, fmt::format("The run is experiment {}, trial {}: {}.", cell(result["id"]),
                                        cell(result["trial"]), cell(result["state"])));
}

}  // namespace hone::cli
