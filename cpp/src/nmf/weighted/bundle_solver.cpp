// The update rules, on all lines of a bundle at once. A mask says which lines a step is for.
#include "linalg/pivoting.hpp"
#include "nmf/update_rules.hpp"
#include "nmf/weighted/line_kernels.hpp"
#include "nmf/weighted/line_model.hpp"

namespace pynmf::PYNMF_ISA {
namespace {

using weighted::Bundle;
using weighted::Loss;
using weighted::Rule;

// Up to this rank, a line's Hessian under the squared loss costs less than the sweeps it saves.
constexpr Index small_rank = 32;
// Up to this one, its exact solve is quickest from zero, with every variable in the model.
constexpr Index cold_rank = 64;

// Whether the exact solve takes one line after another, each with a LineModel.
template <class T>
PYNMF_INLINE bool one_by_one(const Job<T>& job) {
  return job.rule == Rule::solve && !job.across && job.rank > cold_rank;
}

PYNMF_INLINE Index triangle(Index row) { return row * (row + 1) / 2; }
PYNMF_INLINE Index symmetric(Index i, Index j) { return triangle(max(i, j)) + min(i, j); }

// The arrays of a solver, laid out from `base`. A null one serves to count the bytes.
template <class T>
struct Memory {
  using V = Vec<T>;
  using Mask = decltype(V{} < V{});

  Memory(const Job<T>& job, char* base) {
    const auto take = [&]<class Item>(Item*& array, Index count) {
      array = base ? reinterpret_cast<Item*>(base + bytes) : nullptr;
      bytes += ceil_div(count * Index(sizeof(Item)), 64) * 64;
    };
    const Index rank = job.rank, size = job.longest / lanes<T>;
    const bool newton = job.rule == Rule::solve && !one_by_one(job);
    take(u, rank), take(before, rank), take(sums[0], rank), take(sums[1], rank), take(free, rank);
    take(listed, rank), take(work.chosen, rank), take(work.sums, 2 * line_batch * rank);
    take(work.terms, 2 * max(size, line_batch * line_chunk)), take(work.y, size);
    take(hessian, newton || job.rule == Rule::expand || rank <= small_rank ? triangle(rank) : 0);
    take(scales, newton * rank), take(gram, newton * rank * rank);
    take(nnls, one_by_one(job) ? LineModel::work_size(rank) : newton * nnls_work_size(rank));
  }

  Index bytes = 0;
  V *u, *before;
  V* sums[2];  // The numerator and the denominator, or the gradient and the slopes with the
               // penalty.
  V* hessian;  // Its lower triangle, for the variables that are `free`.
  Mask* free;
  Index* listed;
  LineWork<T> work;
  Vec<double>*scales, *gram;
  double* nnls;
};

template <class T, bool Across>
class BundleSolver : Memory<T> {
  using V = Vec<T>;
  using Mask = typename Memory<T>::Mask;
  using Lines = LineKernels<T, Across>;
  using Memory<T>::u, Memory<T>::before, Memory<T>::sums, Memory<T>::hessian, Memory<T>::free,
      Memory<T>::listed, Memory<T>::work;
  static constexpr T epsilon = sizeof(T) == 4 ? 0x1p-23 : 0x1p-52, infinity = __builtin_inf();

 public:
  BundleSolver(const Job<T>& job, const Bundle<T>& bundle, char* memory)
      : Memory<T>(job, memory), job_(job), bundle_(bundle), rank_(job.rank) {
    for (int lane = 0; lane < lanes<T>; ++lane) all_[lane] = lane;
    all_ = all_ < bundle.count;
  }

