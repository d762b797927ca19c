// What a folder holds: a saved data set, splits, a folder for each class, or shards.
#include <fmt/format.h>

#include <set>

#include "core/base/compliance.h"
#include "core/base/error.h"
#include "core/base/log.h"
#include "core/formats/column_names.h"
#include "core/formats/compression.h"
#include "core/formats/input.h"

namespace hone::formats {
namespace {

constexpr std::string_view kImageEndings[] = {".jpg", ".jpeg", ".png"};
constexpr std::string_view kTableEndings[] = {".csv",     ".tsv",   ".jsonl", ".ndjson", ".json",
                                              ".parquet", ".arrow", ".xlsx",  ".conll",  ".lmdb"};

// Not hidden, and none of the things that file managers and `datasets` leave around.
bool is_data(const fs::path& path) {
  constexpr std::string_view kClutter[] = {"thumbs.db", "desktop.ini", "__macosx", "_success", "readme.md"};
  const std::string name = path.filename();
  return !name.starts_with('.') && !name.starts_with("~$") && !name.ends_with(".lmdb-lock") &&
         !is_one_of(name, kClutter);
}

struct Listing {
  explicit Listing(const fs::path& folder) try {
    for (const fs::directory_entry& entry : fs::directory_iterator(folder)) {
      if (is_data(entry.path())) (entry.is_directory() ? folders : files).push_back(entry.path());
    }
    sort_naturally(files);
    sort_naturally(folders);
  } catch (const fs::filesystem_error& error) {
    throw UserError(fmt::format("{}: {}. Check the path.", folder.string(), error.code().message()));
  }

