// The series that k-means starts from.
#pragma once

#include "fit/random.hpp"
#include "pynmf/dtw.hpp"

namespace pynmf::warping {

struct Seeds {
  std::vector<Index> indices;
  Matrix distances;  // From each seed to each series.
};

// k-means++, and then local search: further draws replace a seed if that lowers the inertia.
template <class T>
Seeds choose_seeds(SeriesList<T> series, const DtwKMeansOptions&, Random&, const Execution&);

}  // namespace pynmf::warping
