// Aligned working memory.
#pragma once

#include <cstdlib>
#include <memory>
#include <type_traits>

#include "pynmf/view.hpp"

namespace pynmf {

// Cache-line aligned, and on huge pages when large. Throws std::bad_alloc.
void* allocate(Index count, Index item_bytes);
void release(void* memory);

// An uninitialised array of plain numbers.
template <class T>
class Buffer {
 public:
  Buffer() = default;
  explicit Buffer(Index size) : data_(static_cast<T*>(allocate(size, sizeof(T)))), size_(size) {}

  T* data() const { return data_.get(); }
  Index size() const { return size_; }
  T& operator[](Index i) const { return data()[i]; }

  // Makes room for `size` items, dropping the contents if it has to grow.
  T* reserve(Index size) {
    if (size > size_) *this = Buffer(size);
    return data();
  }

 private:
  struct Free {
    void operator()(T* memory) const { release(memory); }
  };
  std::unique_ptr<T, Free> data_;
  Index size_ = 0;
};

// `values` itself if it holds T, or else a copy in `room` with the same order.
template <class T, class Factor>
View<const T> rounded(View<const Factor> values, Buffer<T>& room) {
  if constexpr (std::is_same_v<T, Factor>) {
    return values;
  } else {
    if (values.col_stride > values.row_stride)
      return rounded(values.transposed(), room).transposed();
    const View<T> copy{room.reserve(values.rows * values.cols), values.rows, values.cols};
    for (Index i = 0; i < values.rows; ++i)
      for (Index j = 0; j < values.cols; ++j) copy(i, j) = T(values(i, j));
    return copy;
  }
}

}  // namespace pynmf
