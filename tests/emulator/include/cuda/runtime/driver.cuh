// Host replacement for cuda/runtime/driver.cuh.
#pragma once

#include "tests/emulator/runtime.hpp"

namespace gnnengine::gpu {

inline void* get_current_context() noexcept { return emulator::current_context; }
inline void set_current_context(void* context) noexcept { emulator::current_context = static_cast<int*>(context); }

}  // namespace gnnengine::gpu
