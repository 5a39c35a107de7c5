#pragma once

#include <functional>
#include <memory>
#include <span>

#include "core/runtime/backend.hpp"
#include "core/runtime/process_group.hpp"

namespace gnnengine {

/// Collective: every rank calls it, on the thread that opened `backend`, which must outlive the result. `broadcast`
/// copies rank 0's bytes to all ranks. Each all-reduce blocks until it is complete, or throws an Error.
std::unique_ptr<ProcessGroup> open_nccl(Backend& backend, int rank, int size,
                                        const std::function<void(std::span<char>)>& broadcast);

}  // namespace gnnengine
