#pragma once

#include "core/base/bytes.h"

namespace hone::formats {

// Collects what a compressed file unpacks to, and refuses it as soon as that is more than real data gives.
class Unpacked {
 public:
  Unpacked(std::string name, size_t compressed_size);

  void append(std::string_view bytes);
  Bytes finish() { return spool_.finish(); }

 private:
  std::string name_;
  size_t limit_;
  Spool spool_;
};

// Undoes gzip or zstd, known by their first bytes. Anything else comes back as it is.
Bytes decompress(const Bytes& bytes, const std::string& name);
// In lower case, and without that of a compression: .csv for a.CSV.gz.
std::string ending_of(const fs::path& path);

}  // namespace hone::formats
