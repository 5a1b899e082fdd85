#include <sys/wait.h>
#include <unistd.h>

#include <atomic>
#include <cfloat>
#include <climits>
#include <filesystem>
#include <fstream>
#include <map>
#include <thread>

#include "runtime/backoff.hpp"
#include "runtime/memory.hpp"
#include "runtime/parallel.hpp"
#include "runtime/quota.hpp"
#include "testing.hpp"

namespace pynmf::testing {
namespace {

Index threaded_sum(Index count) {
  std::atomic<Index> sum = 0;
  parallel_for({}, count, 3, [&](Index task, int) { sum += task; });
  return sum;
}

// The quota under a mock of the kernel's files.
double quota(const std::string& membership, std::map<std::string, std::string> files,
             bool of_memory = false) {
  namespace fs = std::filesystem;
  const fs::path root = fs::temp_directory_path() / ("pynmf-quota-" + std::to_string(getpid()));
  files["membership"] = membership;
  for (const auto& [name, text] : files) {
    fs::create_directories((root / name).parent_path());
    std::ofstream(root / name) << text << '\n';
  }
  const ControlGroups groups{root / "membership", root};
  const double limit = of_memory ? memory_quota(groups) : cpu_quota(groups);
  fs::remove_all(root);
  return limit;
}

}  // namespace

TEST(a_worker_exception_reaches_the_caller) {
  CHECK_THROWS(std::range_error, parallel_for({}, 100, 3, [](Index task, int) {
                 if (task % 7 == 6) throw std::range_error("task");
               }));
  CHECK(threaded_sum(100) == 4950);
}

TEST(the_cancel_hook_runs_on_the_calling_thread) {
  const auto caller = std::this_thread::get_id();
  const auto elsewhere = [&] { return std::this_thread::get_id() != caller; };
  parallel_for({.cancel = elsewhere}, 10000, 3, [](Index, int) {});
  CHECK_THROWS(Cancelled, parallel_for(cancelled, 100, 3, [](Index, int) {}));
}

TEST(threads_rest_after_a_stall_and_come_back) {
  Backoff backoff;
  backoff.record(100, 0.5, 0.9);
  backoff.record(100, 0.001, 0.0001);  // Waking a thread is no stall.
  CHECK(backoff.alone_until(100) <= 100);
  backoff.record(100, 0.004, 0.0001);
  CHECK(backoff.alone_until(100) > 100.01 && backoff.alone_until(100.02) < 100.02);
  backoff.record(100.024, 0.004, 0.0001);  // Another, at once: the rest is longer.
  CHECK(backoff.alone_until(100.07) > 100.07);
  CHECK(backoff.alone_until(100.03) < 100.05);  // A long loop still gets its threads.
  for (double now = 101; now < 102; now += 0.01) backoff.record(now, 5, 0);
  CHECK(backoff.alone_until(102.2) < 102.2);
}

TEST(a_forked_child_can_use_threads) {
  CHECK(threaded_sum(100) == 4950);
  const pid_t child = fork();
  if (child == 0) {
    alarm(20);
    _exit(threaded_sum(100) != 4950);
  }
  int status = -1;
  CHECK(waitpid(child, &status, 0) == child && status == 0);
}

TEST(the_callers_floating_point_mode_is_restored) {
  volatile float smallest = FLT_MIN, half;
  {
    const FlushSubnormals flush;
    half = smallest / 2;
  }
  CHECK(half == 0);
  factorize(Random<float>(9, 30).view(), {.rank = 2, .method = Method::mu});
  half = smallest / 2;
  CHECK(half > 0);
}

TEST(container_quotas_are_read) {
  CHECK(quota("0::/", {}) == INT_MAX);
  CHECK(quota("0::/", {{"cpu.max", "max 100000"}}) == INT_MAX);
  CHECK(quota("0::/", {{"cpu.max", "150000 100000"}}) == 2);
  CHECK(quota("0::/", {{"cpu.max", "1000 100000"}}) == 1);
  CHECK(quota("0::/jobs/one",
              {{"jobs/cpu.max", "300000 100000"}, {"jobs/one/cpu.max", "800000 100000"}}) == 3);
  const auto version_1 = [](const std::string& group, const std::string& microseconds) {
    return quota(
        "5:cpuset:/other\n4:cpu,cpuacct:/docker/abc\n0::/",
        {{group + "/cpu.cfs_quota_us", microseconds}, {group + "/cpu.cfs_period_us", "100000"}});
  };
  CHECK(version_1("cpu", "400000") == 4);
  CHECK(version_1("cpu/docker/abc", "400000") == 4);
  CHECK(version_1("cpu/other", "400000") == INT_MAX);
  CHECK(version_1("cpu", "-1") == INT_MAX);
}

TEST(memory_limits_of_nested_groups_are_read) {
  CHECK(quota("0::/", {{"memory.max", "max"}}, true) == INFINITY);
  CHECK(quota("0::/a/b", {{"a/memory.max", "4096"}, {"a/b/memory.max", "max"}}, true) == 4096);
  CHECK(quota("3:memory:/a", {{"memory/a/memory.limit_in_bytes", "8192"}}, true) == 8192);
}

TEST(an_impossible_size_is_refused) { CHECK_THROWS(std::bad_alloc, Buffer<double>(PTRDIFF_MAX)); }

TEST(an_unknown_instruction_set_is_refused) { CHECK_THROWS(std::invalid_argument, use_isa("mmx")); }

}  // namespace pynmf::testing
