// NMF, slow-feature NMF and graph-regularised NMF under the squared loss.
//
// X (frames x pixels) ~ W H, with coefficients W >= 0 (frames x rank) and a basis H >= 0. With w_k
// a column of W and h_k a row of H, the solver minimises
//
//     J = |X - WH|^2 + weight * sum_k |h_k|^2 w_k' L w_k
//
// which no rescaling of the factors changes, and returns rows h_k of unit length.
#pragma once

#include <cstdint>
#include <memory>
#include <vector>

#include "pynmf/precision.hpp"
#include "pynmf/source.hpp"

namespace pynmf {

/// Adds 2 l1 sum(F) + l2 |F|^2 to J, for a factor F. Factors then keep the scale they reach.
struct Shrinkage {
  double l1 = 0, l2 = 0;
  bool active() const { return l1 > 0 || l2 > 0; }
};

/// Either a precision matrix with its weight, or shrinkage.
struct Penalty {
  Precision precision = {};
  double weight = 0;
  Shrinkage coefficients = {}, basis = {};
};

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
  /// Stop once an iteration lowers J by less than this share, on average over the last few.
  /// 0 never stops.
  double tol = 1e-3;
  Index fixed = 0;  ///< How many leading rows of the basis of start_from() keep their direction.
};

/// Ties the coefficients to those of another sequence. Frame t's squared error gets the weight d_t,
/// and J gains  strength * sum_t d_t |W_t|^2 - 2 <pull, W> + constant,  for a basis of unit length.
struct Coupling {
  std::vector<double> frame_weights = {};  ///< d, all positive. Empty means ones.
  double strength = 0;
  Matrix pull = {};  ///< frames x rank, nonnegative, or empty.
  double constant = 0;
};

/// Whether a fit of this shape is quicker on the transposed data, and may use it.
bool prefers_transpose(Index rows, Index cols, const Options& options);

/// One fit. Give it a start, then call advance(). After an exception, give it a new start.
class Solver {
 public:
  /// Checks the data, which must outlive the solver.
  Solver(const Data& data, Options options, const Execution& execution = {});
  Solver(std::shared_ptr<Source> source, Options options);
  Solver(Solver&&) noexcept;
  ~Solver();

  /// The default start: the most distinct frames, which "cd" refines on samples of the pixels.
  /// Seeds other than 0 give other starts.
  void start(std::uint64_t seed = 0, const Execution& execution = {});
  void start_from(View<const double> coefficients, View<const double> basis,
                  const Execution& execution = {});

  /// Runs until convergence, for at most `iterations` more. Returns converged().
  bool advance(Index iterations, const Execution& execution = {});

  /// The two block steps of an iteration, without extrapolation. Neither raises J.
  void update_coefficients(const Execution& execution = {});
  void update_basis(const Execution& execution = {});

  /// Replaces the coupling, between any two steps, and clears converged(). A solver whose source
  /// is transposed cannot be coupled: give it a precision matrix, or a source of your own making.
  void couple(Coupling coupling, const Execution& execution = {});

  Matrix coefficients() const;  ///< frames x rank
  Matrix basis() const;         ///< rank x pixels
  double objective() const;
  /// |X_t - W_t H|^2 for each frame t, unweighted.
  std::vector<double> frame_errors(const Execution& execution = {}) const;
  /// J after each iteration since the start.
  const std::vector<double>& history() const;
  bool converged() const;

 private:
  class Implementation;
  std::unique_ptr<Implementation> self_;
};

/// The coefficients (frames x rank) that minimise J for a given basis.
Matrix encode(const Data& data, View<const double> basis, const Penalty& penalty = {},
              const Execution& execution = {});

/// |X - WH|, from the residual itself.
double reconstruction_error(const Data& data, View<const double> coefficients,
                            View<const double> basis, const Execution& execution = {});

struct Factorization {
  Matrix coefficients, basis;
  std::vector<double> history;
  bool converged;
};

/// A whole fit from the default start. The coefficients are those of encode().
Factorization factorize(const Data& data, const Options& options, Index max_iterations = 200,
                        const Execution& execution = {});

}  // namespace pynmf
