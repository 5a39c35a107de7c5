// Benchmarks of a stack of attention blocks on random latents, the same workload as `mgn_peer.py --model attention`.
#pragma once

#include "bench/cases/timed_cases.hpp"

namespace gnnengine::bench {

PreparedCase prepare_attention_forward(const CaseSetup& setup);
PreparedCase prepare_attention_train_step(const CaseSetup& setup);

}  // namespace gnnengine::bench
