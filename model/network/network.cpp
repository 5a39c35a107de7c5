#include "model/network/network.hpp"

#include "model/network/attention_block.hpp"
#include "model/network/edge_block.hpp"

namespace gnnengine {

Network::Network(const NetworkConfig& config) : config_(config) {
  const MlpBuilder builder(parameters_, config.activation);
  const int width = config.width;
  for (int level = 0; level < config.level_count(); ++level) levels_.push_back(declare_level(builder, level));
  if (config.global_feature_count > 0) {
    shape_encoder_ = builder.declare("shape_encoder", {{"input", config.global_feature_count}}, width, width, false);
    // The shape latent is interpolated between few training designs, so its activation must be smooth.
    shape_encoder_.activation = Activation::silu;
    spatial_encoder_ =
        builder.declare("spatial", {{"position", config.get_level_input_count()}, {"shape", width}}, width);
  }
  if (config.wall_edges) {
    const int coarsest_width = config.get_level_width(config.level_count() - 1);
    wall_encoder_ = builder.declare("wall.encoder", {{"input", 2 * config.dimensions + 2}}, width);
    wall_message_ = builder.declare("wall.edge", {{"edge", width}, {"sender", width}}, width);
    wall_update_ = builder.declare("wall.node", {{"node", coarsest_width}, {"messages", width}}, coarsest_width);
  }
  decoder_ = builder.declare("decoder", {{"input", width}}, width, config.output_count, false);
}

Network::LevelMlps Network::declare_level(const MlpBuilder& builder, int level) {
  const ProcessorBlockType& block_type = find_processor_block_type(config_.block);
  const std::string prefix = level == 0 ? "" : fmt::format("scale{}.", level);
  const int width = config_.get_level_width(level);
  const int level_block_count = config_.get_level_block_count(level);
  LevelMlps mlps;
  std::vector<MlpInput> encoder_inputs{{"input", config_.node_input_count}};
  if (level > 0)
    encoder_inputs = {{"children", config_.get_level_width(level - 1)}, {"position", config_.get_level_input_count()}};
  if (config_.has_noise(level)) encoder_inputs.push_back({"noise", config_.noise_input_count});
  if (config_.global_feature_count > 0) encoder_inputs.push_back({"shape", config_.width});
  mlps.node_encoder = builder.declare(prefix + "node_encoder", encoder_inputs, width);
  if (block_type.topology.has_edges && level_block_count > 0) {
    mlps.edge_encoder = builder.declare(prefix + "edge_encoder", {{"input", config_.edge_input_count}}, width);
  }
  for (int block = 0; block < level_block_count; ++block) {
    mlps.processor_blocks.push_back(
        block_type.create(builder, config_, fmt::format("{}block{}", prefix, block), width));
  }

  const bool has_parent = level + 1 < config_.level_count();
  // The attention blocks are spread evenly between the others.
  for (int block = has_parent ? 0 : config_.attention_block_count; block-- > 0;) {
    mlps.processor_blocks.insert(
        mlps.processor_blocks.begin() + block * level_block_count / config_.attention_block_count,
        std::make_shared<AttentionBlock>(builder, config_, fmt::format("{}attention{}", prefix, block), width));
  }
  mlps.downsampling_block_count = has_parent ? level_block_count / 2 : mlps.processor_blocks.size();
  if (has_parent) {
    const int parent_width = std::min(width, config_.get_level_width(level + 1));
    mlps.merge = builder.declare(
        prefix + "merge", {{"node", width}, {"position", config_.get_level_input_count()}, {"parent", parent_width}},
        width);
  }
  // The register-tile kernels cannot gather from a source that is wider than their MLP.
  if (level > 0 && config_.get_level_width(level - 1) < width) {
    mlps.projection =
        builder.declare(prefix + "narrow", {{"node", width}}, width, config_.get_level_width(level - 1), false);
  }
  return mlps;
}

/// Records one U-Net pass: downsampling to the coarsest level, then upsampling to the finest.
class Network::Recorder {
 public:
  Recorder(const Network& network, Tape& tape, const NetworkInputs& inputs)
      : network_(network), config_(network.config_), tape_(tape), inputs_(inputs), latents_(config_.level_count()) {}

  Tensor record() {
    if (inputs_.global_features) shape_latent_ = tape_.mlp(network_.shape_encoder_, {{inputs_.global_features}}).output;
    Tensor activations = inputs_.nodes;
    for (int level = 0; level < config_.level_count(); ++level) activations = record_downsampling(level, activations);
    for (int level = config_.level_count() - 1; level >= 0; --level)
      activations = record_upsampling(level, activations);
    return tape_.mlp(network_.decoder_, {{activations}}).output;
  }

 private:
  const GraphSchema::Level& level_schema(int level) const { return inputs_.schema.levels[level]; }
  const IndexMap& index_map(int index) const { return inputs_.index_maps[index]; }
  Tensor table(int index) const { return inputs_.tables[index]; }

