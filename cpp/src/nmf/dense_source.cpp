// Dense data: packed once, or packed again in each pass when it exceeds the memory budget.
#include <algorithm>
#include <limits>

#include "linalg/dense.hpp"
#include "nmf/panel_source.hpp"
#include "runtime/check.hpp"
#include "runtime/parallel.hpp"

namespace pynmf {
namespace {

// A panel is a run of tiles that fits the L2 cache. One with many rows is cut into bands.
template <class Input, class T = RealOf<Input>>
class DenseSource final : public PanelSource<T> {
  using Pass = typename PanelSource<T>::Pass;
  using Source::layout;
  static constexpr Index width = tile_width<T>;
  static constexpr bool widens = !std::is_same_v<Input, T>;

 public:
  // Holds every stride-th column of `data`, which has no memory if there is a reader.
  DenseSource(View<const Input> data, Reader reader, Index stride, double scale, bool transposed,
              Index budget, double density)
      : PanelSource<T>({data.rows, data.cols / stride, scale, density,
                        std::numeric_limits<T>::epsilon(), transposed}),
        data_(data),
        reader_(std::move(reader)),
        stride_(stride),
        budget_(budget) {
    require_that(layout.rows > 0 && layout.cols > 0, "X must have at least one row and one column");
    require_that(density > 0 && scale > 0, "the scale and the density must be positive");
    const Index tiles = this->tile_count();
    band_height_ = layout.rows <= 512 ? layout.rows
                                      : ceil_div(layout.rows, 4 * ceil_div(layout.rows, 256)) * 4;
    panels_ = ceil_div(tiles, std::clamp<Index>(std::min(1600 / band_height_, tiles / 8), 4, 16));
    panel_tiles_ = ceil_div(tiles, panels_);
    // A long matrix of a few columns would be mostly padding.
    const double bytes = double(tiles) * width * layout.rows * sizeof(Input);
    const bool wasteful = !reader_ && bytes > 16e6 && 3 * tiles * width > 4 * layout.cols;
    keeps_copy_ = bytes <= 0.75 * budget && !wasteful;
  }

  std::shared_ptr<Source> sample(Index stride) override {
    require_that(stride > 0 && stride_ == 1, "the source cannot be sampled at this stride");
    return std::make_shared<DenseSource>(data_, reader_, stride, layout.scale, layout.transposed,
                                         budget_, layout.density);
  }

 private:
  // Tiles `first` to `first + count`, and the rows of one band.
  struct Band {
    Index first, count, row, height;
  };

  // Columns of the original, from column `origin` of this source, every `stride` or so.
  struct Block {
    View<const Input> data;
    Index origin, stride;
  };

  Index first_tile(Index panel) const { return panel * this->tile_count() / panels_; }
  Index first_column(Index panel) const { return std::min(layout.cols, first_tile(panel) * width); }

  void visit_panels(Pass& pass) override {
    if (copied_ && !pass.step.want_norms && !pass.step.want_totals) {
      const Index tasks = std::max(this->tile_count(), layout.rows / 8);
      const int threads = team_size(pass.execution, tasks, this->flops(pass, 1));
      if (panels_ < 2 * threads && panels_ % threads > 0) return visit_in_two_steps(pass, threads);
    }
    this->parts.begin(pass.total, true);
    if (keeps_copy_) copy_.reserve(this->tile_count() * width * layout.rows);
    const bool reads = reader_ && !copied_;
    const Index block_bytes = std::min<Index>(budget_ / 8, 64 << 20);
    const Index panel_bytes = panel_tiles_ * width * layout.rows * Index(sizeof(Input));
    const Index group = reads ? std::max<Index>(1, block_bytes / panel_bytes) : panels_;
    for (Index begin = 0; begin < panels_; begin += group) {
      const Index count = std::min(group, panels_ - begin);
      const Block block = reads ? read(begin, begin + count) : Block{data_, 0, stride_};
      const int threads = team_size(pass.execution, count, this->flops(pass, 1) * count / panels_);
      if (Index(scratch_.size()) < threads) scratch_.resize(threads);
      parallel_for(pass.execution, count, threads, [&](Index task, int thread) {
        visit_panel(pass, block, begin + task, thread, threads);
      });
    }
    copied_ = keeps_copy_;
  }

