#pragma once

#include <vector>

#include "core/cpu/simd.hpp"
#include "core/cpu/thread_pool.hpp"
#include "core/runtime/buffer.hpp"

namespace gnnengine {

class CpuBackend : public Backend {
 public:
  /// A `thread_count` of zero selects OpenMP's default.
  explicit CpuBackend(int thread_count = 0);
  ~CpuBackend() override;

  std::string get_description() const override;
  DeviceProperties get_properties() const override { return {}; }

  void* allocate(size_t bytes) override;
  void release(void* memory) noexcept override;
  size_t get_available_bytes() const override;
  void upload(void* device, const void* host, size_t bytes) override;
  void download(void* host, const void* device, size_t bytes) override;
  void zero(void* device, size_t bytes) override;
  void copy(void* destination, const void* source, size_t bytes) override;
  void wait() override {}

  void launch(const KernelLaunch& launch) override;
  void multiply(const MatrixProduct& product) override;
  void multiply_batched(std::span<const ProductSequence> sequences) override;
  void multiply_chunks(const SegmentProduct& product) override;
  void apply_softmax(const RowSoftmax& op) override;
  void build_csr(const int* row_to_segment, int row_count, int segment_count, int* offsets, int* order) override;

  std::optional<FusedTraits> get_fused_traits(const MlpShape& shape) const override;
  std::unique_ptr<PackedWeights> pack(Matrix values, std::span<const WeightMatrixLayout> matrices) override;
  void project(const Projection& op) override;
  void project_backward(const ProjectionBackward& pass) override;
  void mlp_forward(const MlpForward& pass) override;
  void mlp_backward(const MlpBackward& pass) override;
  void accumulate_weight_gradients(std::span<const GradientJob> jobs,
                                   std::span<const PartialGradients> partials) override;

  double measure_seconds(const std::function<void()>& work) override;
  double run_peak_flops_kernel() override;

 private:
  cpu::StaticPartition partition_entries(int rows, int cols) const;
  cpu::StaticPartition partition_tiles(int rows) const { return {rows, cpu::kTileRows, thread_count_}; }
  /// Ensures that each of the first `part_count` scratch buffers holds at least `float_count` floats.
  void reserve_scratch(int part_count, size_t float_count);
  template <class Pass>
  void run_backward(const Pass& pass, int rows, int max_cols, void (*kernel)(const Pass&, const cpu::WorkRange&));

  int thread_count_;
  cpu::SimdKernels simd_;
  std::vector<Buffer<float>> scratch_;
  std::vector<kernels::Pair<double>> partial_totals_;
};

}  // namespace gnnengine