  double run() {
    const Rule rule = job_.rule;
    const bool splits = rule == Rule::multiply || rule == Rule::split;
    const bool unmoved = rule == Rule::keep || rule == Rule::split || rule == Rule::expand;
    const bool early = job_.loss == Loss::before || (job_.loss == Loss::after && unmoved);
    for (Index k = 0; k < rank_; ++k) u[k] = read(job_.factor, k, job_.inverse_scales[k]);
    if (splits)
      split(early);
    else if (early || rule == Rule::expand)
      evaluate(all_, rule == Rule::expand ? Terms::slope : Terms::none, early);
    const V first_loss = loss_;

    const bool late = job_.loss == Loss::after && !early;
    if (rule == Rule::multiply) multiply();
    if (rule == Rule::descend) descend(all_, job_.turn, late);
    if (rule == Rule::guess) guess();
    if (rule == Rule::solve) solve();
    if (rule == Rule::expand) expand();
    if (late && rule != Rule::descend) evaluate(all_, Terms::none, true);

    for (Index k = 0; k < rank_; ++k) {
      const double unit = job_.inverse_scales[k];
      if (!unmoved && job_.written[k]) write(job_.factor, k, u[k], job_.scales[k]);
      if (rule == Rule::split || rule == Rule::expand) write(job_.parts[0], k, sums[0][k], unit);
      if (rule == Rule::split) write(job_.parts[1], k, sums[1][k], unit);
      for (Index j = 0; rule == Rule::expand && j < rank_; ++j)
        write(job_.parts[1], k * rank_ + j, hessian[symmetric(k, j)],
              unit * job_.inverse_scales[j]);
    }
    double sum = 0;
    for (int lane = 0; job_.loss != Loss::none && lane < bundle_.count; ++lane)
      sum += early ? first_loss[lane] : loss_[lane];
    return sum;
  }

 private:
  // The bundle's columns of a row, times `scale`.
  PYNMF_INLINE V read(View<double> matrix, Index row, double scale) const {
    const double* const from = matrix.data + row * matrix.row_stride + bundle_.first;
    T values[lanes<T>] = {};
    if (bundle_.count == lanes<T>)
      for (int lane = 0; lane < lanes<T>; ++lane) values[lane] = T(scale * from[lane]);
    else
      for (int lane = 0; lane < bundle_.count; ++lane) values[lane] = T(scale * from[lane]);
    return load(values);
  }

  PYNMF_INLINE void write(View<double> matrix, Index row, V values, double scale) const {
    double* const to = matrix.data + row * matrix.row_stride + bundle_.first;
    if (bundle_.count == lanes<T>) {
      const auto wide = __builtin_convertvector(values, Vec<double, lanes<T>>) * scale;
      __builtin_memcpy(to, &wide, sizeof wide);
    } else {
      for (int lane = 0; lane < bundle_.count; ++lane) to[lane] = scale * values[lane];
    }
  }

  PYNMF_INLINE static T* scalars(V* vectors) { return reinterpret_cast<T*>(vectors); }

  // Calls visit(lane) for each line, or once for lines that lie across.
  template <class Visit>
  PYNMF_INLINE void for_lines(Mask lines, const Visit& visit) const {
    for (int lane = 0; lane < (Across ? 1 : bundle_.count); ++lane)
      if (Across || lines[lane]) visit(lane);
  }

  // Sets `sums` from the terms, and loss_ on request.
  void evaluate(Mask lines, Terms terms, bool measure) {
    int chosen[lanes<T>], count = 0, done = 0;
    for_lines(lines, [&](int lane) { chosen[count++] = lane; });
    T *const out[] = {scalars(sums[0]), scalars(sums[1])}, *const loss =
                                                               measure ? scalars(&loss_) : nullptr;
    if constexpr (!Across && lanes<T> >= line_batch) {
      for (; !job_.sparse && done + line_batch <= count; done += line_batch)
        Lines::template evaluate<line_batch>(job_, bundle_.lines, chosen + done, scalars(u), terms,
                                             out, loss, work);
    }
    for (; done < count; ++done)
      Lines::template evaluate<1>(job_, bundle_.lines, chosen + done, scalars(u), terms, out, loss,
                                  work);
  }

