// Memory management and the portable kernels on the CPU. The fused kernels are in cpu_fused.cpp.
#include "core/cpu/cpu_backend.hpp"

#include <omp.h>
#include <sys/mman.h>

#include <chrono>
#include <cstdlib>
#include <numeric>

#include "core/base/graph.hpp"
#include "core/base/host_memory.hpp"

namespace gnnengine {

CpuBackend::CpuBackend(int thread_count)
    : thread_count_(thread_count > 0 ? thread_count : omp_get_max_threads()),
      simd_(cpu::get_simd_kernels()),
      scratch_(thread_count_),
      partial_totals_(thread_count_) {}

// Buffers call the backend's release(), so they are destroyed before the rest of the backend.
CpuBackend::~CpuBackend() { scratch_.clear(); }

std::string CpuBackend::get_description() const {
  return fmt::format("cpu ({}, {} thread{})", simd_.instruction_set, thread_count_, thread_count_ == 1 ? "" : "s");
}

void* CpuBackend::allocate(size_t bytes) {
  constexpr size_t kHugePageBytes = size_t{2} << 20;
  const size_t alignment = bytes >= kHugePageBytes ? kHugePageBytes : 256;
  void* memory = std::aligned_alloc(alignment, round_up(bytes, alignment));
  if (memory == nullptr)
    throw HostOutOfMemory("out of memory: cannot allocate {} MiB; use a smaller batch, mesh or model", bytes >> 20);
  if (alignment == kHugePageBytes) madvise(memory, round_up(bytes, alignment), MADV_HUGEPAGE);
  return memory;
}

void CpuBackend::release(void* memory) noexcept { std::free(memory); }

size_t CpuBackend::get_available_bytes() const { return get_available_host_bytes(); }

void CpuBackend::upload(void* device, const void* host, size_t bytes) {
  if (bytes > 0) std::memcpy(device, host, bytes);
}

void CpuBackend::download(void* host, const void* device, size_t bytes) {
  if (bytes > 0) std::memcpy(host, device, bytes);
}

void CpuBackend::zero(void* device, size_t bytes) { std::memset(device, 0, bytes); }

void CpuBackend::copy(void* destination, const void* source, size_t bytes) {
  constexpr size_t kChunkBytes = size_t{1} << 18;
  cpu::StaticPartition(static_cast<int>(ceil_div(bytes, kChunkBytes)), 1, thread_count_)
      .run([&](int /*part*/, int begin, int end) {
        const size_t offset = begin * kChunkBytes;
        std::copy_n(static_cast<const std::byte*>(source) + offset, std::min(end * kChunkBytes, bytes) - offset,
                    static_cast<std::byte*>(destination) + offset);
      });
}

double CpuBackend::measure_seconds(const std::function<void()>& work) {
  const auto start = std::chrono::steady_clock::now();
  work();
  return std::chrono::duration<double>(std::chrono::steady_clock::now() - start).count();
}

double CpuBackend::run_peak_flops_kernel() {
  cpu::StaticPartition(thread_count_, 1, thread_count_).run([&](int part, int /*begin*/, int /*end*/) {
    partial_totals_[part].first = simd_.run_peak_flops_kernel();
  });
  return partial_totals_[0].first * thread_count_;
}

cpu::StaticPartition CpuBackend::partition_entries(int rows, int cols) const {
  constexpr int kMinEntriesPerThread = 1024;
  return {rows, kMinEntriesPerThread / std::max(cols, 1), thread_count_};
}

void CpuBackend::launch(const KernelLaunch& launch) {
  const KernelKind kind = launch.handle.kind;
  const cpu::StaticPartition partition = kind == KernelKind::column_sum ? partition_entries(launch.cols, launch.rows)
                                                                        : partition_entries(launch.rows, launch.cols);
  partition.run(
      [&](int part, int begin, int end) { partial_totals_[part] = launch.handle.run_on_cpu(launch, begin, end); });
  if (kind != KernelKind::total_sum) return;
  *static_cast<kernels::Pair<double>*>(launch.result) =
      std::accumulate(partial_totals_.begin(), partial_totals_.begin() + partition.part_count, kernels::Pair<double>{});
}

// The fused kernels support every shape, so this is only their test reference: naive, and accumulated in double
// precision.
void CpuBackend::multiply(const MatrixProduct& product) {
  const Matrix& out = product.out.matrix;
  partition_entries(out.rows, out.cols).run([&](int /*part*/, int begin, int end) {
    for (int row = begin; row < end; ++row) {
      for (int col = 0; col < out.cols; ++col) {
        double sum = 0;
        for (int k = 0; k < product.depth(); ++k) {
          const double a = product.transpose_a ? product.a(k, row) : product.a(row, k);
          sum += a * (product.transpose_b ? product.b(col, k) : product.b(k, col));
        }
        product.out.store_f32(row, col, static_cast<float>(sum));
      }
    }
  });
}

void CpuBackend::build_csr(const int* row_to_segment, int row_count, int segment_count, int* offsets, int* order) {
  build_csr_on_host(row_to_segment, row_count, segment_count, offsets, order);
}

}  // namespace gnnengine
