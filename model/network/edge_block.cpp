#include "model/network/edge_block.hpp"

namespace gnnengine {

extern const ProcessorBlockType kEdgeBlockType{"edges", {.has_edges = true}, create_block<EdgeBlock>};

EdgeBlock::EdgeBlock(const MlpBuilder& builder, const NetworkConfig& config, const std::string& name, int width)
    : edge_mlp_(builder.declare(name + ".edge", {{"edge", width}, {"sender", width}, {"receiver", width}}, width)),
      node_mlp_(builder.declare(name + ".node", {{"node", width}, {"messages", width}}, width)),
      aggregation_(config.aggregation),
      message_source_(config.messages) {}

BlockLatents EdgeBlock::record(Tape& tape, const BlockGraph& graph, const BlockLatents& latents) const {
  const MlpResult edges =
      tape.mlp(edge_mlp_, {.inputs = {latents.edges},
                           .gathers = {{latents.nodes, graph.senders}, {latents.nodes, graph.receivers}},
                           .residual = true,
                           .sum = {{graph.receivers, aggregation_, message_source_ == MessageSource::edges}}});
  const MlpResult nodes =
      tape.mlp(node_mlp_, {.inputs = {latents.nodes, edges.summed}, .residual = true, .sum = graph.pooling});
  return {nodes.output, edges.output, nodes.summed};
}

}  // namespace gnnengine
