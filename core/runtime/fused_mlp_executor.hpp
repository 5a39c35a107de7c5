// The fused MLP kernels of a device, and the packed weights that they read.
#pragma once

#include <memory>
#include <optional>
#include <span>

#include "core/kernels/adam.hpp"
#include "core/kernels/fused_mlp.hpp"

namespace gnnengine {

/// Every parameter starts at a multiple of this many values.
inline constexpr size_t kParameterAlignment = 32;

/// The offset and shape of a dense weight matrix in the flat parameter array.
struct WeightMatrixLayout {
  size_t offset = 0;
  int rows = 0;
  int cols = 0;
};

/// Copies of the weight matrices in the format that a backend's fused kernels read.
class PackedWeights {
 public:
  virtual ~PackedWeights() = default;

  virtual const void* packed_data(size_t matrix) const = 0;
  /// Repacks the weights after the parameter values were modified externally.
  virtual void refresh() = 0;
  /// Applies an Adam step to the parameter values and to the packed copies.
  virtual void update(const kernels::AdamUpdate& step) = 0;
};

class FusedMlpExecutor {
 public:
  virtual ~FusedMlpExecutor() = default;

  /// Returns std::nullopt if the fused kernels do not support `shape`.
  virtual std::optional<FusedTraits> get_fused_traits(const MlpShape& shape) const = 0;
  virtual std::unique_ptr<PackedWeights> pack(Matrix values, std::span<const WeightMatrixLayout> matrices) = 0;
  virtual void project(const Projection& op) = 0;
  virtual void project_backward(const ProjectionBackward& pass) = 0;
  virtual void mlp_forward(const MlpForward& pass) = 0;
  virtual void mlp_backward(const MlpBackward& pass) = 0;
  /// No two entries of `jobs` or `partials` may accumulate into the same gradient.
  virtual void accumulate_weight_gradients(std::span<const GradientJob> jobs,
                                           std::span<const PartialGradients> partials) = 0;

  /// Queues a kernel with only the multiply instructions that the fused kernels use, and returns its floating-point
  /// operation count. Timing it gives their peak throughput.
  virtual double run_peak_flops_kernel() = 0;
};

}  // namespace gnnengine
