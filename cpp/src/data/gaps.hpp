// Values for the entries of dense X that have no weight, so that a start can treat X as complete.
#pragma once

#include <optional>

#include "data/entries.hpp"

namespace pynmf {

class Gaps {
 public:
  // Nothing if X is sparse or has no gaps. The weights and masks must have been checked.
  static std::optional<Gaps> of(const Observations& observations, const Execution& execution);

  // X with WH in its gaps, but no more than `ceiling`. Bytes are rounded up.
  Copy filled(View<const double> w, View<const double> h, double ceiling,
              const Execution& execution) const;
  // Each gap gets its column's mean, times the brightness of the rest of its row.
  Copy with_typical_values(const Execution& execution) const;

 private:
  Data x_;
  Copy flags_;
  View<const std::uint8_t> known_;  // 1 where an entry counts, and 0 in a gap.
};

}  // namespace pynmf
