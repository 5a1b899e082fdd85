#include <cstdio>
#include <map>

#include "testing.hpp"

namespace pynmf::testing {
namespace {

// Not a std::exception, so that no test can catch it by mistake.
struct Failure {
  std::string message;
};

std::map<std::string, void (*)()>& tests() {
  static std::map<std::string, void (*)()> all;
  return all;
}

bool passes(void (*run)()) {
  try {
    run();
    return true;
  } catch (const Failure& failure) {
    std::puts(failure.message.c_str());
  } catch (const std::exception& error) {
    std::printf("unexpected exception: %s\n", error.what());
  }
  return false;
}

}  // namespace

bool add_test(const char* name, void (*run)()) { return tests().emplace(name, run).second; }

void fail(const char* file, int line, const char* what) {
  throw Failure{std::string(file) + ":" + std::to_string(line) + ": " + what};
}

}  // namespace pynmf::testing

int main() {
  using namespace pynmf::testing;
  const pynmf::BuildInfo info = pynmf::build_info();
  std::printf("%s, %s OpenMP\n", info.compiler.c_str(), info.openmp ? "with" : "without");
  int failures = 0;
  for (const std::string& isa : info.available_isas) {
    pynmf::use_isa(isa);
    for (const auto& [name, run] : tests()) {
      std::fflush(stdout);
      if (passes(run)) continue;
      std::printf("FAILED %s on %s\n", name.c_str(), isa.c_str());
      ++failures;
    }
    std::printf("ran %zu tests on %s\n", tests().size(), isa.c_str());
  }
  return failures > 0;
}
