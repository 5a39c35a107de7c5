// The CUDA backend: memory management, CUDA graph capture and timing. The kernels are in cuda/kernels.
#include <nvtx3/nvToolsExt.h>

#include <algorithm>

#include "cuda/kernels/kernels.cuh"
#include "cuda/kernels/layered_mlp.cuh"
#include "cuda/kernels/tile.cuh"
#include "cuda/runtime/cuda_backend.hpp"

namespace gnnengine::gpu {
namespace {

/// A ring buffer of pinned host and device buffers, with a dedicated stream for the host-to-device copies.
class PinnedRingBuffer final : public Prefetcher {
 public:
  PinnedRingBuffer(const DeviceContext& context, size_t bytes) : context_(context) {
    for (Slot& slot : slots_) {
      void* host = nullptr;
      check_cuda(cudaHostAlloc(&host, bytes, cudaHostAllocDefault), "pin host memory");
      slot.host.reset(host);
      slot.device = allocate_device(bytes);
    }
  }
  ~PinnedRingBuffer() override { context_.synchronize(); }

  void* stage() override {
    check_cuda(cudaEventRecord(slots_[slot_index_].read_done.get(), context_.stream()), "prefetch");
    slot_index_ = (slot_index_ + 1) % slots_.size();
    // Blocks only if the host has wrapped around to a slot whose copy is incomplete.
    check_cuda(cudaEventSynchronize(slots_[slot_index_].copy_done.get()), "prefetch");
    return slots_[slot_index_].host.get();
  }

  const void* send(size_t bytes) override {
    const Slot& slot = slots_[slot_index_];
    check_cuda(cudaStreamWaitEvent(copy_stream_.get(), slot.read_done.get(), 0), "prefetch");
    check_cuda(cudaMemcpyAsync(slot.device.get(), slot.host.get(), bytes, cudaMemcpyHostToDevice, copy_stream_.get()),
               "prefetch");
    check_cuda(cudaEventRecord(slot.copy_done.get(), copy_stream_.get()), "prefetch");
    check_cuda(cudaStreamWaitEvent(context_.stream(), slot.copy_done.get(), 0), "prefetch");
    return slot.device.get();
  }

 private:
  struct Slot {
    UniqueHandle<void*, cudaFreeHost> host;
    DeviceMemory device;
    Event copy_done = make_event(cudaEventDisableTiming);
    Event read_done = make_event(cudaEventDisableTiming);
  };

  const DeviceContext& context_;
  Stream copy_stream_ = make_stream();
  std::array<Slot, 4> slots_;
  size_t slot_index_ = 0;
};

class CudaBackend final : public Backend {
 public:
  explicit CudaBackend(const CudaOptions& options) : options_(options), context_(options) {
    for (const auto prepare :
         {prepare_forward, prepare_backward, prepare_projection, prepare_weight_gradients, prepare_batched_products})
      prepare(context_);
  }

  std::string get_description() const override {
    return fmt::format("cuda:{} ({}, {})", options_.index, context_.name(), options_.fp32 ? "fp32" : "bf16");
  }

  DeviceProperties get_properties() const override {
    return {.type = DeviceType::gpu, .is_async = true, .supports_graph_capture = true};
  }

  void* allocate(size_t bytes) override { return allocate_device(bytes).release(); }
  void release(void* memory) noexcept override {
    // Queued kernels may still use `memory`, and cudaFree is not guaranteed to synchronise.
    context_.synchronize();
    cudaFree(memory);
  }
  size_t get_available_bytes() const override {
    size_t free_bytes = 0;
    size_t total_bytes = 0;
    check_cuda(cudaMemGetInfo(&free_bytes, &total_bytes), "query free memory");
    return free_bytes;
  }
  void upload(void* device, const void* host, size_t bytes) override {
    copy_async(device, host, bytes, cudaMemcpyHostToDevice);
    wait();
  }
  void download(void* host, const void* device, size_t bytes) override {
    copy_async(host, device, bytes, cudaMemcpyDeviceToHost);
    wait();
  }
  void copy(void* destination, const void* source, size_t bytes) override {
    copy_async(destination, source, bytes, cudaMemcpyDeviceToDevice);
  }
  void zero(void* device, size_t bytes) override {
    if (bytes > 0) check_cuda(cudaMemsetAsync(device, 0, bytes, context_.stream()), "clear memory");
  }
  void wait() override { check_cuda(context_.synchronize(), "synchronise the stream"); }
  void set_wait_monitor(std::function<void()> monitor) override { context_.set_wait_monitor(std::move(monitor)); }
  void* stream() const override { return context_.stream(); }
  void wait_for_stream(void* stream) override { order_streams(static_cast<cudaStream_t>(stream), context_.stream()); }
  void signal_stream(void* stream) override { order_streams(context_.stream(), static_cast<cudaStream_t>(stream)); }
  bool is_device_accessible(const void* memory) const override {
    cudaPointerAttributes attributes{};
    check_cuda(cudaPointerGetAttributes(&attributes, memory), "query pointer attributes");
    return attributes.devicePointer == memory &&
           (attributes.type != cudaMemoryTypeDevice || attributes.device == options_.index);
  }
  std::unique_ptr<Prefetcher> make_prefetcher(size_t bytes) override {
    return std::make_unique<PinnedRingBuffer>(context_, bytes);
  }

