#include "core/run/run_folder.h"

#include <fcntl.h>
#include <fmt/chrono.h>

#include <chrono>

#include "core/base/bytes.h"
#include "core/base/error.h"
#include "core/base/log.h"
#include "core/base/strings.h"
#include "core/run/metric_record.h"
#include "core/run/new_folder.h"

namespace hone::run {
namespace {

constexpr const char* kHistograms = "histograms.jsonl";

void cut_after(int64_t step, const fs::path& file) {
  if (!fs::exists(file)) return;
  const Bytes bytes = Bytes::open(file);
  size_t kept = 0;
  for (size_t end = 0; (end = bytes.view().find('\n', kept)) != std::string_view::npos; kept = end + 1) {
    const std::optional<MetricRecord> record = MetricRecord::parse(bytes.view().substr(kept, end - kept));
    if (!record || record->find("step") > step) break;
  }
  fs::resize_file(file, kept);
}

}  // namespace

void RunFolder::check_unused(const fs::path& output) {
  if (output.empty()) return;
  if (std::error_code unreadable; fs::is_regular_file(output, unreadable)) {
    throw UserError(fmt::format("cannot start a run in {}: it is a file. Choose another output.", output.string()));
  }
  for (const char* name : {"run.json", "metrics.jsonl", "config.yaml", "log.txt", "model", "predictions", "report.html",
                           "checkpoints", "privacy.key", "report.json", kHistograms, "trackers"}) {
    std::error_code unreadable;
    if (!fs::exists(output / name, unreadable)) continue;
    if (name == std::string_view("checkpoints") && fs::is_empty(output / name, unreadable))
      continue;  // as a trial's is
    throw UserError(
        fmt::format("{} already holds a run or its files ({}), and a run is never overwritten. Choose another output, "
                    "or continue it with --resume.",
                    output.string(), name));
  }
}

RunFolder RunFolder::create(const fs::path& output, const std::string& name) {
  check_unused(output);
  try {
    if (!output.empty()) fs::create_directories(output);
    return RunFolder(output.empty() ? new_run_folder(name) : output, O_CREAT | O_EXCL);
  } catch (const std::system_error& error) {
    throw UserError(fmt::format("cannot start a run in {}: {}. Choose another output.",
                                output.empty() ? "runs/" : output.string(), error.code().message()));
  }
}

std::optional<RunFolder> RunFolder::reopen(const fs::path& path) {
  std::error_code no_path;
  const bool has_state = fs::exists(path / "run.json", no_path);
  const bool barely_began = fs::file_size(path / "metrics.jsonl", no_path) == 0 && !fs::exists(path / "model");
  if (!has_state && !barely_began) return std::nullopt;
  RunFolder folder(path, O_CREAT);
  if (!has_state) return folder;
  const BigJson stored = read_json_object(path / "run.json");
  for (const char* key : {"format_version", "attempt"}) {
    if (!stored.value(key, BigJson()).is_number_integer())
      throw UserError(fmt::format("{}/run.json is damaged: it has no {}.", path.string(), key));
  }
  if (stored["format_version"] > kRunFormat) refuse_newer_format(path);
  folder.state_.update(Json(stored));
  return folder;
}

// The lock is on metrics.jsonl, which is never replaced. It goes with the process, however that ends.
RunFolder::RunFolder(fs::path path, int flags)
    : path_(std::move(path)),
      metrics_(path_ / "metrics.jsonl", O_WRONLY | O_APPEND | flags),
      state_({{"format_version", kRunFormat}, {"status", "running"}, {"attempt", 1}, {"started", timestamp()}}) {
  if (!metrics_.lock(/*wait=*/false))
    throw UserError(
        fmt::format("another process is writing the run in {}. Stop it, or wait for it to end.", path_.string()));
}

void RunFolder::append_metrics(const Json& record) { metrics_.write(json_line(record)); }

void RunFolder::append_histograms(const Json& record) const {
  File(path_ / kHistograms, O_WRONLY | O_CREAT | O_APPEND).write(json_line(record));
}

Curves RunFolder::read_curves(std::span<const std::string> names) const {
  Curves curves;
  const Bytes bytes = Bytes::open(path_ / "metrics.jsonl");
  for (std::string_view rest = bytes.view(); !rest.empty();) {
    const BigJson record = BigJson::parse(take_line(rest), nullptr, /*allow_exceptions=*/false);
    if (!record.is_object() || !record.value("step", BigJson()).is_number()) continue;
    for (const std::string& name : names) {
      if (record.value(name, BigJson()).is_number()) curves[name].push_back({record["step"], record[name]});
    }
  }
  return curves;
}

void RunFolder::start_again() {
  if (fs::exists(model())) {
    const fs::path aside = fmt::format("{}-attempt-{}", model().string(), state_["attempt"].get<int64_t>());
    replace_folder(model(), aside);
    log::info(fmt::format("The model that it had is now {}.", aside.string()));
  }
  rewind(0, 0, {});
}

// Each part can be done again, should the process be killed in between.
void RunFolder::rewind(int64_t step, int64_t metrics_size, const fs::path& saved_model) {
  const size_t last_newline = Bytes::open(path_ / "metrics.jsonl").view().substr(0, metrics_size).rfind('\n');
  const int64_t whole_lines = last_newline == std::string_view::npos ? 0 : static_cast<int64_t>(last_newline) + 1;
  if (whole_lines < metrics_size)
    log::warn("metrics.jsonl has lost records since the checkpoint was saved, so it will have a gap.");
  metrics_.truncate(whole_lines);

  cut_after(step, path_ / kHistograms);
  for (const char* ending : {"predictions", "report.html", "report.json"}) fs::remove_all(path_ / ending);
  for (const fs::path& path : std::vector<fs::path>(fs::directory_iterator(path_), {})) {
    for (const char* half_written : {".model.staged", ".run.json.", ".config.yaml.", ".report."}) {
      if (path.filename().string().starts_with(half_written)) fs::remove_all(path);
    }
  }
  if (fs::exists(saved_model)) {
    write_folder_atomically(
        model(), [&](const fs::path& staged) { fs::copy(saved_model, staged, fs::copy_options::recursive); });
  } else {
    fs::remove_all(model());
  }
  for (const char* key : {"finished", "error", "steps", "best_step", "stopped_by", "metrics"}) state_.erase(key);
  update_state({{"status", "running"}, {"attempt", state_["attempt"].get<int64_t>() + 1}});
}

void RunFolder::update_state(const Json& changes) {
  state_.update(changes);
  metrics_.sync();
  write("run.json", json_document(state_));
}

void record_failure(const fs::path& folder, const std::string& cause) try {
  if (!fs::exists(folder / "run.json")) return;
  Json state = Json::parse(read_file(folder / "run.json", int64_t{1} << 26));
  if (state["status"] == "completed") return;
  state.update({{"status", "failed"}, {"error", cause}, {"finished", timestamp()}});
  write_file_atomically(folder / "run.json", json_document(state));
} catch (const std::exception& error) {  // as on a full disk; the first cause is the one to pass on
  log::warn(error.what());
}

Json to_json(const metrics::Metrics& metrics, const std::string& prefix) {
  Json object = Json::object();
  for (const auto& [name, value] : metrics) object[prefix + name] = json_number(value);
  return object;
}

std::string timestamp() {
  return fmt::format("{:%FT%TZ}", std::chrono::floor<std::chrono::seconds>(std::chrono::system_clock::now()));
}

std::optional<double> parse_timestamp(const std::string& stamp) {
  std::tm parts{};
  if (strptime(stamp.c_str(), "%Y-%m-%dT%H:%M:%SZ", &parts) == nullptr) return std::nullopt;
  return static_cast<double>(timegm(&parts));
}

}  // namespace hone::run
