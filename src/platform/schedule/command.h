// Runs other programs, from any thread, and never through a shell.
#pragma once

#include <csignal>
#include <map>
#include <optional>
#include <stop_token>
#include <vector>

#include "core/base/files.h"

namespace hone::schedule {

using Variables = std::map<std::string, std::string>;
Variables own_variables();
fs::path share_folder();  // share/hone, beside the programs

struct Invocation {
  std::vector<std::string> words;  // the first is looked up on this process's PATH
  Variables variables = own_variables();
  std::string input;
  std::string user;  // a system account; none for this process's own
  fs::path folder;
  std::optional<double> patience;  // seconds, after which it is killed
  bool is_attached = false;        // to this process's input and output, which the outcome then lacks
  int orphan_signal = SIGKILL;     // which it gets if this process dies
};

struct Outcome {
  std::string complaint() const;  // the end of `errors`, in one line

  int status = 0;  // 128 and the signal, if one ended it
  std::string output, errors;
};

// Throws UserError if there is no such program or user.
Outcome run(const Invocation& invocation, const std::stop_token& stop = {});
std::optional<fs::path> find_program(const std::string& name);

// Gives a file, or a folder with all in it, to a system account, if one is named. Only ever for what that account could
// not touch until now.
void hand_over(const fs::path& path, const std::string& user);

}  // namespace hone::schedule
