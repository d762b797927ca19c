#include "platform/control/stored.h"

#include <fmt/format.h>

#include <ranges>

#include "core/base/digest.h"
#include "core/base/error.h"
#include "core/base/strings.h"
#include "platform/experiment/experiment.h"
#include "platform/files/confined.h"
#include "platform/store/tokens.h"

namespace hone::control {
namespace {

Json read_stored(const fs::path& file) {
  Json value = parse_ordered_json(read_file(file, 1 << 26), file.string());
  if (value.value("format_version", 0) > kStoredFormat) refuse_newer_format(file);
  return value;
}

}  // namespace

void Stored::begin(const storage::Location& location, bool is_pools) const {
  if (exists()) return;
  home_.make_folder(folder_);
  write_file_atomically(folder_ / "place.json",
                        json_document({{"format_version", kStoredFormat},
                                       {"location", location.without_keys().to_json()},
                                       {"under", fmt::format("{}/trial-{}", home_.short_name(), trial_)},
                                       {"is_pools", is_pools}}));
}

Json Stored::address(store::Database& database) const {
  Json place = read_stored(folder_ / "place.json");
  if (place.at("is_pools")) return place;
  const Json row = database.row(
      "SELECT document_json FROM experiments WHERE id = (SELECT experiment FROM trials WHERE id = ?)", {trial_});
  const auto own =
      row.is_null() ? std::nullopt : experiment::Experiment::from_document(row["document"]).placement.storage;
  if (own) place["location"] = own->to_json();
  return place;
}

// A member chooses an experiment's store, so that is not shown the server's own credentials.
storage::Shelf Stored::shelf_of(const Json& address, const Settings& settings) {
  storage::Location location = storage::Location::of(address.at("location"));
  const bool is_pools = address.at("is_pools");
  for (const schedule::Pool& pool : settings.pools.all() | std::views::values) {
    if (!is_pools || !pool.storage) continue;
    if (const storage::Location& own = *pool.storage; own.without_keys() == location) location = own;
  }
  return {location.below(address.at("under")), is_pools ? schedule::own_variables() : settings.variables};
}

fs::path Stored::file_of(const std::string& under) const { return folder_ / (sha256(under).substr(0, 32) + ".record"); }

Json Stored::record(const std::string& under) const {
  if (!fs::exists(file_of(under)) || !files::open_inside(home_.run(trial_), under, /*is_folder=*/true)) return nullptr;
  return read_stored(file_of(under)).at("record");
}

std::map<std::string, Json> Stored::records() const {
  std::map<std::string, Json> all;
  std::error_code none;
  for (const fs::path& file : fs::directory_iterator(folder_, none)) {
    if (file.extension() != ".record") continue;
    const Json stored = read_stored(file);
    if (files::open_inside(home_.run(trial_), stored.at("under"), /*is_folder=*/true))
      all[stored["under"]] = stored.at("record");
  }
  return all;
}

std::optional<std::string> Stored::remote_folder(const std::string& path) const {
  const std::string normal = fs::path(path).lexically_normal();
  const std::vector<std::string_view> names = split(normal, "/");
  const std::string under =
      names.size() > 1 && names[0] == "checkpoints" ? fmt::format("checkpoints/{}", names[1]) : std::string(names[0]);
  if (!fs::exists(file_of(under))) return std::nullopt;
  const std::optional<File> own = files::open_inside(home_.run(trial_), under, /*is_folder=*/true);
  return own && fs::is_empty(files::path_of(*own)) ? std::optional(under) : std::nullopt;
}

void Stored::add(const std::string& under, const Json& record) const {
  write_file_atomically(
      file_of(under),
      json_line({{"format_version", kStoredFormat}, {"under", under}, {"record", storage::checked_record(record)}}));
}

void Stored::forget(const std::string& under) const { fs::remove(file_of(under)); }

// The run may be another user's, so the folder is made outside it, and moved in by one step.
void Stored::put_in_run(const fs::path& staged, const std::string& under) const {
  const std::chrono::duration<double> time(read_stored(file_of(under)).at("record").at("time").get<double>());
  fs::last_write_time(staged, fs::file_time_type::clock::from_sys(std::chrono::sys_time<std::chrono::nanoseconds>(
                                  std::chrono::duration_cast<std::chrono::nanoseconds>(time))));
  const std::optional<File> parent =
      files::open_inside(home_.run(trial_), under == "model" ? "." : "checkpoints", /*is_folder=*/true);
  if (!parent) throw std::runtime_error(fmt::format("trial {} has no folder for its checkpoints.", trial_));
  replace_folder(staged, files::path_of(*parent) / fs::path(under).filename());
}

void Stored::empty_out(const std::string& under) const {
  const fs::path staged = folder_ / store::random_hex();
  fs::create_directory(staged);
  put_in_run(staged, under);
}

void Stored::bring_back(const storage::Shelf& shelf, const std::string& user) const {
  for (const auto& [under, record] : records()) {
    if (remote_folder(under)) {
      const fs::path staged = folder_ / "returning";
      fs::remove_all(staged);
      shelf.get(record, staged);
      schedule::hand_over(staged, user);
      put_in_run(staged, under);
    }
    forget(under);
  }
}

fs::path Stored::fetch(const storage::Shelf& shelf, const std::string& under) const {
  const Json own = record(under);
  const fs::path root = home_.uploads() / fmt::format("fetched-{}-{}", trial_, sha256(json_line(own) + under));
  if (fs::exists(root)) return root;
  home_.make_folder(home_.uploads());
  const fs::path staged = home_.uploads() / store::random_hex();
  std::error_code ignored;  // another request may be first
  try {
    shelf.get(own, staged / under);
  } catch (...) {
    fs::remove_all(staged, ignored);
    throw;
  }
  fs::rename(staged, root, ignored);
  fs::remove_all(staged, ignored);
  return root;
}

}  // namespace hone::control
