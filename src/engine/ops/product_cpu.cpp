// A task packs a block of b that fits the second cache, and passes over it with a band of a's rows at a time, while the
// next band is fetched. The rows of a are read where they lie.
#include "engine/ops/product_cpu.h"

#undef HWY_TARGET_INCLUDE
#define HWY_TARGET_INCLUDE "engine/ops/product_cpu.cpp"
#include <hwy/foreach_target.h>

#include "engine/ops/matmul-inl.h"

HWY_BEFORE_NAMESPACE();
namespace hone::ops::cpu::HWY_NAMESPACE {
namespace {

constexpr int64_t kMostDepth = 768;
constexpr int64_t kBlockColumns = 4 * kPanelWidth;
constexpr int64_t kBandRows = 4 * kTileRows;
constexpr int64_t kStep = 4;   // columns of a between two fetches
constexpr int64_t kLine = 16;  // floats in a cache line
constexpr int64_t kTasksForEachThread = 3;

HWY_INLINE void fetch(const float* line) { __builtin_prefetch(line, /*for writing*/ 0, /*into the second cache*/ 2); }

// A whole tile. With each step it fetches along the row `later_a`, and a stride further in `later_b`. The arguments are
// apart because reading a struct that was just written would wait for the previous tile, at a tenth of the time.
HWY_NOINLINE void multiply_whole(const float* rows, int64_t stride, int64_t depth, const float* panel, float* out,
                                 int64_t out_stride, bool accumulate, const float* bias, const float* later_a,
                                 const float* later_b, int64_t later_b_stride) {
  const Matrix a{rows, kTileRows, depth, stride};
  Tile<kTileRows> tile;
  for (int64_t i = 0; i < kTileRows; ++i) __builtin_prefetch(out + i * out_stride);
  const int64_t stepped = depth / kStep * kStep;
  HWY_UNROLL(1)
  for (int64_t k = 0; k < stepped; k += kStep, later_b += later_b_stride) {
    fetch(later_a + k);
    fetch(later_b);
    tile.multiply(a, panel, k, k + kStep);
  }
  tile.multiply(a, panel, stepped, depth);
  tile.write(kPanelWidth, {out, out_stride, accumulate}, bias);
}

struct Run {
  const float* first;
  int64_t stride;
};

// Weights come from main memory at every step, so the last tiles of a block fetch the next. Each takes a column of a
// transposed one. Otherwise every fourth takes a line from each of a quarter of the rows.
HWY_INLINE Run run_to_fetch(const Matrix& next, int64_t tiles_left) {
  if (tiles_left >= next.columns) return {next.data, 0};
  if (next.column_stride != 1) return {next.at(0, tiles_left), kStep};
  if (tiles_left % kStep != 0) return {next.data, 0};
  return {next.at(tiles_left % kLine / kStep * (next.rows / kStep), tiles_left / kLine * kLine), next.row_stride};
}

// `next` is the block of b that this thread will most likely pack after this one.
HWY_NOINLINE void multiply_block(const Matrix a, const Matrix b, const Matrix next, const float* bias,
                                 const Destination c) {
  thread_local Scratch scratch;
  const PackedMatrix packed(b, scratch);
  int64_t tiles_left = a.rows / kTileRows * (b.columns / kPanelWidth);
  for (int64_t band = 0; band < a.rows; band += kBandRows) {
    for (int64_t j = 0; j < b.columns; j += kPanelWidth) {
      const float* own_bias = bias != nullptr ? bias + j : nullptr;
      for (int64_t i = band; i < std::min(a.rows, band + kBandRows); i += kTileRows) {
        if (i + kTileRows <= a.rows && j + kPanelWidth <= b.columns) {
          const float* later_a = a.at(std::min(a.rows - 1, i + kBandRows + j / kPanelWidth), 0);
          const Run later_b = run_to_fetch(next, --tiles_left);
          multiply_whole(a.at(i, 0), a.row_stride, a.columns, packed.panel(j), c.offset(i, j).out, c.stride,
                         c.accumulate, own_bias, later_a, later_b.first, later_b.stride);
          continue;
        }
        with_tile(a.rows - i, [&](auto tile) {
          tile.multiply(a.block(i, 0, kTileRows, a.columns), packed.panel(j), 0, a.columns);
          tile.write(std::min(kPanelWidth, b.columns - j), c.offset(i, j), own_bias);
        });
      }
    }
  }
}

// The size of that many even parts of `whole`, rounded up to a multiple of `unit`.
int64_t part_size(int64_t whole, int64_t parts, int64_t unit) {
  return divide_up(divide_up(whole, parts), unit) * unit;
}

}  // namespace

void product(const Matrix& a, const Matrix& b, const float* bias, const Destination& c) {
  const int64_t depth = part_size(a.columns, divide_up(a.columns, kMostDepth), kPanelWidth);
  const int64_t across = divide_up(b.columns, kBlockColumns);
  const int64_t height = part_size(a.rows, divide_up(kTasksForEachThread * thread_count(), across), kBandRows);
  const auto block_of_b = [&](int64_t task, int64_t k) {
    const int64_t j = task % across * kBlockColumns;
    return b.block(k, j, std::min(depth, b.rows - k), std::min(kBlockColumns, b.columns - j));
  };
  parallel_for(across * divide_up(a.rows, height), [&, threads = thread_count()](int64_t task) {
    const int64_t i = task / across * height;
    const int64_t j = task % across * kBlockColumns;
    Destination to = c.offset(i, j);
    for (int64_t k = 0; k < a.columns; k += depth, to.accumulate = true) {
      const Matrix block = block_of_b(task, k);
      multiply_block(a.block(i, k, std::min(height, a.rows - i), block.rows), block,
                     k + depth < b.rows ? block_of_b(task, k + depth) : block_of_b(task + threads, 0),
                     bias != nullptr ? bias + j : nullptr, to);
    }
  });
}

}  // namespace hone::ops::cpu::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#if HWY_ONCE
namespace hone::ops::cpu {

HWY_EXPORT(product);
void product(const Matrix& a, const Matrix& b, const float* bias, const Destination& c) {
  HWY_DYNAMIC_DISPATCH(product)(a, b, bias, c);
}

}  // namespace hone::ops::cpu
#endif
