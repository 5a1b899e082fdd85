// The one check of what combines with what.
#pragma once

#include "pynmf/nmf.hpp"

namespace pynmf {

// For X of so many frames. `plain` says that its loss is the squared one, without weights.
void check_model(const Penalty& penalty, Method method, Index rank, Index frames, bool plain);
void check_options(const Options& options, Index frames, bool plain);

}  // namespace pynmf
