#pragma once

#include "model/data/batch.hpp"
#include "model/network/passes.hpp"

namespace gnnengine {

/// One time step of a batch while it is recorded, as step constraints and loss functions see it. Program steps outlive
/// it, so they capture the batch, tensors and plain values. Backward rules may capture a copy of it.
class StepContext {
 public:
  /// `loss` is null outside training.
  StepContext(Tape& step_tape, const Batch& step_batch, Loss* step_loss)
      : tape(step_tape), batch(step_batch), loss(step_loss), tables(batch.graph().tables(tape.program())) {}

  Tensor create_state_tensor() const { return tape.program().create_temporary_like(state); }
  Tensor create_per_item_tensor(int cols) const {
    return tape.program().create_temporary(batch.graph().extent(batch.schema().items), cols);
  }

  /// Adds a step that runs the kernel `make_kernel(program)` once for each node.
  template <class KernelFactory>
  void add_node_kernel(std::vector<Tensor> reads, std::vector<Tensor> writes, KernelFactory make_kernel) const {
    tape.program().add(
        {std::move(reads), std::move(writes), [&program = tape.program(), &nodes = batch.node_extent(), make_kernel] {
           program.backend().for_each(nodes.rows, 1, make_kernel(program));
         }});
  }

  Tape& tape;
  const Batch& batch;
  Loss* loss;
  std::vector<Tensor> tables;  ///< Indexed by the batch's GraphSchema.
  Tensor state;                ///< [node, channel], before the step.
  Tensor base_state;           ///< The state to which the predicted change is added; by default, `state`.
  Tensor outputs;              ///< Of the network.
  Tensor predicted;            ///< The state after the update, the bounds and the Dirichlet conditions.
  Tensor target_state;         ///< Absent outside training.
};

}  // namespace gnnengine