  /// Applies `mlp` to the node latents of `level`. If `should_pool`, returns the mean of the new latents per parent
  /// node, which the fused kernels compute at negligible cost.
  Tensor update_nodes(int level, const Mlp& mlp, MlpOperands operands, bool should_pool) {
    if (should_pool && level_schema(level).parents >= 0)
      operands.sum = {index_map(level_schema(level).parents), Reduction::mean};
    const MlpResult result = tape_.mlp(mlp, operands);
    latents_[level].nodes = result.output;
    return result.summed;
  }

  /// Like update_nodes, for a processor block.
  Tensor apply_block(int level, const ProcessorBlock& block, bool should_pool) {
    const GraphSchema::Level& schema = level_schema(level);
    BlockGraph graph;
    if (schema.senders >= 0) graph = {index_map(schema.senders), index_map(schema.receivers)};
    for (const int side_map : schema.side_neighbours) graph.side_neighbours.push_back(index_map(side_map));
    if (schema.node_weights >= 0) {
      graph.items = index_map(schema.items);
      graph.node_weights = table(schema.node_weights);
    }
    if (should_pool && schema.parents >= 0) graph.pooling = {index_map(schema.parents), Reduction::mean};
    const BlockLatents result = block.record(tape_, graph, latents_[level]);
    latents_[level] = {result.nodes, result.edges};
    if (result.pooled || !graph.pooling) return result.pooled;
    return tape_.segment_sum(result.nodes, graph.pooling->index, Reduction::mean);
  }

  /// `finer` is the node inputs for level 0, and otherwise the pooled latents of the finer level. Returns the pooled
  /// latents of `level`.
  Tensor record_downsampling(int level, Tensor finer) {
    const LevelMlps& mlps = network_.levels_[level];
    const GraphSchema::Level& schema = level_schema(level);
    MlpOperands operands{{finer}};
    if (level > 0) operands.inputs.push_back(table(schema.features));
    if (config_.has_noise(level)) operands.inputs.push_back(inputs_.noise.at(level));
    if (shape_latent_ && level > 0) operands.gathers.push_back({shape_latent_, index_map(schema.items)});
    if (shape_latent_ && level == 0) {
      operands.inputs.push_back(
          tape_.mlp(network_.spatial_encoder_, {{table(schema.features)}, {{shape_latent_, index_map(schema.items)}}})
              .output);
    }
    Tensor pooled = update_nodes(level, mlps.node_encoder, operands, mlps.downsampling_block_count == 0);
    if (schema.edge_features >= 0)
      latents_[level].edges = tape_.mlp(mlps.edge_encoder, {{table(schema.edge_features)}}).output;
    if (config_.wall_edges && level + 1 == config_.level_count()) aggregate_wall_messages();
    for (size_t block = 0; block < mlps.downsampling_block_count; ++block) {
      pooled = apply_block(level, *mlps.processor_blocks[block], block + 1 == mlps.downsampling_block_count);
    }
    return pooled;
  }

  void aggregate_wall_messages() {
    const GraphSchema& schema = inputs_.schema;
    const Tensor edges = tape_.mlp(network_.wall_encoder_, {{table(schema.wall_features)}}).output;
    const Tensor messages =
        tape_
            .mlp(network_.wall_message_, {.inputs = {edges},
                                          .gathers = {{latents_[0].nodes, index_map(schema.wall_senders)}},
                                          .residual = true,
                                          .sum = {{index_map(schema.wall_receivers), Reduction::mean}}})
            .summed;
    update_nodes(config_.level_count() - 1, network_.wall_update_,
                 {.inputs = {latents_.back().nodes, messages}, .residual = true}, false);
  }

  /// `coarser` is the latents of the next coarser level, if there is one. Returns the latents of `level`.
  Tensor record_upsampling(int level, Tensor coarser) {
    const LevelMlps& mlps = network_.levels_[level];
    const GraphSchema::Level& schema = level_schema(level);
    if (schema.parents >= 0) {
      update_nodes(level, mlps.merge,
                   {{latents_[level].nodes, table(schema.features)}, {{coarser, index_map(schema.parents)}}, true},
                   false);
    }
    for (size_t block = mlps.downsampling_block_count; block < mlps.processor_blocks.size(); ++block) {
      apply_block(level, *mlps.processor_blocks[block], false);
    }
    const Tensor nodes = latents_[level].nodes;
    return mlps.projection.second ? tape_.mlp(mlps.projection, {{nodes}}).output : nodes;
  }

  const Network& network_;
  const NetworkConfig& config_;
  Tape& tape_;
  const NetworkInputs& inputs_;
  std::vector<BlockLatents> latents_;
  Tensor shape_latent_;
};

const Mlp& Network::get_edge_mlp(int block_index) const {
  return dynamic_cast<const EdgeBlock&>(*levels_[0].processor_blocks.at(block_index)).edge_mlp();
}

Tensor Network::record(Tape& tape, const NetworkInputs& inputs) const { return Recorder(*this, tape, inputs).record(); }

}  // namespace gnnengine
