// Data known by its products. The sweeps run here, between the two products of a pass.
#include <limits>

#include "data/panel_source.hpp"
#include "runtime/check.hpp"
#include "runtime/parallel.hpp"

namespace pynmf {
namespace {

template <class T>
class ProductSource final : public PanelSource<T> {
  using Pass = typename PanelSource<T>::Pass;
  using Source::layout;
  static constexpr Index width = tile_width<T>, panel_tiles = 8;

 public:
  ProductSource(Products products, Layout layout)
      : PanelSource<T>((layout.epsilon = std::numeric_limits<T>::epsilon(), layout)),
        products_(std::move(products)) {}

  std::shared_ptr<Source> in_double() override {
    if (std::is_same_v<T, double> || !products_.widens) return nullptr;
    return std::make_shared<ProductSource<double>>(products_, layout);
  }

 private:
  View<const T> product(View<const T> factor, bool transposed) const {
    const Reals result = products_.multiply(factor, transposed);
    const auto* values = std::get_if<View<const T>>(&result);
    require_that(values && values->rows == factor.rows &&
                     values->cols == (transposed ? layout.rows : layout.cols),
                 "a product with X has the wrong type or shape");
    return *values;
  }

  void visit_panels(Pass& pass) override {
    const auto& copy = kernels<PackKernels<T, T>>();
    const Index rank = pass.rank, panels = ceil_div(this->tile_count(), panel_tiles);
    const View<const T> targets = pass.left.rows ? product(pass.left, false) : View<const T>();
    const View<T> basis{basis_.reserve(rank * layout.cols), rank, layout.cols};
    const int threads = team_size(pass.execution, panels, this->flops(pass, 0));
    const Index room = (panel_tiles + 2) * rank * width;
    scratch_.reserve(threads * room);
    this->parts.begin(pass.total, false);
    parallel_for(pass.execution, panels, threads, [&](Index panel, int thread) {
      const FlushSubnormals flush;
      const Index first = panel * panel_tiles, col = first * width;
      const Index cols = std::min(panel_tiles * width, layout.cols - col),
                  count = ceil_div(cols, width);
      T* const own = &scratch_[thread * room];
      if (targets.rows) copy.pack(targets.block(0, col, rank, cols), 1, own);
      this->update(pass, first, count, own, own + panel_tiles * rank * width);
      const Tiles<T> made = this->candidate(pass, first, count);
      Sums sums = this->parts.blank();
      this->add_own_sums(made, sums);
      copy.unpack(made.data, basis.block(0, col, rank, cols));
      this->parts.add(panel, std::move(sums));
    });
    pass.total.cross = Matrix(product(basis, true));
    if (pass.step.want_norms) pass.total.norms = products_.norms;
  }

  const Products products_;
  Buffer<T> basis_, scratch_;
};

}  // namespace

std::shared_ptr<Source> product_source(Products products, const Layout& layout) {
  require_that(layout.rows > 0 && layout.cols > 0, "X must have at least one row and one column");
  require_that(products.multiply && std::ssize(products.norms) == layout.rows,
               "the products need a function, and a norm for each row");
  if (layout.single()) return std::make_shared<ProductSource<float>>(std::move(products), layout);
  return std::make_shared<ProductSource<double>>(std::move(products), layout);
}

}  // namespace pynmf
