// Settings and counters of the emulator, which runs the CUDA backend's source on the host. It tests correctness only,
// not performance.
#pragma once

#include <cstddef>
#include <cstdint>
#include <functional>
#include <set>
#include <stdexcept>
#include <string>

namespace emulator {

/// Thrown for an operation that is illegal or undefined on real hardware.
struct Violation : std::logic_error {
  using std::logic_error::logic_error;
};

/// The warp scheduling order. `ascending` and `descending` let each warp run as far ahead as the barriers allow.
enum class WarpOrder : uint8_t { ascending, descending, shuffled };

struct Settings {
  int architecture = 90;
  int sm_count = 3;
  size_t memory_bytes = size_t{1} << 30;
  int driver_version = 13000;
  int gpu_count = 1;
  WarpOrder order = WarpOrder::ascending;

  /// Fault injection, to verify that tests detect faults. A site is the "file:line" of a barrier or a cp.async wait.
  std::string skipped_site;
  bool swaps_fragments = false;
  /// cuBLASLt's heuristic finds no kernel with an epilogue.
  bool lacks_library_epilogues = false;
  /// The kernel at this value of Counters::launch_count is skipped, which models a race with its successor.
  int skipped_launch = -1;
  /// The last four bytes of each copy to the host are a NaN.
  bool returns_nan_in_last_value = false;
  /// A graph replay omits its first node.
  bool skips_first_graph_node = false;
  /// Every synchronisation returns cudaErrorIllegalAddress, as after a kernel fault.
  bool has_sticky_error = false;
  /// If set, streams have unfinished work for as long as it returns true.
  std::function<bool()> is_stream_stalled;
  /// Older drivers are rejected. A CUDA 12 runtime accepts 12000.
  int min_driver_version = 13000;
};

struct Counters {
  int launch_count = 0;  ///< Includes the kernels of graph replays.
  int replay_count = 0;
  int graph_capture_count = 0;
  int allocation_count = 0;
  int live_allocation_count = 0;
  int synchronisation_count = 0;
  size_t downloaded_bytes = 0;
  int cublas_call_count = 0;  ///< Calls of cuBLAS and cuBLASLt.
  int64_t ldmatrix_count = 0;
  int64_t bank_conflict_count = 0;
  std::set<std::string> sites;
  std::set<std::string> ranges;
  std::set<int> initialised_gpus;  ///< The GPUs on which a context has been created.
};

Settings& settings();
Counters& counters();

}  // namespace emulator
