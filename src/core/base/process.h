// This process: its version, environment, signals and exit status.
#pragma once

#include <filesystem>
#include <functional>
#include <map>
#include <optional>
#include <string>
#include <vector>

namespace hone {

std::string_view version();
std::filesystem::path executable_path();

std::optional<std::string> environment(const char* name);  // nothing if unset or empty
bool environment_flag(const char* name);                   // 1, true, yes or on
std::filesystem::path home_folder();
std::filesystem::path user_cache_folder();  // XDG's
std::filesystem::path hone_cache_folder();

// As execve takes arguments and variables, with a null at the end.
std::vector<char*> pointers_to(std::vector<std::string>& words);

struct Failure {
  static constexpr int kBadInput = 2;
  static Failure of(const std::exception& error);

  std::string message;
  int status = 1;
};

// Runs `body` and returns its status. An exception becomes one message, and status 2 for a UserError, else 1.
int exit_status_of(const std::function<int()>& body);

// While one exists, SIGINT, SIGTERM and SIGUSR1 are noted instead of ending the process. SIGINT, over a second
// after the first of them, still ends it; a scheduler that sends the others twice does not cut a save short.
class StopSignals {
 public:
  StopSignals();
  StopSignals(const StopSignals&) = delete;
  StopSignals& operator=(const StopSignals&) = delete;
  ~StopSignals();

  static int received();  // 0 if none

 private:
  std::map<int, void (*)(int)> previous_;
};

}  // namespace hone
