// The one parallel loop of the core.
#pragma once

#include <functional>

#include "pynmf/runtime.hpp"
#include "pynmf/view.hpp"

namespace pynmf {

// How many threads pay for `tasks` independent tasks that take `flops` operations in all.
int team_size(const Execution& execution, Index tasks, double flops);

// Calls body(task, thread) for each task, with thread < threads. Tasks start in increasing order.
// Thread 0 is the caller, and polls the cancel hook before each of its tasks, so keep tasks short.
// After an exception no new task starts, and the caller rethrows it.
void parallel_for(const Execution& execution, Index tasks, int threads,
                  const std::function<void(Index task, int thread)>& body);

// Calls body(first, last) for ranges that cover `count` items of `flops` operations each.
template <class Body>
void for_each_range(const Execution& execution, Index count, double flops, const Body& body) {
  const int threads = team_size(execution, count, flops * count);
  if (threads == 1) return body(0, count);
  parallel_for(execution, threads, threads, [&](Index task, int) {
    body(count * task / threads, count * (task + 1) / threads);
  });
}

// Treats subnormal numbers as zero on this thread, for its lifetime. They are up to 100 times
// slower, and multiplicative updates decay into them.
class FlushSubnormals {
 public:
  FlushSubnormals();
  ~FlushSubnormals();
  FlushSubnormals(const FlushSubnormals&) = delete;
  FlushSubnormals& operator=(const FlushSubnormals&) = delete;

 private:
  unsigned long saved_;
};

}  // namespace pynmf
