#include "model/network/attention_block.hpp"

#include <cmath>

namespace gnnengine {

extern const ProcessorBlockType kAttentionBlockType{kAttentionBlockName, {}, create_block<AttentionBlock>};

AttentionBlock::AttentionBlock(const MlpBuilder& builder, const NetworkConfig& config, const std::string& name,
                               int width)
    : width_(width),
      slice_count_(config.slice_count),
      weights_nodes_(config.is_surface),
      // Logits with a standard deviation near 1 give slices that differ from the start.
      assignment_(builder.parameters().add(
          {name + ".assignment", width, slice_count_, 0, 2 / std::sqrt(static_cast<float>(width))})),
      query_(builder.parameters().add({name + ".query", width, width, 0, 1 / std::sqrt(static_cast<float>(width))})),
      slice_mlp_(builder.declare(name + ".slice", {{"slice", width}, {"attended", width}}, width)),
      node_mlp_(builder.declare(name + ".node", {{"node", width}}, width)) {}

BlockLatents AttentionBlock::record(Tape& tape, const BlockGraph& graph, const BlockLatents& latents) const {
  const RowGrouping item_nodes{graph.items};
  const RowGrouping item_slices{.uniform_size = slice_count_};
  const Tensor assignments = tape.row_softmax(tape.linear(latents.nodes, assignment_));
  const Tensor weighted = weights_nodes_ ? tape.multiply(assignments, graph.node_weights) : assignments;
  // The node weights of an item sum to 1, or are all 1. The offset keeps an empty slice finite.
  const Tensor totals = tape.scale(tape.sum_outer_products(assignments, graph.node_weights, item_nodes), 1, 1e-4F);
  const Tensor slices = tape.divide(tape.sum_outer_products(weighted, latents.nodes, item_nodes), totals);

  const Tensor scores = tape.multiply_blocks(tape.linear(slices, query_), slices, item_slices, true);
  const Tensor attention = tape.row_softmax(tape.scale(scores, 1 / std::sqrt(static_cast<float>(width_))));
  const Tensor attended = tape.multiply_blocks(attention, slices, item_slices);
  const Tensor messages = tape.mlp(slice_mlp_, {.inputs = {slices, attended}}).output;

  const Tensor mixed_nodes = tape.multiply_blocks(assignments, messages, item_nodes, false, latents.nodes);
  const MlpResult nodes = tape.mlp(node_mlp_, {.inputs = {mixed_nodes}, .residual = true, .sum = graph.pooling});
  return {nodes.output, latents.edges, nodes.summed};
}

}  // namespace gnnengine
