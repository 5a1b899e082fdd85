// Dense data: packed once, or packed again in each pass when it exceeds the memory budget.
#include <algorithm>
#include <limits>
#include <numeric>

#include "data/dense_panels.hpp"
#include "data/entries.hpp"
#include "data/panel_source.hpp"
#include "linalg/dense.hpp"
#include "runtime/check.hpp"
#include "runtime/parallel.hpp"

namespace pynmf {
namespace {

template <class Input, class T = RealOf<Input>>
class DenseSource final : public PanelSource<T> {
  using Pass = typename PanelSource<T>::Pass;
  using Source::layout;
  static constexpr Index width = tile_width<T>;
  using Block = typename DensePanels<Input, T>::Block;

 public:
  // `data` has no memory if there is a reader. `memory` is kept for the source's lifetime.
  DenseSource(View<const Input> data, Reader reader, double scale, bool transposed, Index budget,
              double density, std::shared_ptr<void> memory = {})
      : PanelSource<T>(
            {data.rows, data.cols, scale, density, std::numeric_limits<T>::epsilon(), transposed}),
        data_(data),
        reader_(std::move(reader)),
        memory_(std::move(memory)),
        budget_(budget),
        panels_(layout) {
    const Index tiles = panels_.tiles;
    // A long matrix of a few columns would be mostly padding.
    const double bytes = double(tiles) * width * layout.rows * sizeof(Input);
    const bool wasteful = !reader_ && bytes > 16e6 && 3 * tiles * width > 4 * layout.cols;
    keeps_copy_ = bytes <= 0.75 * budget && !wasteful;
  }

  std::shared_ptr<Source> sample(const Sample& sample, const Execution& execution) override {
    const Index cols = this->sampled_layout(sample).cols;
    Copy copy;
    const View<T> out = allocate_like<T>(data_.block(0, 0, layout.rows, cols), copy);
    const Index group =
        reader_ ? std::max<Index>(1, block_bytes() / (layout.rows * sizeof(Input))) : cols;
    for (Index first = 0; first < cols; first += group) {
      const Index count = std::min(group, cols - first);
      const Index* const columns = &sample.columns[first];
      const View<const Input> x = reader_ ? read({columns, size_t(count)}) : data_;
      const auto entry = [&, read = bool(reader_), scale = layout.scale](Index i, Index j) {
        out(i, first + j) = T(scale * x(i, read ? j : columns[j])) * T(sample.scales[first + j]);
      };
      const bool by_rows = out.col_stride == 1;
      const Index outer = by_rows ? layout.rows : count, inner = by_rows ? count : layout.rows;
      for_each_range(execution, outer, 60.0 * inner, [&](Index begin, Index end) {
        for (Index a = begin; a < end; ++a)
          for (Index b = 0; b < inner; ++b) by_rows ? entry(a, b) : entry(b, a);
      });
    }
    return std::make_shared<DenseSource<T>>(out, nullptr, 1, layout.transposed, budget_ / 4,
                                            layout.density, copy.memory);
  }

  std::shared_ptr<Source> twin(const Execution& execution) override {
    if (reader_) return nullptr;
    if (keeps_copy_ && !copied_)
      this->pass({.rule = BasisStep::Rule::assign, .left = Matrix(1, layout.rows)}, execution);
    auto other = std::make_shared<DenseSource>(data_, nullptr, layout.scale, layout.transposed,
                                               budget_, layout.density, memory_);
    other->panels_.share_copy_of(panels_), other->copied_ = copied_;
    return other;
  }

  std::shared_ptr<Source> in_double() override {
    if (std::is_same_v<T, double>) return nullptr;
    return std::make_shared<DenseSource<Input, double>>(
        data_, reader_, layout.scale, layout.transposed, budget_, layout.density, memory_);
  }

 private:
  // How much to ask the reader for at once.
  Index block_bytes() const { return std::min<Index>(budget_ / 8, 64 << 20); }

