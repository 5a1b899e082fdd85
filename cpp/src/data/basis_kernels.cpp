#include "data/basis_kernels.hpp"

#include "fit/update_rules.hpp"
#include "runtime/simd.hpp"

namespace pynmf::PYNMF_ISA {
namespace {

// Calls body(k, offset) for each vector of rows first to last.
template <class T, class Body>
PYNMF_INLINE void for_each_vector(Index first, Index last, const Body& body) {
  for (Index k = first; k < last; ++k) {
    PYNMF_UNROLL for (Index j = 0; j < tile_width<T>; j += lanes<T>) body(k, k * tile_width<T> + j);
  }
}

template <class T>
const TileKernels<T>& products() {
  return TileKernels<T>::template compiled<this_isa>();
}

template <class T>
void keep(const TileStep<T>& step, const TileSet<T>& tiles) {
  for_each_vector<T>(0, step.rank, [=](Index k, Index at) {
    store(tiles.candidate + at, step.rescale[k] * load(tiles.accepted + at));
  });
}

template <class T>
void assign(const TileStep<T>& step, const TileSet<T>& tiles) {
  __builtin_memcpy(tiles.candidate, tiles.target, step.rank * tile_width<T> * sizeof(T));
}

template <class T>
void begin(const TileStep<T>& step, const TileSet<T>& tiles) {
  for_each_vector<T>(0, step.rank, [=](Index k, Index at) {
    const Vec<T> h = step.rescale[k] * load(tiles.accepted + at);
    store(tiles.candidate + at, h);
    store(tiles.target + at, load(tiles.target + at) + step.pull[k] * h - step.offset[k]);
  });
}

// In a Douglas-Rachford step, the candidate's positive part is the bounded answer.
template <class T>
void lift(const TileStep<T>& step, const TileSet<T>& tiles) {
  T *const gap = tiles.work, *const change = tiles.work + step.rank * tile_width<T>;
  for_each_vector<T>(0, step.rank, [=](Index k, Index at) {
    const Vec<T> unbounded = load(tiles.target + at) - step.offset[k];
    store(tiles.target + at, unbounded), store(tiles.candidate + at, unbounded);
    store(gap + at, max(unbounded, -unbounded) - unbounded);
  });
  for (int n = 0; n < step.splits; ++n) {
    products<T>().multiply(step.resolvent, gap, change, false);
    for_each_vector<T>(0, step.rank, [=](Index, Index at) {
      const Vec<T> unbounded = load(tiles.target + at), last = load(tiles.candidate + at);
      const Vec<T> h = last + T(relaxation) * (unbounded + load(change + at) - max(last, Vec<T>{}));
      store(tiles.candidate + at, h), store(gap + at, max(h, -h) - unbounded);
    });
  }
  products<T>().multiply(step.mix, tiles.target, change, false);
  for_each_vector<T>(0, step.rank, [=](Index, Index at) {
    store(tiles.target + at, load(tiles.target + at) - load(change + at));
    store(tiles.candidate + at, max(load(tiles.candidate + at), Vec<T>{}));
  });
  products<T>().sweep(step.mix, tiles.target, tiles.candidate, step.sweeps, 0);
}

template <class T>
void descend(const TileStep<T>& step, const TileSet<T>& tiles) {
  begin(step, tiles);
  for_each_vector<T>(0, step.rank, [=](Index k, Index at) {
    const Vec<T> h = load(tiles.candidate + at);
    if (step.momentum > 0 && k >= step.frozen) {
      const Vec<T> previous = step.rescale[k] * load(tiles.plain + at);
      store(tiles.candidate + at, extrapolated(h, previous, splat(step.momentum)));
    }
    store(tiles.plain + at, h);
  });
  products<T>().sweep(step.mix, tiles.target, tiles.candidate, step.sweeps, 0);
}

template <class T>
void multiply(const TileStep<T>& step, const TileSet<T>& tiles) {
  T *const gradient = tiles.target, *const product = tiles.work;
  T* const raised = tiles.work + step.rank * tile_width<T>;
  begin(step, tiles);
  products<T>().multiply(step.mix, tiles.candidate, product, false);
  Vec<T> rise{};
  for_each_vector<T>(0, step.rank, [=, &rise](Index k, Index at) {
    const Vec<T> h = load(tiles.candidate + at);
    const Vec<T> slope =
        k < step.frozen ? Vec<T>{} : 2 * (load(product + at) - load(tiles.target + at));
    const Vec<T> high = lifted(h, slope, splat(step.sigma));
    store(gradient + at, slope);
    store(raised + at, high);
    rise = max(rise, high - h);
  });
  bool any_lifted = false;
  for (int lane = 0; lane < lanes<T>; ++lane) any_lifted |= rise[lane] > 0;
  if (any_lifted) products<T>().multiply(step.mix, raised, product, false);
  for_each_vector<T>(step.frozen, step.rank, [=](Index k, Index at) {
    store(tiles.candidate + at,
          multiplied(load(tiles.candidate + at), load(raised + at), load(gradient + at),
                     load(product + at) + step.offset[k], splat(step.delta)));
  });
}

template <class T>
T maximum(const T* values, Index size, Index& nonzeros) {
  // As unsigned integers, valid values keep their order and the others come after them. Adding
  // zero clears the sign of -0.
  using Bits = std::conditional_t<sizeof(T) == 4, std::uint32_t, std::uint64_t>;
  Bits top = 0, count = 0;
  for (Index i = 0; i < size; ++i) {
    const Bits bits = __builtin_bit_cast(Bits, values[i] + T(0));
    top = max(top, bits);
    count += bits != 0;
  }
  nonzeros += count;
  return top < __builtin_bit_cast(Bits, T(__builtin_inf())) ? __builtin_bit_cast(T, top)
                                                            : T(__builtin_nan(""));
}

}  // namespace
}  // namespace pynmf::PYNMF_ISA

namespace pynmf {

template <class T>
template <Isa>
const BasisKernels<T>& BasisKernels<T>::compiled() {
  namespace isa = PYNMF_ISA;
  static constexpr BasisKernels table{isa::keep<T>,    isa::assign<T>,   isa::lift<T>,
                                      isa::descend<T>, isa::multiply<T>, isa::maximum<T>};
  return table;
}

template const BasisKernels<float>& BasisKernels<float>::compiled<Isa::PYNMF_ISA>();
template const BasisKernels<double>& BasisKernels<double>::compiled<Isa::PYNMF_ISA>();

}  // namespace pynmf
