#include "cuda/runtime/nccl.hpp"

#include "core/base/error.hpp"

#ifdef GNNENGINE_NCCL_LIBRARY

#include <dlfcn.h>
#include <nccl.h>

namespace gnnengine {
namespace {

/// Loads NCCL on first use, so that single-GPU runs do not require it.
template <class Function>
Function* load_nccl_symbol(const char* name) {
  void* library = dlopen("libnccl.so.2", RTLD_NOW | RTLD_LOCAL);
  if (library == nullptr) library = dlopen(GNNENGINE_NCCL_LIBRARY, RTLD_NOW | RTLD_LOCAL);
  require(library != nullptr,
          "cannot load libnccl.so.2, which multi-GPU training requires; add its directory to LD_LIBRARY_PATH");
  void* symbol = dlsym(library, name);
  require(symbol != nullptr, "libnccl.so.2 has no symbol {}", name);
  return reinterpret_cast<Function*>(symbol);
}

void check_nccl(ncclResult_t result, const char* action) {
  if (result == ncclSuccess) return;
  throw Error("NCCL failed to {}: {}; set NCCL_DEBUG=WARN for details", action,
              load_nccl_symbol<decltype(ncclGetErrorString)>("ncclGetErrorString")(result));
}

/// After a network fault an all-reduce never completes, and any CUDA call that waits for its stream blocks forever:
/// downloads, cudaFree, and launches once the queue is full. So each sum waits for its all-reduce, while polling NCCL.
class NcclProcessGroup final : public ProcessGroup {
 public:
  NcclProcessGroup(Backend& backend, int rank, int size, const std::function<void(std::span<char>)>& broadcast)
      : backend_(backend), rank_(rank), size_(size) {
    ncclUniqueId id{};
    if (rank == 0)
      check_nccl(load_nccl_symbol<decltype(ncclGetUniqueId)>("ncclGetUniqueId")(&id), "create a unique ID");
    broadcast(id.internal);
    // The communicator binds to the thread's current device, which opening the backend has set.
    check_nccl(load_nccl_symbol<decltype(ncclCommInitRank)>("ncclCommInitRank")(&communicator_, size, id, rank),
               "initialise the communicator");
    backend_.set_wait_monitor([this] { poll_async_error(); });
  }
  NcclProcessGroup(const NcclProcessGroup&) = delete;
  NcclProcessGroup& operator=(const NcclProcessGroup&) = delete;
  ~NcclProcessGroup() override {
    backend_.set_wait_monitor({});
    // ncclCommDestroy may block on the other ranks, so abort instead during stack unwinding.
    if (status_ == ncclSuccess) (std::uncaught_exceptions() > 0 ? abort_ : destroy_)(communicator_);
  }

  int rank() const override { return rank_; }
  int size() const override { return size_; }
  void all_reduce_sum(float* values, size_t count) override { run_all_reduce(values, count, ncclFloat32); }
  void all_reduce_sum(double* values, size_t count) override { run_all_reduce(values, count, ncclFloat64); }

 private:
  void run_all_reduce(void* values, size_t count, ncclDataType_t type) {
    auto* stream = static_cast<cudaStream_t>(backend_.stream());
    if (status_ == ncclSuccess)
      abort_on_error(all_reduce_(values, values, count, type, ncclSum, communicator_, stream));
    backend_.wait();
    poll_async_error();
    check_nccl(status_, "run an all-reduce");
  }

  void poll_async_error() {
    if (status_ != ncclSuccess) return;
    ncclResult_t async_error = ncclSuccess;
    const ncclResult_t result = get_async_error_(communicator_, &async_error);
    abort_on_error(result != ncclSuccess ? result : async_error);
  }

  /// Aborting ends the queued operations, which unblocks the stream, and frees the communicator.
  void abort_on_error(ncclResult_t result) {
    status_ = result;
    if (result != ncclSuccess) abort_(communicator_);
  }

  decltype(ncclAllReduce)* all_reduce_ = load_nccl_symbol<decltype(ncclAllReduce)>("ncclAllReduce");
  decltype(ncclCommGetAsyncError)* get_async_error_ =
      load_nccl_symbol<decltype(ncclCommGetAsyncError)>("ncclCommGetAsyncError");
  decltype(ncclCommAbort)* abort_ = load_nccl_symbol<decltype(ncclCommAbort)>("ncclCommAbort");
  decltype(ncclCommDestroy)* destroy_ = load_nccl_symbol<decltype(ncclCommDestroy)>("ncclCommDestroy");
  Backend& backend_;
  int rank_;
  int size_;
  ncclComm_t communicator_ = nullptr;
  ncclResult_t status_ = ncclSuccess;  ///< The first error, after which `communicator_` is invalid.
};

}  // namespace

std::unique_ptr<ProcessGroup> open_nccl(Backend& backend, int rank, int size,
                                        const std::function<void(std::span<char>)>& broadcast) {
  return std::make_unique<NcclProcessGroup>(backend, rank, size, broadcast);
}

}  // namespace gnnengine

#else

std::unique_ptr<gnnengine::ProcessGroup> gnnengine::open_nccl(
    Backend& /*backend*/, int /*rank*/, int /*size*/, const std::function<void(std::span<char>)>& /*broadcast*/) {
  throw Error("this build has no NCCL, which multi-GPU training requires; install NCCL and rebuild");
}

#endif
