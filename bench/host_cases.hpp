// Times the host overhead of entire commands, using a stub backend that runs no kernels.
#pragma once

#include <string>

namespace gnnengine::bench {

/// Registers `host/sweep` (time per design) and `host/train_step`. `thread_count` = 0 selects the OpenMP default.
void register_host_cases(const std::string& model_path, int thread_count);

}  // namespace gnnengine::bench