  void split(bool measure) {
    evaluate(all_, Terms::parts, measure);
    if (!plain_kl(job_, bundle_.lines[0])) return;
    for (Index k = 0; k < rank_; ++k) sums[1][k] = splat(job_.totals[k]);
  }

  // Half the penalty.
  V penalty() const {
    V sum = {};
    for (Index k = job_.frozen; k < rank_; ++k)
      sum += u[k] * (job_.l1[k] + T(0.5) * job_.l2[k] * u[k]);
    return sum;
  }

  void find_slopes() {
    for (Index k = 0; k < rank_; ++k) sums[1][k] = sums[0][k] + job_.l1[k] + job_.l2[k] * u[k];
  }

  // Other lines keep theirs, unless this is the `first`.
  void find_hessian(Mask lines, bool first) {
    for (Index i = 0; i < triangle(rank_); ++i) hessian[i] = first ? V{} : lines ? V{} : hessian[i];
    for_lines(lines, [&](int lane) {
      Index count = 0;
      for (Index k = 0; k < rank_; count += Across || free[k][lane], ++k) listed[count] = k;
      const auto add = [own = scalars(hessian) + lane](const Index* row, const Index* col,
                                                       auto entry) {
        Lines::at(own, triangle(*row) + *col) += entry;
      };
      Lines::add_hessian(job_, bundle_.lines[lane], scalars(u) + lane, listed, count, lines, add,
                         work);
    });
  }

  // Sets model_ to that of the one line in `lines`. Returns whether it is in range.
  bool find_model(Mask lines)
    requires(!Across)
  {
    for (lane_ = 0; !lines[lane_];) ++lane_;
    const auto share = [&](Index k) { return u[k][lane_] * job_.totals[k]; };
    Index count = 0;
    for (Index k = 0; k < rank_; ++k) {  // The largest come first.
      if (!free[k][lane_]) continue;
      Index i = count++;
      for (; i > 0 && share(listed[i - 1]) < share(k); --i) listed[i] = listed[i - 1];
      listed[i] = k;
    }
    model_ = LineModel(count, this->nnls);
    const auto add = [&](const Index* row, const Index* col, T entry) {
      const Index i = row - listed, j = col - listed;
      model_.gram(i)[j] = model_.gram(j)[i] += entry;
    };
    Lines::add_hessian(job_, bundle_.lines[lane_], scalars(u) + lane_, listed, count, lines, add,
                       work);
    for (Index i = 0; i < count; ++i) model_.gram(i)[i] += job_.l2[listed[i]];
    return model_.normalize(4.0 * epsilon);
  }

  // As minimize_models(), for model_.
  void minimize_model(V& size, V& gain) {
    for (Index i = 0; i < model_.size; ++i) {
      const double scale = model_.scales[i];
      model_.x[i] = scale > 0 ? u[listed[i]][lane_] / scale : 0;
      model_.slope[i] = scale > 0 ? sums[1][listed[i]][lane_] * scale : 0;
    }
    const double square = model_.minimize();
    double fall = 0;
    for (Index i = 0; i < model_.size; ++i) {
      const Index k = listed[i];
      u[k][lane_] = T(model_.x[i] * model_.scales[i]);
      fall += double(sums[1][k][lane_]) * (before[k][lane_] - u[k][lane_]);
    }
    size[lane_] = T(square), gain[lane_] = T(fall > 0 ? min(fall / square, 1.0) : 0);
  }

  void expand() {
    for (Index k = 0; k < rank_; ++k) free[k] = all_;
    find_hessian(all_, true);
  }

