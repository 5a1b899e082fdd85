// Run-time choice between the builds of a kernel.
//
// A group of kernels is a struct of function pointers that declares
//     template <Isa> static const Table& compiled();
// Its source file, listed in kernel_sources, is built once per instruction set. It defines
// compiled() and instantiates it for this_isa. Callers use kernels<Table>().
#pragma once

namespace pynmf {

enum class Isa { baseline, avx2, avx512 };

Isa active_isa();

template <class Table>
const Table& kernels() {
#ifdef __x86_64__
  const Isa isa = active_isa();
  if (isa == Isa::avx512) return Table::template compiled<Isa::avx512>();
  if (isa == Isa::avx2) return Table::template compiled<Isa::avx2>();
#endif
  return Table::template compiled<Isa::baseline>();
}

}  // namespace pynmf
