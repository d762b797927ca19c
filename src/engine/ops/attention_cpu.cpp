#include "engine/ops/attention_cpu.h"

#undef HWY_TARGET_INCLUDE
#define HWY_TARGET_INCLUDE "engine/ops/attention_cpu.cpp"
#include <hwy/foreach_target.h>

#include <cmath>
#include <limits>

#include "engine/ops/matmul-inl.h"

HWY_BEFORE_NAMESPACE();
namespace hone::ops::cpu::HWY_NAMESPACE {
namespace {

constexpr int64_t kQueryBlock = 48;  // rows of scores held at once
constexpr float kMinusInfinity = -std::numeric_limits<float>::infinity();

struct HeadScratch {
  Scratch key_transposed, value, key, block, scores, grad_scores;
};

HeadScratch& head_scratch() {
  thread_local HeadScratch scratch;
  return scratch;
}

// One head of one example.
struct Head {
  Head(const AttentionArgs& all, int64_t example, int64_t head)
      : args(all),
        index(head),
        size(all.query.columns / all.heads),
        column(head * size),
        key_column(head / all.group * size),
        first_query(all.query_offsets[example]),
        first_key(all.key_offsets[example]),
        queries(all.query_offsets[example + 1] - first_query),
        keys(all.key_offsets[example + 1] - first_key),
        padded_keys(divide_up(keys, kPanelWidth) * kPanelWidth),
        lead(keys - queries),
        stride(padded_keys + 16) {}

  // Without the keys that none of the first `end` queries sees.
  Head for_queries_before(int64_t end) const {
    Head part = *this;
    if (args.causal) part.keys = end + lead;
    part.padded_keys = divide_up(part.keys, kPanelWidth) * kPanelWidth;
    return part;
  }

  Matrix query_rows(const Matrix& m, int64_t from, int64_t count) const {
    return m.block(first_query + from, column, count, size);
  }
  Matrix key_rows(const Matrix& m) const { return m.block(first_key, key_column, keys, size); }
  int64_t bias_offset(int64_t query) const { return (index * args.bias_queries + query) * args.bias_keys; }
  int64_t log_sum_offset(int64_t query) const { return (first_query + query) * args.heads + index; }

  // Turns a row of dot products into logits, with -inf for hidden keys and padding. Returns the largest.
  HWY_INLINE float to_logits(float* row, int64_t query) const {
    const int64_t visible = args.causal ? query + 1 + lead : keys;
    const Vec scale = splat(args.scale);
    const float* bias = args.bias != nullptr ? args.bias + bias_offset(query) : nullptr;
    Vec largest = splat(kMinusInfinity);
    for_chunks(visible, [&](auto c) {
      Vec x = hn::LoadU(kFloats, row + c.at) * scale;
      if (bias != nullptr) x += c.load(bias);
      x = c.valid(x, kMinusInfinity);
      hn::StoreU(x, kFloats, row + c.at);
      largest = hn::Max(largest, x);
    });
    for (int64_t j = divide_up(visible, kLanes) * kLanes, end = padded_keys; j < end; j += kLanes)
      hn::StoreU(splat(kMinusInfinity), kFloats, row + j);
    return hn::ReduceMax(kFloats, largest);
  }