  void launch(const KernelLaunch& launch) override { launch.handle.launch_on_gpu(context_, launch); }
  void multiply(const MatrixProduct& product) override { blas_.multiply(product); }
  Type get_batched_product_type() const override { return options_.fp32 ? Type::f32 : Type::bf16; }
  void multiply_batched(std::span<const ProductSequence> sequences) override {
    gpu::multiply_batched(context_, blas_, sequences);
  }
  void multiply_chunks(const SegmentProduct& product) override { gpu::multiply_chunks(context_, product); }
  void build_csr(const int* segment_of_row, int rows, int segments, int* offsets, int* order) override {
    gpu::build_csr(context_, segment_of_row, rows, segments, offsets, order);
  }

  std::optional<FusedTraits> get_fused_traits(const MlpShape& shape) const override {
    static_assert(kColumnMultiple == kChunk);
    constexpr Layout kLayout{Type::bf16, kColumnMultiple};
    if (options_.fp32) return std::nullopt;
    const int padded_width = get_padded_width(shape.width);
    const bool fits_tiles = std::max({shape.max_input_cols, shape.max_source_cols, shape.outputs}) <= padded_width &&
                            (!shape.has_norm || shape.outputs == shape.width);
    if (fits_tiles && options_.level < GpuLevel::cublas) return get_tile_traits(context_, shape);
    if (!LayeredMlp::supports(shape)) return std::nullopt;
    return FusedTraits{.layout = kLayout, .path = MlpPath::layers};
  }
  std::unique_ptr<PackedWeights> pack(Matrix values, std::span<const WeightMatrixLayout> matrices) override {
    return create_packed_weights(context_, *this, values, matrices);
  }
  void project(const Projection& op) override {
    if (op.path == MlpPath::layers) return layered_.project(op);
    gpu::project(context_, op);
  }
  void project_backward(const ProjectionBackward& pass) override {
    if (pass.op.path == MlpPath::layers) return layered_.project_backward(pass);
    gpu::project_backward(context_, pass);
  }
  void mlp_forward(const MlpForward& pass) override {
    if (pass.op.path == MlpPath::layers) return layered_.mlp_forward(pass);
    gpu::mlp_forward(context_, pass, options_.tile_rows);
  }
  void mlp_backward(const MlpBackward& pass) override {
    if (pass.op.path == MlpPath::layers) return layered_.mlp_backward(pass);
    gpu::mlp_backward(context_, pass);
  }
  void accumulate_weight_gradients(std::span<const GradientJob> jobs,
                                   std::span<const PartialGradients> partials) override {
    gpu::accumulate_weight_gradients(context_, jobs, partials);
  }

  std::function<void()> capture_graph(const std::function<void()>& work) override {
    if (options_.level >= GpuLevel::no_graph_capture) return work;
    check_cuda(cudaStreamBeginCapture(context_.stream(), cudaStreamCaptureModeThreadLocal), "begin graph capture");
    // The capture must end even if `work` throws, or the stream stays unusable.
    std::exception_ptr exception;
    try {
      work();
    } catch (...) {
      exception = std::current_exception();
    }
    cudaGraph_t captured = nullptr;
    const cudaError_t status = cudaStreamEndCapture(context_.stream(), &captured);
    const UniqueHandle<cudaGraph_t, cudaGraphDestroy> graph(captured);
    if (exception) std::rethrow_exception(exception);
    check_cuda(status, "end graph capture");
    cudaGraphExec_t executable = nullptr;
    check_cuda(cudaGraphInstantiateWithFlags(&executable, captured, 0), "instantiate a graph");
    return [this, graph_exec = std::shared_ptr<CUgraphExec_st>(executable, cudaGraphExecDestroy)] {
      const ProfilerRange range(*this, "replay");
      check_cuda(cudaGraphLaunch(graph_exec.get(), context_.stream()), "launch a graph");
    };
  }

  double measure_seconds(const std::function<void()>& work) override {
    const Event start = make_event(cudaEventDefault);
    const Event end = make_event(cudaEventDefault);
    check_cuda(cudaEventRecord(start.get(), context_.stream()), "measure elapsed time");
    work();
    check_cuda(cudaEventRecord(end.get(), context_.stream()), "measure elapsed time");
    check_cuda(cudaEventSynchronize(end.get()), "synchronise the stream");
    float milliseconds = 0;
    check_cuda(cudaEventElapsedTime(&milliseconds, start.get(), end.get()), "measure elapsed time");
    return milliseconds / 1e3;
  }
  double run_peak_flops_kernel() override { return gpu::run_peak_flops_kernel(context_); }

  void begin_range(const char* name) override { nvtxRangePushA(name); }
  void end_range() noexcept override { nvtxRangePop(); }

 private:
  void copy_async(void* destination, const void* source, size_t bytes, cudaMemcpyKind kind) const {
    if (bytes > 0) check_cuda(cudaMemcpyAsync(destination, source, bytes, kind, context_.stream()), "copy memory");
  }

  void order_streams(cudaStream_t producer, cudaStream_t consumer) const {
    check_cuda(cudaEventRecord(ordering_event_.get(), producer), "order two streams");
    check_cuda(cudaStreamWaitEvent(consumer, ordering_event_.get(), 0), "order two streams");
  }

  CudaOptions options_;
  DeviceContext context_;
  Event ordering_event_ = make_event(cudaEventDisableTiming);
  Blas blas_{context_};
  LayeredMlp layered_{context_, blas_};
};

}  // namespace

std::unique_ptr<Backend> create_backend(const CudaOptions& options) { return std::make_unique<CudaBackend>(options); }

}  // namespace gnnengine::gpu
