#pragma once

#include "pynmf/source.hpp"

namespace pynmf {

// A source of LB ~ X, where B has `rank` rows, from two passes over X. A pass over it costs what
// one over B does. It reports the norms of X itself, so its objective includes what it leaves out.
// The accepted H of `source` is lost.
std::shared_ptr<Source> compressed(Source& source, Index rank, const Execution& execution);

}  // namespace pynmf
