// How a dense source cuts X into panels, and packs them.
#pragma once

#include <algorithm>

#include "linalg/tiles.hpp"
#include "pynmf/source.hpp"
#include "runtime/memory.hpp"

namespace pynmf {

// A panel is a run of tiles that fits the L2 cache. One with many rows is cut into bands.
template <class Input, class T = RealOf<Input>>
class DensePanels {
  static constexpr Index width = tile_width<T>;
  const Layout layout;

 public:
  static constexpr bool widens = !std::is_same_v<Input, T>;

  // Tiles `first` to `first + count`, and the rows of one band.
  struct Band {
    Index first, count, row, height;
  };

  // Columns of the original, from column `origin` of this source.
  struct Block {
    View<const Input> data;
    Index origin;
  };

  explicit DensePanels(const Layout& layout)
      : layout(layout),
        tiles(ceil_div(layout.cols, width)),
        band_height(layout.rows <= 512 ? layout.rows
                                       : ceil_div(layout.rows, 4 * ceil_div(layout.rows, 256)) * 4),
        count(ceil_div(tiles, std::clamp<Index>(std::min(1600 / band_height, tiles / 8), 4, 16))),
        most_tiles(ceil_div(tiles, count)) {}

  const Index tiles, band_height, count, most_tiles;

  Index first_tile(Index panel) const { return panel * tiles / count; }
  Index first_column(Index panel) const { return std::min(layout.cols, first_tile(panel) * width); }
  // The band of a panel that starts at this row.
  Band band(Index panel, Index row) const {
    return {first_tile(panel), first_tile(panel + 1) - first_tile(panel), row,
            std::min(band_height, layout.rows - row)};
  }

  // Makes room for a packed copy, which stored() then points into.
  void reserve_copy() { copy_->reserve(tiles * width * layout.rows); }
  void share_copy_of(const DensePanels& other) { copy_ = other.copy_; }

  // Some of the rows and tiles of one band of one panel, from the copy. A narrow type is widened in
  // `room`.
  Tiles<T> copied(const Band& part, T* room) const {
    const Index panel = ((part.first + 1) * count - 1) / tiles;
    const Band band = this->band(panel, part.row / band_height * band_height);
    const Input* const corner =
        stored(band) + ((part.first - band.first) * band.height + part.row - band.row) * width;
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
    return &(*copy_)[(band.first * layout.rows + band.row * band.count) * width];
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
    if constexpr (widens) {  // The copy keeps the type of the input.
      if (!packed) gather(block, band, tiles);
      pack({tiles, 1, size}, T(layout.scale), room);
      return {room, band.height, band.count};
    } else {
      if (!packed) pack(columns(block, band), T(layout.scale), tiles);
      return {tiles, band.height, band.count};
    }
  }

 private:
  View<const Input> columns(const Block& block, const Band& band) const {
    const Index first = band.first * width;
    return block.data.block(band.row, first - block.origin, band.height,
                            std::min(band.count * width, layout.cols - first));
  }

  // Copies a band into tiles as it is.
  void gather(const Block& block, const Band& band, Input* out) const {
    const View<const Input> x = columns(block, band);
    for (Index first = 0; first < x.cols; first += width) {
      const Index cols = std::min(width, x.cols - first);
      for (Index i = 0; i < x.rows; ++i, out += width) {
        if (x.col_stride == 1 && cols == width) {
          std::copy_n(&x(i, first), width, out);
        } else {
          for (Index j = 0; j < cols; ++j) out[j] = x(i, first + j);
          std::fill(out + cols, out + width, 0);
        }
      }
    }
  }

  std::shared_ptr<Buffer<Input>> copy_ = std::make_shared<Buffer<Input>>();
};

}  // namespace pynmf
