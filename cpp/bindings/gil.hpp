// The GIL and Python's signals, as seen from a long call in the core.
#pragma once

#include <Python.h>
#include <unistd.h>

#include <chrono>

namespace pynmf::bindings {

// Older Pythons end a daemon thread that asks for the GIL during shutdown, by unwinding its stack.
// In C++ that aborts the process, so such a thread waits for the exit instead.
auto take_gil(const auto& take) {
  try {
    return take();
  } catch (...) {
    for (;;) pause();
  }
}

// Drops the GIL for its lifetime. Use it in place of pybind11's guard, which aborts as above.
class ReleaseGil {
 public:
  ReleaseGil() : state_(PyEval_SaveThread()) {}
  ReleaseGil(const ReleaseGil&) = delete;
  ~ReleaseGil() {
    take_gil([this] { PyEval_RestoreThread(state_); });
  }

 private:
  PyThreadState* state_;
};

// A cancel hook that runs Python's signal handlers ten times a second. It returns true if one of
// them raised, and leaves that exception pending.
inline auto signal_check() {
  using Clock = std::chrono::steady_clock;
  return [checked = Clock::now()]() mutable {
    if (Clock::now() - checked < std::chrono::milliseconds(100) || !Py_IsInitialized())
      return false;
    const PyGILState_STATE gil = take_gil(PyGILState_Ensure);
    const bool raised = PyErr_CheckSignals();
    PyGILState_Release(gil);
    checked = Clock::now();
    return raised;
  };
}

}  // namespace pynmf::bindings
