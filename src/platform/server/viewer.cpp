#include "platform/server/viewer.h"

#include <fcntl.h>
#include <fmt/format.h>
#include <spawn.h>
#include <unistd.h>

#include <csignal>

#include "core/base/log.h"
#include "core/base/machine.h"
#include "core/base/process.h"
#include "core/base/strings.h"
#include "platform/files/temporary_folder.h"
#include "platform/server/listener.h"
#include "platform/store/tokens.h"

namespace hone::server {
namespace {

// Through a file of the user's own, since other users can read a command line, and so would have the token.
void open_browser(const fs::path& folder, const std::string& address) {
  const std::optional<std::string> chosen = environment("BROWSER");
  if (!chosen && !environment("DISPLAY") && !environment("WAYLAND_DISPLAY")) return;
  std::string program = chosen.value_or("xdg-open"), page = folder / "open.html";
  File(page, O_WRONLY | O_CREAT, 0600)
      .write(
          fmt::format(R"(<!doctype html><title>Hone</title><meta http-equiv="refresh" content="0;url={}">)", address));
  char* const words[] = {program.data(), page.data(), nullptr};
  posix_spawn_file_actions_t actions;
  posix_spawn_file_actions_init(&actions);
  for (const int standard : {STDIN_FILENO, STDOUT_FILENO, STDERR_FILENO})
    posix_spawn_file_actions_addopen(&actions, standard, "/dev/null", O_RDWR, 0);
  pid_t unused = 0;
  if (posix_spawnp(&unused, words[0], &actions, nullptr, words, environ) != 0)
    log::info(fmt::format("{} did not start. Open the address yourself.", quote(program)));
  posix_spawn_file_actions_destroy(&actions);
}

// It rests for longer than it works, as it may share the machine with the runs.
void keep_up(const std::stop_token& stop, control::FolderIndex& index) {
  for (std::string last_fault; !stop.stop_requested();) {
    double rest = 1;
    try {
      index.read_curves(stop);
      const Stopwatch scanning;
      index.scan();
      rest += 4 * scanning.seconds();
    } catch (const std::exception& error) {
      if (std::exchange(last_fault, error.what()) != error.what()) log::warn(last_fault);
    }
    for (const Stopwatch resting; resting.seconds() < rest && !stop.stop_requested();)
      std::this_thread::sleep_for(std::chrono::milliseconds(50));
  }
}

}  // namespace

void view(const ViewerOptions& options) {
  const fs::path folder = absolute_path(user_path(options.folder) / "").parent_path();
  if (std::error_code no_path; !fs::is_directory(folder, no_path) && options.folder != ViewerOptions().folder)
    throw UserError(fmt::format("{} is not a folder. Name the one that holds your runs.", folder.string()));
  const StopSignals signals;
  // A closed terminal is the usual end, unless nohup says otherwise.
  if (std::signal(SIGHUP, [](int) { static_cast<void>(std::raise(SIGTERM)); }) == SIG_IGN)
    static_cast<void>(std::signal(SIGHUP, SIG_IGN));
  const files::TemporaryFolder temporary("hone-ui-");
  const control::Home home(temporary.path(), control::Home::Kind::index);
  const std::unique_ptr<store::Database> database = home.connect();
  const int64_t user =
      database->insert("users", {{"name", "local"}, {"role", name_of(Role::viewer)}, {"created", store::now()}});
  const std::string token = store::issue_token(*database, {{"name", "ui"}, {"owner", user}}).second;

  control::FolderIndex index(home, folder, user);
  control::Controller controller(home, {});  // which never ticks
  Service service{home, controller, &index};
  Api api(service, {lower(options.host), lower(host_name())});
  Listener listener(options.host, static_cast<int>(options.port), "", "");
  const size_t found = index.scan();
  const std::jthread follower(keep_up, std::ref(index));
  listener.start([&](const Request& request) { return api.answer(request); });

  const std::string address = fmt::format("{}/?token={}", listener.url(), token);
  log::info(found == 0 ? fmt::format("There are no runs in {} yet. They show as they start. Ctrl-C ends this.",
                                     folder.string())
                       : fmt::format("Showing the runs and sweeps in {}. Ctrl-C ends this.", folder.string()));
  if (!listener.is_private())
    log::warn("other machines can reach this, and its token travels in the clear. An SSH tunnel is safer.");
  log::result(options.json ? json_line({{"url", listener.url()}, {"token", token}}) : address + "\n");
  if (options.opens_browser) open_browser(temporary.path(), address);
  while (StopSignals::received() == 0) std::this_thread::sleep_for(std::chrono::milliseconds(100));
}

}  // namespace hone::server
