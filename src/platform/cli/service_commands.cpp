#include <fmt/format.h>

#include "core/base/compliance.h"
#include "core/base/error.h"
#include "core/base/log.h"
#include "core/base/process.h"
#include "core/base/strings.h"
#include "core/run/run_folder.h"
#include "core/track/trackers.h"
#include "platform/cli/queue_flags.h"
#include "platform/control/run_files.h"
#include "platform/server/server.h"
#include "platform/server/viewer.h"

namespace hone::cli {
namespace {

int run_server(Line& line) {
  server::Options options{.home = server::usual_home(), .database_url = environment("HONE_DATABASE").value_or("")};
  std::string scheduler = "priority";
  bool never_preempts = false;
  line.flag("--home DIR", &options.home, "Where it keeps everything; by default ~/.local/share/hone")
      .flag("--database URL", &options.database_url,
            "postgresql://..., or HONE_DATABASE; by default SQLite in the home")
      .flag("--host ADDRESS", &options.host, "What it listens on; by default 127.0.0.1")
      .flag("--port N", &options.port, "By default 8080; 0 takes any free one")
      .flag("--url URL", &options.url, "Where trials and users reach it, if that is not its host and port")
      .flag("--tls-cert FILE", &options.certificate, "A certificate chain, in PEM")
      .flag("--tls-key FILE", &options.key, "Its private key")
      .flag("--allow-host NAME", &options.host_names, "Another name that clients know it by")
      .flag("--pass-env NAME", &options.passed_variables, "A variable of its own that trials get too")
      .flag("--scheduler priority|fair_share", &scheduler, "How experiments share the slots")
      .flag("--no-preemption", &never_preempts, "A higher priority waits for running trials to end");
  QueueFlags queue(line);
  line.parse();
  if (scheduler != "priority" && scheduler != "fair_share")
    throw UserError("--scheduler takes priority or fair_share.");
  if (scheduler == "fair_share" && never_preempts)
    throw UserError("fair shares need preemption. Leave out --no-preemption.");
  while (options.url.ends_with('/')) options.url.pop_back();
  if (!options.url.empty() && !options.url.starts_with("http://") && !options.url.starts_with("https://"))
    throw UserError("--url must begin with http:// or https://.");
  if (options.port > UINT16_MAX) throw UserError("--port may be 65535 at most.");
  if (options.certificate.empty() != options.key.empty()) throw UserError("--tls-cert and --tls-key go together.");
  if (!options.database_url.empty() && !options.database_url.starts_with("postgres://") &&
      !options.database_url.starts_with("postgresql://"))
    throw UserError("--database takes a postgresql:// URL. Leave it out for SQLite.");
  options.settings = queue.settings();
  options.settings.pools = schedule::Pools::read(user_path(options.home));
  options.settings.shares_fairly = scheduler == "fair_share";
  options.settings.may_preempt = !never_preempts;
  options.json = line.json;
  server::serve(std::move(options));
  return 0;
}

int run_ui(Line& line) {
  server::ViewerOptions options;
  bool stays_in_terminal = false;
  line.flag("--host ADDRESS", &options.host, "What it listens on; by default 127.0.0.1")
      .flag("--port N", &options.port, "By default any free one")
      .flag("--no-browser", &stays_in_terminal, "Only print the address")
      .parse();
  if (options.port > UINT16_MAX) throw UserError("--port may be 65535 at most.");
  if (!line.operand(0).empty()) options.folder = line.operand(0);
  options.opens_browser = !stays_in_terminal && !line.json;
  options.json = line.json;
  server::view(options);
  return 0;
}

int run_track(Line& line) {
  line.parse();
  const std::optional<run::RunFolder> folder = run::RunFolder::reopen(user_path(line.operand(0)));
  if (!folder) throw UserError(fmt::format("there is no run in {}.", line.operand(0)));
  if (control::is_compliant(folder->path())) compliance::turn_on();
  const Json changes = line.patch();
  if (changes.size() > (changes.contains("logging") ? 1 : 0))
    throw UserError("hone track takes the keys under logging alone.");
  Json keys = control::run_config(folder->path());
  keys.merge_patch(changes);
  config::LoggingConfig options = config::from_json({{"logging", keys.value("logging", Json::object())}}).logging;
  if (options.compliant != compliance::is_on())
    throw UserError("logging.compliant cannot change once a run has begun. Leave it out.");
  track::check(options);
  const Json outcomes = track::Trackers(folder->path(), options).finish();
  std::vector<std::string> lines;
  for (const auto& [name, is_done] : outcomes.items())
    lines.push_back(fmt::format("{:<11} {}", name, is_done ? "up to date" : "behind"));
  line.print(outcomes, join(lines, "\n"));
  for (const auto& [name, is_done] : outcomes.items()) {
    if (is_done) continue;
    log::error(fmt::format("{} is still behind.", name));
    return 1;
  }
  return 0;
}

}  // namespace

std::vector<Command> service_commands() {
  return {{"sweep", "", "FILE [KEY=VALUE...]",
           "Search for hyperparameters, in the foreground. Run again with the same output, it continues.", sweep},
          {"ui", "", "[DIR]", "Show the runs and sweeps under DIR, by default runs, in a browser", run_ui},
          {"track", "", "RUN [KEY=VALUE...]", "Send a run to its trackers, or to those that the keys name", run_track},
          {"server", "", "", "Run the shared service: queue, tracking, model registry and web UI", run_server}};
}

}  // namespace hone::cli
