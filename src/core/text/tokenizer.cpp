#include "core/text/tokenizer.h"

#include <fmt/format.h>

#include "core/base/compliance.h"
#include "core/base/digest.h"
#include "core/base/error.h"
#include "core/base/strings.h"

namespace hone::text {
namespace {

HoneText view(std::string_view text) { return {text.data(), text.size()}; }

std::string take_message(char* message) {
  const std::unique_ptr<char, decltype(&hone_message_free)> owned(message, hone_message_free);
  return compliance::hidden_or(printable(message, 200));
}

}  // namespace

Tokenizer::Tokenizer(std::string_view definition, std::string_view description) : digest_(sha256(definition)) {
  HoneTokenizer* created = nullptr;
  if (char* message = hone_tokenizer_new(view(definition), &created)) {
    throw UserError(fmt::format("the tokenizer of {} cannot be loaded: {}.", description, take_message(message)));
  }
  handle_.reset(created);
}

int64_t Tokenizer::special_tokens(bool pair) const {
  return static_cast<int64_t>(hone_tokenizer_special_tokens(handle_.get(), pair));
}

Encoding Tokenizer::encode(const Input& input, int64_t max_length) const {
  const HoneText pair = view(input.pair.value_or(""));
  HoneEncoding raw{};
  if (char* message =
          hone_tokenizer_encode(handle_.get(), view(input.text), input.pair ? &pair : nullptr, max_length, &raw)) {
    throw UserError(fmt::format("cannot tokenize {}: {}.", quote(input.text), take_message(message)));
  }
  Encoding encoding{{raw.tokens, raw.tokens + raw.size}, raw.uncut};
  hone_encoding_free(raw);
  return encoding;
}

std::string Tokenizer::decode(std::span<const int64_t> ids, bool skip_special) const {
  const std::vector<uint32_t> narrow(ids.begin(), ids.end());
  char* text = nullptr;
  if (char* message = hone_tokenizer_decode(handle_.get(), narrow.data(), narrow.size(), skip_special, &text))
    throw std::runtime_error(fmt::format("cannot turn tokens into text: {}.", take_message(message)));
  return std::unique_ptr<char, decltype(&hone_message_free)>(text, hone_message_free).get();
}

std::optional<int64_t> Tokenizer::id_of(std::string_view token) const {
  const int64_t id = hone_tokenizer_id(handle_.get(), view(token));
  return id < 0 ? std::nullopt : std::optional(id);
}

Tokenizer::Pattern Tokenizer::pattern(bool pair) const {
  Pattern found;
  size_t texts = 0;
  for (const Token& token : encode({"a", pair ? std::optional("b") : std::nullopt}, INT64_MAX).tokens) {
    if (token.word < 0) found.specials[texts].push_back(token);
    if (token.word >= 0 && texts < 2) found.texts[texts++] = token;
  }
  return found;
}

Tokenizer::Frame Tokenizer::frame() const {
  const Pattern single = pattern(/*pair=*/false);
  Frame frame;
  for (size_t place = 0; place < single.specials.size(); ++place) {
    for (const Token& token : single.specials[place]) (place == 0 ? frame.before : frame.after).push_back(token.id);
  }
  return frame;
}

}  // namespace hone::text
