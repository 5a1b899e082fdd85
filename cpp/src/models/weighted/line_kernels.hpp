// The loss and the gradient of lines, in both layouts of batch.hpp. For kernel sources only.
//
// Positions in a line count vectors. Small arrays, such as u, have a vector for each component,
// and a line that lies along gets a pointer to its own lane.
#pragma once

#include "models/weighted/batch.hpp"
#include "models/weighted/divergence.hpp"

namespace pynmf::PYNMF_ISA {

using weighted::Job;
using weighted::least_prediction;
using weighted::Line;

constexpr int lines_at_once = 4;  // Dense lines share G, and this many share each reading of it.
constexpr Index line_chunk = 32;  // So many vectors go through all steps while they are in cache.

enum class Terms {
  none,
  parts,  // Those of the multiplicative update. Under plain_kl, only the numerator.
  slope,
  curvature
};

template <class T>
PYNMF_INLINE bool plain_kl(const Job<T>& job, const Line<T>& line) {
  return job.beta == 1 && !line.weights;
}

// Whether zeros of x are left out that count.
template <class T>
PYNMF_INLINE bool partial(const Job<T>& job, const Line<T>& line) {
  return job.sparse && !line.weights;
}

// One vector of them, from entry i.
template <class T>
PYNMF_INLINE Vec<T> weights_of(const Line<T>& line, Index i) {
  if (!line.weights) return splat(T(1));
  const Vec<T> marked = load(line.weights + i);
  return max(marked, marked * -line.gap_weight);
}

// Working memory, in vectors.
template <class T>
struct LineWork {
  Vec<T>* y;      // A line.
  Vec<T>* terms;  // Two lines, or 2 lines_at_once line_chunk if that is more.
  Vec<T>* sums;   // 2 lines_at_once rank
  Index* chosen;  // rank
};

template <class T>
struct PartialLoss {
  Vec<T> loss = {}, predicted = {};
};

// Writes the terms of `count` vectors from `first` on. `y` holds just those, and may be `out`.
template <class T>
PartialLoss<T> find_terms(const Line<T> line, T any_beta, Index first, Index count, const Vec<T>* y,
                          bool measure, Terms terms, Vec<T>* out, Vec<T>* second) {
  const auto loop = [&](T beta) __attribute__((always_inline)) {
    PartialLoss<T> sum;
    for (Index v = 0, i = first * lanes<T>; v < count; ++v, i += lanes<T>) {
      const Entry<T> entry(load(line.x + i), weights_of(line, i), y[v], beta);
      if (measure) sum.loss += entry.loss(), sum.predicted += entry.y;
      if (terms == Terms::parts) out[v] = entry.rising();
      if (second) second[v] = entry.falling();
      if (terms == Terms::slope) out[v] = entry.slope();
      if (terms == Terms::curvature) out[v] = entry.curvature();
    }
    return sum;
  };
  return any_beta == 2   ? loop(2)
         : any_beta == 1 ? loop(1)
         : any_beta == 0 ? loop(0)
                         : loop(any_beta);
}

template <class T, bool Across>
struct LineKernels {
  using V = Vec<T>;
  using Value = std::conditional_t<Across, V, T>;  // One for each line.
  using Sum = std::conditional_t<Across, V, double>;

  PYNMF_INLINE static Value& at(T* array, Index k) {
    return *reinterpret_cast<Value*>(array + k * lanes<T>);
  }
  PYNMF_INLINE static V entries(const T* row_of_g, Index v) {
    return Across ? splat(row_of_g[v]) : load(row_of_g + v * lanes<T>);
  }
  PYNMF_INLINE static Value by_line(V sums) {
    if constexpr (Across)
      return sums;
    else
      return sum_lanes(sums);
  }

  struct LossSum {
    Sum loss = {}, predicted = {};

    PYNMF_INLINE void add(PartialLoss<T> part) {
      loss += by_line(part.loss), predicted += by_line(part.predicted);
    }
    PYNMF_INLINE Value finish(const Job<T>& job, const Line<T>& line, T* u) const {
      if constexpr (!Across) {
        if (partial(job, line)) {
          double whole = 0;
          for (Index k = 0; k < job.rank; ++k) whole += double(at(u, k)) * job.totals[k];
          return T(loss + max(whole - predicted, 0.0));
        }
      }
      return Value(loss);
    }
  };

