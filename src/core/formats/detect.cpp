// Which reader a file needs.
#include <fmt/format.h>

#include "core/base/error.h"
#include "core/base/strings.h"
#include "core/formats/compression.h"
#include "core/formats/encoding.h"
#include "core/formats/readers.h"

namespace hone::formats {
namespace {

using namespace std::string_view_literals;

struct Signature {
  size_t offset;
  std::string_view bytes;
  std::string_view meaning;

  bool fits(std::string_view file) const { return file.size() >= offset && file.substr(offset).starts_with(bytes); }
};

constexpr Signature kFormats[] = {{0, "PAR1\x15", "parquet"},
                                  {0, "ARROW1\0"sv, "arrow"},
                                  {0, "\xFF\xFF\xFF\xFF", "arrow"},
                                  {0, "PK\x03\x04", "xlsx"},
                                  {16, "\xDE\xC0\xEF\xBE", "lmdb"}};
constexpr Signature kUnreadable[] = {
    {257, "ustar\0"sv, "a tar archive. Unpack it, and name the file or folder inside"},
    {257, "ustar  \0"sv, "a tar archive. Unpack it, and name the file or folder inside"},
    {0, "\xD0\xCF\x11\xE0", "an old or password-protected Excel file. Save it as .xlsx without a password, or as CSV"},
    {4, "1AY&SY", "compressed with bzip2. Decompress it, or use gzip or zstd"},
    {0,
     "\xFD"
     "7zXZ",
     "compressed with xz. Decompress it, or use gzip or zstd"},
    {0, "SQLite format 3\0"sv, "an SQLite database. Export the table as CSV"},
    {0, "%PDF-", "a PDF document. Hone reads tables and text"},
    {0, "version https://git-lfs", "a Git LFS pointer, not the data. Run `git lfs pull`"}};

std::optional<std::string> binary_format(std::string_view bytes, const std::string& name) {
  for (const Signature& signature : kUnreadable) {
    if (signature.fits(bytes)) throw UserError(fmt::format("{} is {}.", name, signature.meaning));
  }
  if (lower(trim(without_byte_order_mark(bytes.substr(0, 256)))).starts_with("<!doctype html"))
    throw UserError(fmt::format("{} is a web page, not data. Download the raw file.", name));
  for (const Signature& signature : kFormats) {
    if (signature.fits(bytes)) return std::string(signature.meaning);
  }
  return std::nullopt;
}

bool looks_like_json(std::string_view text) {
  text = trim(text);
  if (text.starts_with('[')) text = trim(text.substr(1));
  return text.starts_with('{') && trim(text.substr(1)).starts_with('"');
}

std::string text_format(std::string_view text, const std::string& ending, const ReadOptions& options) {
  const config::Layout& layout = options.layout;
  if (ending == ".jsonl" || ending == ".ndjson" || ending == ".json") return "json";
  if (ending == ".conll") return "conll";
  if (layout.delimiter || layout.quoting) return "csv";
  if (ending != ".csv" && trim(text).starts_with(kFastTextPrefix)) return "label_text";
  if (ending == ".csv") return "csv";
  if (looks_like_json(text)) return "json";
  if (options.wants_plain_text && ending != ".tsv") return "text";
  if (looks_like_conll(text)) return "conll";
  if (ending == ".tsv" || layout.header == true || looks_delimited(text, ending == ".txt", options)) return "csv";
  return looks_like_labelled_lines(text, options) ? "label_text" : "text";
}

TablePointer open_text(const Bytes& text, const std::string& ending, const std::string& name,
                       const ReadOptions& options) {
  const std::string format = options.layout.format ? *options.layout.format : text_format(text.view(), ending, options);
  if (format == "json" || format == "jsonl") return read_json(text, name, options);
  if (format == "conll") return read_conll(text, name);
  if (format == "csv" || format == "tsv") return read_delimited(text, name, ending == ".tsv" ? '\t' : ',', options);
  if (format == "text") return read_lines(text, name);
  if (format == "paragraphs") return read_paragraphs(text, name);
  TablePointer table = read_labelled_lines(text, name);
  if (!options.layout.format && !trim(text.view()).starts_with(kFastTextPrefix))
    table->remarks.emplace_back(
        "seems to have a label at the start of each line. If that is text, set data.format=text");
  return table;
}

}  // namespace

TablePointer open_table(const Bytes& compressed, const fs::path& path, const std::string& name,
                        const ReadOptions& options) {
  const Bytes bytes = decompress(compressed, name);
  const std::string ending = ending_of(path);
  std::optional<std::string> format = options.layout.format ? options.layout.format : binary_format(bytes.view(), name);
  const bool has_binary_ending = ending == ".parquet" || ending == ".arrow" || ending == ".xlsx" || ending == ".lmdb";
  if (!format && has_binary_ending && !bytes.view().empty()) format = ending.substr(1);
  if (format == "parquet") return read_parquet(bytes, name, options);
  if (format == "arrow") return read_arrow(bytes, name, options);
  if (format == "xlsx") return read_workbook(zip_parts(bytes, name), name, options);
  if (format == "lmdb") return read_lmdb(path, name);
  std::vector<std::string> remarks;
  TablePointer table = open_text(decode_text(bytes, name, options.layout.encoding, remarks), ending, name, options);
  table->remarks.insert(table->remarks.begin(), remarks.begin(), remarks.end());
  return table;
}

}  // namespace hone::formats
