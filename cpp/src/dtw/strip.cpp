// The recurrence, for a strip.
#include "dtw/local_costs.hpp"

namespace pynmf::PYNMF_ISA::warp {
namespace {

// Calls visit(r), last register first. In a loop, GCC would keep the registers in memory.
template <int R, class Visit>
PYNMF_INLINE void each_register(Visit visit) {
  visit(R - 1);
  if constexpr (R > 1) each_register<R - 1>(visit);
}

enum class Rule {
  plain,     // symmetric1 without a penalty.
  weighted,  // Symmetric steps, with any penalty.
  skipping,  // Asymmetric steps.
};

template <class Layout>
constexpr int times_in_word = 4 * sizeof(typename Layout::T) / Layout::R;

// Squared differences of scalars, computed inside the recurrence.
template <class Layout>
struct ScalarCosts {
  using T = typename Layout::T;
  static constexpr int R = Layout::R;
  Problem<T> problem;
  Index row;
  Vec<T> a[R], b[R];
  const Vec<T> ones = hidden_ones<T>();

  PYNMF_INLINE ScalarCosts(const Problem<T>& p, const Strip<T>& strip)
      : problem(p), row(strip.row) {
    problem.dims = 1;
    each_register<R>([&](int r) {
      a[r] = Layout::rows(p.a + row, r);
      b[r] = load(Layout::columns(problem, strip.begin - 1 - row - r));
    });
  }
  PYNMF_INLINE void seek(Index time) {
    each_register<R>(
        [&](int r) { b[r] = r ? b[r - 1] : load(Layout::columns(problem, time - row)); });
  }
  PYNMF_INLINE Vec<T> term(int r) const { return a[r] - ones * b[r]; }
  PYNMF_INLINE static Vec<T> add(Vec<T> sum, Vec<T> term) { return add_square(sum, term); }
};

template <class Layout>
struct TileCosts {
  using T = typename Layout::T;
  static constexpr int R = Layout::R, L = Layout::L;
  const T* tile;
  Index tile_time;  // When register 0 meets the tile's first column.
  const T* now = nullptr;
  const Vec<T> ones = hidden_ones<T>();

  PYNMF_INLINE void seek(Index time) { now = tile + (time - tile_time) * R * L; }
  PYNMF_INLINE Vec<T> term(int r) const { return load(now + (r - r * R) * L); }
  PYNMF_INLINE Vec<T> add(Vec<T> sum, Vec<T> term) const { return sum + ones * term; }
};

// With `trace`, it keeps what a path needs: the moves of one pair, or the totals of several.
template <class Layout, Rule rule, bool trace>
class Recurrence {
  using T = typename Layout::T;
  using V = Vec<T>;
  using Word = MoveWord<T>;
  static constexpr int R = Layout::R, L = Layout::L;
  static constexpr std::size_t moves_per_word = times_in_word<Layout>;
  static constexpr bool record = trace && Layout::one_pair;

