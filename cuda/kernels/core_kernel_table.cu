// Registers the portable kernels of core/kernels.
#include "core/kernels/attention.hpp"
#include "core/kernels/collate.hpp"
#include "core/kernels/interpolate.hpp"
#include "core/kernels/muon.hpp"
#include "core/kernels/primitives.hpp"
#include "cuda/kernels/register_kernel.cuh"

namespace gnnengine {

GNNENGINE_REGISTER_KERNEL(kernels::StoreWords);
GNNENGINE_REGISTER_KERNEL(kernels::Convert);
GNNENGINE_REGISTER_KERNEL(kernels::Add);
GNNENGINE_REGISTER_KERNEL(kernels::Gather);
GNNENGINE_REGISTER_KERNEL(kernels::SegmentSum);
GNNENGINE_REGISTER_KERNEL(kernels::Activate);
GNNENGINE_REGISTER_KERNEL(kernels::ActivateGradient);
GNNENGINE_REGISTER_KERNEL(kernels::NormMoments);
GNNENGINE_REGISTER_KERNEL(kernels::Normalise);
GNNENGINE_REGISTER_KERNEL(kernels::NormGradientMeans);
GNNENGINE_REGISTER_KERNEL(kernels::NormGradient);
GNNENGINE_REGISTER_KERNEL(kernels::BiasGradient);
GNNENGINE_REGISTER_KERNEL(kernels::GainGradient);
GNNENGINE_REGISTER_KERNEL(kernels::WeightedValues);
GNNENGINE_REGISTER_KERNEL(kernels::WeightedMeanGradient);
GNNENGINE_REGISTER_KERNEL(kernels::SquaredError);
GNNENGINE_REGISTER_KERNEL(kernels::SquaredErrorGradient);
GNNENGINE_REGISTER_KERNEL(kernels::MapValues);
GNNENGINE_REGISTER_KERNEL(kernels::MapGradient);
GNNENGINE_REGISTER_KERNEL(kernels::Multiply);
GNNENGINE_REGISTER_KERNEL(kernels::RowSum);
GNNENGINE_REGISTER_KERNEL(kernels::SegmentMax);
GNNENGINE_REGISTER_KERNEL(kernels::SegmentMaxGradient);
GNNENGINE_REGISTER_KERNEL(kernels::SegmentSoftmax);
GNNENGINE_REGISTER_KERNEL(kernels::SegmentSoftmaxGradient);
GNNENGINE_REGISTER_KERNEL(SegmentProduct);
GNNENGINE_REGISTER_KERNEL(RowSoftmax);
GNNENGINE_REGISTER_KERNEL(kernels::SumChunks);
GNNENGINE_REGISTER_KERNEL(kernels::Iota);
GNNENGINE_REGISTER_KERNEL(kernels::SumOfSquares);
GNNENGINE_REGISTER_KERNEL(kernels::AdamPrepare);
GNNENGINE_REGISTER_KERNEL(kernels::MuonMomentum);
GNNENGINE_REGISTER_KERNEL(kernels::MuonNorm);
GNNENGINE_REGISTER_KERNEL(kernels::MuonNormalise);
GNNENGINE_REGISTER_KERNEL(kernels::MuonStep);
GNNENGINE_REGISTER_KERNEL(kernels::CollateIndices);
GNNENGINE_REGISTER_KERNEL(kernels::CollateFeatures);
GNNENGINE_REGISTER_KERNEL(kernels::Interpolate);
GNNENGINE_REGISTER_KERNEL(kernels::CountOutOfRange);

}  // namespace gnnengine
