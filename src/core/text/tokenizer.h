#pragma once

#include <array>
#include <memory>
#include <optional>
#include <span>
#include <string>
#include <vector>

#include "core/text/bindings/hone_tokenizers.h"

namespace hone::text {

using Token = HoneToken;

struct Input {
  std::string_view text;
  std::optional<std::string_view> pair;
};

struct Encoding {
  std::vector<Token> tokens;
  size_t uncut = 0;  // how many there were before truncation
};

class Tokenizer {
 public:
  // `definition` is a tokenizer.json. Its padding and truncation settings are ignored.
  Tokenizer(std::string_view definition, std::string_view description);

  const std::string& digest() const { return digest_; }  // of the definition
  int64_t special_tokens(bool pair) const;
  // Whether a text's tokens are those of its pieces, if it is cut before each space that follows a word.
  bool splits_at_spaces() const { return hone_tokenizer_splits_at_spaces(handle_.get()); }
  // At most `max_length` tokens with the special ones. Cuts at the end, and of a pair the longer text first.
  Encoding encode(const Input& input, int64_t max_length) const;
  std::string decode(std::span<const int64_t> ids, bool skip_special) const;

  std::optional<int64_t> id_of(std::string_view token) const;
  int64_t size() const { return static_cast<int64_t>(hone_tokenizer_size(handle_.get())); }

  // What the tokenizer adds to a text or a pair. It is learnt from texts that are taken to be one token each.
  struct Pattern {
    std::array<std::vector<Token>, 3> specials;  // before, between and after the texts
    std::array<Token, 2> texts{};                // these have the texts' type ids
  };
  Pattern pattern(bool pair) const;

  // The special tokens around a single text.
  struct Frame {
    std::vector<int64_t> before, after;
  };
  Frame frame() const;

 private:
  std::string digest_;
  std::unique_ptr<HoneTokenizer, decltype(&hone_tokenizer_free)> handle_{nullptr, hone_tokenizer_free};
};

}  // namespace hone::text
