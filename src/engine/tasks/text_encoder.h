#pragma once

#include "engine/tasks/task.h"

namespace hone::tasks {

// The tokens of a split's rows.
struct Tokenized {
  std::span<const text::PackedToken> operator[](size_t index) const { return corpus[split.row(index)]; }
  std::vector<int64_t> ids(size_t index) const;
  size_t cut_rows() const;  // how many lost tokens to the limit

  data::Split split;
  data::Corpus corpus;
};

// Tokenizes for one model, and checks that it can take the result.
class TextEncoder {
 public:
  static constexpr int64_t kWhole = int64_t{1} << 40;

  // Without `max_length`, it is the most that tokenizer and model take.
  TextEncoder(const ModelFolder& folder, std::optional<int64_t> max_length, bool pairs, int64_t threads);
  TextEncoder(const Setting& setting, config::Config& config);  // records the length

  int64_t max_length() const { return max_length_; }
  const text::Tokenizer& tokenizer() const { return tokenizer_; }
  std::optional<int64_t> special_id(const std::string& key) const;  // such as mask_token
  int64_t required_id(const std::string& key) const;                // the same, but refuses a tokenizer without it

  // All of the split's store, through the cache.
  data::Corpus corpus(const data::Split& split, int64_t limit, const data::Shard& shard = {});

  // To predict, the split must be a run of its store's rows, and nothing is cached.
  Tokenized texts(const data::Split& split, Use use, int64_t limit);
  Tokenized targets(const data::Split& split, int64_t limit);

  [[noreturn]] void refuse_tokens(const data::Split& split, size_t index) const;

 private:
  text::BulkOptions options(int64_t limit) const;

  const ModelFolder& folder_;
  text::Tokenizer tokenizer_;
  int64_t max_length_;
  int64_t threads_;
  std::map<int64_t, text::BulkEncoder> for_rows_;                    // by limit
  std::map<std::pair<std::string, int64_t>, data::Corpus> corpora_;  // a holdout shares its store with training
};

}  // namespace hone::tasks
