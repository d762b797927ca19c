#include "platform/schedule/command.h"

#include <fcntl.h>
#include <fmt/format.h>
#include <grp.h>
#include <pwd.h>
#include <sys/prctl.h>
#include <sys/syscall.h>
#include <sys/wait.h>
#include <unistd.h>

#include <thread>

#include "core/base/error.h"
#include "core/base/process.h"
#include "core/base/stopwatch.h"
#include "core/base/strings.h"
#include "platform/files/confined.h"

namespace hone::schedule {
namespace {

constexpr int64_t kMostOutputBytes = 256 << 20;

struct Account {
  explicit Account(const std::string& name) {
    passwd entry{}, *found = nullptr;
    char texts[1 << 14];
    if (getpwnam_r(name.c_str(), &entry, texts, sizeof texts, &found) != 0 || found == nullptr)
      throw UserError(fmt::format("there is no system user {}", quote(name)));
    std::tie(user, group, home) = std::tuple(entry.pw_uid, entry.pw_gid, entry.pw_dir);
    for (int count = 0; getgrouplist(name.c_str(), group, groups.data(), &count) < 0;) groups.resize(count);
  }

  uid_t user;
  gid_t group;
  std::string home;
  std::vector<gid_t> groups;
};

int await(pid_t child, const Invocation& invocation, const std::stop_token& stop) {
  const Stopwatch clock;
  int state = 0;
  while (TEMP_FAILURE_RETRY(waitpid(child, &state, WNOHANG)) == 0) {
    if (stop.stop_requested() || (invocation.patience && clock.seconds() > *invocation.patience)) kill(child, SIGKILL);
    std::this_thread::sleep_for(std::chrono::duration<double>(std::clamp(clock.seconds() / 10, 0.001, 0.05)));
  }
  return WIFEXITED(state) ? WEXITSTATUS(state) : 128 + WTERMSIG(state);
}

}  // namespace

Variables own_variables() {
  Variables variables;
  for (char** entry = environ; *entry != nullptr; ++entry) {
    const std::string_view text = *entry;
    if (const size_t equals = text.find('='); equals != std::string_view::npos)
      variables.emplace(text.substr(0, equals), text.substr(equals + 1));
  }
  return variables;
}

fs::path share_folder() { return executable_path().parent_path().parent_path() / "share/hone"; }

std::optional<fs::path> find_program(const std::string& name) {
  const std::string path = environment("PATH").value_or("/usr/bin:/bin");
  for (const fs::path folder : split(path, ":")) {
    fs::path program = absolute_path(folder / name);
    if (std::error_code no_path; access(program.c_str(), X_OK) == 0 && !fs::is_directory(program, no_path))
      return program;
  }
  return std::nullopt;
}

std::string Outcome::complaint() const {
  std::vector<std::string> lines;
  for (std::string_view rest = errors; !rest.empty();) {
    if (const std::string_view line = trim(take_line(rest)); !line.empty()) lines.emplace_back(line);
  }
  if (lines.empty()) return status == 128 + SIGKILL ? "it gave no answer" : fmt::format("exit status {}", status);
  return printable(join(std::span(lines).last(std::min<size_t>(lines.size(), 4)), " "), 800);
}

// Between fork and exec, the child of a process with threads may make system calls and no more.
Outcome run(const Invocation& invocation, const std::stop_token& stop) {
  const std::optional<fs::path> program = find_program(invocation.words.front());
  if (!program) throw UserError(fmt::format("there is no {} on PATH", invocation.words.front()));
  std::optional<Account> account;
  Variables variables = invocation.variables;
  if (!invocation.user.empty()) {
    variables["HOME"] = account.emplace(invocation.user).home;
    variables["USER"] = variables["LOGNAME"] = invocation.user;
  }
  std::vector<std::string> words = invocation.words, entries;
  entries.reserve(variables.size());
  for (const auto& [name, value] : variables) entries.push_back(fmt::format("{}={}", name, value));
  const std::vector<char*> arguments = pointers_to(words), environment = pointers_to(entries);
  std::vector<File> streams;
  while (!invocation.is_attached && streams.size() < 3) {
    const int memory = static_cast<int>(syscall(SYS_memfd_create, "hone", /*MFD_CLOEXEC*/ 1));
    streams.emplace_back(fmt::format("/proc/self/fd/{}", memory), O_RDWR);
    close(memory);
  }
  if (!streams.empty()) streams[0].write(invocation.input);

  const pid_t child = fork();
  if (child < 0) throw std::system_error(errno, std::generic_category(), "cannot start " + program->string());
  if (child == 0) {
    for (int standard = 0; standard < std::ssize(streams); ++standard) dup2(streams[standard].descriptor(), standard);
    if (!streams.empty()) lseek(STDIN_FILENO, 0, SEEK_SET);
    for (int descriptor = 3; descriptor < 4096; ++descriptor) close(descriptor);
    static_cast<void>(std::signal(SIGPIPE, SIG_DFL));
    if (!streams.empty()) setpgid(0, 0);  // Ctrl-C is for this process to pass on
    if (account && (setgroups(account->groups.size(), account->groups.data()) != 0 || setgid(account->group) != 0 ||
                    setuid(account->user) != 0))
      _exit(126);
    prctl(PR_SET_PDEATHSIG, invocation.orphan_signal);
    if (invocation.folder.empty() || chdir(invocation.folder.c_str()) == 0)
      execve(program->c_str(), arguments.data(), environment.data());
    _exit(127);
  }
  const int status = await(child, invocation, stop);
  if (streams.empty()) return {status};
  return {status, files::bytes_at(streams[1], 0, kMostOutputBytes), files::bytes_at(streams[2], 0, kMostOutputBytes)};
}

void hand_over(const fs::path& path, const std::string& user) {
  if (user.empty()) return;
  const Account account(user);
  std::vector<fs::path> paths;
  if (fs::is_directory(path)) paths.assign(fs::recursive_directory_iterator(path), {});
  paths.push_back(path);
  for (const fs::path& each : paths) {
    if (lchown(each.c_str(), account.user, account.group) != 0)
      throw std::system_error(errno, std::generic_category(), "cannot give " + each.string() + " to " + user);
  }
}

}  // namespace hone::schedule