  Block read(Index begin, Index end) const {
    std::vector<Index> columns;
    for (Index j = first_column(begin); j < first_column(end); ++j)
      columns.push_back(sampled_column(j, stride_));
    const Data block = reader_(columns);
    const auto* data = std::get_if<View<const Input>>(&block);
    require_that(data && data->rows == layout.rows && data->cols == Index(columns.size()),
                 "the reader returned the wrong type or shape");
    return {*data, first_column(begin), 1};
  }

  void visit_panel(Pass& pass, const Block& block, Index panel, int thread, int threads) {
    const FlushSubnormals flush;
    const auto& products = kernels<TileKernels<T>>();
    const Index first = first_tile(panel), count = first_tile(panel + 1) - first;
    const Index size = pass.rank * width, band_size = panel_tiles_ * band_height_ * width;
    // Without a copy, a panel of modest size is still packed only once in a pass.
    const Index panel_size = panel_tiles_ * width * layout.rows;
    const bool holds =
        !keeps_copy_ && panel_size * Index(sizeof(T)) <= std::min<Index>(budget_ / 64, 16 << 20);
    T* const targets =
        scratch_[thread].reserve((panel_tiles_ + 2) * size + 2 * band_size + holds * panel_size);
    T *const work = targets + panel_tiles_ * size, *const room = work + 2 * size;
    Input* const home = keeps_copy_ ? stored({first, count, 0, 0})
                        : holds     ? reinterpret_cast<Input*>(room + 2 * band_size)
                                    : nullptr;
    Sums sums = this->parts.blank();

    Tiles<T> x{};
    for (Index row = 0; row < layout.rows; row += band_height_) {
      if (thread == 0 && row > 0) pass.execution.poll();
      x = fetch(block, {first, count, row, std::min(band_height_, layout.rows - row)}, room, home,
                copied_);
      for (Index tile = 0; tile < count; ++tile) {
        products.multiply(pass.left.block(0, row, pass.left.rows, x.rows),
                          x.data + tile * x.rows * width, targets + tile * size, row > 0);
      }
      if (pass.step.want_norms) products.add_squared_norms(x, &sums.norms[row]);
    }

    this->update(pass, first, count, targets, work);
    const Tiles<T> basis = this->candidate(pass, first, count);
    this->add_own_sums(basis, sums);

    // Backwards, since the last band is still at hand.
    for (Index row = layout.rows - x.rows; row >= 0; row -= band_height_) {
      if (row + band_height_ < layout.rows)
        x = fetch(block, {first, count, row, band_height_}, room, home, home != nullptr);
      Prefetch next;
      if (copied_ && row > 0)
        next = stored_bytes({first, count, row - band_height_, band_height_});
      else if (const Index later = panel + threads; copied_ && later < panels_)
        next = stored_bytes(
            {first_tile(later), first_tile(later + 1) - first_tile(later), 0, band_height_});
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
      return scratch_[thread].reserve(3 * size + widens * panel_tiles_ * band_height_ * width);
    };
    parallel_for(pass.execution, tiles, threads, [&](Index tile, int thread) {
      const FlushSubnormals flush;
      T* const target = room_of(thread);
      for (Index row = 0; row < layout.rows; row += band_height_) {
        const Index height = std::min(band_height_, layout.rows - row);
        products.multiply(pass.left.block(0, row, pass.left.rows, height),
                          copied({tile, 1, row, height}, target + 3 * size).data, target, row > 0);
      }
      this->update(pass, tile, 1, target, target + size);
    });

    constexpr Index gram_height = 12;
    const Index height = std::clamp<Index>(layout.rows / (8 * threads), 2, 16) * 4;
    const Index per_band = ceil_div(band_height_, height),
                gram_tasks = ceil_div(pass.rank, gram_height);
    const Index tasks = gram_tasks + ceil_div(layout.rows, band_height_) * per_band;
    parallel_for(pass.execution, tasks, threads, [&](Index task, int thread) {
      const FlushSubnormals flush;
      const Index k = (gram_tasks - 1 - task) * gram_height;  // The longest rows go first.
      const Index top = (task - gram_tasks) / per_band * band_height_;
      const Index row = top + (task - gram_tasks) % per_band * height;
      const Index rows = std::min({row + height, top + band_height_, layout.rows}) - row;
      for (Index panel = 0; panel < panels_; ++panel) {
        const Index first = first_tile(panel), count = first_tile(panel + 1) - first;
        const Tiles<T> basis = this->candidate(pass, first, count);
        if (task < gram_tasks)
          add_gram_rows(basis, k, std::min(gram_height, pass.rank - k), pass.total.gram);
        else if (rows > 0)
          products.dot(basis, copied({first, count, row, rows}, room_of(thread)),
                       pass.total.cross.view().block(0, row, pass.rank, rows), false, {});
      }
    });
  }

