// Keeps short loops off threads that have no core to run on.
//
// A team cannot finish until each of its threads has had a turn, and on a busy core that takes a
// time slice of some milliseconds. Cores are busy more often than it seems: the threads of NumPy's
// BLAS spin for a tenth of a second after each product. A fit of a hundred short loops would then
// take ten times as long as on one thread.
#pragma once

#include <algorithm>

namespace pynmf {

// Times are in seconds.
class Backoff {
 public:
  // Until when the caller should work alone, on a loop that starts now. A loop that outlasts a few
  // stalls can afford one.
  double alone_until(double now) const { return std::min(resume_, now + 4 * stall_); }

  // A team has just taken `elapsed`, over tasks that took `work` in all.
  void record(double now, double elapsed, double work) {
    if (elapsed < work + shortest_stall) return;
    stall_ = std::min(elapsed - work, longest_stall);
    const bool again = now - elapsed < resume_ + pause_;
    pause_ = std::min(4 * (again ? std::max(pause_, stall_) : stall_), longest_pause);
    resume_ = now + pause_;
  }

 private:
  static constexpr double shortest_stall = 1.5e-3, longest_stall = 1e-2, longest_pause = 0.15;
  double stall_ = 0, pause_ = 0, resume_ = 0;
};

}  // namespace pynmf
