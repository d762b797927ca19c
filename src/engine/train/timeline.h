// Where each step's time goes, and on request a trace of it in Chrome's JSON format.
#pragma once

#include <filesystem>
#include <fstream>
#include <map>
#include <mutex>

#include "core/base/stopwatch.h"

namespace hone::train {

class Timeline {
 public:
  // Times its own life.
  class Scope {
   public:
    Scope(Timeline& timeline, const char* name, bool in_background = false)
        : timeline_(timeline), name_(name), in_background_(in_background), began_(timeline.clock_.seconds()) {}
    Scope(const Scope&) = delete;
    Scope& operator=(const Scope&) = delete;
    ~Scope() { timeline_.add(name_, in_background_, began_); }

   private:
    Timeline& timeline_;
    const char* name_;
    bool in_background_;
    double began_;
  };

  Timeline() = default;
  Timeline(const Timeline&) = delete;
  Timeline& operator=(const Timeline&) = delete;
  ~Timeline();

  void trace_to(const std::filesystem::path& file);
  void begin_step(int64_t step);
  void count(const char* name, double seconds);  // time that is too scattered for the trace
  double seconds(std::string_view name) const;   // of the present step

 private:
  void add(const char* name, bool in_background, double began);

  Stopwatch clock_;
  mutable std::mutex mutex_;
  int64_t step_ = 0;
  std::map<std::string_view, double> seconds_;
  std::ofstream trace_;
  int64_t events_ = 0;
};

}  // namespace hone::train
