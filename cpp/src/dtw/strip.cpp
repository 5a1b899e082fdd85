// The DTW recurrence.
#include "dtw/local_costs.hpp"

#define EACH_REGISTER(r) _Pragma("GCC unroll 8") for (int r = R - 1; r >= 0; --r)

namespace pynmf::PYNMF_ISA::warp {
namespace {

enum class Rule {
  plain,     // symmetric1 without a penalty.
  weighted,  // Symmetric steps, with any penalty.
  skipping,  // Asymmetric steps.
};

// Squared differences of scalars, computed inside the recurrence.
template <class Layout>
struct ScalarCosts {
  using T = typename Layout::T;
  static constexpr int R = Layout::R;
  Problem<T> problem;
  Index row;
  Vec<T> a[R], b[R];

  PYNMF_INLINE ScalarCosts(const Problem<T>& p, const Strip<T>& strip)
      : problem(p), row(strip.row) {
    problem.dims = 1;
    EACH_REGISTER(r) {
      a[r] = Layout::rows(p.a + row, r);
      b[r] = load(Layout::columns(problem, strip.begin - 1 - row - r));
    }
  }
  PYNMF_INLINE void seek(Index time) {
    EACH_REGISTER(r) b[r] = r ? b[r - 1] : load(Layout::columns(problem, time - row));
  }
  PYNMF_INLINE Vec<T> term(int r) const { return a[r] - b[r]; }
  PYNMF_INLINE static Vec<T> add(Vec<T> sum, Vec<T> term) { return sum + term * term; }
};

template <class Layout>
struct TileCosts {
  using T = typename Layout::T;
  static constexpr int R = Layout::R, L = Layout::L;
  const T* tile;
  Index tile_time;  // When register 0 meets the tile's first column.
  const T* now = nullptr;

  PYNMF_INLINE void seek(Index time) { now = tile + (time - tile_time) * R * L; }
  PYNMF_INLINE Vec<T> term(int r) const { return load(now + (r - r * R) * L); }
  PYNMF_INLINE static Vec<T> add(Vec<T> sum, Vec<T> term) { return sum + term; }
};

template <class Layout, Rule rule, bool record>
class Recurrence {
  using T = typename Layout::T;
  using V = Vec<T>;
  using Word = MoveWord<T>;
  static constexpr int R = Layout::R, L = Layout::L;
  static constexpr std::size_t moves_per_word = 4 * sizeof(T) / R;

 public:
  PYNMF_INLINE Recurrence(const Problem<T>& p, const Strip<T>& strip) : strip_(strip) {
    top_penalty_ = penalty_ = splat(p.penalty);
    top_weight_ = weight_ = splat<T>(p.steps == DtwSteps::symmetric2 ? 2 : 1);
    EACH_REGISTER(r) {
      const auto initial = [&](int part) {
        return strip.state_in ? load(strip.state_in + (part * R + r) * L) : splat(infinity<T>);
      };
      value_[r] = initial(0);
      diagonal_[r] = initial(1);
      if constexpr (rule == Rule::skipping) skipped_[r] = initial(2);
    }
    if (strip.row > 0) return;
    // A path starts with a diagonal step from a zero above row 0, which counts its cell once.
    V offsets;
    for (int lane = 0; lane < L; ++lane) offsets[lane] = Layout::offset(lane);
    top_weight_ = offsets == 0 ? splat<T>(1) : weight_;
    if constexpr (rule == Rule::skipping)
      top_penalty_ = offsets == 0 ? splat(infinity<T>) : penalty_;
    if (!strip.state_in) diagonal_[0] = offsets == 0 ? V{} : splat(infinity<T>);
  }

  template <class Costs>
  PYNMF_INLINE void run(Costs& costs, Index time, const Index end) {
    while (time < end) {
      if (time >= strip_.free_begin && time < strip_.free_end) {
        const Index stop = min(end, strip_.free_end);
        for (; time < stop; ++time) step<false>(costs, time);
      } else {
        const Index stop = time < strip_.free_begin ? min(end, strip_.free_begin) : end;
        since_first_ = splat(T(time - strip_.first_time));
        since_last_ = splat(T(time - strip_.last_time));
        for (; time < stop; ++time) step<true>(costs, time);
      }
    }
  }

  PYNMF_INLINE void finish() {
    if constexpr (record) {
      const std::size_t last = strip_.end - 1;
      store(move_word(last), moves_ << 2 * R * int(moves_per_word - 1 - last % moves_per_word));
    }
    if (!strip_.state_out) return;
    EACH_REGISTER(r) {
      store(strip_.state_out + r * L, value_[r]);
      store(strip_.state_out + (R + r) * L, diagonal_[r]);
      if constexpr (rule == Rule::skipping) store(strip_.state_out + (2 * R + r) * L, skipped_[r]);
    }
  }

 private:
  PYNMF_INLINE Word* move_word(std::size_t time) const {
    return strip_.moves + (time / moves_per_word - std::size_t(strip_.begin) / moves_per_word) * L;
  }