  // Calls take(line, v, y) for y = G'u + floor, in blocks of Vectors and then in smaller ones.
  // A single line that lies along uses the `count` rows that are `chosen`.
  template <int Lines, int Vectors = (Lines == 1 ? 8 : vector_registers / 8), class Take>
  PYNMF_INLINE static void predict(const Line<T> line, T* const* u, const Index* chosen,
                                   Index count, T floor, Index v, Index end, const Take& take) {
    for (; v + Vectors <= end; v += Vectors) {
      V sums[Vectors][Lines];
      PYNMF_UNROLL for (auto& column : sums) {
        PYNMF_UNROLL for (V& sum : column) sum = splat(floor);
      }
      for (Index j = 0; j < count; ++j) {
        const Index k = Lines == 1 && !Across ? chosen[j] : j;
        PYNMF_UNROLL for (int c = 0; c < Vectors; ++c) {
          V g = entries(line.g + k * line.stride, v + c);
          if constexpr (Lines > 1) g = in_register(g);
          PYNMF_UNROLL for (int n = 0; n < Lines; ++n) sums[c][n] += at(u[n], k) * g;
        }
      }
      PYNMF_UNROLL for (int c = 0; c < Vectors; ++c) {
        PYNMF_UNROLL for (int n = 0; n < Lines; ++n) take(n, v + c, sums[c][n]);
      }
    }
    if constexpr (Vectors > 1)
      predict<Lines, Vectors / 2>(line, u, chosen, count, floor, v, end, take);
  }

  PYNMF_INLINE static T floor_of(const Job<T>& job) {
    return job.beta == 2 ? 0 : least_prediction<T>;
  }

  // Lists the rows of G for predict(), and returns their count.
  template <int Lines>
  PYNMF_INLINE static Index used_rows(Index rank, T* u, Index* chosen) {
    if constexpr (Lines == 1 && !Across) {
      Index count = 0;
      for (Index k = 0; k < rank; count += at(u, k++) != 0) chosen[count] = k;
      return count;
    }
    return rank;
  }

  static void predict_line(const Job<T>& job, const Line<T>& line, T* u, const LineWork<T>& work) {
    predict<1>(line, &u, work.chosen, used_rows<1>(job.rank, u, work.chosen), floor_of(job), 0,
               line.size / lanes<T>, [y = work.y](int, Index v, V fit) { y[v] = fit; });
  }

  // Of work.y.
  static Value line_loss(const Job<T>& job, const Line<T>& line, T* u, const LineWork<T>& work) {
    LossSum sum;
    for (Index v = 0, size = line.size / lanes<T>; v < size; v += line_chunk)
      sum.add(find_terms<T>(line, job.beta, v, min(line_chunk, size - v), work.y + v, true,
                            Terms::none, nullptr, nullptr));
    return sum.finish(job, line, u);
  }

  // Adds G times each of Count chunks of `terms` to sums[k * Count + n]. It goes from row k on, in
  // blocks of Rows and then in smaller ones.
  template <int Count, int Rows = (Count == 1   ? 8
                                   : Count == 2 ? 4
                                                : vector_registers / 6)>
  PYNMF_INLINE static void project(const Line<T> line, Index k, Index rank, Index first,
                                   Index count, const V* terms, V* sums) {
    for (; k + Rows <= rank; k += Rows) {
      V block[Rows][Count] = {};
      for (Index v = 0; v < count; ++v) {
        V values[Count];
        PYNMF_UNROLL for (int n = 0; n < Count; ++n) {
          values[n] = in_register(terms[n * line_chunk + v]);
        }
        PYNMF_UNROLL for (int r = 0; r < Rows; ++r) {
          V g = entries(line.g + (k + r) * line.stride, first + v);
          if constexpr (Count > 1) g = in_register(g);
          PYNMF_UNROLL for (int n = 0; n < Count; ++n) block[r][n] += values[n] * g;
        }
      }
      PYNMF_UNROLL for (int r = 0; r < Rows; ++r) {
        PYNMF_UNROLL for (int n = 0; n < Count; ++n) {
          V& sum = sums[(k + r) * Count + n];
          sum = first ? sum + block[r][n] : block[r][n];
        }
      }
    }
    if constexpr (Rows > 1) project<Count, Rows / 2>(line, k, rank, first, count, terms, sums);
  }

