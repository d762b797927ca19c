#include "core/text/bulk_encoder.h"

#include <algorithm>
#include <span>

#include "core/base/error.h"

namespace hone::text {
namespace {

constexpr int64_t kUnlimited = INT64_MAX;
constexpr size_t kWordsRemembered = 1 << 20;
constexpr size_t kLongestWord = 48;

// Whether the character before `at` is surely no white space: visible ASCII, or a letter of two bytes.
bool follows_word(std::string_view text, size_t at) {
  const auto byte = [&](size_t back) { return at >= back ? static_cast<unsigned char>(text[at - back]) : 0; };
  return (byte(1) > ' ' && byte(1) < 0x7F) || (byte(2) >= 0xC3 && byte(2) <= 0xDF);
}

// The tokenizers crate's "longest first": the shorter text keeps up to half of the room.
void truncate(size_t& first, size_t& second, size_t room) {
  if (first + second <= room) return;
  size_t& shorter = first > second ? second : first;
  size_t& longer = first > second ? first : second;
  shorter = std::min(shorter, room / 2);
  longer = room - shorter;
}

}  // namespace

BulkEncoder::BulkEncoder(const Tokenizer& tokenizer, BulkOptions options, int64_t encoders)
    : tokenizer_(tokenizer), options_(options), most_words_(kWordsRemembered / encoders) {
  if (!tokenizer.splits_at_spaces()) return;
  for (const bool pair : {false, true}) patterns_[pair ? 1 : 0] = tokenizer.pattern(pair);
  // A pattern is only a guess, so both ways must agree on some other texts.
  by_words_ = std::ranges::all_of(std::array<Input, 2>{{{"b a b"}, {"b a", "a b b"}}}, [&](const Input& probe) {
    Tokens fast, slow;
    return encode_by_words(probe, fast) == encode_whole(probe, slow) && fast == slow;
  });
}

PackedToken BulkEncoder::pack(const Token& token) const {
  if (token.id >> 24 != 0 || token.type_id >> 8 != 0)
    throw UserError("the tokenizer gives an id beyond the limit of 16 million.");
  return {static_cast<uint32_t>(token.id), options_.type_ids ? static_cast<uint32_t>(token.type_id) : 0};
}

void BulkEncoder::add_word(std::string_view word, std::vector<uint32_t>& ids) {
  if (const auto known = words_.find(word); known != words_.end()) {
    const auto [start, size] = known->second;
    ids.insert(ids.end(), pool_.begin() + start, pool_.begin() + start + size);
    return;
  }
  const size_t before = ids.size();
  for (const Token& token : tokenizer_.encode({word}, kUnlimited).tokens) {
    if (token.word >= 0) ids.push_back(pack(token).id);
  }
  if (word.size() > kLongestWord) return;
  if (words_.size() == most_words_) {
    words_.clear();
    pool_.clear();
  }
  words_.emplace(word, std::pair(pool_.size(), ids.size() - before));
  pool_.insert(pool_.end(), ids.begin() + static_cast<int64_t>(before), ids.end());
}

void BulkEncoder::add_text(std::string_view text, std::vector<uint32_t>& ids) {
  size_t start = 0;
  for (size_t at = 1; at <= text.size(); ++at) {
    if (at < text.size() && (text[at] != ' ' || !follows_word(text, at))) continue;
    add_word(text.substr(start, at - start), ids);
    start = at;
  }
}

size_t BulkEncoder::encode_by_words(const Input& input, Tokens& tokens) {
  const Tokenizer::Pattern& pattern = patterns_[input.pair ? 1 : 0];
  const size_t specials = pattern.specials[0].size() + pattern.specials[1].size() + pattern.specials[2].size();
  size_t kept[2];
  for (size_t i = 0; i < 2; ++i) {
    ids_[i].clear();
    add_text(i == 0 ? input.text : input.pair.value_or(""), ids_[i]);
    kept[i] = ids_[i].size();
  }
  truncate(kept[0], kept[1], std::max<size_t>(options_.max_length, specials) - specials);
  tokens.clear();
  for (size_t i = 0; i < 2; ++i) {
    for (const Token& token : pattern.specials[i]) tokens.push_back(pack(token));
    const uint32_t type_id = pack(pattern.texts[i]).type_id;
    for (const uint32_t id : std::span(ids_[i]).first(kept[i])) tokens.push_back({id, type_id});
  }
  for (const Token& token : pattern.specials[2]) tokens.push_back(pack(token));
  return ids_[0].size() + ids_[1].size() + specials;
}

size_t BulkEncoder::encode_whole(const Input& input, Tokens& tokens) const {
  const Encoding encoding = tokenizer_.encode(input, options_.max_length);
  tokens.clear();
  for (const Token& token : encoding.tokens) tokens.push_back(pack(token));
  return encoding.uncut;
}

size_t BulkEncoder::encode(const Input& input, Tokens& tokens) {
  return by_words_ ? encode_by_words(input, tokens) : encode_whole(input, tokens);
}

}  // namespace hone::text
