#include "platform/control/home.h"

#include <fcntl.h>
#include <fmt/format.h>

#include <thread>

#include "core/base/error.h"
#include "platform/store/tokens.h"

namespace hone::control {
namespace {

File claim(const fs::path& folder) try {
  for (const char* name : {"run.json", "trials", "code", "uploads", "registry", "best"}) {
    if (fs::exists(folder / name) && !fs::exists(folder / "home.json"))
      throw UserError(fmt::format("{} already holds other work ({}). Choose another folder.", folder.string(), name));
  }
  fs::create_directories(folder);
  File lock(folder / "owner.lock", O_RDWR | O_CREAT, 0600);
  if (!lock.lock(/*wait=*/false))
    throw UserError(
        fmt::format("another sweep or server is using {}. Stop it, or choose another folder.", folder.string()));
  return lock;
} catch (const std::system_error& error) {
  throw UserError(fmt::format("cannot use {}: {}. Choose another folder.", folder.string(), error.code().message()));
}

}  // namespace

Home::Home(const fs::path& folder, Kind kind, std::string database_url)
    : folder_(absolute_path(folder / "").parent_path()),
      kind_(kind),
      lock_(claim(folder_)),
      database_(std::move(database_url)) {
  if (database_.empty()) {
    database_ = folder_ / "hone.db";
    static_cast<void>(File(database_, O_WRONLY | O_CREAT, kind == Kind::server ? 0600 : 0666));
  }
  pair_with_database();
  fs::remove_all(uploads());
  make_folder(folder_ / "code");
  make_folder(folder_ / "trials", /*may_be_crossed=*/true);
}

// Ids name folders, so with another database than its own, a home would give one experiment another's files.
void Home::pair_with_database() {
  const fs::path file = folder_ / "home.json";
  const std::string kind = kind_ == Kind::server ? "server" : "sweep";
  const bool is_new = !fs::exists(file);
  const BigJson own = is_new ? BigJson::object() : read_json_object(file);
  if (own.value("format_version", kHomeFormat) > kHomeFormat) refuse_newer_format(folder_);
  if (own.value("kind", kind) != kind)
    throw UserError(
        fmt::format("{} belongs to a {}. Choose another folder.", folder_.string(), own.value("kind", kind)));

  std::unique_ptr<store::Database> database = connect();
  for (int tries = 0;
       database->is_postgres() &&
       database->value("SELECT CAST(pg_try_advisory_lock(hashtext('hone ' || current_schema())) AS INTEGER)") == 0;
       ++tries) {
    if (tries == 20) throw UserError("another server is using this database. Stop it, or choose another.");
    std::this_thread::sleep_for(std::chrono::milliseconds(100));  // one that was killed lets go a moment later
  }
  store::migrate(*database);
  Json id = database->value("SELECT value FROM settings WHERE name = 'home'");
  if (is_new ? !database->value("SELECT id FROM users LIMIT 1").is_null() : id != own.value("id", ""))
    throw UserError(fmt::format("{} and this database do not belong together. Give the --home and --database that did.",
                                folder_.string()));
  if (is_new)
    database->run("INSERT INTO settings VALUES ('home', ?) ON CONFLICT (name) DO UPDATE SET value = excluded.value",
                  {id = store::random_hex()});
  if (is_new) write_file_atomically(file, json_document({{"format_version", kHomeFormat}, {"kind", kind}, {"id", id}}));
  short_name_ = "hone-" + id.get<std::string>().substr(0, 10);
  if (database->is_postgres()) claim_ = std::move(database);
}

int64_t Home::free_bytes() const { return static_cast<int64_t>(fs::space(folder_).available); }

void Home::make_folder(const fs::path& path, bool may_be_crossed) const {
  if (fs::create_directories(path) && kind_ == Kind::server)
    fs::permissions(path, static_cast<fs::perms>(may_be_crossed ? 0711 : 0700));
}

}  // namespace hone::control
