// A strided view of the caller's memory.
#pragma once

#include <cstddef>
#include <type_traits>

#pragma GCC visibility push(default)
namespace pynmf {

using Index = std::ptrdiff_t;

/// A matrix in memory that someone else owns. Strides count elements, and may be negative or zero.
template <class T>
struct View {
  T* data = nullptr;
  Index rows = 0;
  Index cols = 0;
  Index row_stride = cols;
  Index col_stride = 1;

  [[gnu::always_inline]] T& operator()(Index i, Index j) const {
    return data[i * row_stride + j * col_stride];
  }
  [[gnu::always_inline]] View transposed() const {
    return {data, cols, rows, col_stride, row_stride};
  }
  [[gnu::always_inline]] View block(Index row, Index col, Index height, Index width) const {
    return {data + row * row_stride + col * col_stride, height, width, row_stride, col_stride};
  }
  [[gnu::always_inline]] operator View<const T>() const
    requires(!std::is_const_v<T>)
  {
    return {data, rows, cols, row_stride, col_stride};
  }
};

}  // namespace pynmf
#pragma GCC visibility pop
