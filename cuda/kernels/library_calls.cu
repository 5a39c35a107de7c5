// The backend operations implemented with CUB and Thrust.
#include <bit>

#include "cuda/kernels/kernels.cuh"
#include "cuda/runtime/libraries.cuh"

namespace gnnengine::gpu {
namespace {

using Sums = kernels::Pair<double>;

struct AddSums {
  GNN_PORTABLE Sums operator()(const Sums& a, const Sums& b) const { return a + b; }
};

}  // namespace

// CUB's reduction is bitwise reproducible across runs on the same GPU.
void reduce_scratch_sums(const DeviceContext& context, int count, Sums* result) {
  const std::span<std::byte> scratch = std::as_writable_bytes(context.scratch());
  const std::span<std::byte> workspace = scratch.subspan(round_up<size_t>(count * sizeof(Sums), 256));
  size_t workspace_bytes = workspace.size();
  check_cuda(cub::DeviceReduce::Reduce(workspace.data(), workspace_bytes, reinterpret_cast<const Sums*>(scratch.data()),
                                       result, count, AddSums{}, Sums{}, context.stream()),
             "sum a tensor");
}

void build_csr(const DeviceContext& context, const int* segment_of_row, int rows, int segment_count, int* offsets,
               int* order) {
  const auto policy = thrust::cuda::par_nosync.on(context.stream());
  DeviceMemory memory;
  const int* sorted = segment_of_row;
  if (order != nullptr && rows > 0) {
    // The radix sort is stable, and sorts only the significant bits of a segment index.
    const auto sort = [&](void* workspace, size_t& bytes, int* keys, const int* row_indices) {
      check_cuda(cub::DeviceRadixSort::SortPairs(workspace, bytes, segment_of_row, keys, row_indices, order, rows, 0,
                                                 static_cast<int>(std::bit_width(static_cast<unsigned>(segment_count))),
                                                 context.stream()),
                 "sort edges");
    };
    size_t bytes = 0;
    sort(nullptr, bytes, nullptr, nullptr);
    const size_t padded_rows = round_up(rows, 64);
    memory = allocate_device(2 * padded_rows * sizeof(int) + bytes);
    int* keys = static_cast<int*>(memory.get());
    int* row_indices = keys + padded_rows;
    thrust::sequence(policy, row_indices, row_indices + rows);
    sort(row_indices + padded_rows, bytes, keys, row_indices);
    sorted = keys;
  }
  const auto first = thrust::make_counting_iterator(0);
  thrust::lower_bound(policy, sorted, sorted + rows, first, first + (segment_count + 1), offsets);
  if (memory) check_cuda(cudaStreamSynchronize(context.stream()), "build CSR offsets");
}

}  // namespace gnnengine::gpu
