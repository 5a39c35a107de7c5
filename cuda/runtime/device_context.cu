#include <thread>

#include "cuda/runtime/device_context.cuh"

namespace gnnengine::gpu {
namespace {

std::string format_cuda_version(int version) { return fmt::format("{}.{}", version / 1000, version % 1000 / 10); }

/// CUDA 12.3 added programmatic graph edges, which are required to capture a programmatic dependent launch.
constexpr int kMinDependentLaunchDriverVersion = 12030;

/// Returns 0 if no driver is installed.
int get_driver_version() {
  int version = 0;
  cudaDriverGetVersion(&version);
  return version;
}

std::string describe_driver_error() {
  const int version = get_driver_version();
  if (version == 0) return "no NVIDIA driver is installed";
  return fmt::format(
      "the NVIDIA driver supports CUDA {}, but this build needs {}; update the driver, or build with a CUDA {} toolkit",
      format_cuda_version(version), format_cuda_version(CUDART_VERSION), format_cuda_version(version));
}

/// The launch bound of empty_kernel tells the host whether the loaded code targets sm_90a. Hopper also runs plain sm_90
/// code and JIT-compiled PTX.
constexpr int kHopperProbeThreads = 2 * kWarpSize;
__global__ void __launch_bounds__(kHasHopperInstructions ? kHopperProbeThreads : kWarpSize)
    empty_kernel(int /*unused*/) {
  wait_for_previous_kernel();
}

}  // namespace

void check_cuda(cudaError_t status, const char* action) {
  if (status == cudaSuccess) return;
  // Clears the last error, which CUB would otherwise report again.
  cudaGetLastError();
  switch (status) {
    case cudaErrorInsufficientDriver:
    case cudaErrorUnsupportedPtxVersion:
      throw Error("{}", describe_driver_error());
    case cudaErrorNoDevice:
      throw Error("the NVIDIA driver reports no GPU; check nvidia-smi and CUDA_VISIBLE_DEVICES");
    case cudaErrorNoKernelImageForDevice:
      throw Error("this build has no kernel image for this GPU; build with -DCMAKE_CUDA_ARCHITECTURES=native");
    case cudaErrorMemoryAllocation:
      throw GpuOutOfMemory(
          "out of GPU memory when trying to {}; stop other jobs on the GPU, or lower training.batch, mesh.cells or "
          "model.width",
          action);
    default:
      throw DeviceFault("CUDA failed to {}: {}", action, cudaGetErrorString(status));
  }
}

Stream make_stream() {
  cudaStream_t stream = nullptr;
  check_cuda(cudaStreamCreateWithFlags(&stream, cudaStreamNonBlocking), "create a stream");
  return Stream(stream);
}

Event make_event(unsigned flags) {
  cudaEvent_t event = nullptr;
  check_cuda(cudaEventCreateWithFlags(&event, flags), "create an event");
  return Event(event);
}

DeviceMemory allocate_device(size_t bytes) {
  void* memory = nullptr;
  check_cuda(cudaMalloc(&memory, bytes), fmt::format("allocate {} MiB", ceil_div(bytes, size_t{1} << 20)).c_str());
  return DeviceMemory(memory);
}

DeviceContext::DeviceContext(const CudaOptions& options) : options_(options) {
  const int index = options.index;
  int gpu_count = 0;
  check_cuda(cudaGetDeviceCount(&gpu_count), "query the device count");
  require(index < gpu_count, "GPU index {} is out of range: this machine has {} GPU{}, indexed from 0", index,
          gpu_count, gpu_count == 1 ? "" : "s");
  cudaDeviceProp properties{};
  check_cuda(cudaGetDeviceProperties(&properties, index), "query the device properties");
  require(properties.major >= 8,
          "{} has compute capability {}.{}, but the kernels need 8.0 (Ampere) or later; select the device cpu",
          properties.name, properties.major, properties.minor);
  check_cuda(cudaSetDevice(index), "select the GPU");
  name_ = fmt::format("{}, sm_{}{}", properties.name, properties.major, properties.minor);
  pci_address_ =
      fmt::format("{:04x}:{:02x}:{:02x}", properties.pciDomainID, properties.pciBusID, properties.pciDeviceID);
  sm_count_ = properties.multiProcessorCount;
  if (options.max_sm_count > 0) sm_count_ = std::min(sm_count_, options.max_sm_count);
  max_shared_bytes_ = properties.sharedMemPerBlockOptin;
  // A newer GPU may be running code compiled for an older architecture, where wait_for_previous_kernel is a no-op.
  cudaFuncAttributes kernel_attributes{};
  check_cuda(cudaFuncGetAttributes(&kernel_attributes, reinterpret_cast<const void*>(empty_kernel)), "load a kernel");
  uses_wgmma_ = kernel_attributes.maxThreadsPerBlock == kHopperProbeThreads && options.level < GpuLevel::no_wgmma;
  uses_dependent_launch_ = kernel_attributes.ptxVersion >= 90 &&
                           get_driver_version() >= kMinDependentLaunchDriverVersion &&
                           options.level < GpuLevel::no_dependent_launch;
  stream_ = make_stream();
  // Sized for the largest user, the weight-gradient kernel: one partial 128 x 128 matrix and bias per block.
  scratch_float_count_ = static_cast<size_t>(std::max(sm_count_, 32)) * 129 * 128;
  scratch_ = allocate_device(scratch_float_count_ * sizeof(float));
}

cudaError_t DeviceContext::synchronize() const {
  while (wait_monitor_ && cudaStreamQuery(stream()) == cudaErrorNotReady) {
    wait_monitor_();
    std::this_thread::yield();
  }
  return cudaStreamSynchronize(stream());
}

void DeviceContext::insert_parameter_barrier() const {
  if (uses_dependent_launch_) launch(empty_kernel, 1, kWarpSize, 0, 0);
}

}  // namespace gnnengine::gpu
