#pragma once

#include <cstddef>

namespace gnnengine {

/// Returns the host memory that the process can still allocate, within the limits of its cgroup and of `ulimit -v`.
size_t get_available_host_bytes();

}  // namespace gnnengine
