// How a call runs: its threads, its cancellation, and the instruction set of its kernels.
#pragma once

#include <functional>
#include <stdexcept>
#include <string>
#include <vector>

#include "pynmf/view.hpp"

#pragma GCC visibility push(default)
namespace pynmf {

/// Thrown by a call whose cancel hook returned true.
struct Cancelled : std::runtime_error {
  Cancelled() : std::runtime_error("cancelled") {}
};

/// The last argument of every call that can take long.
struct Execution {
  /// The most threads to use; 0 means default_threads(). Small jobs use fewer.
  int threads = 0;
  /// Polled often, on the calling thread only. Return true, or throw, to stop the call.
  std::function<bool()> cancel = {};

  void poll() const {
    if (cancel && cancel()) throw Cancelled();
  }
};

/// OpenMP's thread count (OMP_NUM_THREADS, affinity, omp_set_num_threads), capped by the
/// container's CPU quota.
int default_threads();

/// Bytes for copies of the data: half the memory of the machine, or of the container.
Index default_budget();

struct BuildInfo {
  std::string version;
  std::string compiler;
  bool openmp;
  std::string isa;                          ///< The kernels in use.
  std::vector<std::string> available_isas;  ///< Those this processor can run, the best last.
};

BuildInfo build_info();

/// Switches the whole process to one of BuildInfo::available_isas, for tests and benchmarks.
/// Call it while nothing else runs. The environment variable PYNMF_ISA does the same at start-up.
void use_isa(const std::string& name);

}  // namespace pynmf
#pragma GCC visibility pop
