// Tokenizes many texts, to the same ids as Tokenizer::encode. Where the tokenizer works word by word, it is asked for
// each word once, which is many times faster. One thread uses one encoder.
#pragma once

#include <unordered_map>

#include "core/text/tokenizer.h"

namespace hone::text {

struct PackedToken {
  uint32_t id : 24;
  uint32_t type_id : 8;

  bool operator==(const PackedToken&) const = default;
};

struct BulkOptions {
  int64_t max_length;
  bool type_ids;  // otherwise they are all 0
};

class BulkEncoder {
 public:
  // `encoders` is how many there are at once; together they remember a fixed number of words.
  BulkEncoder(const Tokenizer& tokenizer, BulkOptions options, int64_t encoders = 1);

  // Replaces `tokens`, and returns how many there would be without truncation.
  size_t encode(const Input& input, std::vector<PackedToken>& tokens);

 private:
  using Tokens = std::vector<PackedToken>;
  struct Hash : std::hash<std::string_view> {
    using is_transparent = void;
  };

  PackedToken pack(const Token& token) const;
  size_t encode_whole(const Input& input, Tokens& tokens) const;
  size_t encode_by_words(const Input& input, Tokens& tokens);
  void add_text(std::string_view text, std::vector<uint32_t>& ids);
  void add_word(std::string_view word, std::vector<uint32_t>& ids);

  const Tokenizer& tokenizer_;
  BulkOptions options_;
  size_t most_words_;
  bool by_words_ = false;
  Tokenizer::Pattern patterns_[2];  // of a single text, and of a pair
  std::unordered_map<std::string, std::pair<uint32_t, uint32_t>, Hash, std::equal_to<>> words_;  // where in `pool_`
  std::vector<uint32_t> pool_;
  std::vector<uint32_t> ids_[2];
};

}  // namespace hone::text
