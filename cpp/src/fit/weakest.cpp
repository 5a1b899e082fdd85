#include "fit/weakest.hpp"

#include <algorithm>
#include <cmath>
#include <numeric>

#include "linalg/dense.hpp"

namespace pynmf {
namespace {

// How much of the fit's square lies off its mean frame. It goes by the median frame, so that a few
// heavy ones, such as a table's columns in larger units, do not count.
double variation(const Matrix& w, const Matrix& gram, const Execution& execution) {
  const Matrix product = multiply(gram.view(), w.view(), execution);
  std::vector<double> squares(w.cols()), overlaps(w.cols());
  for (Index k = 0; k < w.rows(); ++k) {
    const double total = std::reduce(w.row(k), w.row(k) + w.cols());
    for (Index t = 0; t < w.cols(); ++t)
      squares[t] += w(k, t) * product(k, t), overlaps[t] += total * product(k, t);
  }
  const double square = std::reduce(overlaps.begin(), overlaps.end()) + 1e-300;
  for (Index t = 0; t < w.cols(); ++t) squares[t] -= overlaps[t] * overlaps[t] / square;
  std::ranges::nth_element(squares, squares.begin() + w.cols() / 2);
  return squares[w.cols() / 2] * w.cols();
}

}  // namespace

double weakest_energy(const Matrix& a, const Matrix& b, double least, const Execution& execution) {
  const Matrix left = safe_inverse(a, 1e-9, execution), right = safe_inverse(b, 1e-9, execution);
  double weakest = HUGE_VAL;
  for (Index k = 0; k < a.rows(); ++k)
    if (a(k, k) * b(k, k) > 0) weakest = std::min(weakest, 1 / left(k, k) / right(k, k));
  return std::max(least, weakest < HUGE_VAL ? weakest : 0);
}

double stopping_energy(const Matrix& own, const Matrix& own_gram, const Matrix& other_gram,
                       double objective, Index shorter_side, bool thorough, double missed,
                       const Execution& execution) {
  const double noise = std::max(objective, 0.0) / shorter_side;
  const double weakest = weakest_energy(own_gram, other_gram, std::max(noise, missed), execution);
  const double clearance = std::min(1.0, weakest / (12 * noise + 1e-300));
  const double energy = std::min(weakest * clearance * clearance, 5 * objective);
  return thorough ? energy
                  : std::max(energy, variation(own, other_gram, execution) - 25 * objective);
}

}  // namespace pynmf
