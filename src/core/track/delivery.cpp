#include "core/track/delivery.h"

#include <fmt/format.h>

#include "core/base/log.h"
#include "core/base/strings.h"
#include "core/run/metric_record.h"

namespace hone::track {
namespace {

constexpr int kTrackerFormat = 1;
constexpr size_t kMostAtOnce = 1000;

}  // namespace

Delivery::Delivery(const std::string& name, const Run& run, std::stop_token stop)
    : name_(name),
      run_(run),
      stop_(std::move(stop)),
      file_(name == "tensorboard" ? fs::path() : run.folder / "trackers" / (name + ".json")),
      record_({{"format_version", kTrackerFormat}, {"id", ""}}),
      metrics_(run.folder / "metrics.jsonl") {
  // With another server or project, it is another run there.
  const Json place = {name == "mlflow" && run.options.has_mlflow_url() ? run.options.mlflow : "", run.options.project};
  if (fs::exists(file_)) {
    const BigJson stored = read_json_object(file_);
    if (stored.at("format_version") > kTrackerFormat) refuse_newer_format(file_);
    if (Json(stored.value("place", BigJson(place))) == place) {
      record_ = Json(stored);
      sent_ = stored.at("sent").get<decltype(sent_)>();
    }
  }
  record_["place"] = place;
  if (record_.value("finished_attempt", Json()) != run.attempt) begin();
}

void Delivery::begin() {
  if (!file_.empty()) fs::create_directories(file_.parent_path());
  tracker_ = name_ == "tensorboard" ? make_tensorboard(run_)
             : name_ == "mlflow"    ? make_mlflow(run_, stop_)
                                    : make_python_tracker(name_, run_, stop_);
  const Tracker::Remote remote = tracker_->begin(record_["id"]);
  if (std::exchange(record_["id"], remote.id) != remote.id) {
    sent_.clear();
    if (!remote.url.empty()) log::fact(name_, printable(remote.url, 500));
  }
  save();
}

void Delivery::send_news() {
  if (!tracker_) return;
  metrics_.read([&](std::string_view line) { take(line); });
  send();
}

void Delivery::take(std::string_view line) {
  const std::optional<run::MetricRecord> record = run::MetricRecord::parse(line);
  const double given = record ? record->find("step").value_or(-1) : -1;
  if (!record || !(given >= 0 && given <= 0x1p53)) return;
  const auto step = static_cast<int64_t>(given);
  seconds_ = record->find("seconds").value_or(seconds_);
  for (const auto& [name, value] : record->values) {
    if (name == "step" || step <= sent_.try_emplace(name, -1).first->second) continue;
    sent_[name] = step;
    waiting_.push_back({name, step, value, run_.started + seconds_});
    if (waiting_.size() == kMostAtOnce) send();
  }
}

void Delivery::send() {
  if (stop_.stop_requested()) throw std::runtime_error("it was stopped");
  const std::vector<Point> points = std::exchange(waiting_, {});
  tracker_->add(points);
  if (!points.empty()) save();
}

void Delivery::finish(const Ending& ending) {
  if (!tracker_) return;
  tracker_->finish(ending);
  record_["finished_attempt"] = run_.attempt;
  save();
}

void Delivery::save() const {
  if (file_.empty()) return;
  Json record = record_;
  record["sent"] = sent_;
  write_file_atomically(file_, json_document(record));
}

}  // namespace hone::track
