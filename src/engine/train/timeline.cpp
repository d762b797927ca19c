#include "engine/train/timeline.h"

#include <fmt/format.h>

#include "core/base/log.h"

namespace hone::train {

// Viewers do not need the closing bracket, so the trace of a killed run opens too.
Timeline::~Timeline() { trace_ << "\n]\n"; }

void Timeline::trace_to(const std::filesystem::path& file) {
  trace_.open(file);
  trace_ << R"([{"ph":"M","pid":1,"tid":1,"name":"thread_name","args":{"name":"training"}},)" << "\n"
         << R"({"ph":"M","pid":1,"tid":2,"name":"thread_name","args":{"name":"background"}})" << std::flush;
  if (!trace_) log::warn(fmt::format("cannot write {}.", file.string()));
}

void Timeline::begin_step(int64_t step) {
  const std::scoped_lock lock(mutex_);
  step_ = step;
  seconds_.clear();
  if (trace_.is_open()) trace_.flush();
}

void Timeline::count(const char* name, double seconds) {
  const std::scoped_lock lock(mutex_);
  seconds_[name] += seconds;
}

double Timeline::seconds(std::string_view name) const {
  const std::scoped_lock lock(mutex_);
  const auto found = seconds_.find(name);
  return found == seconds_.end() ? 0 : found->second;
}

void Timeline::add(const char* name, bool in_background, double began) {
  constexpr int64_t kMostEvents = 1'000'000;
  const double seconds = clock_.seconds() - began;
  const std::scoped_lock lock(mutex_);
  seconds_[name] += seconds;
  if (!trace_.is_open() || ++events_ > kMostEvents) return;
  trace_ << ",\n"
         << fmt::format(R"({{"ph":"X","pid":1,"tid":{},"name":"{}","ts":{:.3f},"dur":{:.3f},"args":{{"step":{}}}}})",
                        in_background ? 2 : 1, name, began * 1e6, seconds * 1e6, step_);
}

}  // namespace hone::train
