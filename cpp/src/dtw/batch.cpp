#include "dtw/batch.hpp"

#include <algorithm>
#include <atomic>
#include <condition_variable>
#include <mutex>
#include <numeric>

#include "dtw/window.hpp"
#include "runtime/parallel.hpp"

namespace pynmf::warping {

template <class T>
Collection<T>::Collection(SeriesList<T> series, const char* name, View<const T> model,
                          const char* model_name, DtwMetric metric)
    : name_(name), views_(series.begin(), series.end()) {
  for (Index i = 0; i < size(); ++i) {
    View<const T>& view = views_[i];
    check_shape(view.rows, view.cols, {name, i});
    check_same_dims(view.cols, {name, i}, model.cols, {model_name, 0});
    check_finite(view, {name, i});
    if (metric == DtwMetric::cosine) view = copies_.emplace_back(view, metric).view;
    mean_length_ += double(view.rows) / double(size());
  }
}

template <class T>
std::vector<Index> Collection<T>::by_length() const {
  std::vector<Index> order(size());
  std::iota(order.begin(), order.end(), 0);
  std::ranges::stable_sort(order, {}, [&](Index i) { return views_[i].rows; });
  return order;
}

template <class T>
void check_lengths(const Collection<T>& a, const Collection<T>& b, const DtwOptions& options) {
  if (options.max_slope == 0 && options.steps != DtwSteps::asymmetric) return;
  const std::vector<Index> x = a.by_length(), y = b.by_length();
  for (const auto& [p, q] : {std::pair(x.front(), y.back()), std::pair(x.back(), y.front())}) {
    try {
      Window(a[p].rows, b[q].rows, options);
    } catch (const std::invalid_argument& error) {
      refuse(a.name(p), " against ", b.name(q), ": ", error.what());
    }
  }
}

template void check_lengths(const Collection<float>&, const Collection<float>&, const DtwOptions&);
template void check_lengths(const Collection<double>&, const Collection<double>&,
                            const DtwOptions&);
template class Collection<float>;
template class Collection<double>;

void for_long_tasks(const Execution& execution, Index tasks, int threads,
                    const std::function<void(Index, int, const Execution&)>& body) {
  if (threads == 1) {  // The task itself may use the threads.
    parallel_for(execution, tasks, 1, [&](Index task, int) { body(task, 0, execution); });
    return;
  }
  std::atomic<Index> next = 0;
  std::mutex mutex;
  std::condition_variable finished;
  int busy = 0;
  std::exception_ptr error;
  std::atomic<bool> failed = false;
  const auto guarded = [&](auto work) {
    try {
      work();
    } catch (...) {
      if (!failed.exchange(true)) error = std::current_exception();
    }
  };
  parallel_for({execution.threads}, threads, threads, [&](Index, int thread) {
    const Execution own{
        1, [&] { return thread == 0 && !failed ? execution.poll(), false : bool(failed); }};
    std::unique_lock lock(mutex);
    ++busy;
    lock.unlock();
    guarded([&] {
      for (Index task; own.poll(), (task = next++) < tasks;) body(task, thread, own);
    });
    lock.lock();
    if (--busy == 0) finished.notify_all();
    // Only thread 0 may poll the caller's hook, so it keeps watch until the others are done.
    while (thread == 0 &&
           !finished.wait_for(lock, std::chrono::milliseconds(20), [&] { return !busy; }))
      guarded([&] { own.poll(); });
  });
  if (error) std::rethrow_exception(error);
}

}  // namespace pynmf::warping
