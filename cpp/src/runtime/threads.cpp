#include <algorithm>
#include <atomic>
#include <ctime>
#include <exception>

#include "runtime/backoff.hpp"
#include "runtime/parallel.hpp"
#include "runtime/quota.hpp"

#ifdef _OPENMP
#include <omp.h>
#include <pthread.h>
#endif
#ifdef __x86_64__
#include <xmmintrin.h>
#endif

namespace pynmf {
namespace {

// Waking a thread costs about as much as this many vectorised operations.
constexpr double flops_per_thread = 1e6;

#ifdef PYNMF_PAUSE_BEFORE_FORK
// libgomp's pool does not survive fork: the child would wait for threads that it does not have.
[[maybe_unused]] const int fork_handler =
    pthread_atfork([] { omp_pause_resource_all(omp_pause_soft); }, nullptr, nullptr);
#endif

#if defined(__x86_64__)
constexpr unsigned long flush_bits = 0x8040;  // MXCSR: flush to zero, denormals are zero.
unsigned long float_mode() { return _mm_getcsr(); }
void set_float_mode(unsigned long mode) { _mm_setcsr(unsigned(mode)); }
#elif defined(__aarch64__)
constexpr unsigned long flush_bits = 1 << 24;  // FPCR.FZ
unsigned long float_mode() {
  unsigned long mode;
  asm volatile("mrs %0, fpcr" : "=r"(mode));
  return mode;
}
void set_float_mode(unsigned long mode) { asm volatile("msr fpcr, %0" : : "r"(mode)); }
#else
constexpr unsigned long flush_bits = 0;
unsigned long float_mode() { return 0; }
void set_float_mode(unsigned long) {}
#endif

[[maybe_unused]] double seconds(clockid_t clock) {
  timespec time;
  clock_gettime(clock, &time);
  return time.tv_sec + 1e-9 * time.tv_nsec;
}

int most_threads(const Execution& execution) {
  return execution.threads > 0 ? execution.threads : default_threads();
}

}  // namespace

int default_threads() {
#ifdef _OPENMP
  static const int quota = cpu_quota();
  return omp_in_parallel() ? 1 : std::min(omp_get_max_threads(), quota);
#else
  return 1;
#endif
}

int team_size(const Execution& execution, Index tasks, double flops) {
  const double useful = std::min(double(tasks), flops / flops_per_thread);
  if (useful < 2) return 1;
  return int(std::min<double>(useful, most_threads(execution)));
}

void parallel_for(const Execution& execution, Index tasks, [[maybe_unused]] int threads,
                  const std::function<void(Index, int)>& body) {
  std::atomic<Index> next = 0;
  std::atomic<bool> failed = false;
  std::exception_ptr error;
  // Runs tasks while there are any and keep_on() holds.
  const auto work = [&](int thread, const auto& keep_on) {
    try {
      while (!failed && keep_on()) {
        if (thread == 0) execution.poll();
        const Index task = next++;
        if (task >= tasks) break;
        body(task, thread);
      }
    } catch (...) {
      if (!failed.exchange(true)) error = std::current_exception();
    }
  };
  const auto always = [] { return true; };
#ifdef _OPENMP
  if (threads > 1) {
    thread_local Backoff backoff;
    double start = seconds(CLOCK_MONOTONIC);
    if (const double until = backoff.alone_until(start); until > start)
      work(0, [&] { return (start = seconds(CLOCK_MONOTONIC)) < until; });
    if (next < tasks && !failed) {
      // libgomp ends the threads that a smaller team leaves out, and starts them anew for a larger
      // one. So the team only grows, up to the caller's limit, and its spare threads sit a loop
      // out.
      thread_local int team = 1;
      team = std::max(threads, std::min(team, most_threads(execution)));
      double busy = 0;
#pragma omp parallel num_threads(team) reduction(+ : busy)
      if (const int thread = omp_get_thread_num(); thread < threads) {
        busy -= seconds(CLOCK_THREAD_CPUTIME_ID);
        work(thread, always);
        busy += seconds(CLOCK_THREAD_CPUTIME_ID);
      }
      const double end = seconds(CLOCK_MONOTONIC);
      backoff.record(end, end - start, busy);
    }
  }
#endif
  if (next < tasks) work(0, always);
  if (error) std::rethrow_exception(error);
}

FlushSubnormals::FlushSubnormals() : saved_(float_mode()) { set_float_mode(saved_ | flush_bits); }
FlushSubnormals::~FlushSubnormals() { set_float_mode(saved_); }

}  // namespace pynmf