  void multiply() {
    const T exponent = job_.exponent;
    for (Index k = job_.frozen; k < rank_; ++k) {
      for (int part = 0; job_.parts[0].data && part < 2; ++part)
        sums[part][k] += read(job_.parts[part], k, job_.scales[k]);
      const V below = sums[1][k] + job_.l1[k] + job_.l2[k] * u[k];
      V ratio = below > 0 ? sums[0][k] / below : V{};
      if (exponent == T(0.5))
        ratio = root(ratio);
      else if (exponent != 1)
        ratio = ratio > 0 ? exponential<T>(exponent * logarithm<T>(ratio)) : V{};
      // As without weights, the squared loss lets an entry leave zero.
      const V next = ratio * (job_.beta == 2 ? lifted(u[k], 1 - ratio, splat(T(1e-8))) : u[k]);
      u[k] = is_finite(next) ? next : u[k];
    }
  }

  void descend_on_hessian() {
    evaluate(all_, Terms::slope, false);
    find_slopes();
    expand();
    V *const inverses = sums[0], *const slopes = sums[1];
    for (Index k = 0; k < rank_; ++k) {
      const V curvature = hessian[symmetric(k, k)] += job_.l2[k];
      inverses[k] = curvature > 0 ? 1 / curvature : V{};
    }
    for (int sweep = 0; sweep < 4; ++sweep) {
      for (Index k = job_.frozen; k < rank_; ++k) {
        const V next = inverses[k] > 0 ? max(u[k] - slopes[k] * inverses[k], V{}) : V{};
        const V change = next - u[k];
        u[k] = next;
        for (Index j = 0; j < rank_; ++j) slopes[j] += change * hessian[symmetric(k, j)];
      }
    }
  }

  // Moves u back towards `before` until the objective is at most `limit`, keeping loss_ and the
  // terms up to date. Returns the lines that had to go all the way.
  Mask backtrack(Mask lines, V limit, Terms terms) {
    for (int trial = 0;; ++trial) {
      lines &= ~(loss_ + penalty() <= limit);
      if (!any(lines)) return lines;
      const T share = trial < 4 ? 0.5 : 0.1;
      for (Index k = 0; k < rank_; ++k)
        u[k] = lines ? (trial < 11 ? before[k] + share * (u[k] - before[k]) : before[k]) : u[k];
      evaluate(lines, terms, true);
      if (trial == 11) return lines;
    }
  }

  // Coordinate descent, which never raises the objective. Under beta 2 it is for all lines.
  void descend(Mask lines, Index turn, bool measure) {
    if (job_.beta == 2 && rank_ <= small_rank) {
      descend_on_hessian();
      if (measure) evaluate(all_, Terms::none, true);
      return;
    }
    const bool safe = job_.beta == 1 || job_.beta == 2;
    const V penalty_before = safe ? V{} : penalty();
    V loss_before = {};
    for (Index k = 0; k < rank_; ++k) before[k] = u[k];
    for_lines(lines, [&](int lane) {
      Lines::sweep(job_, bundle_.lines[lane], turn < 0 ? turn : turn + bundle_.first + lane,
                   scalars(u) + lane, safe ? nullptr : scalars(&loss_before) + lane,
                   safe && !measure ? nullptr : scalars(&loss_) + lane, work);
    });
    for (Index k = 0; Across && k < rank_; ++k) u[k] = lines ? u[k] : before[k];
    if (safe) return;
    // No shorter step mends a rise that is only rounding.
    const V start = loss_before + penalty_before, rise = loss_ + penalty() - start;
    const Mask stay = lines & (rise > 0) & (rise < 32 * epsilon * start);
    for (Index k = 0; k < rank_; ++k) u[k] = stay ? before[k] : u[k];
    loss_ = stay ? loss_before : loss_;
    backtrack(lines & ~stay, start, Terms::none);
  }

