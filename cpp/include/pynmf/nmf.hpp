// NMF, slow-feature NMF and graph-regularised NMF.
//
// X (frames x pixels) ~ W H, with coefficients W >= 0 (frames x rank) and a basis H >= 0. A fit
// minimises J, the loss of dataset.hpp plus the penalty of penalty.hpp. Without shrinkage the rows
// of H that it returns have unit length. factorize() does all of it, for any loss and storage:
//
//     pynmf::factorize(x, {.rank = 10});
//     pynmf::factorize(pynmf::Observations{.values = x, .weights = {known}, .beta = 1}, {.rank =
//     10});
#pragma once

#include "pynmf/dataset.hpp"
#include "pynmf/penalty.hpp"
#include "pynmf/solver.hpp"

#pragma GCC visibility push(default)
namespace pynmf {

enum class Method {
  cd,         ///< Coordinate descent with extrapolation.
  mu,         ///< Modified multiplicative updates.
  published,  ///< Algorithm 1 as printed: "mu" without the |h_k|^2, and h_k of unit sum. J may
              ///< rise.
};

struct Options {
  Index rank = 1;
  Penalty penalty = {};
  Method method = Method::cd;
  double tol = 1e-4;  ///< Of the rule of IterativeSolver. 0 never stops.
  Index fixed = 0;    ///< How many leading rows of the basis of start_from() keep their direction.
  bool keep_zeros = false;  ///< Under Method::mu, whether the zeros of a start stay zero.
  /// How strongly gaps are drawn to typical values, as a multiple of the default. See GapPrior.
  double gap_prior = 1;
};

/// Couples the coefficients to those of another sequence. Frame t's squared error gets the weight
/// d_t, and J gains  strength * sum_t d_t |W_t|^2 - 2 <pull, W> + constant,  for a basis of unit
/// length.
struct Coupling {
  std::vector<double> frame_weights = {};  ///< d, all positive. Empty means ones.
  double strength = 0;
  Matrix pull = {};  ///< frames x rank, nonnegative, or empty.
  double constant = 0;
};

/// Whether a fit of this shape is quicker on the transposed data, and may use it.
bool prefers_transpose(Index rows, Index cols, const Options& options);

/// The solver of the squared loss, without weights.
class Solver : public FactorSolver {
 public:
  /// Checks the data, which must outlive the solver.
  Solver(const Data& data, Options options, const Execution& execution = {});
  Solver(const Dataset& data, Options options, const Execution& execution = {});
  Solver(std::shared_ptr<Source> source, Options options);
  Solver(Solver&&) noexcept;
  ~Solver() override;

  /// From the most distinct frames, which "cd" refines on samples of the pixels.
  void start(std::uint64_t seed = 0, const Execution& execution = {}) override;
  void start_from(View<const double> coefficients, View<const double> basis,
                  const Execution& execution = {}) override;

  /// The two block steps of an iteration, without extrapolation. Neither raises J.
  void update_coefficients(const Execution& execution = {});
  void update_basis(const Execution& execution = {});

  /// Replaces the coupling, between any two steps, and clears converged(). A solver whose source
  /// is transposed cannot be coupled: give it a precision matrix, or a source of your own making.
  void couple(Coupling coupling, const Execution& execution = {});

  Matrix coefficients() const override;
  Matrix basis() const override;
  double objective() const override;
  /// |X_t - W_t H|^2 for each frame t, unweighted.
  std::vector<double> frame_errors(const Execution& execution = {}) const;

 private:
  Progress step(const Execution& execution) override;
  double weakest_component(const Execution& execution) const override;
  bool doubts(double decrease, const Execution& execution) override;

  class Implementation;
  std::unique_ptr<Implementation> self_;
};

/// The solver for the dataset's loss. It refuses options that cannot be combined.
std::unique_ptr<FactorSolver> make_solver(const Dataset& data, Options options,
                                          const Execution& execution = {});

/// The coefficients (frames x rank) that minimise J for a given basis. Outside 1 <= beta <= 2 the
/// loss is not convex, and the minimum is a local one. Only Method::published changes the answer.
Matrix encode(const Dataset& data, Reals basis, const Penalty& penalty = {},
              const Execution& execution = {}, Method method = Method::cd);

/// The root of the loss: by default |X - WH|.
double reconstruction_error(const Dataset& data, View<const double> coefficients,
                            View<const double> basis, const Execution& execution = {});

struct Factorization {
  Matrix coefficients, basis;
  std::vector<double> history;
  bool converged;
  GapPrior gaps = {};
};

/// The last step of a fit, from a solver's factors and prior. It rounds the basis to the precision
/// of the data, takes the coefficients of encode() unless those are worse, and zeroes both halves
/// of any component that is not in use. Method::published keeps its coefficients.
void finish(Factorization& fit, const Dataset& data, const Options& options,
            const Execution& execution = {});

/// A whole fit: the default start, the iterations and finish().
Factorization factorize(const Dataset& data, const Options& options, Index max_iterations = 500,
                        const Execution& execution = {});

// The same for X that is not checked yet: a View, Data, SparseData or Observations.
template <class X>
concept Unchecked = std::is_convertible_v<X, Entries> || std::is_same_v<X, Observations>;

template <Unchecked X = Observations>
Matrix encode(const X& x, View<const double> basis, const Penalty& penalty = {},
              const Execution& execution = {}) {
  return encode(Dataset(x, execution), basis, penalty, execution);
}

template <Unchecked X = Observations>
double reconstruction_error(const X& x, View<const double> coefficients, View<const double> basis,
                            const Execution& execution = {}) {
  return reconstruction_error(Dataset(x, execution), coefficients, basis, execution);
}

template <Unchecked X = Observations>
Factorization factorize(const X& x, const Options& options, Index max_iterations = 500,
                        const Execution& execution = {}) {
  return factorize(Dataset(x, execution), options, max_iterations, execution);
}

}  // namespace pynmf
#pragma GCC visibility pop
