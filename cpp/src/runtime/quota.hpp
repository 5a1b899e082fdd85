// What Linux's control groups allow this process.
#pragma once

#include <string>

namespace pynmf {

struct ControlGroups {
  std::string membership = "/proc/self/cgroup";  // Lists the process's groups.
  std::string mount = "/sys/fs/cgroup";
};

// The cores' worth of time, rounded up, or INT_MAX.
int cpu_quota(const ControlGroups& groups = {});
// Bytes, or infinity.
double memory_quota(const ControlGroups& groups = {});

}  // namespace pynmf
