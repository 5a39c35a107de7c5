// Registers the kernels of a batch's physical state.
#include "cuda/kernels/register_kernel.cuh"
#include "model/data/ensemble_kernels.hpp"
#include "model/data/state_kernels.hpp"

namespace gnnengine {

GNNENGINE_REGISTER_KERNEL(kernels::CollateState);
GNNENGINE_REGISTER_KERNEL(kernels::CollateTarget);
GNNENGINE_REGISTER_KERNEL(kernels::StoreRolloutState);
GNNENGINE_REGISTER_KERNEL(kernels::StateInputs);
GNNENGINE_REGISTER_KERNEL(kernels::StateInputsGradient);
GNNENGINE_REGISTER_KERNEL(kernels::GlobalFeatures);
GNNENGINE_REGISTER_KERNEL(kernels::AdvanceState);
GNNENGINE_REGISTER_KERNEL(kernels::AdvanceGradient);
GNNENGINE_REGISTER_KERNEL(kernels::StateError);
GNNENGINE_REGISTER_KERNEL(kernels::ApplyHostState);
GNNENGINE_REGISTER_KERNEL(kernels::NoiseInputs);
GNNENGINE_REGISTER_KERNEL(kernels::PairScore);
GNNENGINE_REGISTER_KERNEL(kernels::PairScoreGradient);

}  // namespace gnnengine
