#include <fmt/format.h>
#include <sqlite3.h>
#include <sys/vfs.h>

#include <system_error>
#include <unordered_map>

#include "core/base/http.h"
#include "core/base/strings.h"
#include "platform/store/database.h"

namespace hone::store {
namespace {

// SQLite's messages hold no values. As a system_error, this one shows under logging.compliant too.
class SqliteError : public std::system_error {
 public:
  explicit SqliteError(std::string message)
      : std::system_error(std::make_error_code(std::errc::io_error)), message_(std::move(message)) {}

  const char* what() const noexcept override { return message_.c_str(); }

 private:
  std::string message_;
};

class Sqlite : public Database {
 public:
  Sqlite(const std::string& file, int flags) : file_(file) {
    sqlite3* handle = nullptr;
    const int status = sqlite3_open_v2(file.c_str(), &handle, flags | SQLITE_OPEN_NOMUTEX, nullptr);
    handle_.reset(handle);
    check(status);
    sqlite3_busy_timeout(handle, 60'000);
  }

  bool is_postgres() const override { return false; }

  void run(const std::string& sql, const Cells& values, const Sink& sink) override {
    sqlite3_stmt* statement = prepared(sql);
    const std::unique_ptr<sqlite3_stmt, decltype(&sqlite3_reset)> in_use(statement, sqlite3_reset);
    for (int i = 0; i < std::ssize(values); ++i) check(bind(statement, i + 1, values[i]));
    std::vector<std::string> columns(sqlite3_column_count(statement));
    for (int i = 0; i < std::ssize(columns); ++i) columns[i] = sqlite3_column_name(statement, i);
    Cells cells(columns.size());
    while (check(sqlite3_step(statement)) == SQLITE_ROW) {
      for (int i = 0; i < std::ssize(cells); ++i) cells[i] = cell(statement, i);
      if (sink) sink(columns, cells);
    }
  }

 private:
  using Statement = std::unique_ptr<sqlite3_stmt, decltype(&sqlite3_finalize)>;

  int check(int status) const {
    if (status == SQLITE_OK || status == SQLITE_ROW || status == SQLITE_DONE) return status;
    throw SqliteError(fmt::format("{}: {}.", file_, sqlite3_errmsg(handle_.get())));
  }

  sqlite3_stmt* prepared(const std::string& sql) {
    if (const auto known = statements_.find(sql); known != statements_.end()) return known->second.get();
    sqlite3_stmt* statement = nullptr;
    check(sqlite3_prepare_v2(handle_.get(), sql.c_str(), -1, &statement, nullptr));
    statements_.emplace(sql, Statement(statement, sqlite3_finalize));
    return statement;
  }

  static int bind(sqlite3_stmt* statement, int place, const Json& value) {
    if (value.is_null()) return sqlite3_bind_null(statement, place);
    if (value.is_number_float()) return sqlite3_bind_double(statement, place, value.get<double>());
    if (value.is_number()) return sqlite3_bind_int64(statement, place, value.get<int64_t>());
    if (value.is_boolean()) return sqlite3_bind_int(statement, place, value.get<bool>() ? 1 : 0);
    const std::string text = value.is_string() ? value.get<std::string>() : std::string(trim(json_line(value)));
    return sqlite3_bind_text64(statement, place, text.data(), text.size(), SQLITE_TRANSIENT, SQLITE_UTF8);
  }

  static Json cell(sqlite3_stmt* statement, int place) {
    switch (sqlite3_column_type(statement, place)) {
      case SQLITE_NULL: return nullptr;
      case SQLITE_INTEGER: return static_cast<int64_t>(sqlite3_column_int64(statement, place));
      case SQLITE_FLOAT: return sqlite3_column_double(statement, place);
      default: return reinterpret_cast<const char*>(sqlite3_column_text(statement, place));
    }
  }

  std::string file_;
  std::unique_ptr<sqlite3, decltype(&sqlite3_close)> handle_{nullptr, sqlite3_close};
  std::unordered_map<std::string, Statement> statements_;
};

// The write-ahead log needs memory that all processes share, which a network file system does not give.
bool is_on_local_disk(const std::string& file) {
  // ext2 to ext4, XFS, Btrfs, ZFS, F2FS, bcachefs, tmpfs, overlayfs
  constexpr uint32_t kLocal[] = {0xef53,     0x58465342, 0x9123683e, 0x2fc12fc1,
                                 0xf2f52010, 0xca451a4e, 0x1021994,  0x794c7630};
  struct statfs facts{};
  return statfs(file.c_str(), &facts) == 0 && std::ranges::count(kLocal, static_cast<uint32_t>(facts.f_type)) > 0;
}

}  // namespace

std::unique_ptr<Database> open_sqlite(const std::string& file) {
  std::unique_ptr<Database> database = std::make_unique<Sqlite>(file, SQLITE_OPEN_READWRITE | SQLITE_OPEN_CREATE);
  const char* journal = is_on_local_disk(file) ? "journal_mode = WAL" : "journal_mode = TRUNCATE";
  for (const char* setting : {journal, "synchronous = FULL", "foreign_keys = ON"})
    database->run(fmt::format("PRAGMA {}", setting));
  return database;
}

// Where there is no log or journal, nobody has it open, and even a reader would leave a log behind.
std::unique_ptr<Database> peek_at_sqlite(const std::string& file) {
  const auto has = [&](const char* ending) { return std::filesystem::exists(file + ending); };
  const char* mode = has("-wal") && has("-shm")       ? "mode=ro&readonly_shm=1"
                     : has("-wal") || has("-journal") ? "mode=ro"
                                                      : "immutable=1";
  return std::make_unique<Sqlite>(fmt::format("file:{}?{}", http::escape(file), mode),
                                  SQLITE_OPEN_READONLY | SQLITE_OPEN_URI);
}

}  // namespace hone::store
