#include "nmf/weighted/line_solver.hpp"

#include <algorithm>
#include <cmath>
#include <limits>
#include <numeric>
#include <utility>

#include "nmf/update_rules.hpp"

namespace pynmf::weighted {
namespace {

// Up to this rank, a line's Hessian under the squared loss costs less than the sweeps that it
// saves.
constexpr Index small_rank = 32;
constexpr Index tiles_at_once = 8;

template <class T>
constexpr double epsilon = std::numeric_limits<T>::epsilon();

}  // namespace

template <class T>
LineSolver<T>::LineSolver(Index rank, Index longest, double beta, LinePenalty<T> penalty)
    : u(rank),
      numerator(rank),
      denominator(rank),
      gradient(rank),
      rank_(rank),
      beta_(T(beta)),
      penalty_(penalty),
      y_(longest),
      work_(2 * longest),
      slopes_(rank),
      scales_(rank) {}

template <class T>
void LineSolver<T>::predict() {
  if (std::exchange(predicted_, true)) return;
  kernel_.predict(line, u.data(), floor(), y_.data());
}

template <class T>
double LineSolver<T>::loss() {
  predict();
  if (!loss_) loss_ = kernel_.loss(line, beta_, u.data(), y_.data());
  return *loss_;
}

template <class T>
double LineSolver<T>::objective() {
  double sum = loss();
  for (Index k = penalty_.frozen; k < rank_; ++k)
    sum += u[k] * (penalty_.l1[k] + 0.5 * penalty_.l2[k] * u[k]);
  return sum;
}

template <class T>
void LineSolver<T>::predict_all(std::span<LineSolver> solvers) {
  if (solvers.size() != line_batch || solvers[0].predicted_) return;
  T *u[line_batch], *y[line_batch];
  for (int n = 0; n < line_batch; ++n)
    u[n] = solvers[n].u.data(), y[n] = solvers[n].y_.data(), solvers[n].predicted_ = true;
  solvers[0].kernel_.predict_batch(solvers[0].line, u, solvers[0].floor(), y);
}

template <class T>
void LineSolver<T>::split_gradients(std::span<LineSolver> solvers) {
  predict_all(solvers);
  const LineKernels<T>& kernel = solvers[0].kernel_;
  const Line<T>& shared = solvers[0].line;
  const int count = int(solvers.size()), parts = shared.weights ? 2 : 1;
  T *terms[2][line_batch] = {}, *sums[2][line_batch];
  for (int n = 0; n < count; ++n) {
    LineSolver& own = solvers[n];
    for (int part = 0; part < parts; ++part) terms[part][n] = &own.work_[part * shared.size];
    sums[0][n] = own.numerator.data(), sums[1][n] = own.denominator.data();
    own.predict();
    kernel.terms(own.line, own.beta_, own.y_.data(), {terms[0][n], terms[1][n]});
    if (parts == 1) std::copy_n(shared.totals, own.rank_, sums[1][n]);
  }
  for (int part = 0; part < parts; ++part) {
    if (count == line_batch)
      kernel.project_batch(shared, terms[part], sums[part]);
    else
      for (int n = 0; n < count; ++n) kernel.project(shared, terms[part][n], sums[part][n]);
  }
}

template <class T>
void LineSolver<T>::multiply(double exponent) {
  for (Index k = penalty_.frozen; k < rank_; ++k) {
    const T below = denominator[k] + penalty_.l1[k] + penalty_.l2[k] * u[k];
    T ratio = below > 0 ? numerator[k] / below : 0;
    if (exponent != 1) ratio = exponent == 0.5 ? std::sqrt(ratio) : std::pow(ratio, T(exponent));
    // As without weights, the squared loss lets an entry leave zero.
    const T next = ratio * (beta_ == 2 ? lifted(u[k], 1 - ratio, T(1e-8)) : u[k]);
    if (std::isfinite(next)) u[k] = next;
  }
  moved();
}

template <class T>
void LineSolver<T>::find_gradient() {
  T *const first = work_.data(), *const curvature = first + line.size;
  kernel_.terms(line, beta_, y_.data(),
                line.partial ? Terms<T>{.rising = first, .curvature = curvature}
                             : Terms<T>{.slope = first, .curvature = curvature});
  kernel_.project(line, first, gradient.data());
  for (Index k = 0; line.partial && k < rank_; ++k) gradient[k] = line.totals[k] - gradient[k];
  for (Index k = 0; k < rank_; ++k)
    slopes_[k] = gradient[k] + penalty_.l1[k] + double(penalty_.l2[k]) * u[k];
}

template <class T>
void LineSolver<T>::find_hessian() {
  constexpr Index run = tiles_at_once * tile_width<T>;
  const Index n = Index(free_.size());
  hessian.assign(n * n, 0);
  T* const scaled = tiles_.reserve(rank_ * run);
  for (Index first = 0; first < line.size; first += run) {
    const Index size = std::min(run, line.size - first);
    kernel_.scale_rows(line, free_.data(), n, work_.data() + line.size, first, size, scaled);
    const Tiles<T> tiles{scaled, n, ceil_div(size, tile_width<T>)};
    kernels<TileKernels<T>>().dot(tiles, tiles, {hessian.data(), n, n}, true, {});
  }
  for (Index i = 0; i < n; ++i)
    for (Index j = 0; j < i; ++j) hessian[j * n + i] = hessian[i * n + j];
}

template <class T>
void LineSolver<T>::expand() {
  predict();
  find_gradient();
  free_.resize(rank_);
  std::iota(free_.begin(), free_.end(), 0);
  find_hessian();
}

template <class T>
void LineSolver<T>::descend_on_hessian() {
  constexpr int sweeps = 4;
  expand();
  for (Index k = 0; k < rank_; ++k) {
    const double curvature = hessian[k * rank_ + k] += penalty_.l2[k];
    scales_[k] = curvature > 0 ? 1 / curvature : 0;
  }
  double* __restrict const slopes = slopes_.data();
  for (int sweep = 0; sweep < sweeps; ++sweep) {
    for (Index k = penalty_.frozen; k < rank_; ++k) {
      const T next = scales_[k] > 0 ? T(std::max(u[k] - slopes[k] * scales_[k], 0.0)) : 0;
      const double change = next - u[k], *const row = &hessian[k * rank_];
      u[k] = next;
      for (Index j = 0; j < rank_; ++j) slopes[j] += change * row[j];
    }
  }
  moved();
}

template <class T>
bool LineSolver<T>::backtrack(double limit) {
  for (int trial = 0; trial < 12; ++trial) {
    if (objective() <= limit) return true;
    const T share = trial < 4 ? 0.5 : 0.1;
    for (Index k = 0; k < rank_; ++k) u[k] = before_[k] + share * (u[k] - before_[k]);
    moved();
  }
  u = before_;
  return false;
}

template <class T>
void LineSolver<T>::descend(Index turn) {
  if (beta_ == 2 && rank_ <= small_rank) return descend_on_hessian();
  const bool safe = beta_ == 1 || beta_ == 2;
  const double limit = safe ? (predict(), 0) : (before_ = u, objective());
  kernel_.sweep(line, beta_, penalty_, turn, u.data(), y_.data(), work_.data());
  moved();
  predicted_ = beta_ == 1;
  if (!safe) backtrack(limit);
}

// Goes to the nonnegative minimum of the quadratic model. Returns the gain that it promised, as a
// share of the size of u: zero if the step failed, and infinity if the model is out of range.
template <class T>
double LineSolver<T>::newton_step(bool reuse_hessian) {
  constexpr Index width = tile_width<double>;
  const double start = beta_ == 2 ? (predict(), 0) : objective();
  find_gradient();
  for (Index k = 0; k < rank_ && reuse_hessian; ++k)
    reuse_hessian = slopes_[k] >= 0 || std::ranges::binary_search(free_, k);
  if (!reuse_hessian) {
    free_.clear();
    for (Index k = 0; k < rank_; ++k)
      if (beta_ == 2 || u[k] > 0 || slopes_[k] < 0) free_.push_back(k);
    if (free_.empty()) return 0;
    find_hessian();
  }
  const Index n = Index(free_.size());
  if (!reuse_hessian) {  // To a unit diagonal, with a ridge that outweighs its rounding.
    for (Index i = 0; i < n; ++i) {
      const double curvature = (hessian[i * n + i] + penalty_.l2[free_[i]]) * (1 + 4 * epsilon<T>);
      if (!std::isfinite(curvature)) return INFINITY;
      scales_[i] = curvature > 0 ? 1 / std::sqrt(curvature) : 0;
    }
    for (Index i = 0; i < n; ++i)
      for (Index j = 0; j < n; ++j)
        hessian[i * n + j] = i == j ? 1 : hessian[i * n + j] * scales_[i] * scales_[j];
  }

  double* const target = nnls_.reserve(2 * rank_ * width + nnls_work_size(rank_));
  double* const x = target + n * width;
  std::fill_n(target, 2 * n * width, 0);
  for (Index i = 0; i < n; ++i) x[i * width] = scales_[i] > 0 ? u[free_[i]] / scales_[i] : 0;
  double size = 0, gain = 0;  // u'Hu, and the fall that the slopes promise.
  for (Index i = 0; i < n; ++i) {
    double product = 0;
    for (Index j = 0; j < n; ++j) product += hessian[i * n + j] * x[j * width];
    size += product * x[i * width];
    target[i * width] = product - slopes_[free_[i]] * scales_[i];
  }
  kernels<NnlsKernels>().solve({hessian.data(), n, n}, target, x, 1, x + n * width);
  before_ = u;
  for (Index i = 0; i < n; ++i) {
    const Index k = free_[i];
    u[k] = T(x[i * width] * scales_[i]);
    gain += slopes_[k] * (before_[k] - u[k]);
  }
  moved();
  if (beta_ != 2 && !backtrack(start + 4 * epsilon<T> * (start + size))) return 0;
  return gain > 0 ? std::min(gain / size, 1.0) : 0;
}

template <class T>
void LineSolver<T>::guess() {
  std::ranges::fill(u, 1);
  moved();
  split_gradients({this, 1});
  for (Index k = 0; k < rank_; ++k) u[k] = denominator[k] > 0 ? numerator[k] / denominator[k] : 0;
  moved();
  for (int sweep = 0; sweep < 2; ++sweep) descend();
}

template <class T>
void LineSolver<T>::solve() {
  // A step that gains this little leaves an error of about as much.
  constexpr double enough = sizeof(T) == 4 ? 1e-6 : 1e-13;
  if (beta_ == 2) {  // Steps after the first remove the rounding of the Hessian.
    std::ranges::fill(u, 0);
    moved();
    for (int step = 0; step < 4 && newton_step(step > 0) > enough;) ++step;
    return;
  }
  guess();
  double last = INFINITY;
  bool quick = true;
  for (int step = 0; step < 60; ++step) {
    // Newton's steps are short where y is far too small. Those of a sweep are not.
    if (!quick) descend();
    const double gain = newton_step(quick && last < 100 * enough);
    if (gain <= enough) return;
    quick = gain < 0.3 * last;
    last = gain;
  }
}

template class LineSolver<float>;
template class LineSolver<double>;

}  // namespace pynmf::weighted
