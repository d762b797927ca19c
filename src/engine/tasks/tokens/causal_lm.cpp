// The next token: of plain text, or of a completion after its prompt.
#include <fmt/format.h>

#include "core/base/error.h"
#include "core/base/log.h"
#include "core/base/strings.h"
#include "engine/tasks/tokens/generator.h"

namespace hone::tasks {
namespace {

// Predicts the last `targets` of `ids`. The last is no input.
Sequence next_tokens(const Ids& ids, int64_t targets) {
  Sequence own{.inputs = {ids.begin(), ids.end() - 1}, .targets = {ids.end() - targets, ids.end()}};
  for (int64_t position = std::ssize(own.inputs) - targets; position < std::ssize(own.inputs); ++position)
    own.positions.push_back(position);
  return own;
}

// What the tokenizer gives, and what Hone puts around it.
struct Marks {
  // At most `room` tokens: the special ones in front, and the end of the text.
  Ids prompt(const Tokenized& texts, size_t row, int64_t room) const {
    Ids ids = texts.ids(row);
    ids.resize(ids.size() - frame.after.size());
    const auto text = ids.begin() + std::min(std::ssize(frame.before), room - 1);
    ids.erase(text, text + std::max<int64_t>(0, std::ssize(ids) - room));
    return ids.empty() ? Ids{start} : ids;
  }

  int64_t specials() const { return std::ssize(frame.before) + std::ssize(frame.after); }

  text::Tokenizer::Frame frame;
  int64_t start;  // for an empty prompt
  int64_t end;
};

// Each row is a document, followed by the end token. Every token but its first is a target once.
class Documents : public Sequences {
 public:
  Documents(Tokenized texts, const Marks& marks, int64_t max_length)
      : Sequences(texts.split),
        texts_(std::move(texts)),
        marks_(marks),
        pieces_(cut_into_pieces(*this, max_length, [&](size_t row) { return length(row); })) {}

  int64_t examples() const override { return std::ssize(pieces_); }
  size_t row_of(int64_t example) const override { return pieces_[example].row; }
  int64_t tokens(int64_t example) const override { return pieces_[example].count; }

  Sequence sequence(int64_t example, uint64_t /*key*/) const override {
    const auto [row, first, count] = pieces_[example];
    const std::span<const text::PackedToken> tokens = texts_[row].first(length(row));
    Ids ids;
    for (size_t at = first; at <= first + count; ++at) ids.push_back(at < tokens.size() ? tokens[at].id : marks_.end);
    return next_tokens(ids, count);
  }

 private:
  int64_t length(size_t row) const { return std::ssize(texts_[row]) - std::ssize(marks_.frame.after); }

  Tokenized texts_;
  const Marks& marks_;
  std::vector<Piece> pieces_;
};

// The loss is on the completion and the end token. Prompt and completion are tokenized apart, as they are when the
// model generates. A long prompt loses its beginning.
class Completions : public Sequences {
 public:
  Completions(Tokenized prompts, Tokenized completions, const Marks& marks, int64_t max_length, int64_t target_length)
      : Sequences(prompts.split),
        prompts_(std::move(prompts)),
        completions_(std::move(completions)),
        marks_(marks),
        max_length_(max_length),
        target_length_(target_length) {
    for (size_t row = 0; row < split.size(); ++row) {
      truncated +=
          std::ssize(prompts_[row]) - std::ssize(marks.frame.after) + std::ssize(completion(row)) > max_length ? 1 : 0;
      truncated_targets += std::ssize(completions_[row]) - marks.specials() >= target_length ? 1 : 0;
    }
  }

  Sequence sequence(int64_t example, uint64_t /*key*/) const override {
    const Ids targets = completion(example);
    Ids ids = marks_.prompt(prompts_, example, max_length_ - std::ssize(targets));
    ids.insert(ids.end(), targets.begin(), targets.end());
    return next_tokens(ids, std::ssize(targets));
  }

 private:
  Ids completion(size_t row) const {
    const Ids all = completions_.ids(row);
    Ids ids(all.begin() + std::ssize(marks_.frame.before), all.end() - std::ssize(marks_.frame.after));
    ids.push_back(marks_.end);
    ids.resize(std::min(std::ssize(ids), target_length_));
    return ids;
  }

  Tokenized prompts_, completions_;
  const Marks& marks_;
  int64_t max_length_, target_length_;
};

class CausalLm : public TokenTask {
 public:
  CausalLm(Setting& context, config::Config& config) : TokenTask(context, config), marks_(read_marks()) {
    const bool has_targets = !setting.usage.fields.target.empty();
    if (setting.train && !has_targets && config.data.max_target_length)
      throw UserError("data.max_target_length is for completions, and this is plain text. Leave it out.");
    if (max_length() < 2)
      throw UserError("data.max_length is 1, which leaves no room for a prompt and its next token. Raise it.");
    target_length_ = !setting.train || has_targets
                         ? choose_target_length(config, 1 - marks_.specials(), max_length() - 1)
                         : max_length() - 1;
    generator_ =
        std::make_unique<Generator>(setting, encoder, config, setting.train ? std::optional(marks_.end) : std::nullopt);
  }

  std::unique_ptr<Dataset> dataset(const data::Split& split, Use use) override {
    const Tokenized texts = encoder.texts(split, use, TextEncoder::kWhole);
    if (use == Use::score && !trim(split[0].label).empty())
      return std::make_unique<Completions>(texts, encoder.targets(split, TextEncoder::kWhole), marks_, max_length(),
                                           target_length_);
    const std::string& target = setting.usage.fields.target;
    if (use == Use::score && (target.empty() || !setting.train)) {
      if (!target.empty())
        log::warn(fmt::format("{} has no {}, so it is scored as plain text.", split.name(), quote(target)));
      return std::make_unique<Documents>(texts, marks_, max_length());
    }

    const int64_t positions = setting.folder.architecture.max_length;
    const int64_t room =
        std::min(max_length(), std::max(positions / 2, positions - generator_->options().max_new_tokens));
    std::unique_ptr<Dataset> prompts =
        generator_->dataset(split, [this, texts, room](size_t row) { return marks_.prompt(texts, row, room); });
    for (size_t row = 0; row < split.size(); ++row)
      prompts->truncated += std::ssize(texts[row]) - std::ssize(marks_.frame.after) > room ? 1 : 0;
    prompts->truncated_to = room;
    return prompts;
  }

  void save_more(const fs::path& folder) const override { generator_->save(folder); }

 private:
  Marks read_marks() const {
    const int64_t end = encoder.required_id("eos_token");
    return {encoder.tokenizer().frame(), encoder.special_id("bos_token").value_or(end), end};
  }

  Marks marks_;
  int64_t target_length_ = 0;
  std::unique_ptr<Generator> generator_;
};

}  // namespace

std::unique_ptr<Task> make_causal_lm(Setting& setting, config::Config& config) {
  return std::make_unique<CausalLm>(setting, config);
}

}  // namespace hone::tasks
