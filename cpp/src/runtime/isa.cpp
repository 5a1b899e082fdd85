#include <algorithm>
#include <atomic>
#include <cstdlib>

#include "pynmf/runtime.hpp"
#include "runtime/dispatch.hpp"

namespace pynmf {
namespace {

// In the order of Isa.
std::vector<std::string> available_isas() {
  std::vector<std::string> names{"baseline"};
#ifdef __x86_64__
  if (!(__builtin_cpu_supports("avx2") && __builtin_cpu_supports("fma") &&
        __builtin_cpu_supports("bmi2")))
    return names;
  names.push_back("avx2");
  if (__builtin_cpu_supports("avx512f") && __builtin_cpu_supports("avx512bw") &&
      __builtin_cpu_supports("avx512dq") && __builtin_cpu_supports("avx512vl"))
    names.push_back("avx512");
#endif
  return names;
}

Isa find_isa(const std::string& name) {
  const auto names = available_isas();
  const auto found = std::find(names.begin(), names.end(), name);
  if (found != names.end()) return Isa(found - names.begin());
  std::string message = "this processor cannot run the instruction set '" + name + "'; it has:";
  for (const auto& known : names) message += " " + known;
  throw std::invalid_argument(message);
}

std::atomic<Isa>& selected_isa() {
  static std::atomic<Isa> isa = [] {
    const char* forced = std::getenv("PYNMF_ISA");
    return find_isa(forced ? forced : available_isas().back());
  }();
  return isa;
}

}  // namespace

Isa active_isa() { return selected_isa().load(std::memory_order_relaxed); }

void use_isa(const std::string& name) { selected_isa() = find_isa(name); }

BuildInfo build_info() {
#ifdef _OPENMP
  const bool openmp = true;
#else
  const bool openmp = false;
#endif
#ifdef __clang__
  const char* compiler = __VERSION__;
#else
  const char* compiler = "GCC " __VERSION__;
#endif
  const auto names = available_isas();
  return {PYNMF_VERSION, compiler, openmp, names[int(active_isa())], names};
}

}  // namespace pynmf