  void visit_panels(Pass& pass) override {
    if (copied_ && !pass.step.want_norms && !pass.step.want_totals) {
      const Index tasks = std::max(this->tile_count(), layout.rows / 8);
      const int threads = team_size(pass.execution, tasks, this->flops(pass, 1));
      if (panels_.count < 2 * threads && panels_.count % threads > 0)
        return visit_in_two_steps(pass, threads);
    }
    this->parts.begin(pass.total, true);
    if (keeps_copy_) panels_.reserve_copy();
    const bool reads = reader_ && !copied_;
    const Index panel_bytes = panels_.most_tiles * width * layout.rows * Index(sizeof(Input));
    const Index group = reads ? std::max<Index>(1, block_bytes() / panel_bytes) : panels_.count;
    for (Index begin = 0; begin < panels_.count; begin += group) {
      const Index count = std::min(group, panels_.count - begin);
      const Block block = reads ? read_panels(begin, begin + count) : Block{data_, 0};
      const int threads =
          team_size(pass.execution, count, this->flops(pass, 1) * count / panels_.count);
      if (Index(scratch_.size()) < threads) scratch_.resize(threads);
      parallel_for(pass.execution, count, threads, [&](Index task, int thread) {
        visit_panel(pass, block, begin + task, thread, threads);
      });
    }
    copied_ = keeps_copy_;
  }

  View<const Input> read(std::span<const Index> columns) const {
    const Data block = reader_(columns);
    const auto* data = std::get_if<View<const Input>>(&block);
    require_that(data && data->rows == layout.rows && data->cols == Index(columns.size()),
                 "the reader returned the wrong type or shape");
    return *data;
  }

  Block read_panels(Index begin, Index end) const {
    std::vector<Index> columns(panels_.first_column(end) - panels_.first_column(begin));
    std::iota(columns.begin(), columns.end(), panels_.first_column(begin));
    return {read(columns), columns[0]};
  }

  void visit_panel(Pass& pass, const Block& block, Index panel, int thread, int threads) {
    const FlushSubnormals flush;
    const auto& products = kernels<TileKernels<T>>();
    const Index first = panels_.first_tile(panel), count = panels_.band(panel, 0).count;
    const Index size = pass.rank * width,
                band_size = panels_.most_tiles * panels_.band_height * width;
    // Without a copy, a panel of modest size is still packed only once in a pass.
    const Index panel_size = panels_.most_tiles * width * layout.rows;
    const bool holds =
        !keeps_copy_ && panel_size * Index(sizeof(T)) <= std::min<Index>(budget_ / 64, 16 << 20);
    T* const targets = scratch_[thread].reserve((panels_.most_tiles + 2) * size + 2 * band_size +
                                                holds * panel_size);
    T *const work = targets + panels_.most_tiles * size, *const room = work + 2 * size;
    Input* const home = keeps_copy_ ? panels_.stored({first, count, 0, 0})
                        : holds     ? reinterpret_cast<Input*>(room + 2 * band_size)
                                    : nullptr;
    Sums sums = this->parts.blank();

    Tiles<T> x{};
    for (Index row = 0; row < layout.rows; row += panels_.band_height) {
      if (thread == 0 && row > 0) pass.execution.poll();
      x = panels_.fetch(block, panels_.band(panel, row), room, home, copied_);
      for (Index tile = 0; tile < count; ++tile) {
        products.multiply(pass.left.block(0, row, pass.left.rows, x.rows), x.tile(tile),
                          targets + tile * size, row > 0);
      }
      if (pass.step.want_norms) products.add_squared_norms(x, &sums.norms[row]);
    }

    this->update(pass, first, count, targets, work);
    const Tiles<T> basis = this->candidate(pass, first, count);
    this->add_own_sums(basis, sums);

    // Backwards, since the last band is still at hand.
    for (Index row = layout.rows - x.rows; row >= 0; row -= panels_.band_height) {
      if (row + panels_.band_height < layout.rows)
        x = panels_.fetch(block, panels_.band(panel, row), room, home, home != nullptr);
      Prefetch next;
      if (copied_ && row > 0)
        next = panels_.stored_bytes(panels_.band(panel, row - panels_.band_height));
      else if (const Index later = panel + threads; copied_ && later < panels_.count)
        next = panels_.stored_bytes(panels_.band(later, 0));
      products.dot(basis, x, sums.cross.view().block(0, row, pass.rank, x.rows), false, next);
    }
    this->parts.add(panel, std::move(sums));
  }

