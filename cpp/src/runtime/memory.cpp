#include "runtime/memory.hpp"

#include <sys/mman.h>

#include <new>

namespace pynmf {

void* allocate(Index count, Index item_bytes) {
  constexpr Index huge_page = 2 << 20;
  Index bytes;
  if (count < 0 || __builtin_mul_overflow(count, item_bytes, &bytes)) throw std::bad_alloc();
  const bool huge = bytes >= huge_page;
  void* memory;
  if (posix_memalign(&memory, huge ? huge_page : 64, bytes ? bytes : 1)) throw std::bad_alloc();
#ifdef MADV_HUGEPAGE
  // Faulting in 4 KB pages costs more than several passes over the data.
  if (huge) madvise(memory, bytes, MADV_HUGEPAGE);
#endif
  return memory;
}

}  // namespace pynmf
