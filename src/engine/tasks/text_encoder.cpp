#include "engine/tasks/text_encoder.h"

#include <fmt/format.h>

#include "core/base/error.h"

namespace hone::tasks {
namespace {

int64_t usual_length(const ModelFolder& folder) {
  constexpr int64_t kMostUnasked = 1024;
  const bool is_from_hone = !folder.usage.fields.text.empty();
  const int64_t own = folder.tokenizer.max_length().value_or(kMostUnasked);
  return std::min({folder.architecture.max_length, own, is_from_hone ? own : kMostUnasked});
}

}  // namespace

std::vector<int64_t> Tokenized::ids(size_t index) const {
  std::vector<int64_t> result;
  for (const text::PackedToken token : (*this)[index]) result.push_back(token.id);
  return result;
}

size_t Tokenized::cut_rows() const {
  size_t count = 0;
  for (size_t index = 0; index < split.size(); ++index)
    count += corpus.uncut_length(split.row(index)) > (*this)[index].size() ? 1 : 0;
  return count;
}

TextEncoder::TextEncoder(const ModelFolder& folder, std::optional<int64_t> max_length, bool pairs, int64_t threads)
    : folder_(folder),
      tokenizer_(folder.tokenizer.definition, folder.source.name()),
      max_length_(max_length.value_or(usual_length(folder))),
      threads_(threads) {
  const int64_t most = folder.architecture.max_length;
  const int64_t least = tokenizer_.special_tokens(pairs) + (pairs ? 2 : 1);
  if (max_length_ > most) {
    throw UserError(fmt::format("data.max_length is {}, but {} takes at most {} tokens. Lower it.", max_length_,
                                folder.source.name(), most));
  }
  if (max_length_ < least) {
    throw UserError(
        fmt::format("data.max_length is {}, which leaves no room beside the special tokens. Raise it to at least {}.",
                    max_length_, least));
  }
}

TextEncoder::TextEncoder(const Setting& setting, config::Config& config)
    : TextEncoder(setting.folder, config.data.max_length,
                  (setting.usage.fields.templates.empty() ? setting.usage.fields.text : setting.usage.fields.templates)
                          .size() == 2,
                  setting.threads) {
  config.data.max_length = max_length_;
}

std::optional<int64_t> TextEncoder::special_id(const std::string& key) const {
  const std::optional<int64_t> id = tokenizer_.id_of(folder_.tokenizer.special_token(key));
  return id && *id < folder_.architecture.vocabulary ? id : std::nullopt;
}

int64_t TextEncoder::required_id(const std::string& key) const {
  if (const std::optional<int64_t> id = special_id(key)) return *id;
  throw UserError(
      fmt::format("the tokenizer of {} has no {}. Name one in its tokenizer_config.json.", folder_.source.name(), key));
}

text::BulkOptions TextEncoder::options(int64_t limit) const {
  return {limit, folder_.tokenizer.gives_type_ids && folder_.architecture.token_types > 0};
}

data::Corpus TextEncoder::corpus(const data::Split& split, int64_t limit, const data::Shard& shard) {
  const std::pair key(split.reading().text_digest, limit);
  if (const auto known = corpora_.find(key); known != corpora_.end()) return known->second;
  return corpora_[key] = data::Corpus::of_store(split, tokenizer_, options(limit), threads_, shard);
}

Tokenized TextEncoder::texts(const data::Split& split, Use use, int64_t limit) {
  Tokenized result{split,
                   use == Use::score
                       ? corpus(split, limit)
                       : data::Corpus::of_rows(split, split.row(0), split.size(),
                                               for_rows_.try_emplace(limit, tokenizer_, options(limit)).first->second)};
  const models::Architecture& model = folder_.architecture;
  const auto fits = [&](text::PackedToken token) {
    return std::cmp_less(token.id, model.vocabulary) &&
           std::cmp_less(token.type_id, std::max<int64_t>(1, model.token_types));
  };
  for (size_t i = 0; i < split.size(); ++i) {
    if ((result[i].empty() && model.kind != models::Architecture::Kind::decoder) ||
        !std::ranges::all_of(result[i], fits))
      refuse_tokens(split, i);
  }
  return result;
}

Tokenized TextEncoder::targets(const data::Split& split, int64_t limit) {
  const data::Split all = split.whole();
  const data::Split as_texts = data::Split::of(split.name(), {}, [&](data::SplitWriter& writer) {
    for (size_t row = 0; row < all.size(); ++row) writer.add({.text = all[row].label, .line = all[row].line});
  });
  return {split, texts(as_texts, Use::score, limit).corpus};
}

void TextEncoder::refuse_tokens(const data::Split& split, size_t index) const {
  throw UserError(
      fmt::format("{}: the tokenizer of {} gives this row no tokens, or ones beyond the model's vocab_size or "
                  "type_vocab_size. The tokenizer must be the model's own.",
                  split.where(index), folder_.source.name()));
}

}  // namespace hone::tasks
