#pragma once

#include <memory>

#include "core/runtime/backend.hpp"

namespace gnnengine::verify {

/// Returns a CPU reference backend that fuses the same MLP shapes as `device`, with scalar loops that round to bf16 at
/// the same points as its kernels.
std::unique_ptr<Backend> make_rounding_backend(const Backend& device);

}  // namespace gnnengine::verify