  // For lines with one G: half their loss, if `loss` is given, and G times their terms in `out`.
  // Those arrays and u belong to the batch, in which the lines have these lanes.
  template <int Lines>
  static void evaluate(const Job<T>& job, const Line<T>* batch, const int* lane, T* unknowns,
                       Terms terms, T* const* out, T* loss, const LineWork<T>& work) {
    const Line<T> line = batch[lane[0]];
    const Index rank = job.rank, size = line.size / lanes<T>, half = lines_at_once * line_chunk;
    const bool kl = plain_kl(job, line), gaps = partial(job, line);
    const bool from_totals = gaps && terms == Terms::slope;
    if (from_totals) terms = Terms::parts;
    const int parts = terms == Terms::none ? 0 : terms == Terms::parts && !kl ? 2 : 1;
    T* u[Lines];
    const T* x[Lines];
    for (int n = 0; n < Lines; ++n) u[n] = unknowns + lane[n], x[n] = batch[lane[n]].x;
    const Index used = used_rows<Lines>(rank, u[0], work.chosen);
    // Short lines lie one after another, and the next ones are needed soon.
    const Index ahead = size < 1024 ? Lines * line.size * (line.weights ? 2 : 1) : 64 * lanes<T>;

    LossSum sums[Lines];
    V* const chunk = work.terms;
    for (Index first = 0; first < size; first += line_chunk) {
      const Index count = min(line_chunk, size - first);
      const auto predict_chunk = [&](const auto& take) __attribute__((always_inline)) {
        predict<Lines>(line, u, work.chosen, used, floor_of(job), first, first + count, take);
      };
      if (kl && terms == Terms::parts && !(gaps && loss)) {  // The inner loop of "mu".
        PartialLoss<T> own[Lines];
        predict_chunk([&](int n, Index v, V y) __attribute__((always_inline)) {
          if constexpr (Lines > 1) __builtin_prefetch(x[n] + v * lanes<T> + ahead, 0, 2);
          const V ratio = chunk[n * line_chunk + v - first] =
              load(x[n] + v * lanes<T>) * reciprocal<T>(y);
          if (loss) own[n].loss += kullback_leibler<T>(ratio, y);
        });
        for (int n = 0; n < Lines && loss; ++n) sums[n].add(own[n]);
      } else {
        predict_chunk([&](int n, Index v, V y) __attribute__((always_inline)) {
          if constexpr (Lines > 1) __builtin_prefetch(x[n] + v * lanes<T> + ahead, 0, 2);
          chunk[n * line_chunk + v - first] = y;
        });
        for (int n = 0; n < Lines; ++n) {
          V* const y = chunk + n * line_chunk;
          const PartialLoss<T> own = find_terms<T>(batch[lane[n]], job.beta, first, count, y, loss,
                                                   terms, y, parts == 2 ? y + half : nullptr);
          if (loss) sums[n].add(own);
        }
      }
      for (int part = 0; part < parts; ++part)
        project<Lines>(line, 0, rank, first, count, chunk + part * half,
                       work.sums + part * Lines * rank);
    }

    for (int n = 0; n < Lines; ++n) {
      if (loss) at(loss + lane[n], 0) = sums[n].finish(job, line, u[n]);
      for (int part = 0; part < parts; ++part) {
        for (Index k = 0; k < rank; ++k) {
          const Value sum = size ? by_line(work.sums[(part * rank + k) * Lines + n]) : Value{};
          at(out[part] + lane[n], k) = from_totals ? job.totals[k] - sum : sum;
        }
      }
    }
  }
};

}  // namespace pynmf::PYNMF_ISA
