#include "platform/control/follower.h"

#include <fmt/format.h>

#include "core/base/strings.h"
#include "platform/files/confined.h"
#include "platform/store/overview.h"

namespace hone::control {
namespace {

constexpr int64_t kPieceBytes = 4 << 20;  // and so the longest record
constexpr int64_t kPointsBetweenSums = 4096;

int64_t attempt_of(const Json& state) {
  return state.value("attempt", Json()).is_number_integer() ? state["attempt"].get<int64_t>() : 0;
}

}  // namespace

Follower::Follower(store::Database& database, fs::path run, Trial& trial, int64_t most_points)
    : database_(database),
      run_(std::move(run)),
      trial_(trial),
      most_points_(most_points),
      file_(files::open_inside(run_, "metrics.jsonl")) {}

void Follower::start_over_if_rewound() {
  state_ = run_state(run_);
  if (trial_.read_offset > 0 &&
      (attempt_of(state_) != trial_.read_attempt || (file_ && file_->size() < trial_.read_offset))) {
    store::forget_points(database_, trial_.id);
    trial_.read_offset = trial_.points = trial_.steps = 0;
    trial_.metric.reset();
    trial_.has_diverged = false;
  }
  trial_.read_attempt = attempt_of(state_);
}

bool Follower::read(const std::optional<metrics::Goal>& goal, const Judge& judge) {
  if (!file_) return false;
  const File& file = *file_;
  start_over_if_rewound();
  const std::string piece = files::bytes_at(file, trial_.read_offset, kPieceBytes);
  if (attempt_of(run_state(run_)) != trial_.read_attempt) return true;  // it was rewound meanwhile
  const int64_t points_before = trial_.points;
  const bool is_full = std::ssize(piece) == kPieceBytes;
  const size_t whole = piece.rfind('\n') + 1;
  std::string_view rest = std::string_view(piece).substr(0, whole == 0 && is_full ? piece.size() : whole);
  while (!rest.empty() && !trial_.is_judged()) {
    const size_t before = rest.size();
    const std::string_view line = take_line(rest);
    if (const std::optional<MetricRecord> record = MetricRecord::parse(line)) {
      const double given = record->find("step").value_or(NAN);
      const int64_t step = given >= 0 && given <= 0x1p53 ? static_cast<int64_t>(given) : trial_.steps + 1;
      if (!judge || judge(*record, step)) take(*record, step, goal);
    } else if (!trim(line).empty() && trial_.warning.empty()) {
      trial_.warning = fmt::format(
          "metrics.jsonl has a line that is no JSON object, after step {}. Such lines are left out.", trial_.steps);
    }
    trial_.read_offset += static_cast<int64_t>(before - rest.size());
  }
  store(goal);
  if (trial_.points / kPointsBetweenSums > points_before / kPointsBetweenSums) store::sum_up(database_, trial_.id);
  return is_full && !trial_.is_judged();
}

void Follower::take(const MetricRecord& record, int64_t step, const std::optional<metrics::Goal>& goal) {
  for (const auto& [name, value] : record.values) {
    if (name == "step") continue;
    const bool is_goal = goal && name == goal->metric;
    if (trial_.points++ == most_points_)
      trial_.warning =
          fmt::format("its curves are cut at step {}, after {} points. Only the searcher's metric goes on.", step,
                      with_commas(most_points_));
    if (trial_.points <= most_points_ || is_goal) points_[name][step] = value;
    if (!is_goal) continue;
    may_have_replaced_ = may_have_replaced_ || step <= trial_.steps;
    trial_.has_diverged = !std::isfinite(value);
    if (goal->is_better(value, trial_.metric.value_or(NAN))) trial_.metric = value;
  }
  trial_.steps = std::max(trial_.steps, step);
}

void Follower::store(const std::optional<metrics::Goal>& goal) {
  if (!points_.empty() && !store::add_points(database_, trial_.id, std::exchange(points_, {})))
    trial_.warning =
        fmt::format("it reports more than {} names, and the later ones are left out.", with_commas(store::kMostSeries));
  if (!goal || !std::exchange(may_have_replaced_, false)) return;
  const store::Curve curve = store::read_curve(database_, trial_.id, goal->metric);
  if (!curve.empty()) trial_.metric.reset();
  for (const auto& [step, value] : curve) {
    if (goal->is_better(value, trial_.metric.value_or(NAN))) trial_.metric = value;
  }
}

}  // namespace hone::control
