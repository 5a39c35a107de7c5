#include "tests/emulator/runtime.hpp"

#include <fmt/format.h>

#include <chrono>
#include <map>
#include <memory>
#include <optional>
#include <vector>

#include "tests/emulator/emulator.hpp"
#include "tests/emulator/grid.hpp"
#include "tests/emulator/guarded_memory.hpp"

struct CUgraph_st {
  std::vector<std::function<void()>> work;
};
struct CUgraphExec_st : CUgraph_st {};
struct CUstream_st {
  std::unique_ptr<CUgraph_st> capture;
};
struct CUevent_st {
  bool has_timing;
  std::optional<std::chrono::steady_clock::time_point> record_time;
};

namespace emulator {
namespace {

constexpr size_t kDefaultMaxSharedBytes = size_t{48} << 10;

struct DeviceState {
  std::map<const void*, std::unique_ptr<GuardedMemory>> allocations_by_address;
  std::map<const void*, size_t> max_shared_bytes_by_kernel;
  std::map<int, int> primary_contexts;
  size_t used_bytes = 0;
  int active_capture_count = 0;
};

DeviceState& get_device_state() {
  static DeviceState state;
  return state;
}

/// From the table of compute capabilities in the CUDA C++ Programming Guide.
size_t get_max_shared_bytes() {
  const std::map<int, size_t> kibibytes{{75, 64}, {80, 163}, {86, 99}, {89, 99}, {90, 227}, {100, 227}, {120, 99}};
  return kibibytes.at(settings().architecture) << 10;
}

/// Runs `work` with device memory accessible. At other times, a host access to device memory segfaults.
void run_with_device_memory(const std::function<void()>& work) {
  struct ScopedAccess {
    ScopedAccess() { set_accessible(true); }
    ~ScopedAccess() { set_accessible(false); }
    static void set_accessible(bool accessible) {
      for (const auto& [start, memory] : get_device_state().allocations_by_address) memory->set_accessible(accessible);
    }
  } const access;
  work();
  for (const auto& [start, memory] : get_device_state().allocations_by_address) {
    if (memory->is_padding_intact()) continue;
    memory->poison();
    throw Violation(fmt::format("a write just outside an allocation of {} bytes", memory->size()));
  }
}

void enqueue(cudaStream_t stream, std::function<void()> work) {
  if (stream == nullptr)
    throw Violation("work on the default stream, which is not synchronised with the backend's stream");
  if (stream->capture) {
    stream->capture->work.push_back(std::move(work));
  } else {
    run_with_device_memory(work);
  }
}

}  // namespace

Settings& settings() {
  static Settings values;
  return values;
}

Counters& counters() {
  static Counters values;
  return values;
}

void require_not_capturing(const char* call) {
  if (get_device_state().active_capture_count > 0) throw Violation(fmt::format("{} during stream capture", call));
}

void require_device_memory(const void* memory, size_t bytes, const char* description) {
  const auto next_allocation = get_device_state().allocations_by_address.upper_bound(memory);
  if (bytes > 0 && (next_allocation == get_device_state().allocations_by_address.begin() ||
                    !std::prev(next_allocation)->second->contains(memory, bytes))) {
    throw Violation(fmt::format("{} is not within a device allocation", description));
  }
}

void enqueue_kernel(cudaStream_t stream, std::function<void()> work) {
  enqueue(stream, [work = std::move(work)] {
    if (counters().launch_count++ != settings().skipped_launch) work();
  });
}

cudaError_t launch(const void* kernel, int block_count, int threads_per_block, size_t shared_bytes, cudaStream_t stream,
                   std::function<void()> thread_body) {
  const size_t max_shared_bytes =
      get_device_state().max_shared_bytes_by_kernel.try_emplace(kernel, kDefaultMaxSharedBytes).first->second;
  if (block_count < 1 || threads_per_block < 1 || threads_per_block > 1024 || shared_bytes > max_shared_bytes)
    return cudaErrorInvalidValue;
  enqueue_kernel(stream,
                 [=, body = std::move(thread_body)] { run_grid(block_count, threads_per_block, shared_bytes, body); });
  return cudaSuccess;
}

}  // namespace emulator

using namespace emulator;

cudaError_t cudaGetLastError() { return cudaSuccess; }
const char* cudaGetErrorString(cudaError_t error) {
  if (error == cudaErrorIllegalAddress) return "an illegal memory access was encountered";
  return error == cudaErrorInvalidValue ? "invalid argument" : "other";
}

