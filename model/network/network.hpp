// MeshGraphNets (encode, process, decode) on one or more mesh levels, with optional wall edges and shape embedding.
#pragma once

#include <vector>

#include "model/network/graph_schema.hpp"
#include "model/network/processor_block.hpp"

namespace gnnengine {

struct NetworkInputs {
  const GraphSchema& schema;
  std::vector<IndexMap> index_maps;
  std::vector<Tensor> tables;
  Tensor nodes;
  Tensor global_features = {};     ///< One row per batch item.
  std::vector<Tensor> noise = {};  ///< By level. Absent for a level without noise.
};

class Network {
 public:
  explicit Network(const NetworkConfig& config);

  const NetworkConfig& config() const { return config_; }
  const ParameterList& parameters() const { return parameters_; }
  /// Returns the edge MLP of a block on the finest level. Throws std::bad_cast unless it is an EdgeBlock.
  const Mlp& get_edge_mlp(int block_index) const;

  /// Records the forward pass on `tape`. Returns one output row per node of the finest level.
  Tensor record(Tape& tape, const NetworkInputs& inputs) const;

 private:
  class Recorder;

  struct LevelMlps {
    Mlp node_encoder;
    Mlp edge_encoder;
    std::vector<std::shared_ptr<const ProcessorBlock>> processor_blocks;
    size_t downsampling_block_count = 0;
    Mlp merge;       ///< Merges the latents of the next coarser level.
    Mlp projection;  ///< Projects to the width of the next finer level.
  };
  LevelMlps declare_level(const MlpBuilder& builder, int level);

  NetworkConfig config_;
  ParameterList parameters_;
  std::vector<LevelMlps> levels_;
  Mlp shape_encoder_;
  Mlp spatial_encoder_;
  Mlp wall_encoder_;
  Mlp wall_message_;
  Mlp wall_update_;
  Mlp decoder_;
};

}  // namespace gnnengine
