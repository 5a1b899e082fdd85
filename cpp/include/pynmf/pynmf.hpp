// The whole C++ interface. Each header can also be included alone.
//
// Inputs are Views of the caller's memory. Bad arguments throw std::invalid_argument, and a call
// that its Execution cancels throws Cancelled. Functions may run in many threads at once; a solver
// object serves one thread at a time.
#pragma once

#include "pynmf/dtw.hpp"
#include "pynmf/face.hpp"
#include "pynmf/frames.hpp"
#include "pynmf/group_warp.hpp"
#include "pynmf/linalg.hpp"
#include "pynmf/margin.hpp"
#include "pynmf/neighbors.hpp"
#include "pynmf/nmf.hpp"
#include "pynmf/online.hpp"
#include "pynmf/phases.hpp"
#include "pynmf/repair.hpp"
#include "pynmf/rows.hpp"
#include "pynmf/soft_warp.hpp"
#include "pynmf/sparse.hpp"
#include "pynmf/sparsity.hpp"
#include "pynmf/time_warped.hpp"
#include "pynmf/vision.hpp"
#include "pynmf/warp_search.hpp"
#include "pynmf/weighted.hpp"
