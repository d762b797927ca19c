#include "engine/models/generation.h"

#include <ATen/ATen.h>

#include <cmath>
#include <numeric>
#include <queue>
#include <set>

namespace hone::models {
namespace {

using Ids = std::vector<int64_t>;
constexpr float kNever = -std::numeric_limits<float>::infinity();

struct Candidate {
  float score;
  int64_t parent;  // among its search's sequences
  int64_t id;

  bool operator<(const Candidate& other) const {  // the better first
    return score != other.score ? score > other.score : std::tie(parent, id) < std::tie(other.parent, other.id);
  }
};

// The best few of many.
class Shortlist {
 public:
  explicit Shortlist(size_t size) : size_(size) {}

  void offer(std::span<const float> scores, float base, int64_t parent) {
    for (int64_t id = 0; id < std::ssize(scores); ++id) {
      const float score = base + scores[id];
      if (!(score > least_)) continue;
      kept_.push({score, parent, id});
      if (kept_.size() > size_) kept_.pop();
      if (kept_.size() == size_) least_ = kept_.top().score;
    }
  }

  std::vector<Candidate> take() {
    std::vector<Candidate> sorted(kept_.size());
    for (; !kept_.empty(); kept_.pop()) sorted[kept_.size() - 1] = kept_.top();
    return sorted;
  }

 private:
  size_t size_;
  float least_ = kNever;
  std::priority_queue<Candidate> kept_;
};

// The sequences of one prompt.
class Search {
 public:
  struct Sequence {
    Ids ids;  // with the prompt
    float score = 0;
    int64_t parent = 0;
  };

  Search(const GenerationOptions& options, Ids prompt, uint64_t key)
      : options_(options),
        prompt_size_(std::ssize(prompt)),
        limit_(std::min(options.max_new_tokens, options.positions - prompt_size_)),
        key_(key),
        running_{{std::move(prompt)}} {}

  const std::vector<Sequence>& running() const { return running_; }

  // scores: a row for each running sequence, of log-probabilities for beams and else of logits.
  void step(const at::Tensor& scores) {
    const size_t for_beams = std::max<size_t>(2, 1 + options_.end_ids.size()) * options_.beams;
    const size_t for_sampling = options_.top_k > 0 ? options_.top_k : scores.size(1);
    Shortlist shortlist(options_.beams > 1 ? for_beams : options_.samples ? for_sampling : 1);
    for (int64_t i = 0; i < std::ssize(running_); ++i) {
      const std::span<float> row(scores.data_ptr<float>() + i * scores.size(1), scores.size(1));
      restrict(running_[i].ids, row);
      shortlist.offer(row, options_.beams > 1 ? running_[i].score : 0, i);
    }
    std::vector<Candidate> candidates = shortlist.take();
    if (options_.samples && !candidates.empty()) candidates = {draw(candidates)};
    ++length_;
    extend(candidates);
  }

  Generated result() const {
    if (finished_.empty()) return {};  // the model gave no finite score
    const Ids& ids = finished_.front().ids;
    const bool is_full = std::ssize(ids) - prompt_size_ == limit_;
    return {{ids.begin() + prompt_size_, ids.end()}, is_full && (!is_end(ids.back()) || options_.forced_last_id >= 0)};
  }

 private:
  bool is_end(int64_t id) const { return std::ranges::count(options_.end_ids, id) > 0; }
  float ranked(float score) const { return score / static_cast<float>(std::pow(length_, options_.length_penalty)); }

  void restrict(const Ids& ids, std::span<float> scores) const {
    if (const auto penalty = static_cast<float>(options_.repetition_penalty); penalty != 1) {
      for (const int64_t id : std::set(ids.begin(), ids.end()))
        scores[id] = scores[id] < 0 ? scores[id] * penalty : scores[id] / penalty;
    }
    const int64_t context = options_.no_repeat_ngram_size - 1;
    for (int64_t at = 0; context >= 0 && at + context < std::ssize(ids); ++at) {
      if (std::equal(ids.end() - context, ids.end(), ids.begin() + at)) scores[ids[at + context]] = kNever;
    }
    for (const int64_t id : options_.end_ids) {
      if (length_ < options_.min_new_tokens) scores[id] = kNever;
    }
    const auto force = [&](int64_t id) {
      if (id < 0) return;
      std::ranges::fill(scores, kNever);
      scores[id] = 0;
    };
    if (ids.size() == 1) force(options_.forced_first_id);
    if (length_ + 1 == limit_) force(options_.forced_last_id);
  }

