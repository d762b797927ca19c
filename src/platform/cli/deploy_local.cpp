// A server in the background. deployed.json in its home says which process it is.
#include <fcntl.h>
#include <fmt/format.h>
#include <fmt/ranges.h>
#include <spawn.h>
#include <sys/wait.h>
#include <unistd.h>

#include <thread>

#include "core/base/error.h"
#include "core/base/machine.h"
#include "core/base/process.h"
#include "core/base/process_table.h"
#include "core/base/stopwatch.h"
#include "core/base/strings.h"
#include "platform/cli/deploy.h"
#include "platform/files/confined.h"
#include "platform/server/server.h"

namespace hone::cli {
namespace {

constexpr const char* kDeployedFile = "deployed.json";

std::string start_time_of(int id) {
  const std::vector<ProcessFacts> all = all_processes();
  const auto found = std::ranges::find(all, id, &ProcessFacts::id);
  return found == all.end() || found->is_dead ? "" : found->start_time;
}

// Null unless it still runs.
Json deployed_in(const fs::path& home) {
  if (!fs::exists(home / kDeployedFile)) return nullptr;
  const Json own = read_json_object(home / kDeployedFile);
  return own.at("boot") == boot_id() && own.at("start_time") == start_time_of(own.at("process")) ? own : Json();
}

// It prints one line once it listens. After that, its messages are in server.log.
Json start_server(const fs::path& home, std::vector<std::string> words) {
  words.insert(words.begin(), {executable_path(), "server", "--json", "--home", home});
  const std::vector<char*> arguments = pointers_to(words);
  const File output(fs::temp_directory_path(), O_RDWR | O_TMPFILE, 0600);
  const File errors(fs::temp_directory_path(), O_RDWR | O_TMPFILE, 0600);
  posix_spawn_file_actions_t actions;
  posix_spawn_file_actions_init(&actions);
  posix_spawn_file_actions_addopen(&actions, STDIN_FILENO, "/dev/null", O_RDONLY, 0);
  posix_spawn_file_actions_adddup2(&actions, output.descriptor(), STDOUT_FILENO);
  posix_spawn_file_actions_adddup2(&actions, errors.descriptor(), STDERR_FILENO);
  posix_spawnattr_t attributes;
  posix_spawnattr_init(&attributes);
  posix_spawnattr_setflags(&attributes, POSIX_SPAWN_SETSID);
  pid_t child = 0;
  const int fault = posix_spawn(&child, arguments[0], &actions, &attributes, arguments.data(), environ);
  posix_spawn_file_actions_destroy(&actions);
  posix_spawnattr_destroy(&attributes);
  if (fault != 0) throw std::system_error(fault, std::generic_category(), "cannot start the server");
  for (int state = 0; !files::bytes_at(output, 0).ends_with("}\n");
       std::this_thread::sleep_for(std::chrono::milliseconds(10))) {
    if (waitpid(child, &state, WNOHANG) != child) continue;
    const std::string said = files::bytes_at(errors, 0),
                      why(trim(said.substr(std::min(said.size(), said.rfind("error: ")))));
    const std::string message = "the server did not start" + (why.empty() ? "." : why.substr(5));
    if (WIFEXITED(state) && WEXITSTATUS(state) == Failure::kBadInput) throw UserError(message);
    throw std::runtime_error(message);
  }
  fmt::print(stderr, "{}", files::bytes_at(errors, 0));
  Json own = parse_ordered_json(files::bytes_at(output, 0), "the server's first line");
  own.update({{"boot", boot_id()}, {"process", child}, {"start_time", start_time_of(child)}});
  write_file_atomically(home / kDeployedFile, json_document(own));
  return own;
}

// As it would be typed in a shell, if it is needed.
std::string home_flag(const fs::path& home) {
  if (home == absolute_path(user_path(server::usual_home()))) return "";
  return fmt::format(" --home '{}'", fmt::join(split(home.native(), "'"), R"('\'')"));
}

}  // namespace

int deploy_local(Line& line) {
  std::string folder = server::usual_home();
  std::optional<int64_t> port;
  std::vector<std::string> more;
  line.flag("--home DIR", &folder, "Where it keeps everything; by default ~/.local/share/hone")
      .flag("--port N", &port, "By default 8080; 0 takes any free one")
      .take_rest(more)
      .parse();
  const fs::path home = absolute_path(user_path(folder));
  Json own = deployed_in(home);
  if (is_up(line)) {
    const bool was_up = !own.is_null();
    if (port) more.insert(more.begin(), {"--port", std::to_string(*port)});
    if (!was_up) own = start_server(home, more);
    return line.print({{"url", own["url"]}, {"home", home}, {"process", own["process"]}, {"state", "up"}},
                      fmt::format("Hone is {}running at {}. `hone deploy local down{}` stops it.",
                                  was_up ? "already " : "", own["url"].get<std::string>(), home_flag(home)));
  }
  if (!own.is_null()) kill(own["process"], SIGTERM);
  for (const Stopwatch clock; !deployed_in(home).is_null();
       std::this_thread::sleep_for(std::chrono::milliseconds(20))) {
    if (clock.seconds() > 60) kill(own["process"], SIGKILL);
  }
  fs::remove(home / kDeployedFile);
  return line.print({{"home", home}, {"state", "down"}},
                    own.is_null()
                        ? fmt::format("No server was deployed in {}.", home.string())
                        : fmt::format("The server is down. Running trials go on, and {} stays.", home.string()));
}

}  // namespace hone::cli
