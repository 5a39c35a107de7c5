#include "tools/cli/train/mpi_communicator.hpp"

#include <omp.h>

#include <thread>

#include "cuda/runtime/cuda_backend.hpp"
#include "cuda/runtime/nccl.hpp"
#include "tools/cli/command.hpp"

#ifdef GNNENGINE_HAS_MPI
#include <mpi.h>
#endif

namespace gnnengine {
namespace {

/// Returns whether a launcher's environment variables indicate multiple ranks. MPI is initialised only then, because
/// that takes a large fraction of a second.
bool is_multi_rank_launch() {
  const auto is_above_one = [](const char* name) {
    return std::getenv(name) != nullptr && std::getenv(name) != std::string("1");
  };
  const auto is_set = [](const char* name) { return std::getenv(name) != nullptr; };
  if (is_set("OMPI_COMM_WORLD_SIZE") || is_set("PMI_SIZE")) {
    return is_above_one("OMPI_COMM_WORLD_SIZE") || is_above_one("PMI_SIZE");
  }
  if (!is_above_one("SLURM_STEP_NUM_TASKS")) return false;
  require(is_set("PMIX_RANK"),
          "srun started {} tasks without PMI, so they cannot communicate; pass --mpi=pmix to srun, or unset "
          "SLURM_STEP_NUM_TASKS if each task is a separate training",
          std::getenv("SLURM_STEP_NUM_TASKS"));
  return true;
}

#ifdef GNNENGINE_HAS_MPI

/// MPI's default error handler aborts the job, so return codes are not checked.
class MpiProcessGroup final : public ProcessGroup {
 public:
  MpiProcessGroup(int rank, int size) : rank_(rank), size_(size) {}

  int rank() const override { return rank_; }
  int size() const override { return size_; }
  void all_reduce_sum(float* values, size_t count) override { all_reduce_sum(values, count, MPI_FLOAT); }
  void all_reduce_sum(double* values, size_t count) override { all_reduce_sum(values, count, MPI_DOUBLE); }

 private:
  template <class T>
  static void all_reduce_sum(T* values, size_t count, MPI_Datatype type) {
    constexpr size_t kMaxChunkSize = size_t{1} << 28;
    for (size_t offset = 0; offset < count; offset += kMaxChunkSize) {
      MPI_Allreduce(MPI_IN_PLACE, values + offset, static_cast<int>(std::min(kMaxChunkSize, count - offset)), type,
                    MPI_SUM, MPI_COMM_WORLD);
    }
  }

  int rank_;
  int size_;
};

/// Returns a communicator of the ranks on this node. The caller frees it.
MPI_Comm create_node_communicator() {
  MPI_Comm node_communicator = MPI_COMM_NULL;
  MPI_Comm_split_type(MPI_COMM_WORLD, MPI_COMM_TYPE_SHARED, 0, MPI_INFO_NULL, &node_communicator);
  return node_communicator;
}

/// Counts the ranks on this node that use the calling rank's GPU. Device indices depend on each rank's
/// CUDA_VISIBLE_DEVICES, so PCI addresses are compared.
int64_t count_ranks_on_current_gpu(int local_rank_count) {
  using PciAddress = std::array<char, 32>;
  PciAddress address{};
  query_gpu_properties(get_current_gpu()).pci_address.copy(address.data(), address.size());
  std::vector<PciAddress> addresses(local_rank_count);
  MPI_Comm node_communicator = create_node_communicator();
  MPI_Allgather(&address, sizeof address, MPI_BYTE, addresses.data(), sizeof address, MPI_BYTE, node_communicator);
  MPI_Comm_free(&node_communicator);
  return std::ranges::count(addresses, address);
}

class MpiCommunicator final : public Communicator {
 public:
  MpiCommunicator() {
    int provided_thread_level = 0;
    MPI_Init_thread(nullptr, nullptr, MPI_THREAD_FUNNELED, &provided_thread_level);
    MPI_Comm_rank(MPI_COMM_WORLD, &layout_.rank);
    MPI_Comm_size(MPI_COMM_WORLD, &layout_.rank_count);
    require(layout_.rank_count > 1,
            "MPI world size is 1: the launcher belongs to a different MPI implementation than this build");
    MPI_Comm node_communicator = create_node_communicator();
    MPI_Comm_rank(node_communicator, &layout_.local_rank);
    MPI_Comm_size(node_communicator, &layout_.local_rank_count);
    MPI_Comm_free(&node_communicator);
    if (!layout_.is_root_rank()) disable_logging();
  }
  MpiCommunicator(const MpiCommunicator&) = delete;
  MpiCommunicator& operator=(const MpiCommunicator&) = delete;
  /// During stack unwinding, skips MPI_Finalize because other ranks may be blocked in a collective. The process exit
  /// then aborts the job.
  ~MpiCommunicator() override {
    if (std::uncaught_exceptions() == 0) MPI_Finalize();
    // Most errors occur on all ranks. The delay lets the root rank report the error and abort the job first.
    if (std::uncaught_exceptions() > 0 && !layout_.is_root_rank()) std::this_thread::sleep_for(std::chrono::seconds(2));
  }

  RankLayout get_layout() const override { return layout_; }

  void all_reduce_max(std::span<double> values) const override {
    MPI_Allreduce(MPI_IN_PLACE, values.data(), static_cast<int>(values.size()), MPI_DOUBLE, MPI_MAX, MPI_COMM_WORLD);
  }

  std::unique_ptr<ProcessGroup> create_process_group(Backend& backend) const override {
    const bool is_gpu = backend.get_properties().is_gpu();
    require_same_on_all_ranks(is_gpu ? "gpu" : "cpu", "kind of device; pass --device cuda to see why");
    if (!is_gpu) return std::make_unique<MpiProcessGroup>(layout_.rank, layout_.rank_count);
    const double max_ranks_per_gpu =
        compute_global_max(static_cast<double>(count_ranks_on_current_gpu(layout_.local_rank_count)));
    require(max_ranks_per_gpu == 1,
            "{:.0f} ranks use the same GPU, which NCCL does not allow; start one rank per GPU, with --device cuda",
            max_ranks_per_gpu);
    return open_nccl(backend, layout_.rank, layout_.rank_count, [](std::span<char> bytes) {
      MPI_Bcast(bytes.data(), static_cast<int>(bytes.size()), MPI_CHAR, 0, MPI_COMM_WORLD);
    });
  }

 private:
  RankLayout layout_;
};

#endif

}  // namespace

std::unique_ptr<Communicator> open_communicator() {
  if (!is_multi_rank_launch()) return std::make_unique<SingleProcessCommunicator>();
#ifdef GNNENGINE_HAS_MPI
  return std::make_unique<MpiCommunicator>();
#else
  throw Error("this build has no MPI support; install MPI and rebuild");
#endif
}

DeviceRequest assign_local_device(DeviceRequest request, const RankLayout& layout) {
  if (layout.rank_count == 1) return request;
  if (request.thread_count == 0) {
    request.thread_count = std::clamp(static_cast<int>(std::thread::hardware_concurrency()) / layout.local_rank_count,
                                      1, omp_get_max_threads());
  }
  // If each rank sees one GPU, the job scheduler has already assigned them.
  if (const int gpu_count = request.name == "auto" || request.name == "cuda" ? count_gpus() : 0; gpu_count > 1) {
    require(layout.local_rank_count <= gpu_count, "this node has {} ranks for {} GPUs; start one rank per GPU",
            layout.local_rank_count, gpu_count);
    request.name = fmt::format("cuda:{}", layout.local_rank);
  }
  return request;
}

}  // namespace gnnengine
