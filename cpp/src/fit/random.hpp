// Random numbers that are the same with every standard library.
#pragma once

#include <random>

#include "pynmf/matrix.hpp"

namespace pynmf {

class Random {
 public:
  explicit Random(std::uint64_t seed) : generator_(seed) {}

  // In (0, 1].
  double uniform() { return double((generator_() >> 11) + 1) * 0x1p-53; }

  // In (least, 1].
  Matrix matrix(Index rows, Index cols, double least = 0) {
    Matrix out(rows, cols);
    for (Index i = 0; i < out.size(); ++i) out.data()[i] = least + (1 - least) * uniform();
    return out;
  }

 private:
  std::mt19937_64 generator_;
};

}  // namespace pynmf
