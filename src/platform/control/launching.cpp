#include "platform/control/launching.h"

#include <fcntl.h>
#include <fmt/format.h>
#include <unistd.h>

#include "core/base/error.h"
#include "core/base/process.h"
#include "core/base/random.h"
#include "core/base/strings.h"
#include "core/config/yaml.h"
#include "platform/control/checkpoints.h"
#include "platform/control/placing.h"
#include "platform/control/programs.h"
#include "platform/control/stored.h"
#include "platform/experiment/built_in.h"
#include "platform/files/snapshot.h"
#include "platform/store/tokens.h"

namespace hone::control {
namespace {

using schedule::hand_over;

// Unless it is there. It gets its name when it is whole, and the user's.
void provide_folder(const Home& home, const fs::path& folder, const std::string& user,
                    const std::function<void(const fs::path&)>& fill) {
  if (fs::exists(folder)) return;
  const fs::path staged = folder.string() + ".staged";
  fs::remove_all(staged);
  home.make_folder(staged);
  fill(staged);
  hand_over(staged, user);
  fs::rename(staged, folder);
}

void provide_file(const fs::path& path, const std::string& user, const std::string& contents) {
  fs::remove(path);
  File(path, O_WRONLY | O_CREAT | O_EXCL, 0600).write(contents);
  hand_over(path, user);
}

// Only what differs from the defaults, so that a resumed run keeps what it has inferred.
std::string run_config(const Home& home, const SearchRun& search, const Trial& trial,
                       const std::optional<schedule::ClusterJob>& job) {
  config::Config run = trial_config(search.spec(), trial.hyperparameters, search.rungs_of(trial));
  run.output = home.run(trial.id);
  run.name = fmt::format("{}, trial {}", search.row()["name"].get<std::string>(), trial.id);
  run.trainer.launcher = job && job->nodes > 1 ? "auto" : "none";
  if (job && job->nodes > 1 && job->gpus > 0 && !run.trainer.processes) run.trainer.processes = job->gpus;
  return config::to_yaml(experiment::changed_run_keys(config::to_node(config::to_json(run))));
}

// A program that was killed in mid-line would otherwise lose its next record too.
void cut_torn_record(const fs::path& run) {
  if (!files::open_inside(run, "metrics.jsonl")) return;
  File file = files::append_inside(run, "metrics.jsonl");
  const int64_t start = std::max<int64_t>(0, file.size() - (4 << 20));
  file.truncate(start + static_cast<int64_t>(files::bytes_at(file, start).rfind('\n') + 1));
}

// Of the server's or sweep's own, those that make sense where the trial runs.
schedule::Variables inherited_variables(const Settings& settings, const schedule::Pool& pool, bool is_other_user) {
  std::string names = "OMP_NUM_THREADS HONE_CHECKPOINT HONE_CONFIG";
  if (is_other_user || pool.has_pods())
    names += " HONE_CACHE XDG_CACHE_HOME HF_HOME HF_HUB_CACHE TMPDIR LOGNAME HOME USER";
  if (!pool.is_local()) names += " CUDA_VISIBLE_DEVICES TMPDIR";
  if (pool.has_pods()) names += " PATH LD_LIBRARY_PATH LANG LC_ALL SSL_CERT_FILE CURL_CA_BUNDLE REQUESTS_CA_BUNDLE";
  schedule::Variables variables = settings.variables;
  for (const std::string_view name : split(names, " ")) variables.erase(std::string(name));
  return variables;
}

schedule::Variables variables_of(const Home& home, const SearchRun& search, const Trial& trial,
                                 schedule::Variables variables) {
  variables.try_emplace("PYTHONUNBUFFERED", "1");
  for (const auto& [name, value] : search.spec().variables) variables[name] = value;
  variables["HONE_RUN"] = home.run(trial.id);
  variables["HONE_HPARAMS"] = trim(json_line(trial.hyperparameters));
  variables["HONE_EXPERIMENT_ID"] = std::to_string(search.id());
  variables["HONE_TRIAL_ID"] = std::to_string(trial.id);
  variables["HONE_TRIAL_SEED"] =
      std::to_string(derive_key(stream_key(search.spec().searcher.seed, Stream::init), trial.number) >> 33);
  variables["HONE_SLOTS"] = std::to_string(search.spec().resources.slots);
  if (const std::vector<SavedCheckpoint> saved = checkpoints_of(home, trial.id); !saved.empty())
    variables["HONE_CHECKPOINT"] = home.run(trial.id) / "checkpoints" / saved.back().name;
  return variables;
}

// A pod writes its run through the server, which is safe only in a folder that nobody else has had.
void claim_for_pods(const Home& home, const Trial& trial, bool has_pods) {
  const fs::path mark = home.trial(trial.id) / kOfPodsFile;
  if (has_pods && !fs::exists(home.run(trial.id))) static_cast<void>(File(mark, O_WRONLY | O_CREAT, 0600));
  if (fs::exists(mark) != has_pods) throw UserError("a trial cannot move to or from Kubernetes");
}

void complete_job(schedule::Launch& launch, schedule::ClusterJob& job, const Home& home, store::Database& database,
                  const Settings& settings, const Trial& trial, const fs::path& config) {
  job.name = fmt::format("{}-{}-{}", home.short_name(), trial.id, trial.attempt);
  job.trial = trial.id;
  if (job.pool.has_pods()) {
    job.luggage = {
        {"config", read_file(config, 1 << 26)},
        {"has_gpus", job.gpus > 0},
        {"storage", Stored::shelf_of(Stored(home, trial.id).address(database), settings).location.to_json()}};
  } else if (job.is_built_in) {
    job.preparation = {launch.command.front(), "prepare", config, "--download"};
  }
}

// Trials that agree in these need the same files.
std::string download_key(const SearchRun& search, const Trial& trial) {
  const config::Config run = trial_config(search.spec(), trial.hyperparameters, {});
  const Json data = config::to_json(run)["data"];
  return json_line({search.id(), run.task, run.model.model_name, run.model.pretrained, run.distill.teacher,
                    data["train"], data["validation"], data["test"]});
}

}  // namespace

std::string system_user_of(store::Database& database, const Json& experiment_row) {
  const Json account = database.value("SELECT system_account FROM users WHERE id = ?", {experiment_row["owner"]});
  return account.is_null() ? "" : account.get<std::string>();
}

schedule::Launch prepare_launch(const Home& home, store::Database& database, const Settings& settings,
                                const SearchRun& search, const Trial& trial) {
  const experiment::Experiment& spec = search.spec();
  const schedule::Pool& pool = settings.pools.at(spec.placement.pool);
  const std::string user = pool.has_pods() ? "" : system_user_of(database, search.row());
  const schedule::Variables inherited = inherited_variables(settings, pool, !user.empty());
  const fs::path folder = home.trial(trial.id), code = home.code(search.id());
  home.make_folder(folder, /*may_be_crossed=*/true);
  home.make_folder(home.attempt(trial.id, trial.attempt));
  static_cast<void>(File(home.log(trial.id), O_WRONLY | O_CREAT, 0600));
  claim_for_pods(home, trial, pool.has_pods());
  if (const std::optional<storage::Location> place = storage_of(pool, spec))
    Stored(home, trial.id).begin(*place, /*is_pools=*/!spec.placement.storage);
  provide_folder(home, home.run(trial.id), user,
                 [&](const fs::path& staged) { fs::create_directory(staged / "checkpoints"); });

  schedule::Launch launch{.command = spec.command,
                          .variables = variables_of(home, search, trial, inherited),
                          .working_folder = home.work(trial.id),
                          .system_user = user,
                          .log = home.log(trial.id),
                          .most_log_bytes = settings.most_log_mib << 20,
                          .grace = static_cast<double>(spec.preemption_timeout)};
  for (const size_t slot : trial.slots) launch.slots.push_back(settings.slots.at(slot));
  if (!pool.is_local()) launch.job = cluster_job(pool, spec);
  const fs::path origin = search.row()["origin"].value("folder", "");
  const fs::path config = folder / (spec.is_built_in() ? "config.yaml" : "config.json");
  if (pool.has_pods()) {
    launch.working_folder = code;  // which each pod gets a copy of
  } else if (std::error_code no_path; spec.is_built_in() && !fs::exists(code) && fs::is_directory(origin, no_path)) {
    launch.working_folder = origin;  // so relative paths mean what they meant there
  } else {
    provide_folder(home, launch.working_folder, user,
                   [&](const fs::path& staged) { files::copy_files(code, files::list_inside(code), staged); });
  }
  if (spec.is_built_in()) {
    provide_file(config, user, run_config(home, search, trial, launch.job));
    launch.command = {executable_path().parent_path() / "hone-worker", "train", config, "--resume", "auto"};
  } else {
    provide_file(launch.variables["HONE_CONFIG"] = config, user, json_document(spec.document));
    cut_torn_record(home.run(trial.id));
    for (const char* name : {kInvalidFile, kInterruptedFile}) unlink((home.run(trial.id) / name).c_str());
    equip_program(launch, search, trial);
  }
  if (!settings.server_url.empty()) {
    launch.variables["HONE_SERVER"] = settings.server_url;
    launch.variables["HONE_TOKEN"] = store::issue_token(database, {{"name", "trial"}, {"trial", trial.id}}).second;
  }
  if (launch.job) {
    if (!pool.has_pods()) launch.job->inherited = inherited;
    if (spec.is_built_in()) launch.job->preparation_key = download_key(search, trial);
    complete_job(launch, *launch.job, home, database, settings, trial, config);
  }
  return launch;
}

}  // namespace hone::control