  // From the fewest of the likeliest that together have top_p.
  Candidate draw(const std::vector<Candidate>& candidates) const {
    std::vector<double> running_total;
    running_total.reserve(candidates.size());
    double total = 0;
    for (const Candidate& candidate : candidates)
      running_total.push_back(total += std::exp((candidate.score - candidates[0].score) / options_.temperature));
    const double nucleus = *std::lower_bound(running_total.begin(), running_total.end() - 1, options_.top_p * total);
    return candidates[std::upper_bound(running_total.begin(), running_total.end() - 1,
                                       uniform(key_, length_) * nucleus) -
                      running_total.begin()];
  }

  void extend(const std::vector<Candidate>& candidates) {
    const auto beams = static_cast<size_t>(options_.beams);
    std::vector<Sequence> next;
    for (size_t rank = 0; rank < candidates.size(); ++rank) {
      const auto [score, parent, id] = candidates[rank];
      const bool ends = is_end(id) || length_ == limit_;
      if (ends ? rank >= beams : next.size() == beams) continue;
      (ends ? finished_ : next).push_back({running_[parent].ids, ends ? ranked(score) : score, parent});
      (ends ? finished_ : next).back().ids.push_back(id);
    }
    std::ranges::stable_sort(finished_, std::greater(), &Sequence::score);
    finished_.resize(std::min(finished_.size(), beams));
    running_ = std::move(next);
    if (finished_.size() == beams && !running_.empty() &&
        (options_.early_stopping || ranked(running_[0].score) <= finished_.back().score))
      running_.clear();
  }

  const GenerationOptions& options_;
  int64_t prompt_size_;
  int64_t limit_;  // of the output
  uint64_t key_;
  int64_t length_ = 0;  // generated so far
  std::vector<Sequence> running_, finished_;
};

Ids ids_of(const nn::PackedTokens& tokens, int64_t example) {
  const auto offsets = tokens.rows.offsets.accessor<int64_t, 1>();
  const at::Tensor ids = tokens.ids.slice(0, offsets[example], offsets[example + 1]).cpu();
  return {ids.data_ptr<int64_t>(), ids.data_ptr<int64_t>() + ids.numel()};
}

// The last token of each running sequence, at its position.
nn::PackedTokens newest_tokens(const std::vector<Search>& searches, at::Device device) {
  Ids ids, places;
  for (const Search& search : searches) {
    for (const Search::Sequence& sequence : search.running()) {
      places.push_back(ops::row_id(std::ssize(ids), std::ssize(sequence.ids) - 1));
      ids.push_back(sequence.ids.back());
    }
  }
  return {.ids = at::tensor(ids, at::kLong).to(device),
          .rows = {at::arange(std::ssize(ids) + 1, at::kLong), at::tensor(places, at::kLong)}};
}

}  // namespace

std::vector<Generated> generate(const LanguageModel& model, const nn::PackedTokens& prompts,
                                const GenerationOptions& options, std::span<const uint64_t> keys,
                                const std::function<bool()>& goes_on) {
  const at::NoGradGuard no_grad;
  nn::Memory memory = model.encode(prompts);
  const bool has_source = memory.states.defined();
  std::vector<Search> searches;
  searches.reserve(keys.size());
  for (int64_t i = 0; i < prompts.rows.examples(); ++i)
    searches.emplace_back(options, has_source ? Ids{options.start_id} : ids_of(prompts, i), keys[i]);

  nn::PackedTokens tokens = has_source ? newest_tokens(searches, prompts.ids.device()) : prompts;
  if (!has_source) tokens.read = prompts.rows.offsets.slice(0, 1) - 1;
  nn::Past past(tokens.rows.offsets);
  while (goes_on()) {
    at::Tensor scores = model.logits(tokens, memory, &past);
    scores = (options.beams > 1 ? scores.log_softmax(1, at::kFloat) : scores.to(at::kFloat)).cpu();
    Ids parents;
    Ids offsets{0};
    int64_t first = 0;
    for (Search& search : searches) {
      const int64_t count = std::ssize(search.running());
      if (count > 0) search.step(scores.narrow(0, first, count));
      for (const Search::Sequence& sequence : search.running()) parents.push_back(first + sequence.parent);
      offsets.push_back(std::ssize(parents));
      first += count;
    }
    if (parents.empty()) break;
    past.advance(parents);
    memory.query_offsets = at::tensor(offsets, at::kLong);
    tokens = newest_tokens(searches, prompts.ids.device());
  }

  std::vector<Generated> results(searches.size());
  std::ranges::transform(searches, results.begin(), &Search::result);
  return results;
}

}  // namespace hone::models
