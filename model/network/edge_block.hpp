#pragma once

#include "model/network/processor_block.hpp"

namespace gnnengine {

/// The MeshGraphNets block: an MLP updates each edge latent from its two nodes, and another updates each node from the
/// aggregated messages of its incoming edges.
class EdgeBlock final : public ProcessorBlock {
 public:
  EdgeBlock(const MlpBuilder& builder, const NetworkConfig& config, const std::string& name, int width);

  BlockLatents record(Tape& tape, const BlockGraph& graph, const BlockLatents& latents) const override;
  const Mlp& edge_mlp() const { return edge_mlp_; }

 private:
  Mlp edge_mlp_;
  Mlp node_mlp_;
  Reduction aggregation_;
  MessageSource message_source_;
};

}  // namespace gnnengine
