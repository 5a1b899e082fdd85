// The small matrices of the search for a path, with one row a frame.
#pragma once

#include <span>
#include <vector>

#include "pynmf/runtime.hpp"
#include "pynmf/view.hpp"

namespace pynmf::alignment {

constexpr double tiny = 1e-12;

class Floats {
 public:
  Floats() = default;
  Floats(Index rows, Index cols, float value = 0)
      : rows_(rows), cols_(cols), values_(rows * cols, value) {}
  template <class T>
  explicit Floats(View<T> source) : Floats(source.rows, source.cols) {
    for (Index i = 0; i < rows_; ++i)
      for (Index j = 0; j < cols_; ++j) (*this)(i, j) = float(source(i, j));
  }

  Index rows() const { return rows_; }
  Index cols() const { return cols_; }
  float& operator()(Index i, Index j) { return values_[i * cols_ + j]; }
  float operator()(Index i, Index j) const { return values_[i * cols_ + j]; }
  std::span<float> all() { return values_; }
  std::span<const float> all() const { return values_; }
  std::span<float> row(Index i) { return all().subspan(i * cols_, cols_); }
  std::span<const float> row(Index i) const { return all().subspan(i * cols_, cols_); }
  View<float> view() { return {values_.data(), rows_, cols_}; }
  View<const float> view() const { return {values_.data(), rows_, cols_}; }
  operator View<const float>() const { return view(); }
  View<const float> transposed() const { return view().transposed(); }

 private:
  Index rows_ = 0, cols_ = 0;
  std::vector<float> values_;
};

double dot(std::span<const float> a, std::span<const float> b);
inline double squared_length(std::span<const float> a) { return dot(a, a); }
double mean(std::span<const float> values);

std::vector<float> squared_lengths(const Floats& rows);

Floats product(View<const float> a, View<const float> b, const Execution& execution);

Floats mean_row(const Floats& rows, const Execution& execution);

Floats times(Floats rows, double factor);
Floats times_columns(Floats rows, std::span<const float> factors);

// Less the mean row, under weights that sum to 1, or equal ones.
Floats centred(Floats rows, std::span<const float> weights = {});

// At a mean square length of 1, unless all are zero.
Floats scaled(Floats rows);

// Long rows brought to unit length. Short ones, whose direction is noise, stay short.
Floats softly_unit(Floats rows);

// A Gaussian filter of each column, `width` frames wide, and its slope.
Floats smoothed(View<const float> rows, double width);
Floats slope(View<const float> rows, double width);

// exp(-distance / reach) from each row to each other one, with distances in units of their root
// mean square.
Floats likeness_of(const Floats& rows, const Floats& others, double reach,
                   const Execution& execution);

// rows ~ vectors diag(values) axes, with orthonormal columns in `vectors`.
struct Components {
  Floats vectors;
  std::vector<float> values;
  Floats axes;

  // vectors diag(values^power)
  Floats weighted(double power) const;
};

// By subspace iteration from a fixed start, for entries of about 1 at most.
Components leading_components(const Floats& rows, Index rank, const Execution& execution);

}  // namespace pynmf::alignment
