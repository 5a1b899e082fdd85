#include "runtime/memory.hpp"

#include <sys/mman.h>

#include <cstdint>
#include <cstdlib>
#include <new>

namespace pynmf {

// posix_memalign() would leave slivers of glibc's heap beside each block. Freed blocks then do not
// merge, and a fit that reads X a block at a time grows to several times its budget.
void* allocate(Index count, Index item_bytes) {
  constexpr Index huge_page = 2 << 20;
  Index bytes;
  if (count < 0 || __builtin_mul_overflow(count, item_bytes, &bytes)) throw std::bad_alloc();
  const bool huge = bytes >= huge_page;
  const std::size_t alignment = huge ? huge_page : 64;
  char* const block = static_cast<char*>(std::malloc(bytes + alignment));
  if (!block) throw std::bad_alloc();
  char* const memory = block + alignment - reinterpret_cast<std::uintptr_t>(block) % alignment;
  reinterpret_cast<void**>(memory)[-1] = block;
#ifdef MADV_HUGEPAGE
  // Faulting in 4 KB pages costs more than several passes over the data.
  if (huge) madvise(memory, bytes, MADV_HUGEPAGE);
#endif
  return memory;
}

void release(void* memory) { std::free(static_cast<void**>(memory)[-1]); }

}  // namespace pynmf
