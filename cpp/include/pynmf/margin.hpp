// Factorisations that penalise whole basis images or a classifier's margin, and that classifier.
#pragma once

#include <memory>
#include <vector>

#include "pynmf/precision.hpp"
#include "pynmf/solver.hpp"
#include "pynmf/source.hpp"

#pragma GCC visibility push(default)
namespace pynmf {

/// The terms that WholeImageSolver adds to the squared error. With X (n samples by m pixels)
/// divided by its spread, sqrt(mean |x - mean x|^2), and k basis images h of unit length:
///
///     F = |X - VH|^2 / n + (spatial / k) sum h'Eh + (smoothness / n) tr(V'LV)
///         + margin (ridge |W|^2 + hinge)
///
/// The codes V are nonnegative. fit_margin() defines W and the hinge.
struct WholeImageModel {
  bool signed_basis = false;  ///< Lets H, and so X, have negative entries.

  double spatial = 0;
  Index image_width = 0;  ///< E is the dispersion of images this wide: see dispersion_product().
  Matrix loadings = {};   ///< If not empty (r by m), E is instead the Laplacian of T'T, T these.

  double smoothness = 0;
  Precision graph = {};  ///< L.

  double margin = 0;
  double ridge = 1e-3;
  std::vector<Index> labels = {};  ///< Each sample's class, from 0.
  /// If not empty (n by m), the classifier sees these rows projected on H; otherwise the codes.
  /// They are copied by the solver's constructor, in float unless both they and X are double.
  Data projected = {};

  Index rank = 1;     ///< Of the default start.
  double tol = 1e-4;  ///< As in Options.
};

/// The penalties of F at a pair of factors, and their gradients.
struct WholeImagePenalty {
  double value;
  Matrix basis_gradient;  ///< k by m.
  Matrix codes_gradient;  ///< n by k.
};

/// Block descent on F. An iteration is the three updates in turn. None raises objective().
class WholeImageSolver : public FactorSolver {
 public:
  /// Copies x. Products with it are taken in double if it is double, and otherwise in float.
  WholeImageSolver(const Data& x, const WholeImageModel& model, const Execution& execution = {});
  WholeImageSolver(WholeImageSolver&&) noexcept;
  ~WholeImageSolver() override;

  /// From factors that fit well without penalties. It reads the x of the constructor again.
  void start(std::uint64_t seed = 0, const Execution& execution = {}) override;
  void start_from(View<const double> codes, View<const double> basis,
                  const Execution& execution = {}) override {
    start(basis, codes, execution);
  }
  /// Begins afresh from a basis (k by m) and codes (n by k), whose product may have any scale.
  void start(View<const double> basis, View<const double> codes, const Execution& execution = {});

  void update_basis(const Execution& execution = {});
  void update_codes(const Execution& execution = {});
  void update_margin(const Execution& execution = {});

  double objective() const override;  ///< F. Times n spread()^2, it is in the units of x squared.
  double spread() const;
  Matrix basis() const override;  ///< k by m.
  Matrix codes() const;           ///< n by k, in the units of x.
  Matrix coefficients() const override { return codes(); }

  /// Under the present W, and with codes in units of spread().
  WholeImagePenalty penalty(View<const double> basis, View<const double> codes,
                            const Execution& execution = {}) const;

 private:
  Progress step(const Execution& execution) override;
  double weakest_component(const Execution& execution) const override;

  struct State;
  State& started() const;
  std::unique_ptr<State> state_;
};

/// The codes V >= 0 (n by k) that minimise |X - VH|, from `gram` = HH' and `targets` = HX'.
/// Unlike in encode(), H and X may have either sign.
Matrix nonnegative_codes(View<const double> gram, View<const double> targets,
                         const Execution& execution = {});

struct MarginFit {
  Matrix weights;  ///< Classes by features + 1: W, with the intercepts b in the last column.
  double objective;
  int iterations;
  bool converged;
};

/// The linear classifier that minimises ridge |W|^2 + hinge, for features z_i in the rows:
///
///     hinge = mean over i of the sum over c != y_i of max(0, 1 + s_ic - s_iy)^2,  s_i = W z_i + b
///
/// It stops when the preconditioned gradient is shorter than `tolerance` times max(1, hinge).
MarginFit fit_margin(View<const double> features, const std::vector<Index>& labels, double ridge,
                     int max_iterations = 2000, double tolerance = 1e-6,
                     const Execution& execution = {});

/// Each row of `images` times E, where E[p, q] is the city-block distance between pixels p and q,
/// divided by the mean sum of a row of E. It takes O(pixels) operations for each image.
Matrix dispersion_product(View<const double> images, Index image_width);

}  // namespace pynmf
#pragma GCC visibility pop
