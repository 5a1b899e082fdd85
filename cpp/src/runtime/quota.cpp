#include "runtime/quota.hpp"

#include <algorithm>
#include <climits>
#include <cmath>
#include <fstream>

namespace pynmf {
namespace {

constexpr double no_quota = INT_MAX;

double quota_of(const std::string& group) {
  double quota = 0, period = 0;
  if (!(std::ifstream(group + "/cpu.max") >> quota >> period)) {  // Version 2, or else 1.
    std::ifstream(group + "/cpu.cfs_quota_us") >> quota;
    std::ifstream(group + "/cpu.cfs_period_us") >> period;
  }
  return quota > 0 && period > 0 ? std::ceil(quota / period) : no_quota;
}

}  // namespace

int cpu_quota(const std::string& membership, const std::string& mount) {
  double least = no_quota;
  std::ifstream lines(membership);
  // Each line is number:controllers:path, with no controllers in version 2.
  for (std::string number, controllers, path; std::getline(lines, number, ':') &&
                                              std::getline(lines, controllers, ':') &&
                                              std::getline(lines, path);) {
    if (!controllers.empty() && ("," + controllers + ",").find(",cpu,") == std::string::npos)
      continue;
    // Every ancestor's quota binds too. A container often sees its own group as the root.
    const std::string root = controllers.empty() ? mount : mount + "/cpu";
    path += '/';
    for (size_t end = path.find('/'); end != std::string::npos; end = path.find('/', end + 1))
      least = std::min(least, quota_of(root + path.substr(0, end)));
  }
  return int(least);
}

}  // namespace pynmf
