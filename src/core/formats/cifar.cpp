// CIFAR-10's and CIFAR-100's binary files, as a table of pictures' names and labels.
#include "core/image/cifar.h"

#include <fmt/format.h>

#include "core/base/strings.h"
#include "core/formats/input.h"

namespace hone::formats {
namespace {

// The files beside it that name the classes.
std::vector<std::string> class_names_for(const fs::path& file) {
  std::vector<std::string> names;
  for (const char* list : {"batches.meta.txt", "fine_label_names.txt"}) {
    if (!names.empty() || !fs::exists(file.parent_path() / list)) continue;
    const std::string text = read_file(file.parent_path() / list, 1 << 20);
    for (const std::string_view line : split(text, "\n")) {
      if (!trim(line).empty() && !first_invalid_utf8(line)) names.emplace_back(trim(line));
    }
  }
  return names;
}

class CifarTable : public Table {
 public:
  explicit CifarTable(const Input::File& file) : Table(file.name), pictures_(file.read()) {
    columns = {"image", "label"};
    if (std::vector<std::string> names = class_names_for(file.path); !names.empty()) class_names[1] = std::move(names);
  }

  void scan(const RowSink& sink, Notes& /*notes*/) override {
    for (Row row{1}; row.line <= pictures_.size(); ++row.line) {
      row.at(0).set(Cell::Kind::text, fmt::format("{}#{}", name, row.line - 1));
      row.at(1).set(Cell::Kind::literal, std::to_string(pictures_.label(row.line - 1)));
      if (!sink(row)) return;
    }
  }

 private:
  image::Cifar pictures_;
};

}  // namespace

std::vector<fs::path> cifar_files(const fs::path& folder, const std::string& asked_split, const std::string& role) {
  std::map<std::string, std::vector<fs::path>> splits;
  for (const std::string name : {"data_batch_1", "data_batch_2", "data_batch_3", "data_batch_4", "data_batch_5",
                                 "train", "test_batch", "test"}) {
    const fs::path file = folder / (name + ".bin");
    if (std::error_code no_path; fs::exists(file, no_path))
      splits[name.starts_with("test") ? "test" : "train"].push_back(file);
  }
  return splits.empty() ? std::vector<fs::path>() : splits.at(choose_split(folder, keys_of(splits), asked_split, role));
}

bool is_cifar(const Input::File& file) {
  if (file.path.extension() != ".bin" || !file.tag.empty() || file.piped) return false;
  const std::string name = file.path.filename();
  return name.starts_with("data_batch_") || name == "test_batch.bin" || image::Cifar::fits(file.read().view().size());
}

TablePointer read_cifar(const Input::File& file) try {
  return std::make_unique<CifarTable>(file);
} catch (const UserError& error) {
  throw UserError(
      fmt::format("{} cannot be read as one of CIFAR's binary files: {}. Download it again, or set data.format.",
                  file.name, error.what()));
}

}  // namespace hone::formats
