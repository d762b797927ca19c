// The tokens that are hidden in a text.
#include <ATen/ATen.h>

#include <cmath>
#include <numeric>

#include "core/base/strings.h"
#include "engine/tasks/tokens/sequences.h"

namespace hone::tasks {
namespace {

struct Masking {
  text::Tokenizer::Frame frame;
  double ratio;
  int64_t mask_id;
  int64_t vocabulary;
};

// As in BERT, a piece has its share of targets, rounded, and at least one. Of those, 80% become the mask token, 10%
// a random token, and 10% stay. They are chosen anew at each step, and are always the same for scoring.
class MaskedTexts : public Sequences {
 public:
  MaskedTexts(Tokenized texts, const Masking& masking, int64_t max_length)
      : Sequences(texts.split),
        texts_(std::move(texts)),
        masking_(masking),
        specials_(std::ssize(masking.frame.before) + std::ssize(masking.frame.after)),
        pieces_(cut_into_pieces(*this, max_length - specials_,
                                [&](size_t row) { return std::ssize(texts_[row]) - specials_; })) {}

  int64_t examples() const override { return std::ssize(pieces_); }
  size_t row_of(int64_t example) const override { return pieces_[example].row; }
  int64_t tokens(int64_t example) const override { return pieces_[example].count + specials_; }

  Sequence sequence(int64_t example, uint64_t key) const override {
    const auto [row, first, count] = pieces_[example];
    const Ids& before = masking_.frame.before;
    Sequence own{.inputs = before, .positions = Ids(count)};
    for (const text::PackedToken token : texts_[row].subspan(before.size() + first, count))
      own.inputs.push_back(token.id);
    own.inputs.insert(own.inputs.end(), masking_.frame.after.begin(), masking_.frame.after.end());

    key = derive_key(stream_key(key, Stream::masking), example);
    std::iota(own.positions.begin(), own.positions.end(), std::ssize(before));
    shuffle(own.positions, derive_key(key, 0));
    own.positions.resize(std::max<int64_t>(1, std::lround(masking_.ratio * count)));
    std::ranges::sort(own.positions);
    for (const int64_t position : own.positions) {
      int64_t& id = own.inputs[position];
      own.targets.push_back(id);
      const double fate = uniform(derive_key(key, 1), position);
      if (fate < 0.9)
        id = fate < 0.8 ? masking_.mask_id
                        : static_cast<int64_t>(derive_key(derive_key(key, 2), position) % masking_.vocabulary);
    }
    return own;
  }

 private:
  Tokenized texts_;
  const Masking& masking_;
  int64_t specials_;
  std::vector<Piece> pieces_;
};

// For `hone predict`. The outputs have a row for each mask token: the likeliest tokens' probabilities, then their ids.
class Gaps : public Dataset {
 public:
  Gaps(Tokenized texts, const TextEncoder& text_encoder, int64_t mask, int64_t count)
      : Dataset(texts.split), encoder(text_encoder), mask_id(mask), choices(count), texts_(std::move(texts)) {
    truncated = texts_.cut_rows();
    for (size_t row = 0; row < split.size(); ++row)
      firsts.push_back(firsts.back() + std::ranges::count(texts_.ids(row), mask_id));
  }

  int64_t tokens(int64_t example) const override { return std::ssize(texts_[example]); }
  std::array<int64_t, 2> outputs_shape() const override { return {firsts.back(), 2 * choices}; }

  void add_to(Digest& digest) const override {
    for (size_t row = 0; row < split.size(); ++row) digest.add(bytes_of(texts_[row]));
  }

  at::Tensor outputs_for(const models::Model& model, std::span<const int64_t> examples) const override {
    if (firsts[examples.front()] == firsts[examples.back() + 1]) return at::empty({0, 2 * choices});
    Packer packer;
    for (const int64_t example : examples) {
      for (int64_t position = 0; const text::PackedToken token : texts_[example]) {
        packer.add(token.id, token.type_id);
        if (std::cmp_equal(token.id, mask_id)) packer.read(position);
        ++position;
      }
      packer.end_example();
    }
    const at::Tensor logits = dynamic_cast<const models::LanguageModel&>(model).logits(packer.finish());
    const auto [scores, ids] = logits.softmax(1, at::kFloat).topk(choices);
    return at::cat({scores, ids.to(at::kFloat)}, 1);
  }

  std::unique_ptr<Outcome> outcome(const at::Tensor& outputs) const override;

  const TextEncoder& encoder;
  int64_t mask_id, choices;
  Ids firsts{0};  // each row's first row of outputs, and the end

 private:
  Tokenized texts_;
};

class FilledTexts : public UnscoredOutcome {
 public:
  FilledTexts(const Gaps& dataset, at::Tensor outputs) : dataset_(dataset), outputs_(std::move(outputs)) {}

  Json prediction(size_t row, const config::PredictConfig& /*options*/) const override {
    const auto spelled = [&](int64_t id) {
      return std::string(trim(dataset_.encoder.tokenizer().decode(Ids{id}, /*skip_special=*/false)));
    };
    const std::string mask = spelled(dataset_.mask_id);
    const auto values = outputs_.accessor<float, 2>();
    std::string text(dataset_.split[row].text);
    Json masks = Json::array();
    size_t at = 0;
    for (int64_t gap = dataset_.firsts[row]; gap < dataset_.firsts[row + 1]; ++gap) {
      Json& choices = masks.emplace_back(Json::array());
      for (int64_t i = 0; i < dataset_.choices; ++i)
        choices.push_back({{"token", spelled(static_cast<int64_t>(values[gap][dataset_.choices + i]))},
                           {"score", json_float(values[gap][i])}});
      at = text.find(mask, at);
      if (at == std::string::npos) continue;
      const std::string best = choices[0]["token"];
      text.replace(at, mask.size(), best);
      at += best.size();
    }
    return {{"text", text}, {"masks", masks}};
  }

 private:
  const Gaps& dataset_;
  at::Tensor outputs_;
};

std::unique_ptr<Outcome> Gaps::outcome(const at::Tensor& outputs) const {
  return std::make_unique<FilledTexts>(*this, outputs);
}

class MaskedLm : public TokenTask {
 public:
  MaskedLm(Setting& context, config::Config& config) : TokenTask(context, config) {
    const int64_t mask_id = encoder.required_id("mask_token");
    const int64_t vocabulary = std::min(encoder.tokenizer().size(), setting.folder.architecture.vocabulary);
    masking_ = {encoder.tokenizer().frame(), config.data.mask_ratio.value_or(setting.usage.mask_ratio.value_or(0.15)),
                mask_id, vocabulary};
    setting.usage.mask_ratio = config.data.mask_ratio = masking_.ratio;
    choices_ = std::min(config.predict.top_k.value_or(5), vocabulary);
  }

  std::unique_ptr<Dataset> dataset(const data::Split& split, Use use) override {
    if (use == Use::predict)
      return std::make_unique<Gaps>(encoder.texts(split, use, max_length()), encoder, masking_.mask_id, choices_);
    return std::make_unique<MaskedTexts>(encoder.texts(split, use, TextEncoder::kWhole), masking_, max_length());
  }

 private:
  Masking masking_;
  int64_t choices_;
};

}  // namespace

std::unique_ptr<Task> make_masked_lm(Setting& setting, config::Config& config) {
  return std::make_unique<MaskedLm>(setting, config);
}

}  // namespace hone::tasks