  std::vector<fs::path> files, folders;
};

void add_files_below(const fs::path& folder, const std::string& tag, Input& input, int depth = 0) {
  if (depth > 16) throw UserError(fmt::format("{} is nested more than 16 folders deep.", folder.string()));
  const Listing listing(folder);
  for (const fs::path& file : listing.files) input.files.push_back({file, file, tag});
  for (const fs::path& inner : listing.folders) add_files_below(inner, tag, input, depth + 1);
}

void add_saved_dataset(const fs::path& folder, Input& input) try {
  const BigJson state = read_json_object(folder / "state.json");
  for (const BigJson& file : state.at("_data_files")) {
    const fs::path path = folder / fs::path(file.at("filename").get<std::string>()).filename();
    input.files.push_back({path, path});
  }
} catch (const BigJson::exception&) {
  throw UserError(fmt::format("{}/state.json does not list a saved data set's files. Save it again.", folder.string()));
}

using Splits = std::map<std::string, std::vector<fs::path>>;

Splits split_folders(const Listing& listing, bool all) {
  Splits splits;
  bool has_train = false;
  for (const fs::path& folder : listing.folders) {
    const std::string role = role_of_split(folder.filename().string());
    has_train = has_train || role == "train";
    if (all || !role.empty()) splits[folder.filename()].push_back(folder);
  }
  // One class may well be called test, or training.
  return all || (has_train && 2 * splits.size() > listing.folders.size()) ? splits : Splits();
}

// train.csv, imdb_train.csv and train-00000-of-00002.parquet all belong to train.
Splits split_files(const Listing& listing) {
  Splits splits;
  for (const fs::path& file : listing.files) {
    std::string name = file.filename();
    std::ranges::replace_if(name, [](unsigned char c) { return std::isalpha(c) == 0; }, ' ');
    const std::vector<std::string_view> words = split(name, " ");
    const auto word = std::ranges::find_if(words, [](std::string_view w) { return !role_of_split(w).empty(); });
    if (word != words.end()) splits[lower(*word)].push_back(file);
  }
  size_t named = 0;
  for (const auto& [name, files] : splits) named += files.size();
  return 2 * named > listing.files.size() && (splits.size() > 1 || (named > 1 && listing.folders.empty())) ? splits
                                                                                                           : Splits();
}

// Shards differ only in their numbers and digests. train_small.csv beside train.csv is none.
void check_shards(const std::vector<fs::path>& files) {
  std::set<std::string> patterns;
  for (std::string name : files) {
    std::erase_if(name, [](unsigned char c) { return std::isxdigit(c) != 0; });
    patterns.insert(name);
  }
  if (patterns.size() == 1) return;
  throw UserError(fmt::format("cannot tell which of {} to read. Name one file, or a glob.",
                              quote_some(std::vector<std::string>(files.begin(), files.end()))));
}

void decide_kind(const fs::path& folder, bool are_tables, Input& input) {
  std::set<std::string> endings;
  for (const Input::File& file : input.files) {
    const std::string ending = ending_of(file.path);
    const bool is_text = ending.empty() || ending == ".txt" || parse_integer(ending.substr(1));
    endings.insert(is_one_of(ending, kImageEndings) ? ".jpg" : is_text ? ".txt" : ending);
  }
  if (endings.empty()) throw UserError(fmt::format("{} holds no files. Check the path.", folder.string()));
  if (endings.size() > 1) {
    throw UserError(fmt::format("{} holds files of several kinds ({}). Name one file, or a glob such as '{}'.",
                                folder.string(),
                                compliance::hidden_or(join(std::vector(endings.begin(), endings.end()))),
                                (folder / ("*" + compliance::hidden_or(*endings.rbegin()))).string()));
  }
  if (are_tables) return;
  if (!is_one_of(*endings.begin(), kTableEndings)) {
    input.kind = *endings.begin() == ".jpg" ? Input::Kind::images : Input::Kind::documents;
  } else if (!input.files.front().tag.empty()) {
    throw UserError(fmt::format("{} holds folders of tables. Name one folder, or a glob such as '{}'.", folder.string(),
                                (folder / "*" / ("*" + *endings.begin())).string()));
  }
}

}  // namespace

bool is_image_name(const fs::path& path) { return is_one_of(path.extension().string(), kImageEndings); }

void list_folder(const fs::path& folder, const std::string& asked_split, const std::string& role, Input& input) {
  for (const fs::path& file : cifar_files(folder, asked_split, role)) input.files.push_back({file, file});
  if (!input.files.empty()) return;
  const Listing listing(folder);
  Splits splits = split_folders(listing, fs::exists(folder / "dataset_dict.json"));
  if (splits.empty() && !std::ranges::all_of(listing.files, is_image_name)) splits = split_files(listing);
  if (!splits.empty()) {
    const std::vector<std::string> names = keys_of(splits);
    // The only split serves any role, as a file would.
    const std::string split = names.size() == 1 && asked_split.empty() && listing.folders.empty()
                                  ? names[0]
                                  : choose_split(folder, names, asked_split, role);
    for (const fs::path& other : listing.folders) {
      if (splits.contains(other.filename())) continue;
      compliance::hide_path(other);
      log::warn(fmt::format("{} is passed over, as the folders beside it are named like splits.", other.string()));
    }
    const std::vector<fs::path>& files = splits.at(split);
    input.name = files.size() == 1 ? files.front() : folder / (split + "*");
    if (fs::is_directory(files.front())) return list_folder(files.front(), "", role, input);
    check_shards(files);
    for (const fs::path& file : files) input.files.push_back({file, file});
    return decide_kind(folder, /*are_tables=*/true, input);
  }
  if (!asked_split.empty()) {
    throw UserError(fmt::format("data.{}.split is set, but {} holds no splits.", role, folder.string()));
  }
  if (fs::exists(folder / "state.json")) return add_saved_dataset(folder, input);
  if (const fs::path path = folder / "data.mdb"; fs::exists(path)) return input.files.push_back({folder, path});

  const std::vector<fs::path>& files = listing.files;
  for (const fs::path& inner : listing.folders) {
    compliance::hide_path(inner);
    add_files_below(inner, inner.filename() == "unsup" ? "" : inner.filename(), input);
  }
  if (input.files.empty()) {
    for (const fs::path& file : files) input.files.push_back({file, file});
  } else if (!files.empty()) {
    log::warn(fmt::format("{}: {} outside the folders of the classes: passed over ({}).", folder.string(),
                          count_of(files.size(), "file"),
                          quote_some(std::vector<std::string>(files.begin(), files.end()), 3)));
  }
  decide_kind(folder, /*are_tables=*/listing.folders.empty() && files.size() == 1, input);
}

}  // namespace hone::formats
