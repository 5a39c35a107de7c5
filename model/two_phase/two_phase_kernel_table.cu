// Registers the kernels of the two-phase constraints.
#include "cuda/kernels/register_kernel.cuh"
#include "model/two_phase/interface_area_kernels.hpp"
#include "model/two_phase/liquid_kernels.hpp"
#include "model/two_phase/transport_kernels.hpp"

namespace gnnengine {

GNNENGINE_REGISTER_KERNEL(kernels::LiquidSums);
GNNENGINE_REGISTER_KERNEL(kernels::BalanceLiquid);
GNNENGINE_REGISTER_KERNEL(kernels::AdjustLiquid);
GNNENGINE_REGISTER_KERNEL(kernels::OutflowGainGradient);
GNNENGINE_REGISTER_KERNEL(kernels::SurfaceSums);
GNNENGINE_REGISTER_KERNEL(kernels::SurfaceError);
GNNENGINE_REGISTER_KERNEL(kernels::SurfaceGradient);
GNNENGINE_REGISTER_KERNEL(kernels::DepositLiquid);
GNNENGINE_REGISTER_KERNEL(kernels::TransportedLiquid);

}  // namespace gnnengine