  // Some of the rows and tiles of one band of one panel, from the copy. Bytes are widened in
  // `room`.
  Tiles<T> copied(const Band& part, T* room) const {
    const Index panel = ((part.first + 1) * panels_ - 1) / this->tile_count();
    const Index first = first_tile(panel), top = part.row / band_height_ * band_height_;
    const Band band{first, first_tile(panel + 1) - first, top,
                    std::min(band_height_, layout.rows - top)};
    const Input* const corner =
        stored(band) + ((part.first - first) * band.height + part.row - top) * width;
    if constexpr (widens) {
      const Index size = part.height * width;
      for (Index tile = 0; tile < part.count; ++tile)
        kernels<PackKernels<Input, T>>().pack({corner + tile * band.height * width, 1, size},
                                              T(layout.scale), room + tile * size);
      return {room, part.height, part.count};
    } else {
      return {corner, part.height, part.count, band.height};
    }
  }

  Input* stored(const Band& band) const {
    return &copy_[(band.first * layout.rows + band.row * band.count) * width];
  }

  Prefetch stored_bytes(const Band& band) const {
    return {stored(band), band.count * band.height * width * Index(sizeof(Input))};
  }

  // The scaled tiles of a band. `room` holds two bands. The packed panel is kept at `home`, if
  // there is one, and `packed` says that the band is already there.
  Tiles<T> fetch(const Block& block, const Band& band, T* room, Input* home, bool packed) const {
    const auto pack = kernels<PackKernels<Input, T>>().pack;
    const Index size = band.count * band.height * width;
    Input* const spare = reinterpret_cast<Input*>(room + size);
    Input* const tiles = home ? home + band.row * band.count * width : spare;
    if constexpr (widens) {  // The copy stays in bytes.
      if (!packed) gather(block, band, tiles);
      pack({tiles, 1, size}, T(layout.scale), room);
      return {room, band.height, band.count};
    } else {
      if (!packed && block.stride == 1) {
        pack(columns(block, band), T(layout.scale), tiles);
      } else if (!packed) {
        gather(block, band, room);
        pack({room, band.count * band.height, width}, T(layout.scale), tiles);
      }
      return {tiles, band.height, band.count};
    }
  }

  View<const Input> columns(const Block& block, const Band& band) const {
    const Index first = band.first * width;
    return block.data.block(band.row, first - block.origin, band.height,
                            std::min(band.count * width, layout.cols - first));
  }

  // Copies a band into tiles as it is.
  void gather(const Block& block, const Band& band, Input* out) const {
    const bool adjacent = block.stride == 1 && block.data.col_stride == 1;
    for (Index first = band.first * width; first < (band.first + band.count) * width;
         first += width) {
      const Index cols = std::min(width, layout.cols - first);
      Index offsets[width] = {};
      for (Index j = 0; j < cols; ++j)
        offsets[j] = sampled_column(first + j - block.origin, block.stride) * block.data.col_stride;
      for (Index i = band.row; i < band.row + band.height; ++i, out += width) {
        const Input* const row = &block.data(i, 0);
        if (adjacent && cols == width) {
          std::copy_n(row + offsets[0], width, out);
        } else {
          for (Index j = 0; j < cols; ++j) out[j] = row[offsets[j]];
          std::fill(out + cols, out + width, 0);
        }
      }
    }
  }

  View<const Input> data_;
  Reader reader_;
  Index stride_, budget_;
  Index band_height_, panels_, panel_tiles_;
  bool keeps_copy_, copied_ = false;
  Buffer<Input> copy_;
  std::vector<Buffer<T>> scratch_;
};

std::shared_ptr<Source> make_source(const Data& data, const Reader& reader, double scale,
                                    bool transposed, Index budget, double density) {
  return std::visit(
      [&]<class Input>(View<const Input> x) -> std::shared_ptr<Source> {
        if (transposed && !reader) x = x.transposed();
        return std::make_shared<DenseSource<Input>>(x, reader, 1, scale, transposed, budget,
                                                    density);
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
