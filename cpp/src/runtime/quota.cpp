#include "runtime/quota.hpp"

#include <unistd.h>

#include <algorithm>
#include <climits>
#include <cmath>
#include <fstream>

#include "pynmf/runtime.hpp"

namespace pynmf {
namespace {

// The least limit(folder) over the process's groups for one controller, and all their ancestors.
double least_over_groups(const std::string& controller, const ControlGroups& groups,
                         double (*limit)(const std::string& folder)) {
  double least = INFINITY;
  std::ifstream lines(groups.membership);
  // Each line is number:controllers:path, with no controllers in version 2.
  for (std::string number, names, path; std::getline(lines, number, ':') &&
                                        std::getline(lines, names, ':') &&
                                        std::getline(lines, path);) {
    if (!names.empty() && ("," + names + ",").find("," + controller + ",") == std::string::npos)
      continue;
    const std::string root = names.empty() ? groups.mount : groups.mount + "/" + controller;
    path += '/';
    for (size_t end = path.find('/'); end != std::string::npos; end = path.find('/', end + 1))
      if (const double own = limit(root + path.substr(0, end)); own > 0)
        least = std::min(least, own);
  }
  return least;
}

double cores_of(const std::string& group) {
  double quota = 0, period = 0;
  if (!(std::ifstream(group + "/cpu.max") >> quota >> period)) {  // Version 2, or else 1.
    std::ifstream(group + "/cpu.cfs_quota_us") >> quota;
    std::ifstream(group + "/cpu.cfs_period_us") >> period;
  }
  return period > 0 ? std::ceil(quota / period) : 0;
}

double bytes_of(const std::string& group) {
  double bytes = 0;
  if (!(std::ifstream(group + "/memory.max") >> bytes))
    std::ifstream(group + "/memory.limit_in_bytes") >> bytes;
  return bytes;
}

}  // namespace

int cpu_quota(const ControlGroups& groups) {
  return int(std::min<double>(least_over_groups("cpu", groups, cores_of), INT_MAX));
}

double memory_quota(const ControlGroups& groups) {
  return least_over_groups("memory", groups, bytes_of);
}

Index default_budget() {
  static const double memory =
      std::min(double(sysconf(_SC_PHYS_PAGES)) * sysconf(_SC_PAGE_SIZE), memory_quota());
  return Index(memory / 2);
}

}  // namespace pynmf