cudaError_t cudaDriverGetVersion(int* version) {
  *version = settings().driver_version;
  return cudaSuccess;
}

cudaError_t cudaGetDeviceCount(int* count) {
  *count = settings().gpu_count;
  if (settings().driver_version < settings().min_driver_version) return cudaErrorInsufficientDriver;
  return *count > 0 ? cudaSuccess : cudaErrorNoDevice;
}

cudaError_t cudaGetDeviceProperties(cudaDeviceProp* properties, int device) {
  const int architecture = settings().architecture;
  *properties = {"Emulator", architecture / 10, architecture % 10, settings().sm_count, get_max_shared_bytes()};
  properties->pciBusID = device + 1;
  return cudaSuccess;
}

cudaError_t cudaSetDevice(int index) {
  if (index >= settings().gpu_count) return cudaErrorInvalidValue;
  current_context = &get_device_state().primary_contexts.try_emplace(index, index).first->second;
  counters().initialised_gpus.insert(index);
  return cudaSuccess;
}

cudaError_t cudaGetDevice(int* index) {
  *index = current_context != nullptr ? *current_context : 0;
  return cudaSuccess;
}

cudaError_t cudaDeviceSynchronize() { return cudaStreamSynchronize(nullptr); }

cudaError_t cudaPointerGetAttributes(cudaPointerAttributes* attributes, const void* memory) {
  const bool is_allocated = get_device_state().allocations_by_address.contains(const_cast<void*>(memory));
  *attributes = {is_allocated ? cudaMemoryTypeDevice : cudaMemoryTypeUnregistered, 0, is_allocated ? memory : nullptr};
  return cudaSuccess;
}

cudaError_t cudaFuncGetAttributes(cudaFuncAttributes* attributes, const void* /*kernel*/) {
  // The backend queries only its probe kernel, whose launch bound is 64 in code for sm_90a.
  *attributes = {settings().architecture, settings().architecture == 90 ? 64 : 32};
  return cudaSuccess;
}

cudaError_t cudaFuncSetAttribute(const void* kernel, cudaFuncAttribute /*attribute*/, int value) {
  if (static_cast<size_t>(value) > get_max_shared_bytes()) return cudaErrorInvalidValue;
  get_device_state().max_shared_bytes_by_kernel[kernel] = value;
  return cudaSuccess;
}

cudaError_t cudaMalloc(void** memory, size_t bytes) {
  require_not_capturing("cudaMalloc");
  if (get_device_state().used_bytes + bytes > settings().memory_bytes) return cudaErrorMemoryAllocation;
  auto allocation = std::make_unique<GuardedMemory>(bytes, 256);
  allocation->set_accessible(false);
  *memory = allocation->data();
  get_device_state().allocations_by_address[*memory] = std::move(allocation);
  get_device_state().used_bytes += bytes;
  ++counters().allocation_count;
  ++counters().live_allocation_count;
  return cudaSuccess;
}

cudaError_t cudaFree(void* memory) {
  require_not_capturing("cudaFree");
  get_device_state().used_bytes -= get_device_state().allocations_by_address.at(memory)->size();
  get_device_state().allocations_by_address.erase(memory);
  --counters().live_allocation_count;
  return cudaSuccess;
}

cudaError_t cudaHostAlloc(void** memory, size_t bytes, unsigned /*flags*/) {
  require_not_capturing("cudaHostAlloc");
  *memory = new std::byte[bytes];
  ++counters().allocation_count;
  return cudaSuccess;
}

cudaError_t cudaFreeHost(void* memory) {
  delete[] static_cast<std::byte*>(memory);
  return cudaSuccess;
}

cudaError_t cudaMemGetInfo(size_t* free_bytes, size_t* total_bytes) {
  *total_bytes = settings().memory_bytes;
  *free_bytes = *total_bytes - get_device_state().used_bytes;
  return cudaSuccess;
}

cudaError_t cudaMemcpyAsync(void* destination, const void* source, size_t bytes, cudaMemcpyKind kind,
                            cudaStream_t stream) {
  // A graph replay would access the host address later, when its contents may have changed.
  if (kind != cudaMemcpyDeviceToDevice) require_not_capturing("a copy to or from the host");
  if (kind != cudaMemcpyDeviceToHost) require_device_memory(destination, bytes, "a copy's destination");
  if (kind != cudaMemcpyHostToDevice) require_device_memory(source, bytes, "a copy's source");
  if (kind == cudaMemcpyDeviceToHost) counters().downloaded_bytes += bytes;
  enqueue(stream, [=] { std::memcpy(destination, source, bytes); });
  if (settings().returns_nan_in_last_value && kind == cudaMemcpyDeviceToHost && bytes >= sizeof(float)) {
    std::memset(static_cast<std::byte*>(destination) + bytes - sizeof(float), 0xff, sizeof(float));
  }
  return cudaSuccess;
}

