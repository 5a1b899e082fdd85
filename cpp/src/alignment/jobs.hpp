#pragma once

#include "runtime/parallel.hpp"

namespace pynmf::alignment {

// Calls body(job, execution) for jobs of `flops` operations each. Small ones run side by side, on
// one thread each. Large ones take turns with all the threads, so that only one holds its memory
// and each can be cancelled.
template <class Body>
void for_each_job(const Execution& execution, Index jobs, double flops, const Body& body) {
  constexpr double large = 2e9;
  const int threads = flops < large ? team_size(execution, jobs, jobs * flops) : 1;
  const Execution alone{1};
  parallel_for(execution, jobs, threads,
               [&](Index job, int) { body(job, threads > 1 ? alone : execution); });
}

}  // namespace pynmf::alignment
