#include "nmf/weighted/line_kernels.hpp"

#include "nmf/weighted/vector_math.hpp"

namespace pynmf::PYNMF_ISA {
namespace {

using namespace weighted;

PYNMF_INLINE float root(float x) { return __builtin_sqrtf(x); }
PYNMF_INLINE double root(double x) { return __builtin_sqrt(x); }

template <class T>
PYNMF_INLINE Vec<T> weights_at(const Line<T>& line, Index i) {
  return line.weights ? load(line.weights + i) : splat(T(1));
}

// y^(beta - 1)
template <class T>
PYNMF_INLINE Vec<T> power_below(Vec<T> y, T beta) {
  if (beta == 1) return splat(T(1));
  if (beta == 2) return y;
  return beta == 0 ? reciprocal<T>(y) : exponential<T>((beta - 1) * logarithm<T>(y));
}

template <class T>
void gather(View<const T> items, const std::int32_t* indices, Index size, T* out) {
  for (Index i = 0; i < size; i += lanes<T>) {
    for (Index k = 0; k < items.cols; k += lanes<T>) {
      Vec<T> square[lanes<T>];
      PYNMF_UNROLL for (int j = 0; j < lanes<T>; ++j) square[j] = load(&items(indices[i + j], k));
      transpose(square, std::make_integer_sequence<int, lanes<T>>());
      PYNMF_UNROLL for (int j = 0; j < lanes<T>; ++j) store(out + (k + j) * size + i, square[j]);
    }
  }
}

// Adds `count` weighted rows to y from `i` on, in blocks of Vectors and then in smaller ones.
template <class T, int Vectors>
PYNMF_INLINE void add_rows(Index i, Index size, const T* const* rows, const T* weights, int count,
                           const T* floor, T* y) {
  for (; i + Vectors * lanes<T> <= size; i += Vectors * lanes<T>) {
    Vec<T> sums[Vectors];
    PYNMF_UNROLL for (int v = 0; v < Vectors; ++v) {
      sums[v] = floor ? splat(*floor) : load(y + i + v * lanes<T>);
    }
    for (int r = 0; r < count; ++r) {
      const T* const row = rows[r] + i;
      PYNMF_UNROLL for (int v = 0; v < Vectors; ++v) sums[v] +=
          weights[r] * load(row + v * lanes<T>);
    }
    PYNMF_UNROLL for (int v = 0; v < Vectors; ++v) store(y + i + v * lanes<T>, sums[v]);
  }
  if constexpr (Vectors > 1) add_rows<T, Vectors / 2>(i, size, rows, weights, count, floor, y);
}

template <class T>
void predict(const Line<T>& line, const T* u, T floor, T* y) {
  constexpr int most = 32;
  const T* rows[most];
  T weights[most];
  for (Index k = 0; k < line.g.rows;) {
    const bool first = k == 0;
    int count = 0;
    for (; k < line.g.rows && count < most; count += u[k++] != 0)
      rows[count] = &line.g(k, 0), weights[count] = u[k];
    add_rows<T, 8>(0, line.size, rows, weights, count, first ? &floor : nullptr, y);
  }
}

template <class T, int Vectors>
PYNMF_INLINE void predict_batch_from(Index i, const Line<T> line, const T* const* u, T floor,
                                     T* const* y) {
  for (; i + Vectors * lanes<T> <= line.size; i += Vectors * lanes<T>) {
    // The lines lie one after another, and are needed next.
    const T* const next = line.x + i * line_batch * (line.weights ? 2 : 1);
    for (Index j = 0; j < Vectors * lanes<T> * line_batch * (line.weights ? 2 : 1);
         j += line_step<T>)
      __builtin_prefetch(next + j, 0, 2);
    Vec<T> sums[Vectors][line_batch];
    PYNMF_UNROLL for (auto& column : sums) {
      PYNMF_UNROLL for (auto& sum : column) sum = splat(floor);
    }
    for (Index k = 0; k < line.g.rows; ++k) {
      PYNMF_UNROLL for (int v = 0; v < Vectors; ++v) {
        const Vec<T> g = in_register(load(&line.g(k, 0) + i + v * lanes<T>));
        PYNMF_UNROLL for (int n = 0; n < line_batch; ++n) sums[v][n] += u[n][k] * g;
      }
    }
    PYNMF_UNROLL for (int v = 0; v < Vectors; ++v) {
      PYNMF_UNROLL for (int n = 0; n < line_batch; ++n) store(y[n] + i + v * lanes<T>, sums[v][n]);
    }
  }
  if constexpr (Vectors > 1) predict_batch_from<T, Vectors / 2>(i, line, u, floor, y);
}

template <class T>
void predict_batch(const Line<T>& line, const T* const* u, T floor, T* const* y) {
  predict_batch_from<T, vector_registers / 8>(0, line, u, floor, y);
}

// From row k of G on, in blocks of Rows and then in smaller ones.
template <class T, int Lines, int Rows>
PYNMF_INLINE void project_from(Index k, const Line<T> line, const T* const* values, T* const* out) {
  for (; k + Rows <= line.g.rows; k += Rows) {
    Vec<T> sums[Rows][Lines] = {};
    for (Index i = 0; i < line.size; i += lanes<T>) {
      Vec<T> value[Lines];
      PYNMF_UNROLL for (int n = 0; n < Lines; ++n) value[n] = in_register(load(values[n] + i));
      PYNMF_UNROLL for (int r = 0; r < Rows; ++r) {
        const Vec<T> g = in_register(load(&line.g(k + r, 0) + i));
        PYNMF_UNROLL for (int n = 0; n < Lines; ++n) sums[r][n] += value[n] * g;
      }
    }
    PYNMF_UNROLL for (int r = 0; r < Rows; ++r) {
      PYNMF_UNROLL for (int n = 0; n < Lines; ++n) out[n][k + r] = total<T>(sums[r][n]);
    }
  }
  if constexpr (Rows > 1) project_from<T, Lines, Rows / 2>(k, line, values, out);
}

template <class T>
void project(const Line<T>& line, const T* values, T* out) {
  project_from<T, 1, 4>(0, line, &values, &out);
}

template <class T>
void project_batch(const Line<T>& line, const T* const* values, T* const* out) {
  project_from<T, line_batch, vector_registers == 32 ? 5 : 2>(0, line, values, out);
}

// Each form keeps its relative accuracy as y nears x.
template <class T>
PYNMF_INLINE Vec<T> divergence(Vec<T> x, Vec<T> y, T beta) {
  if (beta == 2) return T(0.5) * (x - y) * (x - y);
  const Vec<T> ratio = x * reciprocal<T>(y), excess = ratio - 1;
  if (beta == 1) return y * (ratio * logarithm<T>(ratio) - excess);
  if (beta == 0) return excess - logarithm<T>(ratio);
  const Vec<T> below = power_below(y, beta);
  const Vec<T> own = x > 0 ? exponential<T>(beta * logarithm<T>(x)) : Vec<T>{};
  Vec<T> series = splat(T(1));
  PYNMF_UNROLL for (int n = 8; n > 2; --n) series = 1 + series * excess * ((beta + 1 - n) / n);
  return excess * excess < T(sizeof(T) == 4 ? 2e-2 : 2e-4)
             ? T(0.5) * below * y * excess * excess * series
             : (own + below * ((beta - 1) * y - beta * x)) * (1 / (beta * (beta - 1)));
}

template <class T>
PYNMF_INLINE double summed_loss(const Line<T> line, T beta, const T* u, const T* y) {
  constexpr Index run = 32 * lanes<T>;  // Longer sums are taken in double.
  double sum = 0, covered = 0, whole = 0;
  for (Index first = 0; first < line.size; first += run) {
    Vec<T> part = {}, predicted = {};
    for (Index i = first; i < min(first + run, line.size); i += lanes<T>) {
      const Vec<T> weight = weights_at(line, i);
      part += weight > 0 ? weight * divergence(load(line.x + i), load(y + i), beta) : Vec<T>{};
      predicted += load(y + i);
    }
    sum += total<T>(part);
    covered += total<T>(predicted);
  }
  if (!line.partial) return sum;
  for (Index k = 0; k < line.g.rows; ++k) whole += double(u[k]) * line.totals[k];
  return sum + max(whole - covered, 0.0);
}

template <class T>
double loss(const Line<T>& line, T beta, const T* u, const T* y) {
  if (!line.weights) return summed_loss(line, T(1), u, y);  // Loops with no branch in them.
  if (beta == 0) return summed_loss(line, T(0), u, y);
  return summed_loss(line, beta, u, y);
}

template <class T>
void terms(const Line<T>& given, T beta, const T* y, const Terms<T> out) {
  const Line<T> line = given;
  if (!line.weights && !out.slope && !out.curvature) {  // The inner loop of "mu" under beta 1.
    for (Index i = 0; i < line.size; i += lanes<T>)
      store(out.rising + i, load(line.x + i) * reciprocal<T>(load(y + i)));
    return;
  }
  for (Index i = 0; i < line.size; i += lanes<T>) {
    const Vec<T> x = load(line.x + i), fit = load(y + i), weight = weights_at(line, i);
    const Vec<T> falling = weight * power_below(fit, beta);
    const Vec<T> inverse = beta == 2 ? Vec<T>{} : reciprocal<T>(fit);
    const Vec<T> ratio = x * inverse, rising = beta == 2 ? weight * x : falling * ratio;
    if (out.rising) store(out.rising + i, rising);
    if (out.falling) store(out.falling + i, falling);
    if (out.slope) store(out.slope + i, (fit - x) * (beta == 2 ? weight : falling * inverse));
    if (out.curvature) {
      const Vec<T> bend = max((beta - 1) * falling + (2 - beta) * rising, Vec<T>{}) * inverse;
      store(out.curvature + i, beta == 2 ? weight : bend);
    }
  }
  if (T* const values = out.curvature)
    for (Index i = 0; i < line.size; ++i) values[i] = root(values[i]);
}

template <class T>
void scale_rows(const Line<T>& line, const Index* chosen, Index count, const T* scales, Index first,
                Index size, T* tiles) {
  for (Index i = first; i < first + size; i += tile_width<T>) {
    const Index filled = first + size - i;
    for (Index r = 0; r < count; ++r, tiles += tile_width<T>) {
      const T* row = &line.g(chosen[r], i);
      PYNMF_UNROLL for (Index j = 0; j < tile_width<T>; j += lanes<T>) {
        store(tiles + j, j < filled ? load(row + j) * load(scales + i + j) : Vec<T>{});
      }
    }
  }
}

// Under beta 1 the slope along a coordinate u is cost - gain(u), where gain = sum m x g / y falls
// at the rate `bend`. Neither step below passes the minimum, so neither needs a line search.
// Upwards, gain(u + t) >= gain / (1 + t bend / gain) by Jensen's inequality, and the step solves
// for that. Downwards, u times the slope is convex, and the step is Newton's on that product.
template <class T>
PYNMF_INLINE T kullback_leibler_step(T u, T gain, T bend, T cost, T l2) {
  const T slope = cost - gain;
  if (slope > 0) {
    // When so little would be kept, what rests on u alone is worth far less than u costs.
    const T kept = u * (bend + l2) / (u * (bend + l2) + slope);
    return kept > T(1e-3) ? u * kept : 0;
  }
  if (!(gain > 0)) return 0;
  const T rate = bend / gain, linear = l2 + cost * rate;
  return u -
         slope / (l2 > 0 ? (linear + root(linear * linear - 4 * l2 * rate * slope)) / 2 : linear);
}

// The change of each coordinate reaches y in the loop of the next.
template <class T, bool Weighted>
void sweep_kullback_leibler(const Line<T> line, const LinePenalty<T>& penalty, Index turn, T* u,
                            T* y) {
  const T* previous = line.g.data;
  T change = 0;
  for (Index k = penalty.frozen; k < line.g.rows; ++k) {
    if (u[k] == 0 && turn >= 0 && (k + turn) % 3) continue;
    const T* row = &line.g(k, 0);
    Vec<T> gain = {}, bend = {}, cost = {};
    for (Index i = 0; i < line.size; i += lanes<T>) {
      const Vec<T> fit = at_least(load(y + i) + change * load(previous + i), least_prediction<T>);
      store(y + i, fit);
      const Vec<T> g = load(row + i), share = g * reciprocal<T, sizeof(T) == 4 ? 14 : 28>(fit),
                   part = share * load(line.x + i);
      gain += part;
      bend += part * share;
      if constexpr (Weighted) cost += g * load(line.weights + i);
    }
    const T linear = (Weighted ? total<T>(cost) : line.totals[k]) + penalty.l1[k];
    const T next = kullback_leibler_step(u[k], total<T>(gain), total<T>(bend),
                                         linear + penalty.l2[k] * u[k], penalty.l2[k]);
    change = 0;
    if (__builtin_isfinite(next)) change = next - u[k], u[k] = next;
    previous = row;
  }
  for (Index i = 0; i < line.size; i += lanes<T>)
    store(y + i, at_least(load(y + i) + change * load(previous + i), least_prediction<T>));
}

template <class T>
void sweep_squares(const Line<T> line, const LinePenalty<T>& penalty, T* u, T* residual) {
  const T* previous = line.g.data;
  T change = 0;
  for (Index k = penalty.frozen; k < line.g.rows; ++k) {
    const T* row = &line.g(k, 0);
    Vec<T> slope = {}, bend = {};
    for (Index i = 0; i < line.size; i += lanes<T>) {
      const Vec<T> rest = load(residual + i) + change * load(previous + i);
      store(residual + i, rest);
      const Vec<T> g = load(row + i), weighted = g * load(line.weights + i);
      slope += weighted * rest;
      bend += weighted * g;
    }
    const T curvature = total<T>(bend) + penalty.l2[k];
    const T gradient = total<T>(slope) + penalty.l1[k] + penalty.l2[k] * u[k];
    const T next = curvature > 0 ? max(u[k] - gradient / curvature, T(0)) : 0;
    change = next - u[k];
    u[k] = next;
    previous = row;
  }
}

template <class T>
void sweep(const Line<T>& line, T beta, const LinePenalty<T>& penalty, Index turn, T* u, T* y,
           T* work) {
  if (!line.weights) return sweep_kullback_leibler<T, false>(line, penalty, turn, u, y);
  Line<T> local = line;
  local.weights = work, local.x = work + line.size;
  for (Index i = 0; i < line.size; i += lanes<T>) {
    const Vec<T> x = load(line.x + i), fit = load(y + i);
    const Vec<T> weight = load(line.weights + i) * power_below(fit, beta < 2 ? beta : beta - 1);
    store(work + i, weight);
    beta < 2 ? store(work + line.size + i, weight * x) : store(y + i, fit - x);
  }
  if (beta < 2) return sweep_kullback_leibler<T, true>(local, penalty, turn, u, y);
  sweep_squares(local, penalty, u, y);
}

}  // namespace
}  // namespace pynmf::PYNMF_ISA

namespace pynmf::weighted {

template <class T>
template <Isa>
const LineKernels<T>& LineKernels<T>::compiled() {
  namespace isa = PYNMF_ISA;
  static constexpr LineKernels table{isa::gather<T>,        isa::predict<T>,       isa::project<T>,
                                     isa::predict_batch<T>, isa::project_batch<T>, isa::loss<T>,
                                     isa::terms<T>,         isa::scale_rows<T>,    isa::sweep<T>};
  return table;
}

template const LineKernels<float>& LineKernels<float>::compiled<Isa::PYNMF_ISA>();
template const LineKernels<double>& LineKernels<double>::compiled<Isa::PYNMF_ISA>();

}  // namespace pynmf::weighted
