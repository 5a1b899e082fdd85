#include "penalty/frame_sweep.hpp"

#include <algorithm>

#include "data/sparse_kernels.hpp"
#include "runtime/parallel.hpp"

namespace pynmf {
namespace {

constexpr Index width = tile_width<double>;

const PackKernels<double, double>& copy() { return kernels<PackKernels<double, double>>(); }

const TileKernels<double>& products() { return kernels<TileKernels<double>>(); }

}  // namespace

double frame_sweep_cost(Index rank, double links_per_frame) {
  return rank * (4.0 * rank + 60 + 12 * links_per_frame);
}

// Calls body(first, count, room) for the frames of each tile. `room` holds three padded tiles.
template <class Body>
void FrameSweep::for_each_tile(double frame_cost, const Body& body) const {
  execution_.poll();
  for_each_range(execution_, ceil_div(frames_, width), frame_cost * width,
                 [&](Index begin, Index end) {
                   const FlushSubnormals flush;
                   const Buffer<double> room(3 * padded_rank<double>(rank_) * width);
                   for (Index first = begin * width; first < end * width; first += width)
                     body(first, std::min(width, frames_ - first), room.data());
                 });
}

FrameSweep::FrameSweep(const CoefficientStep& step, const Matrix& cross, const Matrix& gram,
                       const Execution& execution)
    : execution_(execution),
      precision_(step.smooths() ? step.precision : nullptr),
      rank_(cross.rows()),
      frames_(cross.cols()),
      mix_(rank_, rank_),
      own_(rank_),
      weights_(ceil_div(frames_, width) * width),
      bounds_(weights_.size()),
      targets_(rank_ * Index(weights_.size())),
      gains_(targets_.size()),
      next_(Matrix::uninitialized(rank_, frames_)) {
  for (Index k = 0; k < rank_; ++k) {
    for (Index j = 0; j < rank_; ++j) mix_(k, j) = j == k ? 0 : -gram(k, j);
    own_[k] = std::max(gram(k, k) + step.coupling.strength, 1e-300);
  }
  for_each_tile(100.0 * rank_, [&](Index first, Index count, double*) {
    for (Index t = first; t < first + count && precision_; ++t)
      weights_[t] = step.weight / step.frame_weight(t), bounds_[t] = precision_->bound_[t];
    const View<double> targets{&targets_[first * rank_], rank_, width};
    const View<double> gains{&gains_[first * rank_], rank_, width};
    copy().pack(cross.view().block(0, first, rank_, count), 1, targets.data);
    for (Index k = 0; k < rank_; ++k) {
      const double own = own_[k];
      for (Index j = 0; j < width; ++j)
        gains(k, j) = 1 / (own + weights_[first + j] * bounds_[first + j]);
      for (Index j = 0; j < count && !step.coupling.pull.empty(); ++j)
        targets(k, j) += step.coupling.pull(k, first + j) / step.frame_weight(first + j);
    }
  });
}

// pulls = N W, in a tile, for its frames from `first`.
void FrameSweep::find_pulls(const Matrix& w, Index first, View<double> pulls, double* room) const {
  if (precision_ && precision_->is_graph()) {
    const Lines<double> links{&precision_->starts_[first], precision_->neighbors_.data(),
                              precision_->weights_.data(), pulls.cols};
    kernels<SparseKernels<double>>().gather(links, by_frame_.data(), room, rank_);
    return copy().pack({room, rank_, pulls.cols, 1, padded_rank<double>(rank_)}, 1, pulls.data);
  }
  std::fill_n(pulls.data, rank_ * width, 0);
  if (!precision_) return;
  // Frames `begin` to `end` gain sign * scales[t + offset] * w[t + shift].
  const auto add = [&](Index begin, Index end, double sign, const double* scales, Index offset,
                       Index shift) {
    begin = std::max(begin, first), end = std::min(end, first + pulls.cols);
    if (begin < end)
      products().add_scaled(sign, scales + begin + offset,
                            w.view().block(0, begin + shift, rank_, end - begin),
                            &pulls(0, begin - first));
  };
  if (!precision_->chain_) {  // A chain's B is its diagonal.
    add(0, frames_, 1, bounds_.data(), 0, 0);
    add(0, frames_, -1, precision_->diagonal_.data(), 0, 0);
  }
  for (Index b = 1; b <= precision_->bands_.rows(); ++b) {
    add(b, frames_, -1, precision_->bands_.row(b - 1), -b, -b);
    add(0, frames_ - b, -1, precision_->bands_.row(b - 1), 0, b);
  }
}

// Each tile of `out` is that of W, after change(first, tile, pulls, targets). It may overwrite all
// three tiles.
template <class Change>
void FrameSweep::transform(const Matrix& w, Matrix& out, const Change& change) {
  const Index stride = padded_rank<double>(rank_);
  if (precision_ && precision_->is_graph()) {
    if (by_frame_.size() == 0)
      std::fill_n(by_frame_.reserve(frames_ * stride), frames_ * stride, 0);
    for_each_tile(30.0 * rank_, [&](Index first, Index count, double* tile) {
      copy().pack(w.view().block(0, first, rank_, count), 1, tile);
      copy().unpack(tile, {&by_frame_[first * stride], rank_, count, 1, stride});
    });
  }
  const double cost = frame_sweep_cost(rank_, precision_ ? 1.0 * precision_->links() / frames_ : 0);
  for_each_tile(cost, [&](Index first, Index count, double* tile) {
    double *const pulls = tile + stride * width, *const targets = pulls + stride * width;
    find_pulls(w, first, {pulls, rank_, count, width}, targets);
    std::copy_n(&targets_[first * rank_], rank_ * width, targets);
    copy().pack(w.view().block(0, first, rank_, count), 1, tile);
    change(first, tile, pulls, targets);
    copy().unpack(tile, out.view().block(0, first, rank_, count));
  });
}

void FrameSweep::run(Matrix& w, int sweeps) {
  for (int sweep = 0; sweep < sweeps; ++sweep) {
    transform(w, next_, [&](Index first, double* tile, double* pulls, double* targets) {
      products().add_scaled(1, &weights_[first], {pulls, rank_, width}, targets);
      products().scaled_sweep(mix_.view(), targets, &gains_[first * rank_], tile);
    });
    std::swap(w, next_);
  }
}

Matrix FrameSweep::slope(const Matrix& w) {
  Matrix slope = Matrix::uninitialized(rank_, frames_);
  transform(w, slope, [&](Index first, double* tile, double* pulls, double* targets) {
    products().add_scaled(-1, &bounds_[first], {tile, rank_, width}, pulls);
    products().add_scaled(1, &weights_[first], {pulls, rank_, width}, targets);
    products().multiply(mix_.view(), tile, targets, true);
    for (Index k = 0; k < rank_; ++k) {
      const double own = own_[k];
      for (Index at = k * width; at < (k + 1) * width; ++at)
        tile[at] = own * tile[at] - targets[at];
    }
  });
  return slope;
}

}  // namespace pynmf
