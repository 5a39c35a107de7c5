// The fused operation on MlpPath::layers: a cuBLAS product for each layer, with row_kernels.cuh between them.
#pragma once

#include "cuda/kernels/blas.cuh"

namespace gnnengine::gpu {

/// Implements the Backend methods of the same names. The backward passes accumulate the weight gradients directly.
class LayeredMlp {
 public:
  LayeredMlp(const DeviceContext& context, Blas& blas) : context_(context), blas_(blas) {}

  static bool supports(const MlpShape& shape);

  void project(const Projection& op) const;
  void project_backward(const ProjectionBackward& pass) const;
  void mlp_forward(const MlpForward& pass) const;
  void mlp_backward(const MlpBackward& pass) const;

 private:
  /// The pre-activation and activation matrices of a hidden layer. They may alias.
  struct HiddenLayer {
    Matrix sums;
    Matrix activated;
  };
  using HiddenLayers = std::array<HiddenLayer, 2>;

  static HiddenLayers plan_saved_layers(const FusedMlp& op, const std::array<Matrix, 2>& saved,
                                        const Matrix& temporary);
  void compute_hidden_layers(const FusedMlp& op, const HiddenLayers& layers, float* nan_markers) const;
  /// out (+)= input @ weight, or input @ weight^T
  void multiply_by_weight(const Matrix& input, const Weight& weight, Destination out, bool transpose = false) const;
  void add_weight_gradient(const Matrix& input, const Matrix& delta, const Weight& weight) const;

  const DeviceContext& context_;
  Blas& blas_;
};

}  // namespace gnnengine::gpu
