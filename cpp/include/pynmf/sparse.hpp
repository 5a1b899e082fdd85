// Sparse data for the solver of nmf.hpp. It is never made dense.
#pragma once

#include "pynmf/source.hpp"

#pragma GCC visibility push(default)
namespace pynmf {

/// A CSR matrix, or with `by_rows` off a CSC one, in the caller's memory. No entry is listed twice.
struct SparseData {
  using Indices = std::variant<std::span<const std::int32_t>, std::span<const std::int64_t>>;
  Index rows = 0, cols = 0;
  bool by_rows = true;
  Indices starts, indices;
  std::variant<std::span<const float>, std::span<const double>> values;
};

/// As for dense data. It also checks the indices, which the calls below rely on.
Survey survey(const SparseData& data, const Execution& execution);

/// A source that holds its own packed copy. `scale` is unit_scale(survey(data).maximum).
std::shared_ptr<Source> sparse_source(const SparseData& data, double scale, bool transpose,
                                      const Execution& execution = {});

/// scale * basis * X', of shape (rank, rows).
Matrix project(const SparseData& data, double scale, View<const double> basis,
               const Execution& execution);

}  // namespace pynmf
#pragma GCC visibility pop
