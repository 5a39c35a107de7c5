#pragma once

#include "cuda/runtime/cuda_backend.hpp"
#include "tests/emulator/emulator.hpp"

namespace gnnengine::test {

std::unique_ptr<Backend> open_emulated_backend(const emulator::Settings& settings = {},
                                               const CudaOptions& options = {});

}  // namespace gnnengine::test
