// Matrix products small enough for one thread and its cache. Attention needs them by the thousand, and a call into
// BLAS would cost more than one does. Large products are made of the same tiles.
#if defined(HONE_OPS_MATMUL_INL_H) == defined(HWY_TARGET_TOGGLE)
#ifdef HONE_OPS_MATMUL_INL_H
#undef HONE_OPS_MATMUL_INL_H
#else
#define HONE_OPS_MATMUL_INL_H
#endif

#include "engine/ops/matrix.h"
#include "engine/ops/parallel_cpu.h"
#include "engine/ops/simd-inl.h"

HWY_BEFORE_NAMESPACE();
namespace hone::ops::cpu::HWY_NAMESPACE {

// 6 x 2 sums, 2 operands and a broadcast fill 15 of AVX2's 16 registers.
inline constexpr int64_t kTileRows = 6;
inline constexpr int64_t kPanelWidth = 2 * kLanes;

using Strip = hn::CappedTag<float, 8>;
inline constexpr int64_t kStripWidth = hn::MaxLanes(Strip());

// Four floats of a row, and if they fit, four of the fourth row below it.
HWY_INLINE hn::Vec<Strip> load_fours(const float* from, [[maybe_unused]] int64_t stride) {
  const hn::Full128<float> four;
#if HWY_MAX_BYTES > 16
  return hn::Combine(Strip(), hn::LoadU(four, from + 4 * stride), hn::LoadU(four, from));
#else
  return hn::LoadU(four, from);
#endif
}

// Copies a block of kStripWidth x 4, transposing it.
HWY_INLINE void transpose_strip(const float* from, int64_t from_stride, float* to, int64_t to_stride) {
  const Strip d;
  const auto r0 = load_fours(from, from_stride);
  const auto r1 = load_fours(from + from_stride, from_stride);
  const auto r2 = load_fours(from + 2 * from_stride, from_stride);
  const auto r3 = load_fours(from + 3 * from_stride, from_stride);
  const auto low02 = hn::InterleaveLower(d, r0, r2);
  const auto low13 = hn::InterleaveLower(d, r1, r3);
  const auto high02 = hn::InterleaveUpper(d, r0, r2);
  const auto high13 = hn::InterleaveUpper(d, r1, r3);
  hn::StoreU(hn::InterleaveLower(d, low02, low13), d, to);
  hn::StoreU(hn::InterleaveUpper(d, low02, low13), d, to + to_stride);
  hn::StoreU(hn::InterleaveLower(d, high02, high13), d, to + 2 * to_stride);
  hn::StoreU(hn::InterleaveUpper(d, high02, high13), d, to + 3 * to_stride);
}

// b: [k, at most kPanelWidth] -> panel: [k, kPanelWidth], padded with zeros.
inline void pack_panel(const Matrix b, float* HWY_RESTRICT panel) {
  if (b.columns < kPanelWidth) std::fill_n(panel, b.rows * kPanelWidth, 0.0F);
  if (b.column_stride == 1 && b.columns == kPanelWidth) {
    for (int64_t k = 0; k < b.rows; ++k)
      hwy::CopyBytes<kPanelWidth * sizeof(float)>(b.at(k, 0), panel + k * kPanelWidth);
    return;
  }
  if (b.column_stride == 1) {
    for (int64_t k = 0; k < b.rows; ++k) {
      for_chunks(b.columns, [&](auto c) { c.store(c.load(b.at(k, 0)), panel + k * kPanelWidth); });
    }
    return;
  }
  const int64_t whole_rows = b.rows / 4 * 4;
  const bool has_strips = b.columns >= kStripWidth;
  for (int64_t first = 0; has_strips && first < b.columns; first += kStripWidth) {
    const int64_t j = std::min(first, b.columns - kStripWidth);  // the last may overlap the one before
    for (int64_t k = 0; k < whole_rows; k += 4) {
      transpose_strip(b.at(k, j), b.column_stride, panel + k * kPanelWidth + j, kPanelWidth);
    }
  }
  for (int64_t j = 0; j < b.columns; ++j) {
    for (int64_t k = has_strips ? whole_rows : 0; k < b.rows; ++k) panel[k * kPanelWidth + j] = *b.at(k, j);
  }
}

// The sums of kRows rows by a panel's width, which stay in registers.
template <int64_t kRows>
class Tile {
 public:
  HWY_INLINE Tile() {
    for (int64_t i = 0; i < kRows; ++i) sums_[i][0] = sums_[i][1] = splat(0);
  }

