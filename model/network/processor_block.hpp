// The repeated unit of a network's processor, which model.block selects.
#pragma once

#include <memory>

#include "model/network/mlp_builder.hpp"
#include "model/spec/network_config.hpp"

namespace gnnengine {

/// The connectivity that the graph builder provides for a block type, on each mesh level.
struct BlockTopology {
  bool has_edges = false;            ///< Senders, receivers and encoded edge latents.
  bool has_side_neighbours = false;  ///< For each side of a node, the nearest neighbour in that direction.
};

/// One mesh level's graph. Members that the block type's topology omits are empty.
struct BlockGraph {
  IndexMap senders = {};
  IndexMap receivers = {};
  std::vector<IndexMap> side_neighbours = {};  ///< By side: 2 * axis for the lower, and 2 * axis + 1 for the upper.
  IndexMap items = {};                         ///< Like `node_weights`, only set if NetworkConfig::has_attention.
  Tensor node_weights = {};                    ///< One column: on a surface, the fraction of its area; otherwise 1.
  /// Set if the network needs the mean of the new node latents per parent node.
  std::optional<MlpOperands::Sum> pooling = {};
};

struct BlockLatents {
  Tensor nodes;
  Tensor edges = {};
  /// A block may fuse BlockGraph::pooling into its last MLP and return the result here. Otherwise the network pools.
  Tensor pooled = {};
};

class ProcessorBlock {
 public:
  virtual ~ProcessorBlock() = default;
  virtual BlockLatents record(Tape& tape, const BlockGraph& graph, const BlockLatents& latents) const = 0;
};

struct ProcessorBlockType {
  std::string_view name;  ///< The value of model.block.
  BlockTopology topology;
  /// Declares one block's parameters, with names that start with `name`.
  std::unique_ptr<ProcessorBlock> (*create)(const MlpBuilder& builder, const NetworkConfig& config,
                                            const std::string& name, int width);
};

/// ProcessorBlockType::create for a class whose constructor has the same parameters.
template <class Block>
std::unique_ptr<ProcessorBlock> create_block(const MlpBuilder& builder, const NetworkConfig& config,
                                             const std::string& name, int width) {
  return std::make_unique<Block>(builder, config, name, width);
}

const ProcessorBlockType& find_processor_block_type(std::string_view name);

/// Adds a type that is defined outside the library. Not thread-safe; call it before reading a config that names the
/// type.
void register_processor_block_type(const ProcessorBlockType& type);

}  // namespace gnnengine
