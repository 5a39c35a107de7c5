#pragma once

#include "model/network/processor_block.hpp"

namespace gnnengine {

/// Global attention of linear cost. A softmax assigns each node to a few learnt slices. The slices' mean latents attend
/// to each other, and each node adds its own mixture of the results before an MLP updates it.
class AttentionBlock final : public ProcessorBlock {
 public:
  AttentionBlock(const MlpBuilder& builder, const NetworkConfig& config, const std::string& name, int width);

  BlockLatents record(Tape& tape, const BlockGraph& graph, const BlockLatents& latents) const override;

 private:
  int width_;
  int slice_count_;
  bool weights_nodes_;
  Parameter assignment_;
  Parameter query_;  ///< The product of a query and a key matrix.
  Mlp slice_mlp_;
  Mlp node_mlp_;
};

}  // namespace gnnengine