  template <bool guarded, class Costs>
  PYNMF_INLINE void step(Costs& costs, Index time) {
    const V top = Layout::exchange(value_[R - 1], strip_.edge, time - strip_.begin);
    costs.seek(time);
    if constexpr (record) moves_ <<= 2 * R;
    EACH_REGISTER(r) {
      V term = costs.term(r);
      if constexpr (guarded) {
        term = load(strip_.band + r * L) <= since_first_ ? term : splat(infinity<T>);
        term = load(strip_.band + (R + r) * L) >= since_last_ ? term : splat(infinity<T>);
      }
      const V above = r ? value_[r - 1] : top;
      const V beside = rule == Rule::skipping ? skipped_[r] : value_[r];
      V straight = diagonal_[r], bent = min(beside, above);
      if constexpr (rule == Rule::plain) {
        value_[r] = Costs::add(min(bent, straight), term);
      } else {
        straight += (r ? weight_ : top_weight_) * term;
        bent += term + (r ? penalty_ : top_penalty_);
        value_[r] = min(bent, straight);
      }
      if constexpr (record) {
        moves_ = bent < straight ? moves_ | Word(not_diagonal << 2 * r) : moves_;
        moves_ = beside < above ? moves_ | Word(not_above << 2 * r) : moves_;
      }
      if constexpr (rule == Rule::skipping) skipped_[r] = diagonal_[r];
      diagonal_[r] = above;
    }
    if constexpr (record) store(move_word(time), moves_);
    if constexpr (guarded) {
      since_first_ += 1;
      since_last_ += 1;
      if (strip_.tap) {
        EACH_REGISTER(r) {
          if (r == strip_.tap_register) store(strip_.tap + (time - strip_.begin) * L, value_[r]);
        }
      }
    }
  }

  const Strip<T> strip_;
  // For the cell (i, j) that comes next: the totals at (i, j-1), (i-1, j-1) and (i-1, j-2).
  V value_[R], diagonal_[R], skipped_[R];
  V penalty_, weight_;
  V top_penalty_, top_weight_;  // For register 0, which may hold row 0.
  V since_first_ = {}, since_last_ = {};
  Vec<Word> moves_ = {};
};

template <class Layout, bool record, class T = typename Layout::T>
[[gnu::noinline]] bool advance_scalars(const Problem<T>& p, const Strip<T>& strip) {
  Recurrence<Layout, Rule::plain, record> recurrence(p, strip);
  ScalarCosts<Layout> costs(p, strip);
  recurrence.run(costs, strip.begin, strip.end);
  recurrence.finish();
  return true;
}

template <class Layout, Rule rule, bool record, class T = typename Layout::T>
[[gnu::noinline]] bool advance_tiles(const Problem<T>& p, const Strip<T>& strip) {
  // Later registers lag, so the last R - 1 columns of a tile are kept in front of the next.
  constexpr int R = Layout::R, column = R * Layout::L, lag = (R - 1) * column;
  alignas(64) T memory[lag + tile_columns * column];
  T* tile = memory + lag;
  Recurrence<Layout, rule, record> recurrence(p, strip);
  bool clean = true;
  for (Index time = strip.begin - (R - 1); time < strip.end; time += tile_columns) {
    if (time > strip.begin)
      __builtin_memcpy(memory, memory + tile_columns * column, lag * sizeof(T));
    const Index count = min<Index>(tile_columns, strip.end - time);
    if (!p.costs.data)
      fill_from_series<Layout>(p, strip.row, time - strip.row, count, tile);
    else if constexpr (Layout::one_pair)
      clean &= fill_from_matrix<Layout>(p.costs, strip.row, time - strip.row, count, tile);
    TileCosts<Layout> costs{tile, time};
    recurrence.run(costs, max(time, strip.begin), time + count);
  }
  recurrence.finish();
  return clean;
}

template <class Layout, bool record, class T = typename Layout::T>
bool choose_rule(const Problem<T>& p, const Strip<T>& strip) {
  if (p.steps == DtwSteps::asymmetric)
    return advance_tiles<Layout, Rule::skipping, record>(p, strip);
  if (p.steps == DtwSteps::symmetric2 || p.penalty > 0)
    return advance_tiles<Layout, Rule::weighted, record>(p, strip);
  if (p.costs.data || p.dims > 1 || p.metric != DtwMetric::squared)
    return advance_tiles<Layout, Rule::plain, record>(p, strip);
  return advance_scalars<Layout, record>(p, strip);
}

template <class Layout, class T = typename Layout::T>
bool advance(const Problem<T>& p, const Strip<T>& strip) {
  if constexpr (Layout::one_pair)
    if (strip.moves) return choose_rule<Layout, true>(p, strip);
  return choose_rule<Layout, false>(p, strip);
}

template <class Layout, class T = typename Layout::T>
constexpr StripKernel<T> kernel() {
  static_assert(Layout::R * Layout::L <= max_slots);
  return {Layout::R,      Layout::L,      Layout::height, 4 * sizeof(T) / Layout::R,
          pack_a<Layout>, Layout::pack_b, advance<Layout>};
}

}  // namespace
}  // namespace pynmf::PYNMF_ISA::warp

namespace pynmf::warping {

template <class T>
template <Isa>
const StripKernels<T>& StripKernels<T>::compiled() {
  using namespace PYNMF_ISA::warp;
  static constexpr StripKernels table{kernel<RowLanes<T, 4>>(), kernel<RowLanes<T, 2>>(),
                                      kernel<PairLanes<T, 4>>()};
  return table;
}

template const StripKernels<float>& StripKernels<float>::compiled<PYNMF_ISA::this_isa>();
template const StripKernels<double>& StripKernels<double>::compiled<PYNMF_ISA::this_isa>();

}  // namespace pynmf::warping