  // Moves the lines from lane `first` on, as many as a vector holds doubles, to the nonnegative
  // minimum of their quadratic models. Sets u'Hu in `size`, and in `gain` the fall that the slopes
  // promise, as a share of it.
  void minimize_models(Mask lines, int first, V& size, V& gain) {
    using D = Vec<double>;
    using Part = Vec<T, lanes<double>>;
    const auto wide = [&](const V& values) {
      Part part;
      __builtin_memcpy(&part, reinterpret_cast<const T*>(&values) + first, sizeof part);
      return __builtin_convertvector(part, D);
    };
    const auto put = [&](V& out, D values) {
      const Part part = __builtin_convertvector(values, Part);
      __builtin_memcpy(scalars(&out) + first, &part, sizeof part);
    };
    // To a unit diagonal, with a ridge that outweighs its rounding.
    D *const scales = this->scales, *const gram = this->gram;
    Index n = 0;
    for (Index k = 0; k < rank_; ++k) {
      const auto used = wide((lines & free[k]) ? splat(T(1)) : V{}) > 0;
      const D curvature = (wide(hessian[symmetric(k, k)]) + job_.l2[k]) * (1 + 4.0 * epsilon);
      scales[n] = (used & (curvature > 0)) ? 1 / root(curvature) : D{};
      listed[n] = k, n += any(used);
    }
    if (n == 0) return;
    for (Index i = 0; i < n; ++i) {
      for (Index j = 0; j < i; ++j) {
        const D entry = wide(hessian[triangle(listed[i]) + listed[j]]) * scales[i] * scales[j];
        gram[i * n + j] = gram[j * n + i] = is_finite(entry) ? entry : D{};
      }
      gram[i * n + i] = splat(1.0);
    }
    pivoting::Problems<D> problems({gram, n, n}, this->nnls);
    for (Index i = 0; i < n; ++i)
      problems.x[i] = scales[i] > 0 ? wide(u[listed[i]]) / scales[i] : D{};
    D square = {}, fall = {};
    for (Index i = 0; i < n; ++i) {
      const D product = pivoting::inner(gram + i * n, problems.x, n);
      square += product * problems.x[i];
      problems.b[i] = scales[i] > 0 ? product - wide(sums[1][listed[i]]) * scales[i] : D{};
    }
    problems.solve();
    for (Index i = 0; i < n; ++i) {
      const Index k = listed[i];
      V next = u[k];
      put(next, problems.x[i] * scales[i]);
      next = (lines & free[k]) ? next : u[k];
      fall += wide(sums[1][k]) * wide(u[k] - next);
      u[k] = next;
    }
    put(size, square), put(gain, fall > 0 ? min(fall / square, splat(1.0)) : D{});
  }

  // A Newton step, from the gradient and the loss, which it keeps up to date unless beta is 2.
  // Returns the gain that it promised, as a share of the size of u: zero if the step failed, and
  // infinity if the model is out of range.
  V newton_step(Mask lines, Mask reuse_hessian, bool first) {
    const bool exact = job_.beta == 2;
    const V start = loss_ + penalty();
    find_slopes();
    for (Index k = 0; k < rank_ && !first; ++k) reuse_hessian &= (sums[1][k] >= 0) | free[k];
    Mask sound = lines;
    if (const Mask fresh = lines & ~reuse_hessian; any(fresh)) {
      for (Index k = 0; k < rank_; ++k)
        free[k] = (fresh & (exact && rank_ <= cold_rank ? all_ : (u[k] > 0) | (sums[1][k] < 0))) |
                  (first ? Mask{} : ~fresh & free[k]);
      if (!one_by_one(job_))
        find_hessian(fresh, first);
      else if constexpr (!Across)
        if (!find_model(fresh)) return splat(infinity);
    }
    for (Index k = 0; k < rank_; ++k) before[k] = u[k];
    V size = {}, gain = {};
    if (one_by_one(job_)) {
      minimize_model(size, gain);
    } else {
      for (Index k = 0; k < rank_; ++k) sound &= is_finite(hessian[symmetric(k, k)]) | ~free[k];
      for (int lane = 0; lane < bundle_.count; lane += lanes<double>)
        minimize_models(sound, lane, size, gain);
    }
    if (!exact) {
      evaluate(sound, Terms::slope, true);
      gain = backtrack(sound, start + 4 * epsilon * (start + size), Terms::slope) ? V{} : gain;
    }
    return sound ? gain : splat(infinity);
  }

