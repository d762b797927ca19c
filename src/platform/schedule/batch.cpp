#include "platform/schedule/batch.h"

#include <fcntl.h>
#include <fmt/format.h>

#include "core/base/error.h"
#include "core/base/process.h"
#include "core/base/strings.h"
#include "platform/schedule/attempt_files.h"
#include "platform/schedule/notes.h"

namespace hone::schedule {
namespace {

constexpr double kSchedulerPatience = 120;

// A signal ends `wait`, so it is called until nothing is left.
constexpr std::string_view kJobScript = R"(#!/bin/bash
notes={notes}
node={node}
exec >>"$notes/{log}" 2>&1
trap ': >"$notes/{limit}"' USR1
trap ': >"$notes/{interrupted}"' TERM
{body}
until wait; do :; done
)";

constexpr std::string_view kNodeScript = R"(#!/bin/bash
hone_node=${{1:-$SLURM_PROCID}}
hone_notes={notes}
trap ': >"$hone_notes/{failed}"' EXIT
set -e --
{setup}
exec {hone} {flag} {attempt} "$hone_node"
)";

std::string enclosed(const std::string& text, char mark, std::string_view escaped_mark) {
  std::string result(1, mark);
  for (const char letter : text) letter == mark ? result += escaped_mark : result += letter;
  return result + mark;
}

std::string for_shell(const std::string& text) { return enclosed(text, '\'', R"('\'')"); }

std::vector<std::string> apptainer_words(const Launch& launch, const ClusterJob& job) {
  std::vector<std::string> words = {"apptainer", "exec", "--no-eval", "--pwd", launch.working_folder};
  if (job.gpus > 0) words.emplace_back("--nv");
  const std::string trial = launch.log.parent_path(), folder = launch.working_folder,
                    python = share_folder() / "python";
  std::vector<Mount> mounts = {{trial, trial}, {python, python, true}};
  if (!folder.starts_with(trial + "/")) mounts.push_back({folder, folder});
  mounts.insert(mounts.end(), job.mounts.begin(), job.mounts.end());
  for (const Mount& mount : mounts)  // a record of CSV
    words.insert(words.end(), {"--mount", fmt::format("type=bind,{},{}{}", enclosed("src=" + mount.host, '"', R"("")"),
                                                      enclosed("dst=" + mount.container, '"', R"("")"),
                                                      mount.is_read_only ? ",ro" : "")});
  const std::string& image = job.pool.image;
  const bool is_as_given = image.starts_with('/') || image.starts_with('.') || image.find("://") != std::string::npos;
  words.push_back(is_as_given && !image.starts_with('-') ? image
                  : image.ends_with(".sif")              ? "./" + image
                                                         : "docker://" + image);
  return words;
}

// Those of an allocation that this process runs in would mislead the scheduler's commands.
Variables for_scheduler(Variables variables) {
  std::erase_if(variables, [](const auto& entry) {
    return entry.first.starts_with("SLURM_") || entry.first.starts_with("SQUEUE_") ||
           entry.first.starts_with("SCANCEL_") || entry.first.starts_with("PBS_");
  });
  for (const char* name : {"SLURM_CONF", "SLURM_CONF_SERVER", "PBS_CONF_FILE", "PBS_SERVER", "PBS_DEFAULT"}) {
    if (const std::optional<std::string> value = environment(name)) variables[name] = *value;
  }
  return variables;
}

void write_new(const fs::path& path, int mode, const std::string& text) {
  fs::remove(path);
  File(path, O_WRONLY | O_CREAT | O_EXCL, mode).write(text);
}

}  // namespace

Json write_batch_job(const fs::path& attempt, Launch launch, const ClusterJob& job, const std::string& body,
                     std::vector<std::string> words) {
  if (!job.pool.image.empty()) {
    if (job.is_built_in) launch.command.front() = "hone-worker";
    const std::vector<std::string> container = apptainer_words(launch, job);
    launch.command.insert(launch.command.begin(), container.begin(), container.end());
  }
  const fs::path profile = fs::path(launch.log).replace_filename("profile.jsonl");
  const std::string notes = for_shell(attempt / kNotesFolder);
  static_cast<void>(File(profile, O_WRONLY | O_CREAT));
  write_new(attempt / kLaunchFile, 0600, json_line(node_launch(launch, job)));
  write_new(attempt / "node.sh", 0700,
            fmt::format(kNodeScript, fmt::arg("notes", notes), fmt::arg("failed", kFailedNote),
                        fmt::arg("setup", join(job.pool.setup, "\n")),
                        fmt::arg("hone", for_shell(executable_path().parent_path() / "hone")),
                        fmt::arg("flag", kNodeFlag), fmt::arg("attempt", for_shell(attempt))));
  write_new(attempt / kJobScriptFile, 0700,
            fmt::format(kJobScript, fmt::arg("notes", notes), fmt::arg("node", for_shell(attempt / "node.sh")),
                        fmt::arg("log", kJobLog), fmt::arg("limit", kLimitNote),
                        fmt::arg("interrupted", kInterruptedNote), fmt::arg("body", body)));
  for (const fs::path& path :
       {attempt / kLaunchFile, attempt / "node.sh", attempt / kJobScriptFile, launch.log, profile})
    hand_over(path, launch.system_user);
  words.push_back(attempt / kJobScriptFile);
  return {{"words", words}, {"variables", job.inherited}, {"folder", attempt}};
}

Outcome run_submission(const Json& job, const std::stop_token& stop) {
  const Json& own = job.at("submission");
  return run({own["words"], for_scheduler(own["variables"]), "", job["user"], own["folder"].get<std::string>(),
              kSchedulerPatience},
             stop);
}

Outcome ask_scheduler(std::vector<std::string> words, const std::stop_token& stop) {
  return run({.words = std::move(words), .variables = for_scheduler(own_variables()), .patience = kSchedulerPatience},
             stop);
}

std::vector<std::string> single_flags(const std::vector<std::string>& given, std::string_view own,
                                      const char* program) {
  std::vector<std::string> flags;
  for (const std::string& each : given) {
    std::string flag(trim(each));
    const bool is_long = flag.starts_with("--");
    const std::string name = flag.substr(0, is_long ? flag.find_first_of("= \t") : 2);
    if (!flag.starts_with('-') || name.size() < (is_long ? 3 : 2))
      throw UserError(
          fmt::format("{} is no flag of {}. Give each flag and its value as one item.", quote(each), program));
    if (std::ranges::any_of(split(own, " "), [&](std::string_view one) { return one.starts_with(name); }))
      throw UserError(fmt::format("Hone sets {}'s {} itself, or cannot work with it. Leave it out.", program, name));
    if (const std::string_view rest = std::string_view(flag).substr(name.size()); trim(rest) != rest)
      flag = fmt::format("{}{}{}", name, is_long ? "=" : "", trim(rest));
    flags.push_back(flag);
  }
  return flags;
}

}  // namespace hone::schedule
