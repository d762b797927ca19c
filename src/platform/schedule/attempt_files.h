// What a backend and an attempt's supervisor tell each other, through that attempt's folder.
#pragma once

#include <string_view>

namespace hone::schedule {

inline constexpr const char* kLaunchFile = "launch.json";
inline constexpr const char* kLockFile = "lock";             // held from before the supervisor starts until it ends
inline constexpr const char* kProcessFile = "process.json";  // written before the trial runs
inline constexpr const char* kStopFile = "stop";
inline constexpr const char* kKillFile = "kill";
inline constexpr const char* kExitFile = "exit.json";    // written once all of its processes are dead
inline constexpr const char* kJobFile = "job.json";      // of an attempt on a cluster, written before it is submitted
inline constexpr const char* kJobScriptFile = "job.sh";  // likewise, under Slurm and PBS

// Names the attempt's folder, which marks even the processes that leave its session.
inline constexpr const char* kMarkVariable = "HONE_ATTEMPT";

// With these, a backend starts this program again; node/node.h has what they do.
inline constexpr std::string_view kSuperviseFlag = "--supervise";
inline constexpr std::string_view kNodeFlag = "--node";
inline constexpr std::string_view kPodFlag = "--pod";
inline constexpr std::string_view kLendFlag = "--lend";

}  // namespace hone::schedule