  // For too few panels to go round. The threads share the tiles of H, and then the entries of the
  // sums. Each entry has the same terms in the same order as above.
  void visit_in_two_steps(Pass& pass, int threads) {
    const auto& products = kernels<TileKernels<T>>();
    const Index size = pass.rank * width, tiles = this->tile_count();
    if (Index(scratch_.size()) < threads) scratch_.resize(threads);
    const auto room_of = [&](int thread) {
      return scratch_[thread].reserve(3 * size + panels_.widens * panels_.most_tiles *
                                                     panels_.band_height * width);
    };
    parallel_for(pass.execution, tiles, threads, [&](Index tile, int thread) {
      const FlushSubnormals flush;
      T* const target = room_of(thread);
      for (Index row = 0; row < layout.rows; row += panels_.band_height) {
        const Index height = std::min(panels_.band_height, layout.rows - row);
        products.multiply(pass.left.block(0, row, pass.left.rows, height),
                          panels_.copied({tile, 1, row, height}, target + 3 * size).data, target,
                          row > 0);
      }
      this->update(pass, tile, 1, target, target + size);
    });

    constexpr Index gram_height = 12;
    const Index height = std::clamp<Index>(layout.rows / (8 * threads), 2, 16) * 4;
    const Index per_band = ceil_div(panels_.band_height, height),
                gram_tasks = ceil_div(pass.rank, gram_height);
    const Index tasks = gram_tasks + ceil_div(layout.rows, panels_.band_height) * per_band;
    parallel_for(pass.execution, tasks, threads, [&](Index task, int thread) {
      const FlushSubnormals flush;
      const Index k = (gram_tasks - 1 - task) * gram_height;  // The longest rows go first.
      const Index top = (task - gram_tasks) / per_band * panels_.band_height;
      const Index row = top + (task - gram_tasks) % per_band * height;
      const Index rows = std::min({row + height, top + panels_.band_height, layout.rows}) - row;
      for (Index panel = 0; panel < panels_.count; ++panel) {
        const Index first = panels_.first_tile(panel), count = panels_.band(panel, 0).count;
        const Tiles<T> basis = this->candidate(pass, first, count);
        if (task < gram_tasks)
          add_gram_rows(basis, k, std::min(gram_height, pass.rank - k), pass.total.gram);
        else if (rows > 0)
          products.dot(basis, panels_.copied({first, count, row, rows}, room_of(thread)),
                       pass.total.cross.view().block(0, row, pass.rank, rows), false, {});
      }
    });
  }

  View<const Input> data_;
  Reader reader_;
  std::shared_ptr<void> memory_;
  Index budget_;
  DensePanels<Input, T> panels_;
  bool keeps_copy_, copied_ = false;
  std::vector<Buffer<T>> scratch_;
};

std::shared_ptr<Source> make_source(const Data& data, const Reader& reader, double scale,
                                    bool transposed, Index budget, double density) {
  return std::visit(
      [&]<class Input>(View<const Input> x) -> std::shared_ptr<Source> {
        require_that(x.rows > 0 && x.cols > 0, "X must have at least one row and one column");
        require_that(density > 0 && scale > 0, "the scale and the density must be positive");
        if (transposed && !reader) x = x.transposed();
        return std::make_shared<DenseSource<Input>>(x, reader, scale, transposed, budget, density);
      },
      data);
}

}  // namespace

std::shared_ptr<Source> dense_source(const Data& data, double scale, bool transpose, Index budget,
                                     double density) {
  return make_source(data, nullptr, scale, transpose, budget, density);
}

std::shared_ptr<Source> streamed_source(Reader reader, const Data& like, double scale,
                                        bool transposed, Index budget, double density) {
  return make_source(like, reader, scale, transposed, budget, density);
}

}  // namespace pynmf
