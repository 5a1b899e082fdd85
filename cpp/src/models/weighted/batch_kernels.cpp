// The kernels of the weighted pass.
#include "models/weighted/batch_newton.hpp"

namespace pynmf::PYNMF_ISA {
namespace {

using weighted::Loss;

template <class T, bool Across>
double run(const Job<T>& job, const Batch<T>& batch, char* work) {
  BatchNewton<T, Across> lines(job, batch, work);
  const Rule rule = job.rule;
  const bool splits = rule == Rule::multiply || rule == Rule::split;
  const bool unmoved = rule == Rule::keep || rule == Rule::split || rule == Rule::expand;
  const bool early = job.loss == Loss::before || (job.loss == Loss::after && unmoved);
  for (Index k = 0; k < job.rank; ++k)
    lines.u[k] = lines.read(job.factor, k, job.inverse_scales[k]);
  if (splits)
    lines.split(early);
  else if (early || rule == Rule::expand)
    lines.evaluate(lines.all_, rule == Rule::expand ? Terms::slope : Terms::none, early);
  const Vec<T> first_loss = lines.loss_;

  const bool late = job.loss == Loss::after && !early;
  if (rule == Rule::multiply) lines.multiply();
  if (rule == Rule::descend) lines.descend(lines.all_, job.turn, late);
  if (rule == Rule::guess) lines.guess();
  if (rule == Rule::solve) lines.solve();
  if (rule == Rule::expand) lines.expand();
  if (late && rule != Rule::descend) lines.evaluate(lines.all_, Terms::none, true);

  for (Index k = 0; k < job.rank; ++k) {
    const double unit = job.inverse_scales[k];
    if (!unmoved && job.written[k]) lines.write(job.factor, k, lines.u[k], job.scales[k]);
    if (rule == Rule::split || rule == Rule::expand)
      lines.write(job.parts[0], k, lines.sums[0][k], unit);
    if (rule == Rule::split) lines.write(job.parts[1], k, lines.sums[1][k], unit);
    for (Index j = 0; rule == Rule::expand && j < job.rank; ++j)
      lines.write(job.parts[1], k * job.rank + j, lines.hessian[symmetric(k, j)],
                  unit * job.inverse_scales[j]);
  }
  double sum = 0;
  for (int lane = 0; job.loss != Loss::none && lane < batch.count; ++lane)
    sum += early ? first_loss[lane] : lines.loss_[lane];
  return sum;
}

template <class T>
Index work_bytes(const Job<T>& job) {
  return BatchMemory<T>(job).bytes;
}

template <class T>
double run(const Job<T>& job, const Batch<T>& batch, char* work) {
  return job.across ? run<T, true>(job, batch, work) : run<T, false>(job, batch, work);
}

template <class T>
void gather(View<const T> items, const std::int32_t* indices, Index size, T* out) {
  for (Index i = 0; i < size; i += lanes<T>) {
    for (Index k = 0; k < items.cols; k += lanes<T>) {
      Vec<T> square[lanes<T>];
      PYNMF_UNROLL for (int j = 0; j < lanes<T>; ++j) square[j] = load(&items(indices[i + j], k));
      transpose(square);
      PYNMF_UNROLL for (int j = 0; j < lanes<T>; ++j) store(out + (k + j) * size + i, square[j]);
    }
  }
}

}  // namespace
}  // namespace pynmf::PYNMF_ISA

namespace pynmf::weighted {

template <class T>
template <Isa>
const BatchKernels<T>& BatchKernels<T>::compiled() {
  namespace isa = PYNMF_ISA;
  static constexpr BatchKernels table{isa::lanes<T>, isa::gather<T>, isa::work_bytes<T>,
                                      isa::run<T>};
  return table;
}

template const BatchKernels<float>& BatchKernels<float>::compiled<Isa::PYNMF_ISA>();
template const BatchKernels<double>& BatchKernels<double>::compiled<Isa::PYNMF_ISA>();

}  // namespace pynmf::weighted