  const AttentionArgs& args;
  int64_t index, size, column, key_column, first_query, first_key, queries, keys, padded_keys;
  int64_t lead;    // the keys before the one that lines up with the first query
  int64_t stride;  // of the scores; not a power of two, to spread rows over the cache
};

// row: dot products in, the softmax's numerators after dropout out. Returns its denominator, which is cheaper to apply
// to the sum of values.
HWY_INLINE float softmax_row(const Head& head, int64_t query, float* row, float& log_sum) {
  const float largest = head.to_logits(row, query);
  const RowDropout dropout(head.args.dropout, head.first_query + query, head.index);
  Vec total = splat(0);
  for (int64_t j = 0; j < head.padded_keys; j += kLanes) {
    const Vec e = exp_nonpositive(hn::LoadU(kFloats, row + j) - splat(largest));
    total += e;
    hn::StoreU(e * dropout.factor(j), kFloats, row + j);
  }
  const float denominator = sum(total);
  log_sum = largest + std::log(denominator);
  return denominator;
}

// row: as in softmax_row. grad: that of the probabilities after dropout in, that of the dot products out.
// probabilities: a row to work in.
HWY_INLINE void softmax_row_backward(const Head& head, int64_t query, float log_sum, float* row, float* grad,
                                     float* probabilities, float* grad_bias) {
  head.to_logits(row, query);
  const RowDropout dropout(head.args.dropout, head.first_query + query, head.index);
  Vec total = splat(0);
  for (int64_t j = 0; j < head.padded_keys; j += kLanes) {
    const Vec p = exp_nonpositive(hn::LoadU(kFloats, row + j) - splat(log_sum));
    const Vec dropped = p * dropout.factor(j);
    const Vec weighted = dropped * hn::LoadU(kFloats, grad + j);
    total += weighted;
    hn::StoreU(p, kFloats, probabilities + j);
    hn::StoreU(dropped, kFloats, row + j);
    hn::StoreU(weighted, kFloats, grad + j);
  }
  const Vec mean = splat(sum(total));
  const Vec scale = splat(head.args.scale);
  for (int64_t j = 0; j < head.keys; j += kLanes) {
    const Vec g = hn::NegMulAdd(hn::LoadU(kFloats, probabilities + j), mean, hn::LoadU(kFloats, grad + j));
    if (grad_bias != nullptr) {
      Chunk<false>{j, std::min(kLanes, head.keys - j)}.add(g, grad_bias + head.bias_offset(query));
    }
    hn::StoreU(g * scale, kFloats, grad + j);
  }
}

void forward_head(const Head& head, const Destination& out, float* log_sums) {
  if (head.queries == 0) return;
  HeadScratch& scratch = head_scratch();
  const AttentionArgs& args = head.args;
  const PackedMatrix key_transposed(head.key_rows(args.key).transposed(), scratch.key_transposed);
  const PackedMatrix value(head.key_rows(args.value), scratch.value);
  float* scores = scratch.scores.get(kQueryBlock * head.stride);
  for (int64_t from = 0; from < head.queries; from += kQueryBlock) {
    const int64_t rows = std::min(kQueryBlock, head.queries - from);
    const Head seen = head.for_queries_before(from + rows);
    key_transposed.multiply_padded(head.query_rows(args.query, from, rows), {scores, head.stride}, seen.padded_keys);
    float inverses[kQueryBlock];
    for (int64_t i = 0; i < rows; ++i)
      inverses[i] = 1 / softmax_row(seen, from + i, scores + i * head.stride, log_sums[head.log_sum_offset(from + i)]);
    const Destination sums = out.offset(head.first_query + from, head.column);
    value.multiply({scores, rows, seen.keys, head.stride}, sums);
    for (int64_t i = 0; i < rows; ++i) {
      float* row = sums.offset(i, 0).out;
      for_chunks(head.size, [&](auto c) { c.store(c.load(row) * splat(inverses[i]), row); });
    }
  }
}

void backward_head(const Head& head, const Matrix& grad_out, const float* log_sums, const AttentionGradients& grads) {
  HeadScratch& scratch = head_scratch();
  const AttentionArgs& args = head.args;
  const PackedMatrix key_transposed(head.key_rows(args.key).transposed(), scratch.key_transposed);
  const PackedMatrix value_transposed(head.key_rows(args.value).transposed(), scratch.value);
  const PackedMatrix key(head.key_rows(args.key), scratch.key);
  float* scores = scratch.scores.get((kQueryBlock + 1) * head.stride);
  float* spare_row = scores + kQueryBlock * head.stride;
  float* grad_scores = scratch.grad_scores.get(kQueryBlock * head.stride);
  Destination grad_key = grads.key.offset(head.first_key, head.key_column);
  Destination grad_value = grads.value.offset(head.first_key, head.key_column);
  // A group's first head overwrites the keys that its first block sees, and clears the others. All else adds.
  grad_key.accumulate = grad_value.accumulate = head.index % args.group != 0;
  const int64_t overwritten = head.queries == 0 ? 0 : head.for_queries_before(std::min(kQueryBlock, head.queries)).keys;
  for (int64_t row = overwritten; !grad_key.accumulate && row < head.keys; ++row) {
    for (const Destination& grad : {grad_key, grad_value}) std::fill_n(grad.offset(row, 0).out, head.size, 0.0F);
  }

  for (int64_t from = 0; from < head.queries; from += kQueryBlock) {
    const int64_t rows = std::min(kQueryBlock, head.queries - from);
    const Matrix query = head.query_rows(args.query, from, rows);
    const Matrix grad = head.query_rows(grad_out, from, rows);
    const Head seen = head.for_queries_before(from + rows);
    key_transposed.multiply_padded(query, {scores, head.stride}, seen.padded_keys);
    value_transposed.multiply_padded(grad, {grad_scores, head.stride}, seen.padded_keys);
    for (int64_t i = 0; i < rows; ++i) {
      softmax_row_backward(seen, from + i, log_sums[head.log_sum_offset(from + i)], scores + i * head.stride,
                           grad_scores + i * head.stride, spare_row, grads.bias);
    }
    const Matrix probabilities{scores, rows, seen.keys, head.stride};
    const Matrix grad_products{grad_scores, rows, seen.keys, head.stride};
    key.multiply(grad_products, grads.query.offset(head.first_query + from, head.column));
    PackedMatrix(grad, scratch.block).multiply(probabilities.transposed(), grad_value);
    PackedMatrix(query, scratch.block).multiply(grad_products.transposed(), grad_key);
    grad_key.accumulate = grad_value.accumulate = true;
  }
}

// Calls body(head) for every head of every example. A task takes a few neighbouring heads, which share cache lines
// and prefetch streams, and always whole groups.
template <class Body>
void for_each_head(const AttentionArgs& args, const Body& body) {
  const int64_t heads_per_task = args.group * std::max<int64_t>(1, 4 / args.group);
  const int64_t tasks = divide_up(args.heads, heads_per_task);
  parallel_for(args.examples * tasks, [&](int64_t task) {
    const int64_t first = task % tasks * heads_per_task;
    for (int64_t head = first; head < std::min(args.heads, first + heads_per_task); ++head) {
      body(Head(args, task / tasks, head));
    }
  });
}

}  // namespace

void attention_forward(const AttentionArgs& args, const Destination& out, float* log_sums) {
  for_each_head(args, [&](const Head& head) { forward_head(head, out, log_sums); });
}

void attention_backward(const AttentionArgs& args, const Matrix& grad_out, const float* log_sums,
                        const AttentionGradients& grads) {
  if (grads.bias == nullptr) {
    for_each_head(args, [&](const Head& head) { backward_head(head, grad_out, log_sums, grads); });
    return;
  }
  parallel_for(args.heads / args.group, [&](int64_t group) {  // all examples add into one bias, so they take turns
    for (int64_t example = 0; example < args.examples; ++example) {
      for (int64_t head = group * args.group; head < (group + 1) * args.group; ++head) {
        backward_head(Head(args, example, head), grad_out, log_sums, grads);
      }
    }
  });
}

}  // namespace hone::ops::cpu::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#if HWY_ONCE
namespace hone::ops::cpu {

HWY_EXPORT(attention_forward);
void attention_forward(const AttentionArgs& args, const Destination& out, float* log_sums) {
  HWY_DYNAMIC_DISPATCH(attention_forward)(args, out, log_sums);
}

HWY_EXPORT(attention_backward);
void attention_backward(const AttentionArgs& args, const Matrix& grad_out, const float* log_sums,
                        const AttentionGradients& grads) {
  HWY_DYNAMIC_DISPATCH(attention_backward)(args, grad_out, log_sums, grads);
}

}  // namespace hone::ops::cpu
#endif