  // Adds the product of a's columns and the panel's rows from `first` up to `end`.
  HWY_INLINE void multiply(const Matrix& a, const float* panel, int64_t first, int64_t end) {
    const float* column = a.at(0, first);
    panel += first * kPanelWidth;
    HWY_UNROLL(4)
    for (int64_t k = end - first; k > 0; --k, column += a.column_stride, panel += kPanelWidth) {
      const Vec left = hn::LoadU(kFloats, panel);
      const Vec right = hn::LoadU(kFloats, panel + kLanes);
      for (int64_t i = 0; i < kRows; ++i) {
        const Vec x = splat(column[i * a.row_stride]);
        sums_[i][0] = hn::MulAdd(x, left, sums_[i][0]);
        sums_[i][1] = hn::MulAdd(x, right, sums_[i][1]);
      }
    }
  }

  // Writes `width` columns, with `bias` added unless it is null or c accumulates.
  HWY_INLINE void write(int64_t width, const Destination c, const float* bias = nullptr) {
    if (width == kPanelWidth) {
      write(Chunk<true>{0, kLanes}, Chunk<true>{kLanes, kLanes}, c, bias);
    } else {
      const int64_t left = std::min(width, kLanes);
      write(Chunk<false>{0, left}, Chunk<false>{left, width - left}, c, bias);
    }
  }

 private:
  // All loads come before the first store, which they would otherwise wait for.
  template <bool kWhole>
  HWY_INLINE void write(Chunk<kWhole> left, Chunk<kWhole> right, const Destination c, const float* bias) {
    if (const float* addend = c.accumulate ? c.out : bias) {
      HWY_UNROLL(6)
      for (int64_t i = 0; i < kRows; ++i, addend += c.accumulate ? c.stride : 0) {
        sums_[i][0] += left.load(addend);
        sums_[i][1] += right.load(addend);
      }
    }
    HWY_UNROLL(6)
    for (int64_t i = 0; i < kRows; ++i) {
      left.store(sums_[i][0], c.out + i * c.stride);
      right.store(sums_[i][1], c.out + i * c.stride);
    }
  }

  Vec sums_[kRows][2];
};

// Calls body(tile) with a tile of zeros that has that many rows, at most kTileRows.
template <class Body>
HWY_INLINE void with_tile(int64_t rows, const Body& body) {
  [[clang::always_inline]] switch (rows) {
    case 1: return body(Tile<1>());
    case 2: return body(Tile<2>());
    case 3: return body(Tile<3>());
    case 4: return body(Tile<4>());
    case 5: return body(Tile<5>());
    default: return body(Tile<kTileRows>());
  }
}

// The right-hand side of one or more products.
class PackedMatrix {
 public:
  PackedMatrix(const Matrix& b, Scratch& scratch)
      : rows_(b.rows),
        columns_(b.columns),
        panels_(scratch.get(b.rows * divide_up(b.columns, kPanelWidth) * kPanelWidth)) {
    for (int64_t j = 0; j < columns_; j += kPanelWidth) {
      pack_panel(b.block(0, j, b.rows, std::min(kPanelWidth, columns_ - j)), panels_ + j * b.rows);
    }
  }

  const float* panel(int64_t first_column) const { return panels_ + first_column * rows_; }

  // c = a times this matrix, or times its first rows if a has fewer columns.
  void multiply(const Matrix& a, const Destination& c) const { multiply(a, c, columns_); }

  // The first `columns` of that, a multiple of kPanelWidth, with zeros past this matrix's last column.
  void multiply_padded(const Matrix& a, const Destination& c, int64_t columns) const { multiply(a, c, columns); }

 private:
  HWY_NOINLINE void multiply(const Matrix a, const Destination c, int64_t columns) const {
    for (int64_t j = 0; j < columns; j += kPanelWidth) {
      for (int64_t i = 0; i < a.rows; i += kTileRows) {
        with_tile(a.rows - i, [&](auto tile) {
          tile.multiply(a.block(i, 0, kTileRows, a.columns), panel(j), 0, a.columns);
          tile.write(std::min(kPanelWidth, columns - j), c.offset(i, j));
        });
      }
    }
  }

  int64_t rows_;
  int64_t columns_;
  float* panels_;
};

}  // namespace hone::ops::cpu::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#endif
