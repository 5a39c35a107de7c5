#include "core/base/host_memory.hpp"

#include <sys/resource.h>
#include <algorithm>
#include <fstream>
#include <limits>
#include <optional>
#include <string>

namespace gnnengine {

namespace {

/// Returns the first number after `label` in the file at `path`, or the file's first number if `label` is empty.
std::optional<size_t> read_number(const char* path, std::string_view label) {
  std::ifstream file(path);
  for (std::string word; !label.empty() && file >> word && word != label;) {
  }
  size_t number = 0;
  return file >> number ? std::optional(number) : std::nullopt;
}

}  // namespace

size_t get_available_host_bytes() {
  constexpr size_t kUnlimited = std::numeric_limits<size_t>::max();
  const auto get_remaining_bytes = [&](std::optional<size_t> limit, std::optional<size_t> used) {
    return limit ? *limit - std::min(*limit, used.value_or(0)) : kUnlimited;
  };
  rlimit address_space{RLIM_INFINITY, RLIM_INFINITY};
  getrlimit(RLIMIT_AS, &address_space);
  // Containers and batch schedulers set one of the last three limits: cgroup v2, cgroup v1, or ulimit -v.
  return std::min(
      {read_number("/proc/meminfo", "MemAvailable:").value_or(kUnlimited >> 10) << 10,
       get_remaining_bytes(read_number("/sys/fs/cgroup/memory.max", ""),
                           read_number("/sys/fs/cgroup/memory.stat", "anon")),
       get_remaining_bytes(read_number("/sys/fs/cgroup/memory/memory.limit_in_bytes", ""),
                           read_number("/sys/fs/cgroup/memory/memory.stat", "total_rss")),
       get_remaining_bytes(address_space.rlim_cur, read_number("/proc/self/status", "VmSize:").value_or(0) << 10)});
}

}  // namespace gnnengine
