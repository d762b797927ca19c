#include "engine/train/logging.h"

#include <fmt/format.h>

#include <numeric>

#include "core/base/log.h"
#include "core/base/machine.h"
#include "core/base/strings.h"
#include "engine/ops/adamw.h"

namespace hone::train {
namespace {

constexpr size_t kRecentSteps = 20;
constexpr double kRedrawSeconds = 0.1;
constexpr double kLineSeconds = 10;

double unsigned_nan(double value) { return std::isnan(value) ? NAN : value; }  // or it may print as -nan

double rounded(double value) { return std::round(value * 1e6) / 1e6; }

}  // namespace

void History::after_step(const Step& step) {
  if (!every_.is_due(step) || std::exchange(logged_step_, step.number) == step.number) return;
  Json values = {{"train_loss", json_number(step.loss)},
                 {"learning_rate", json_number(step.learning_rate)},
                 {"grad_norm", json_number(step.gradient_norm)},
                 {"tokens", step.tokens},
                 {"seconds", rounded(step.seconds)}};
  values.update(run::to_json(step.figures));
  write(step, values);
}

void History::add(const Step& step, const Metrics& metrics, const std::string& prefix) {
  write(step, run::to_json(metrics, prefix));
}

void History::write(const Step& step, const Json& values) {
  Json record = {{"step", step.number}, {"epoch", rounded(step.epoch)}};
  record.update(values);
  if (folder_ != nullptr) folder_->append_metrics(record);
}

void Progress::attach(torch::nn::Module& /*model*/, const State& state) {
  state.add("tokens", &tokens_);
  state.add("busy_seconds", &busy_seconds_);
  state.add("losses", &losses_);
}

double Progress::recent_loss() const {
  return std::accumulate(losses_.begin(), losses_.end(), 0.0) / static_cast<double>(losses_.size());
}

std::string Progress::speed() const {
  return fmt::format("{} {}/s",
                     with_commas(tokens_ == 0 ? 0 : std::llround(static_cast<double>(tokens_) / busy_seconds_)), unit_);
}

void Progress::after_step(const Step& step) {
  tokens_ += step.tokens;
  busy_seconds_ += step.duration;
  losses_.push_back(step.loss);
  if (losses_.size() > kRecentSteps) losses_.erase(losses_.begin());

  const bool line_due = !std::exchange(has_spoken_, true) || step.last || line_.lap_after(kLineSeconds);
  if (!line_due && !redraw_.lap_after(kRedrawSeconds)) return;
  const double done = static_cast<double>(step.number) / static_cast<double>(steps_);
  const std::string position = fmt::format("step {}/{}", step.number, steps_);
  const std::string figures = fmt::format("loss {:.4f}  {}  {} left", unsigned_nan(recent_loss()), speed(),
                                          format_duration(step.seconds / done - step.seconds));
  if (line_due) log::progress_line(fmt::format("{}  epoch {:.2f}  {}", position, step.epoch, figures));
  log::progress(position, done, figures);
}

// A step's own time is not known before its update, so an interval in seconds goes by the step before.
void Statistics::before_update(Step& step) {
  Step timed = std::exchange(latest_, step);
  timed.number = step.number;
  if (!every_.ends_at(timed) && step.is_finite()) return;
  add_norms("grad_norm/", parameters_.gradients());
  add_norms("weight_norm/", parameters_.values());
}

void Statistics::add_norms(const std::string& name, const at::Tensor& buffer) {
  for (const optim::Piece& piece : parameters_.pieces()) {
    const ops::Span span{.offset = piece.offset, .size = piece.size, .activity = ops::Activity::current};
    double& norm = record_[name + piece.layer];
    norm = std::hypot(norm, ops::gradient_norm(buffer, {&span, 1}));
  }
}

void Statistics::after_step(const Step& step) {
  latest_ = step;
  if (record_.empty()) return;
  for (const char* phase : {"data", "forward", "backward", "exchange", "update"})
    record_[fmt::format("{}_seconds", phase)] = rounded(timeline_.seconds(phase));
  if (const double seconds = timeline_.seconds("product"); seconds > 0) record_["product_seconds"] = rounded(seconds);
  const MemoryUse memory = memory_use();
  record_["memory_bytes"] = memory.resident;
  record_["peak_memory_bytes"] = memory.peak;
  history_.add(step, std::exchange(record_, {}), "");
}

std::string format_metrics(const Metrics& metrics) {
  std::vector<std::string> parts;
  for (const auto& [name, value] : metrics) parts.push_back(fmt::format("{} {:.4f}", name, unsigned_nan(value)));
  return join(parts, "  ");
}

std::string format_epochs(double epochs) {
  return epochs < 999 ? fmt::format("{:.3g}", epochs) : with_commas(std::llround(epochs));
}

}  // namespace hone::train
