#include "core/hub/dataset.h"

#include <fmt/format.h>

#include <algorithm>
#include <cstring>

#include "core/base/error.h"
#include "core/base/log.h"
#include "core/base/strings.h"

namespace hone::hub {
namespace {

constexpr std::string_view kPartial = "partial-";

std::string split_of(std::string_view folder) {
  if (folder.starts_with(kPartial)) folder.remove_prefix(kPartial.size());
  return std::string(folder.substr(0, folder.find("-part")));
}

}  // namespace

struct Dataset::Address {
  explicit Address(std::string_view text) {
    text.remove_prefix(std::string_view("hf://").size());
    if (text.starts_with("datasets/")) text.remove_prefix(std::string_view("datasets/").size());
    for (const std::string_view part : split(text, "/")) {
      if (!part.empty()) rest.emplace_back(part);
    }
    const int64_t name_parts =
        std::min<int64_t>(!rest.empty() && rest[0].find('@') != std::string::npos ? 1 : 2, std::ssize(rest));
    name = join(std::span(rest).first(name_parts), "/");
    rest.erase(rest.begin(), rest.begin() + name_parts);
    if (const size_t at = name.find('@'); at != std::string::npos) {
      revision = name.substr(at + 1);
      name.resize(at);
    }
    if (rest.size() > 2) throw UserError("a data set's address is hf://ORG/NAME[@COMMIT][/SUBSET][/SPLIT].");
  }

  std::string name;
  std::string revision = "refs/convert/parquet";
  std::vector<std::string> rest;
};

Dataset::Dataset(const std::string& address, const Settings& settings) : Dataset(Address(address), settings) {}

Dataset::Dataset(const Address& address, const Settings& settings)
    : name_(address.name), repository_(settings, name_, address.revision, Repository::Kind::dataset) {
  std::vector<std::string> files = repository_.files();
  std::ranges::sort(files,
                    [](const std::string& a, const std::string& b) { return strverscmp(a.c_str(), b.c_str()) < 0; });
  std::map<std::string, decltype(files_)> subsets;
  for (const std::string& file : files) {
    const std::vector<std::string_view> parts = split(file, "/");
    if (parts.size() == 3 && file.ends_with(".parquet"))
      subsets[std::string(parts[0])][split_of(parts[1])].push_back(file);
  }
  if (subsets.empty())
    throw UserError(
        fmt::format("{} has no Parquet export at {}. Download its files, and name those.", name_, address.revision));

  std::span<const std::string> rest = address.rest;
  if (rest.size() == 2 || (rest.size() == 1 && subsets.contains(rest[0]))) {
    subset_ = rest[0];
    rest = rest.subspan(1);
  } else {
    subset_ = subsets.size() == 1 ? subsets.begin()->first : "default";
  }
  if (!subsets.contains(subset_)) {
    throw UserError(fmt::format("{} has the subsets {}. Name one, as in hf://{}/{}.", name_,
                                quote_some(keys_of(subsets), 30), name_, printable(subsets.begin()->first)));
  }
  if (!rest.empty()) split_ = rest[0];
  files_ = subsets.at(subset_);
}

std::vector<std::string> Dataset::splits() const { return keys_of(files_); }

std::vector<fs::path> Dataset::download(const std::string& split) const {
  std::vector<fs::path> paths;
  for (const std::string& file : files_.at(split)) {
    const std::optional<fs::path> path = repository_.find(file);
    if (!path) {
      throw UserError(fmt::format("{} lacks {}{}.", name_, printable(file),
                                  repository_.is_offline()
                                      ? " in the cache. Run once with a connection and without HF_HUB_OFFLINE"
                                      : ", although it lists it. Try again later"));
    }
    paths.push_back(*path);
  }
  if (files_.at(split).front().starts_with(fmt::format("{}/{}", subset_, kPartial)))
    log::warn(fmt::format("the Hub has exported only the first part of {}, so rows are missing.", name(split)));
  return paths;
}

std::string Dataset::name(const std::string& split) const {
  return fmt::format("hf://{}/{}/{}", name_, subset_, split);
}

std::string Dataset::pinned(const std::string& split) const {
  return fmt::format("hf://{}@{}/{}/{}", name_, repository_.commit(), subset_, split);
}

}  // namespace hone::hub
