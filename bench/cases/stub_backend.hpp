#pragma once

#include <algorithm>

#include "core/cpu/cpu_backend.hpp"

namespace gnnengine::bench {

/// A backend that takes the GPU code path (padded batches, graph replay) but runs no kernels. Uploads still copy data.
class StubBackend final : public CpuBackend {
 public:
  StubBackend() : CpuBackend(1) {}

  DeviceProperties get_properties() const override {
    return {.type = DeviceType::gpu, .is_async = true, .supports_graph_capture = true};
  }
  std::function<void()> capture_graph(const std::function<void()>& /*work*/) override {
    return [] {};
  }

  /// Fills `host` with 0.5, because liquid in every cell is the worst case for the cost of the spray metrics.
  void download(void* host, const void* /*device*/, size_t bytes) override {
    std::fill_n(static_cast<float*>(host), bytes / sizeof(float), 0.5F);
  }
  void copy(void* /*to*/, const void* /*from*/, size_t /*bytes*/) override {}
  void launch(const KernelLaunch& /*launch*/) override {}
  void multiply(const MatrixProduct& /*product*/) override {}
  void multiply_chunks(const SegmentProduct& /*product*/) override {}
  void multiply_batched(std::span<const ProductSequence> /*sequences*/) override {}
  void project(const Projection& /*op*/) override {}
  void project_backward(const ProjectionBackward& /*pass*/) override {}
  void mlp_forward(const MlpForward& /*pass*/) override {}
  void mlp_backward(const MlpBackward& /*pass*/) override {}
  void accumulate_weight_gradients(std::span<const GradientJob> /*jobs*/,
                                   std::span<const PartialGradients> /*partials*/) override {}
};

}  // namespace gnnengine::bench
