// Host-side collectives among the processes of one training run. ProcessGroup has those on device memory.
#pragma once

#include <memory>
#include <span>
#include <string>

#include "core/runtime/backend.hpp"
#include "core/runtime/process_group.hpp"

namespace gnnengine {

/// The default values describe a single process.
struct RankLayout {
  int rank = 0;
  int rank_count = 1;
  int local_rank = 0;        ///< Index among the ranks on this node.
  int local_rank_count = 1;  ///< Number of ranks on this node, which share its memory.

  bool is_root_rank() const { return rank == 0; }
};

/// All ranks must make the same calls in the same order.
class Communicator {
 public:
  virtual ~Communicator() = default;

  virtual RankLayout get_layout() const = 0;
  /// Replaces each value with its maximum over all ranks.
  virtual void all_reduce_max(std::span<double> values) const = 0;
  /// Creates the process group for all-reduce on `backend`. Returns null for a single rank.
  virtual std::unique_ptr<ProcessGroup> create_process_group(Backend& backend) const = 0;

  double compute_global_max(double value) const;
  /// Barrier: returns once all ranks have called it.
  void wait_for_all_ranks() const { compute_global_max(0); }
  /// Throws if `text` differs between ranks. `description` names it in the error message.
  void require_same_on_all_ranks(const std::string& text, std::string_view description) const;
};

class SingleProcessCommunicator final : public Communicator {
 public:
  RankLayout get_layout() const override { return {}; }
  void all_reduce_max(std::span<double> /*values*/) const override {}
  std::unique_ptr<ProcessGroup> create_process_group(Backend& /*backend*/) const override { return nullptr; }
};

}  // namespace gnnengine
