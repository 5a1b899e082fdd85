#pragma once

#include "runtime/memory.hpp"

namespace pynmf::warping {

// Working memory that needs no allocation when small.
template <class T, int Small>
class Scratch {
 public:
  Scratch() {}
  T* reserve(Index size) { return size <= Small ? small_ : large_.reserve(size); }

 private:
  alignas(64) T small_[Small];
  Buffer<T> large_;
};

}  // namespace pynmf::warping