cudaError_t cudaMemsetAsync(void* memory, int value, size_t bytes, cudaStream_t stream) {
  require_device_memory(memory, bytes, "the destination of cudaMemsetAsync");
  enqueue(stream, [=] { std::memset(memory, value, bytes); });
  return cudaSuccess;
}

cudaError_t cudaStreamCreateWithFlags(cudaStream_t* stream, unsigned /*flags*/) {
  *stream = new CUstream_st;
  return cudaSuccess;
}

cudaError_t cudaStreamDestroy(cudaStream_t stream) {
  delete stream;
  return cudaSuccess;
}

cudaError_t cudaStreamSynchronize(cudaStream_t stream) {
  require_not_capturing("cudaStreamSynchronize");
  ++counters().synchronisation_count;
  const cudaError_t status = cudaStreamQuery(stream);
  if (status == cudaErrorNotReady) throw Violation("cudaStreamSynchronize on a stalled stream never returns");
  return status;
}

cudaError_t cudaStreamQuery(cudaStream_t /*stream*/) {
  require_not_capturing("cudaStreamQuery");
  if (settings().has_sticky_error) return cudaErrorIllegalAddress;
  return settings().is_stream_stalled && settings().is_stream_stalled() ? cudaErrorNotReady : cudaSuccess;
}

cudaError_t cudaStreamWaitEvent(cudaStream_t /*stream*/, cudaEvent_t /*event*/, unsigned /*flags*/) {
  require_not_capturing("waiting for an event from outside the capture");
  return cudaSuccess;
}

cudaError_t cudaEventCreateWithFlags(cudaEvent_t* event, unsigned flags) {
  *event = new CUevent_st{flags != cudaEventDisableTiming, {}};
  return cudaSuccess;
}

cudaError_t cudaEventDestroy(cudaEvent_t event) {
  delete event;
  return cudaSuccess;
}

cudaError_t cudaEventRecord(cudaEvent_t event, cudaStream_t /*stream*/) {
  require_not_capturing("recording an event that the host will use");
  event->record_time = std::chrono::steady_clock::now();
  return cudaSuccess;
}

cudaError_t cudaEventSynchronize(cudaEvent_t /*event*/) {
  require_not_capturing("cudaEventSynchronize");
  ++counters().synchronisation_count;
  return cudaSuccess;
}

cudaError_t cudaEventElapsedTime(float* milliseconds, cudaEvent_t start, cudaEvent_t end) {
  if (!start->has_timing || !end->has_timing || !start->record_time || !end->record_time) return cudaErrorInvalidValue;
  *milliseconds = std::chrono::duration<float, std::milli>(*end->record_time - *start->record_time).count();
  return cudaSuccess;
}

cudaError_t cudaStreamBeginCapture(cudaStream_t stream, cudaStreamCaptureMode /*mode*/) {
  require_not_capturing("cudaStreamBeginCapture");
  stream->capture = std::make_unique<CUgraph_st>();
  ++get_device_state().active_capture_count;
  return cudaSuccess;
}

cudaError_t cudaStreamEndCapture(cudaStream_t stream, cudaGraph_t* graph) {
  if (!stream->capture) return cudaErrorInvalidValue;
  *graph = stream->capture.release();
  --get_device_state().active_capture_count;
  return cudaSuccess;
}

cudaError_t cudaGraphDestroy(cudaGraph_t graph) {
  delete graph;
  return cudaSuccess;
}

cudaError_t cudaGraphInstantiateWithFlags(cudaGraphExec_t* executable, cudaGraph_t graph, uint64_t /*flags*/) {
  *executable = new CUgraphExec_st{*graph};
  ++counters().graph_capture_count;
  return cudaSuccess;
}

cudaError_t cudaGraphExecDestroy(cudaGraphExec_t executable) {
  delete executable;
  return cudaSuccess;
}

cudaError_t cudaGraphLaunch(cudaGraphExec_t executable, cudaStream_t stream) {
  require_not_capturing("cudaGraphLaunch");
  ++counters().replay_count;
  enqueue(stream, [executable] {
    for (size_t node = settings().skips_first_graph_node ? 1 : 0; node < executable->work.size(); ++node) {
      executable->work[node]();
    }
  });
  return cudaSuccess;
}
