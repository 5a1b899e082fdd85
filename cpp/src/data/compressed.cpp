#include "data/compressed.hpp"

#include <cmath>
#include <utility>

#include "fit/random.hpp"
#include "linalg/dense.hpp"
#include "linalg/spans.hpp"

namespace pynmf {
namespace {

template <class T>
class CompressedSource final : public Source {
 public:
  // `left` is L' and `right` is B.
  CompressedSource(const Layout& whole, const Matrix& left, const Matrix& right,
                   std::vector<double> norms, const Execution& execution)
      : Source(with_cost(whole, right.rows())),
        left_(left.view()),
        right_(right.data(), right.data() + right.size()),
        inner_(dense_source(View<const T>{right_.data(), right.rows(), right.cols()}, 1, false)),
        norms_(std::move(norms)) {
    left_.keep(execution);
  }

  Sums pass(const BasisStep& given, const Execution& execution) override {
    BasisStep step = given;
    if (!given.left.empty()) step.left = left_.project(given.left.view(), execution);
    step.want_norms = false;
    Sums sums = inner_->pass(step, execution);
    const Matrix small = std::exchange(sums.cross, Matrix(sums.cross.rows(), layout.rows));
    left_.combine(small.view(), sums.cross.view(), execution);
    if (given.want_norms) sums.norms = norms_;
    return sums;
  }
  void accept() override { inner_->accept(); }
  void write_basis(View<const double> basis, const std::vector<double>& scales) override {
    inner_->write_basis(basis, scales);
  }
  Matrix read_basis() override { return inner_->read_basis(); }

 private:
  static Layout with_cost(Layout layout, Index rank) {
    layout.density = std::min(1.0, rank * (1.0 / layout.rows + 1.0 / layout.cols));
    return layout;
  }

  Tiled<T> left_;
  std::vector<T> right_;
  std::shared_ptr<Source> inner_;
  std::vector<double> norms_;
};

}  // namespace

// B = QX for an orthonormal Q that spans GXX', with G random. L then fits X best on the rows of B.
std::shared_ptr<Source> compressed(Source& source, Index rank, const Execution& execution) {
  const Layout& layout = source.layout;
  BasisStep step{.rule = BasisStep::Rule::assign, .left = Random(0).matrix(rank, layout.rows, -1)};
  std::fill_n(step.left.data(), layout.rows,
              1);  // Near the strongest direction, so Q starts with it.
  step.left = source.pass(step, execution).cross;
  orthonormalize(step.left, execution);
  step.want_norms = true;
  Sums sums = source.pass(step, execution);
  source.accept();
  const Matrix left = multiply(safe_inverse(sums.gram, 100 * layout.epsilon, execution).view(),
                               sums.cross.view(), execution);
  if (layout.single())
    return std::make_shared<CompressedSource<float>>(layout, left, source.read_basis(), sums.norms,
                                                     execution);
  return std::make_shared<CompressedSource<double>>(layout, left, source.read_basis(), sums.norms,
                                                    execution);
}

}  // namespace pynmf