 public:
  PYNMF_INLINE Recurrence(const Problem<T>& p, const Strip<T>& strip) : strip_(strip) {
    top_penalty_ = penalty_ = splat(p.penalty);
    top_weight_ = weight_ = splat<T>(p.steps == DtwSteps::symmetric2 ? 2 : 1);
    each_register<R>([&](int r) {
      const auto initial = [&](int part) {
        return strip.state_in ? load(strip.state_in + (part * R + r) * L) : splat(infinity<T>);
      };
      value_[r] = initial(0);
      diagonal_[r] = initial(1);
      if constexpr (rule == Rule::skipping) skipped_[r] = initial(2);
    });
    if constexpr (record)  // The word may have been begun, as finish() left it.
      if (const int done = strip.begin % moves_per_word; done && strip.state_in)
        moves_ = load(strip.moves) >> 2 * R * (int(moves_per_word) - done);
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
  PYNMF_INLINE void run(Costs costs) {
    for (Index time = strip_.begin, end = strip_.end; time < end;) {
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
    finish();
  }

 private:
  PYNMF_INLINE void finish() {
    if constexpr (record) {
      const std::size_t last = strip_.end - 1;
      store(move_word(last), moves_ << 2 * R * int(moves_per_word - 1 - last % moves_per_word));
    }
    if (!strip_.state_out) return;
    each_register<R>([&](int r) {
      store(strip_.state_out + r * L, value_[r]);
      store(strip_.state_out + (R + r) * L, diagonal_[r]);
      if constexpr (rule == Rule::skipping) store(strip_.state_out + (2 * R + r) * L, skipped_[r]);
    });
  }

  PYNMF_INLINE Word* move_word(std::size_t time) const {
    return strip_.moves + (time / moves_per_word - std::size_t(strip_.begin) / moves_per_word) * L;
  }

  template <bool guarded, class Costs>
  PYNMF_INLINE void step(Costs& costs, Index time) {
    const V top = Layout::exchange(value_[R - 1], strip_.edge, time - strip_.begin);
    costs.seek(time);
    Vec<Word> moves = {};
    each_register<R>([&](int r) {
      V term = costs.term(r);
      if constexpr (guarded) {
        term = load(strip_.band + r * L) <= since_first_ ? term : splat(infinity<T>);
        term = load(strip_.band + (R + r) * L) >= since_last_ ? term : splat(infinity<T>);
      }
      const V above = r ? value_[r - 1] : top;
      const V beside = rule == Rule::skipping ? skipped_[r] : value_[r];
      V straight = diagonal_[r], bent = min(beside, above);
      if constexpr (rule == Rule::plain) {
        // The input that arrives last goes last: for one pair, that which passes the lane shift.
        const V least = record             ? min(bent, straight)
                        : Layout::one_pair ? min(min(straight, beside), above)
                                           : min(min(straight, above), beside);
        value_[r] = costs.add(least, term);
      } else {
        straight += (r ? weight_ : top_weight_) * term;
        bent += costs.add(r ? penalty_ : top_penalty_, term);
        value_[r] = min(bent, straight);
      }
      if constexpr (record) record_move(moves, 2 * r, straight, bent, above, beside);
      if constexpr (trace && !record)
        store(strip_.totals + (time - strip_.begin + r * strip_.totals_stride) * L, value_[r]);
      if constexpr (rule == Rule::skipping) skipped_[r] = diagonal_[r];
      diagonal_[r] = above;
    });
    if constexpr (record) store(move_word(time), moves_ = moves_ << 2 * R | moves);
    if constexpr (guarded) {
      since_first_ += 1;
      since_last_ += 1;
      if (strip_.tap) {
        each_register<R>([&](int r) {
          if (strip_.tap_bit >> r & 1) store(strip_.tap + (time - strip_.begin) * L, value_[r]);
        });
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
[[gnu::noinline, gnu::flatten]] void run_scalars(const Problem<T>& p, const Strip<T>& strip) {
  Recurrence<Layout, Rule::plain, record>(p, strip).run(ScalarCosts<Layout>(p, strip));
}

// It holds no call, so that the whole state stays in registers.
template <class Layout, Rule rule, bool record, class T = typename Layout::T>
[[gnu::noinline, gnu::flatten]] void run_tile(const Problem<T>& p, const Strip<T>& strip,
                                              const T* tile, Index time) {
  Recurrence<Layout, rule, record>(p, strip).run(TileCosts<Layout>{tile, time});
}

template <class Layout, class T = typename Layout::T>
[[gnu::noinline]] bool run_tiles(const Problem<T>& p, const Strip<T>& strip,
                                 void (*run)(const Problem<T>&, const Strip<T>&, const T*, Index)) {
  // Later registers lag, so the last R - 1 columns of a tile are kept in front of the next.
  constexpr int R = Layout::R, L = Layout::L, column = R * L, lag = (R - 1) * column;
  constexpr Index moves_per_word = times_in_word<Layout>;
  alignas(64) T memory[lag + tile_columns * column], state[3 * column];
  T* tile = memory + lag;
  Strip<T> part = strip;
  bool clean = true;
  for (Index time = (strip.begin - (R - 1)) & -R;; time += tile_columns) {
    part.end = min(time + tile_columns, strip.end);
    part.state_out = part.end < strip.end ? state : strip.state_out;
    clean &= fill_tile<Layout>(p, strip, time - strip.row, part.end - time, tile);
    run(p, part, tile, time);
    if (part.end == strip.end) return clean;
    __builtin_memcpy(memory, memory + tile_columns * column, lag * sizeof(T));
    part.edge += (part.end - part.begin) * (Layout::one_pair ? 1 : L);
    if (part.tap) part.tap += (part.end - part.begin) * L;
    if (part.moves) part.moves += (part.end / moves_per_word - part.begin / moves_per_word) * L;
    part.begin = part.end;
    part.state_in = state;
  }
}

template <class Layout, bool record, class T = typename Layout::T>
bool choose_rule(const Problem<T>& p, const Strip<T>& strip) {
  if (p.steps == DtwSteps::asymmetric)
    return run_tiles<Layout>(p, strip, run_tile<Layout, Rule::skipping, record>);
  if (p.steps == DtwSteps::symmetric2 || p.penalty > 0)
    return run_tiles<Layout>(p, strip, run_tile<Layout, Rule::weighted, record>);
  if (!p.plain_scalars()) return run_tiles<Layout>(p, strip, run_tile<Layout, Rule::plain, record>);
  run_scalars<Layout, record>(p, strip);
  return true;
}

template <class Layout, class T = typename Layout::T>
bool advance(const Problem<T>& p, const Strip<T>& strip) {
  if constexpr (Layout::one_pair) {
    if (strip.moves) return choose_rule<Layout, true>(p, strip);
  } else if (strip.totals) {
    run_scalars<Layout, true>(p, strip);
    return true;
  }
  return choose_rule<Layout, false>(p, strip);
}

template <class Layout, class T = typename Layout::T>
constexpr StripKernel<T> kernel() {
  static_assert(Layout::R * Layout::L <= max_slots);
  return {Layout::R,      Layout::L,      Layout::height, times_in_word<Layout>,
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
                                      kernel<PairLanes<T, 4>>(),
                                      PYNMF_ISA::warp::pack_transposed<T>};
  return table;
}

template const StripKernels<float>& StripKernels<float>::compiled<PYNMF_ISA::this_isa>();
template const StripKernels<double>& StripKernels<double>::compiled<PYNMF_ISA::this_isa>();

}  // namespace pynmf::warping
