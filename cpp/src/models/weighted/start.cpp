#include "models/weighted/start.hpp"

#include <cmath>
#include <numeric>

#include "data/gaps.hpp"
#include "linalg/dense.hpp"
#include "runtime/parallel.hpp"

namespace pynmf::weighted {
namespace {

using Factors = std::array<Matrix, 2>;

Factors short_fit(const Dataset& data, Index rank, Index iterations, std::uint64_t seed,
                  const Execution& execution) {
  pynmf::Solver solver(data, {.rank = rank, .tol = 1e-3}, execution);
  solver.start(seed, execution);
  solver.advance(iterations, execution);
  return {solver.coefficients(), solver.basis()};
}

Dataset like(const Dataset& data, const Copy& copy, const Execution& execution) {
  return Dataset(Observations{.values = copy.values, .budget = data.observations().budget},
                 execution);
}

// (X_ij down_i along_j)^(quarters / 4), where X is stored.
Copy compressed(const Entries& values, const double* down, const double* along, int quarters,
                const Execution& execution) {
  const auto power = [quarters](auto x) {
    const auto root = std::sqrt(x);
    return quarters == 2 ? root : quarters == 1 ? std::sqrt(root) : root * std::sqrt(root);
  };
  Copy copy;
  const auto fill = [&]<class Input>(View<const Input> x) {
    using T = RealOf<Input>;
    View<T> out = allocate_like<T>(x, copy);
    if (const auto* given = std::get_if<SparseData>(&values)) {
      SparseData sparse = *given;
      sparse.values = std::span<const T>(out.data, out.cols), copy.values = sparse;
      if (!sparse.by_rows) std::swap(down, along);
      return for_each_entry(*given, 0, line_count(sparse), execution,
                            [&](Index i, Index j, double x) {
                              const T value = T(x * down[i] * along[j]);
                              *out.data++ = quarters == 4 ? value : power(value);
                            });
    }
    if (out.col_stride != 1) x = x.transposed(), out = out.transposed(), std::swap(down, along);
    for_each_range(execution, out.rows, 100.0 * out.cols, [&](Index first, Index last) {
      for (Index i = first; i < last; ++i) {
        T* const row = &out(i, 0);
        for (Index j = 0; j < out.cols; ++j) row[j] = T(x(i, j) * down[i] * along[j]);
        for (Index j = 0; j < out.cols && quarters < 4; ++j) row[j] = power(row[j]);
      }
    });
  };
  std::visit(fill, stored_values(values));
  return copy;
}

// A beta loss weighs an entry by about x^(beta - 2), and the product of a row's and a column's sum
// stands in for x. Word counts and spectra have heavy tails besides, which a power shortens.
// The exponents come from trials on counts, spectra and faces.
Factors rescaled_fit(const Dataset& data, Index rank, double beta, std::uint64_t seed,
                     const Execution& execution) {
  const auto [rows, cols, scale, density, epsilon, transposed] = data.layout();
  Matrix down = data.project(Matrix(1, cols, 1).view(), execution),
         along = data.combine(Matrix(1, rows, 1).view(), execution);
  const double total = std::max(std::reduce(down.data(), down.data() + rows), 1e-300);
  const bool heavy =
      density >= 0.5 && data.squared_norm(execution) * rows * cols > 5 * total * total;
  const int quarters = density < 0.5 ? 2 : !heavy ? 4 : beta > 0.6 ? 3 : 1;
  const double exponent = (quarters == 3 ? 0.25 : 0.5) * std::min(1.0, 2 - beta);
  for (Matrix* sums : {&down, &along})
    for (double& sum : std::span(sums->data(), sums->size()))
      sum = std::pow(sum / total * sums->size() + 1e-3, -exponent);
  scale_rows(down, {scale});

  const Copy copy =
      compressed(data.observations().values, down.data(), along.data(), quarters, execution);
  auto [w, h] = short_fit(like(data, copy, execution), rank, 30, seed, execution);
  const auto expanded = [&](double x) {
    return quarters == 4 ? x : quarters == 2 ? x * x : std::pow(x, 4.0 / quarters);
  };
  for (Index k = 0; k < rank; ++k) {
    for (Index i = 0; i < rows; ++i) w(i, k) = expanded(w(i, k)) / down(0, i);
    for (Index j = 0; j < cols; ++j) h(k, j) = expanded(h(k, j)) / along(0, j);
  }
  return {std::move(w), std::move(h)};
}

}  // namespace

Factors rough_factors(const Dataset& given, Index rank, std::uint64_t seed,
                      const Execution& execution) {
  const Observations& observations = given.observations();
  if (rank == 1 && observations.beta == 1 && !observations.weighted()) {
    // From anywhere, the first step finds the answer: the product of the rows' and columns' sums.
    const Layout& layout = given.layout();
    const double level = 1 / std::sqrt(layout.scale);
    return {Matrix(layout.rows, 1, level), Matrix(1, layout.cols, level)};
  }

  // Given only typical values in the gaps, a fit of high rank spends components on their errors,
  // each on a few rows. So fits of growing rank first replace those values.
  Dataset data = given.as_plain();
  Copy filled;
  if (const auto gaps =
          rank < 8 || !given.has_gaps() ? std::nullopt : Gaps::of(observations, execution)) {
    for (const double share : {0.12, 0.25, 0.4, 0.6, 0.8}) {
      const auto [w, h] = short_fit(data, Index(std::ceil(share * rank)), 4, seed, execution);
      filled = gaps->filled(w.view(), h.view(), given.maximum(), execution);
      data = like(given, filled, execution);
    }
  }
  if (observations.beta >= 2) return short_fit(data, rank, 30, seed, execution);
  return rescaled_fit(data, rank, observations.beta, seed, execution);
}

}  // namespace pynmf::weighted
