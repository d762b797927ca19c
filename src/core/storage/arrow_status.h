// Arrow's failures as exceptions.
#pragma once

#include <arrow/result.h>

#include <stdexcept>

namespace hone::storage {

inline void must(const arrow::Status& status) {
  if (!status.ok()) throw std::runtime_error(status.message());
}

template <class T>
T must(arrow::Result<T> result) {
  must(result.status());
  return std::move(result).ValueUnsafe();
}

}  // namespace hone::storage
