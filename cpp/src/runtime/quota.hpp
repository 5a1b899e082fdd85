#pragma once

#include <string>

namespace pynmf {

// The cores' worth of time, rounded up, that Linux's control groups allow this process, or INT_MAX.
// `membership` lists its groups, and `mount` is where they are mounted.
int cpu_quota(const std::string& membership = "/proc/self/cgroup",
              const std::string& mount = "/sys/fs/cgroup");

}  // namespace pynmf
