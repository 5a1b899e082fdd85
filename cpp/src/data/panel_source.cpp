#include "data/panel_source.hpp"

#include <algorithm>
#include <array>
#include <numeric>
#include <utility>

#include "linalg/dense.hpp"
#include "runtime/check.hpp"

namespace pynmf {
namespace {

using Rule = BasisStep::Rule;

// total += part, and part = 0.
void drain(double* total, double* part, Index size) {
  for (Index i = 0; i < size; ++i) total[i] += std::exchange(part[i], 0);
}

template <class T>
Buffer<T> narrowed(const Matrix& matrix, const Execution& execution) {
  Buffer<T> out(matrix.size());
  for_each_range(execution, matrix.size(), memory_flops, [&](Index first, Index last) {
    std::copy(matrix.data() + first, matrix.data() + last, out.data() + first);
  });
  return out;
}

template <class T>
std::vector<T> narrowed(const std::vector<double>& values, Index rank, T otherwise) {
  require_that(values.empty() || Index(values.size()) == rank,
               "a step's vector has the wrong size");
  return values.empty() ? std::vector<T>(rank, otherwise)
                        : std::vector<T>(values.begin(), values.end());
}

bool has_shape(const Matrix& matrix, Index rows, Index cols) {
  return matrix.rows() == rows && matrix.cols() == cols;
}

}  // namespace

void OrderedSums::begin(Sums& total, bool with_cross) {
  total_ = &total, with_cross_ = with_cross, next_ = 0;
  waiting_.clear();
  std::erase_if(spare_, [&](const Sums& sums) {
    return sums.gram.rows() != total.gram.rows() || sums.totals.size() != total.totals.size() ||
           sums.norms.size() != total.norms.size();
  });
}

Sums OrderedSums::blank() {
  if (const std::lock_guard lock(lending_); !spare_.empty()) {
    Sums sums = std::move(spare_.back());
    spare_.pop_back();
    return sums;
  }
  const Index rank = total_->gram.rows();
  return {Matrix(rank, with_cross_ ? total_->cross.cols() : 0), Matrix(rank, rank),
          std::vector<double>(total_->totals.size()), std::vector<double>(total_->norms.size())};
}

void OrderedSums::add(Index panel, Sums sums) {
  const std::lock_guard lock(adding_);
  waiting_.emplace(panel, std::move(sums));
  for (; auto node = waiting_.extract(next_); ++next_) {
    Sums& part = node.mapped();
    drain(total_->cross.data(), part.cross.data(), part.cross.size());
    drain(total_->gram.data(), part.gram.data(), part.gram.size());
    drain(total_->totals.data(), part.totals.data(), Index(part.totals.size()));
    drain(total_->norms.data(), part.norms.data(), Index(part.norms.size()));
    const std::lock_guard giving_back(lending_);
    spare_.push_back(std::move(part));
  }
}

template <class T>
Sums PanelSource<T>::pass(const BasisStep& step, const Execution& execution) {
  const bool fresh = step.rule == Rule::assign || step.rule == Rule::lift;
  const Index rank = fresh ? step.left.rows() : accepted_rank_;
  require_that(rank > 0, "the source has no basis yet");
  require_that((step.rule == Rule::keep || has_shape(step.left, rank, layout.rows)) &&
                   (step.rule <= Rule::assign || has_shape(step.mix, rank, rank)) &&
                   (step.rule != Rule::lift || has_shape(step.resolvent, rank, rank)) &&
                   step.frozen >= 0 && (step.momentum == 0 || plain_rank_ == rank),
               "the step does not fit the source");

  const Index size = rank * tile_count() * tile_width<T>;
  candidate_rank_ = 0, threads_ = execution.threads;
  candidate_.reserve(size);
  if (step.rule == Rule::descend) plain_.reserve(size);

  const auto left = narrowed<T>(step.left, execution), mix = narrowed<T>(step.mix, execution),
             resolvent = narrowed<T>(step.resolvent, execution);
  const auto rescale = narrowed<T>(step.rescale, rank, 1), pull = narrowed<T>(step.pull, rank, 0),
             offset = narrowed<T>(step.offset, rank, 0);
  Pass pass{step,
            execution,
            rank,
            {left.data(), step.rule == Rule::keep ? 0 : rank, layout.rows},
            {{mix.data(), rank, rank},
             {resolvent.data(), rank, rank},
             rescale.data(),
             pull.data(),
             offset.data(),
             rank,
             step.frozen,
             step.sweeps,
             step.splits,
             T(step.momentum),
             T(step.sigma),
             std::max(T(step.delta), T(1e-30))},
            {zeros(rank, layout.rows, execution), Matrix(rank, rank),
             std::vector<double>(step.want_totals ? rank : 0),
             std::vector<double>(step.want_norms ? layout.rows : 0)}};
  visit_panels(pass);
  candidate_rank_ = rank;
  plain_rank_ = step.rule == Rule::descend ? rank : 0;
  for (Index i = 0; i < rank; ++i)
    for (Index j = 0; j < i; ++j) pass.total.gram(j, i) = pass.total.gram(i, j);
  return std::move(pass.total);
}

template <class T>
void PanelSource<T>::update(const Pass& pass, Index first, Index count, T* targets, T* work) {
  const auto& rules = kernels<BasisKernels<T>>();
  const auto rule = std::array{rules.keep, rules.assign, rules.lift, rules.descend,
                               rules.multiply}[int(pass.step.rule)];
  const Index size = pass.rank * tile_width<T>;
  for (Index tile = 0; tile < count; ++tile) {
    const auto at = [&](const Buffer<T>& buffer) {
      return buffer.size() >= size * tile_count() ? &buffer[(first + tile) * size] : nullptr;
    };
    rule(pass.tile_step, {targets + tile * size, at(accepted_), at(candidate_), at(plain_), work});
  }
}

template <class T>
void PanelSource<T>::add_own_sums(Tiles<T> basis, Sums& sums) {
  add_gram_rows(basis, 0, basis.rows, sums.gram);
  for (Index tile = 0; tile < basis.count; ++tile) {
    for (Index k = 0; k < Index(sums.totals.size()); ++k) {
      const T* const row = basis.tile(tile) + k * tile_width<T>;
      sums.totals[k] += std::reduce(row, row + tile_width<T>, 0.0);
    }
  }
}

template <class T>
double PanelSource<T>::flops(const Pass& pass, double density) const {
  const double products = (4.0 * pass.rank + 16) * layout.rows * density;
  return layout.cols *
         (products + (2.0 * (pass.step.sweeps + pass.step.splits) + 1) * pass.rank * pass.rank);
}

template <class T>
void PanelSource<T>::accept() {
  require_that(candidate_rank_ > 0, "there is no candidate to accept");
  std::swap(accepted_, candidate_);
  accepted_rank_ = std::exchange(candidate_rank_, 0);
}

template <class T>
void PanelSource<T>::write_basis(View<const double> basis, const std::vector<double>& scales) {
  require_that(basis.rows > 0 && basis.cols == layout.cols && Index(scales.size()) == basis.rows,
               "the basis does not fit the source");
  accepted_.reserve(basis.rows * tile_count() * tile_width<T>);
  accepted_rank_ = basis.rows;
  for_each_stretch([&](Index begin, Index end) {
    T* out = &accepted_[begin * basis.rows];
    for (Index first = begin; first < end; first += tile_width<T>)
      for (Index k = 0; k < basis.rows; ++k)
        for (Index j = first; j < first + tile_width<T>; ++j)
          *out++ = j < end ? T(scales[k] * basis(k, j)) : 0;
  });
}

template <class T>
Matrix PanelSource<T>::read_basis() {
  Matrix basis = Matrix::uninitialized(accepted_rank_, layout.cols);
  if (basis.empty()) return basis;
  for_each_stretch([&](Index begin, Index end) {
    kernels<PackKernels<double, T>>().unpack(
        &accepted_[begin * basis.rows()], basis.view().block(0, begin, basis.rows(), end - begin));
  });
  return basis;
}

template <class T>
void PanelSource<T>::for_each_stretch(const std::function<void(Index, Index)>& body) const {
  for_each_range({threads_}, tile_count(), memory_flops * accepted_rank_ * tile_width<T>,
                 [&](Index first, Index last) {
                   body(first * tile_width<T>, std::min(layout.cols, last * tile_width<T>));
                 });
}

template <class T>
Layout PanelSource<T>::sampled_layout(const Sample& sample) const {
  const auto& columns = sample.columns;
  require_that(!columns.empty() && columns.size() == sample.scales.size() &&
                   std::ranges::is_sorted(columns) && columns[0] >= 0 &&
                   columns.back() < layout.cols,
               "the sample does not fit the source");
  Layout part = layout;
  return part.cols = std::ssize(columns), part;
}

template class PanelSource<float>;
template class PanelSource<double>;

}  // namespace pynmf
