// Large matrix products, on all threads.
#pragma once

#include "engine/ops/matrix.h"

namespace hone::ops::cpu {

// c = a b, plus `bias` in each row if that is not null and c does not accumulate. a is not transposed, and neither is
// empty. An element depends on its row of a and its column of b alone: not on the other rows, nor on the threads.
void product(const Matrix& a, const Matrix& b, const float* bias, const Destination& c);

}  // namespace hone::ops::cpu