  // A few sweeps, from a start of its own.
  void guess() {
    for (Index k = 0; k < rank_; ++k) u[k] = splat(T(1));
    split(false);
    for (Index k = 0; k < rank_; ++k) u[k] = sums[1][k] > 0 ? sums[0][k] / sums[1][k] : V{};
    for (int sweep = 0; sweep < 2 && rank_ > 1; ++sweep) descend(all_, -1, false);
  }

  // The minimum, from a start of its own.
  void solve() {
    if (job_.beta == 2 && rank_ <= cold_rank) {
      for (Index k = 0; k < rank_; ++k) u[k] = V{};
    } else {
      guess();
      if (rank_ == 1 && job_.l1[0] == 0 && job_.l2[0] == 0) return;  // Its first step was exact.
      // The higher the rank, the more sweeps a Newton step is worth.
      for (Index sweep = 0; sweep < min(rank_ / 16, 3 + rank_ / 64); ++sweep)
        descend(all_, -1, false);
    }
    if (!one_by_one(job_)) return refine(all_);
    for (int lane = 0; lane < bundle_.count; ++lane) {
      Mask line = {};
      line[lane] = -1;
      refine(line);
    }
  }

  // Newton's method.
  void refine(Mask lines) {
    // A step that gains this little leaves an error of about as much.
    constexpr T enough = sizeof(T) == 4 ? 1e-6 : 1e-13;
    const bool squares = job_.beta == 2;
    // Later steps free the variables that the first left out, and remove the Hessian's rounding.
    for (int step = 0; squares && step < (rank_ <= cold_rank ? 4 : 30) && any(lines); ++step) {
      evaluate(lines, Terms::slope, false);
      lines &= newton_step(lines, step ? all_ : Mask{}, step == 0) > enough;
    }
    if (squares) return;
    evaluate(lines, Terms::slope, true);
    V last = splat(infinity);
    Mask quick = all_;
    for (int step = 0; step < 60 && any(lines); ++step) {
      // Newton's steps are short where y is far too small. Those of a sweep are not.
      if (const Mask slow = lines & ~quick; any(slow)) {
        descend(slow, -1, false);
        evaluate(slow, Terms::slope, true);
      }
      const V gain = newton_step(lines, quick & (last < 100 * enough), step == 0);
      lines &= gain > enough;
      quick = gain < T(0.3) * last;
      last = gain;
    }
  }

  const Job<T>& job_;
  const Bundle<T>& bundle_;
  const Index rank_;
  Mask all_;
  V loss_ = {};  // Half of each line's.
  LineModel model_;
  int lane_ = 0;  // Of that model.
};

template <class T>
Index work_bytes(const Job<T>& job) {
  return Memory<T>(job, nullptr).bytes;
}

template <class T>
double run(const Job<T>& job, const Bundle<T>& bundle, char* work) {
  return job.across ? BundleSolver<T, true>(job, bundle, work).run()
                    : BundleSolver<T, false>(job, bundle, work).run();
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

}  // namespace
}  // namespace pynmf::PYNMF_ISA

namespace pynmf::weighted {

template <class T>
template <Isa>
const BundleKernels<T>& BundleKernels<T>::compiled() {
  namespace isa = PYNMF_ISA;
  static constexpr BundleKernels table{isa::lanes<T>, isa::gather<T>, isa::work_bytes<T>,
                                       isa::run<T>};
  return table;
}

template const BundleKernels<float>& BundleKernels<float>::compiled<Isa::PYNMF_ISA>();
template const BundleKernels<double>& BundleKernels<double>::compiled<Isa::PYNMF_ISA>();

}  // namespace pynmf::weighted
