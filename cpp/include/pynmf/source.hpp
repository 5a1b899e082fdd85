// Where a solver's data lives. Most callers only need nmf.hpp.
//
// A source holds X (rows x cols) and the factor H (rank x cols) that lies along its columns. All
// that a solver needs of either is one pass, whose inputs and results have no extent along the
// columns. So the columns may be packed in memory, streamed from a file, or spread over a cluster.
#pragma once

#include <cstdint>
#include <functional>
#include <memory>
#include <span>
#include <variant>
#include <vector>

#include "pynmf/matrix.hpp"
#include "pynmf/runtime.hpp"

#pragma GCC visibility push(default)
namespace pynmf {

/// A dense matrix. Bytes and floats are factorised in single precision, doubles in double.
using Data = std::variant<View<const std::uint8_t>, View<const float>, View<const double>>;
using Reals = std::variant<View<const float>, View<const double>>;

struct Survey {
  double maximum = 0;
  Index nonzeros = 0;
};

/// Reads the data once. Throws std::invalid_argument, with its place, at a negative, infinite or
/// NaN entry. `row` and `col` are added to the place reported.
Survey survey(const Data& data, const Execution& execution, Index row = 0, Index col = 0);

inline double checked_maximum(const Data& data, const Execution& execution) {
  return survey(data, execution).maximum;
}

/// What a pass over these nonzeros costs, as a share of a dense pass. The solver plans its sweeps
/// and samples by it, whatever the storage, so that sparse and dense data take the same steps.
double planning_density(Index nonzeros, Index rows, Index cols);

/// The power of two that brings `maximum` near 1.
double unit_scale(double maximum);

/// How a pass makes each column h of the new H, from b = left x + pull * h - offset.
struct BasisStep {
  enum class Rule {
    keep,      ///< h stays.
    assign,    ///< h = b, of either sign. May change the rank.
    lift,      ///< b is the answer without bounds. Finds that with them. May change the rank.
    descend,   ///< `sweeps` times, for each k: h_k = max(0, b_k + mix_k . h).
    multiply,  ///< The modified multiplicative update, with numerator b + offset and Gram `mix`.
  };
  Rule rule = Rule::keep;
  Matrix left = {}, mix = {}, resolvent = {};
  /// One entry for each component, or none. `rescale` multiplies H before anything else.
  std::vector<double> rescale = {}, pull = {}, offset = {};
  Index frozen = 0;  ///< The leading components that `multiply` leaves alone.
  int sweeps = 1;
  double momentum = 0;  ///< Before descend, h moves on by this share of its change since last time.
  double sigma = 0, delta = 0;
  bool want_totals = false, want_norms = false;
  /// The Douglas-Rachford steps of lift, before its sweeps. `resolvent` is rho inv(I - mix + rho).
  int splits = 0;
};

/// Sums over the columns, for the new H.
struct Sums {
  Matrix cross;                ///< H X'
  Matrix gram;                 ///< H H'
  std::vector<double> totals;  ///< The sum of each row of H, on request.
  std::vector<double> norms;   ///< The squared norm of each row of X, on request.
};

struct Layout {
  Index rows = 0, cols = 0;
  double scale = 1;         ///< Passes see the data times this power of two.
  double density = 1;       ///< See planning_density().
  double epsilon = 0;       ///< Of the floating-point type in which passes run.
  bool transposed = false;  ///< Whether this is the transpose of the caller's matrix.

  bool single() const { return epsilon > 1e-10; }
};

/// Some columns, in increasing order, and what to multiply each by.
struct Sample {
  std::vector<Index> columns;
  std::vector<double> scales;
};

class Source {
 public:
  explicit Source(const Layout& layout) : layout(layout) {}
  virtual ~Source() = default;

  /// Makes a candidate H from the accepted one.
  virtual Sums pass(const BasisStep& step, const Execution& execution) = 0;
  /// Makes the last candidate the accepted H.
  virtual void accept() = 0;

  /// Sets the accepted H to diag(scales) basis.
  virtual void write_basis(View<const double> basis, const std::vector<double>& scales) = 0;
  /// The accepted H.
  virtual Matrix read_basis() = 0;

  /// A source of these columns, in memory and with an H of its own, or null if there is none.
  virtual std::shared_ptr<Source> sample(const Sample&, const Execution&) { return nullptr; }

  /// A source on the same packed data with an H of its own, or null if there is none. Twins may
  /// run, and make other twins, on different threads at once.
  virtual std::shared_ptr<Source> twin(const Execution&) { return nullptr; }

  /// The same data with passes in double precision and an H of its own, or null if there is none.
  virtual std::shared_ptr<Source> in_double() { return nullptr; }

  const Layout layout;
};

/// The memory for a packed copy of the data, if the caller sets no budget.
constexpr Index unlimited = PTRDIFF_MAX;

/// A source on the caller's memory, which must outlive it. It keeps a packed copy if that fits in
/// `budget` bytes, and reads the original in each pass if not. Both give the same bits.
/// `scale` is unit_scale(checked_maximum(data)).
std::shared_ptr<Source> dense_source(const Data& data, double scale, bool transpose,
                                     Index budget = unlimited, double density = 1);

/// Returns the given columns (in increasing order), valid until its next call. It is called on
/// the thread that calls the solver.
using Reader = std::function<Data(std::span<const Index> columns)>;

/// As dense_source, for data that is read a block at a time. `like` gives the type and the shape
/// of what is read, and no memory. With `transposed`, that is the transpose of the caller's matrix.
std::shared_ptr<Source> streamed_source(Reader reader, const Data& like, double scale,
                                        bool transposed, Index budget = unlimited,
                                        double density = 1);

/// X as a linear operator, already multiplied by the layout's scale.
struct Products {
  /// Returns factor X or, if `transposed`, factor X', in the factor's type and valid until its next
  /// call. The factor is contiguous, by rows. It is called on the thread that calls the solver.
  std::function<Reals(Reals factor, bool transposed)> multiply;
  std::vector<double> norms;  ///< The squared norm of each row.
  bool widens = true;         ///< Whether `multiply` takes doubles where the layout is single.
};

/// A source for data that is known only by its products. The layout's epsilon sets the precision.
std::shared_ptr<Source> product_source(Products products, const Layout& layout);

}  // namespace pynmf
#pragma GCC visibility pop
