#include "model/network/processor_block.hpp"

namespace gnnengine {

namespace {

/// Message passing without edge latents: for each axis in turn, an MLP updates each node from its two neighbours along
/// that axis.
class AxisBlock final : public ProcessorBlock {
 public:
  AxisBlock(const MlpBuilder& builder, const NetworkConfig& config, const std::string& name, int width) {
    for (int axis = 0; axis < config.dimensions; ++axis) {
      axis_mlps_.push_back(builder.declare(fmt::format("{}.{}", name, "xyz"[axis]),
                                           {{"node", width}, {"lower", width}, {"upper", width}}, width));
    }
  }

  BlockLatents record(Tape& tape, const BlockGraph& graph, const BlockLatents& latents) const override {
    MlpResult result{latents.nodes, {}};
    for (size_t axis = 0; axis < axis_mlps_.size(); ++axis) {
      const Tensor nodes = result.output;
      result =
          tape.mlp(axis_mlps_[axis],
                   {.inputs = {nodes},
                    .gathers = {{nodes, graph.side_neighbours[2 * axis]}, {nodes, graph.side_neighbours[2 * axis + 1]}},
                    .residual = true,
                    .sum = axis + 1 == axis_mlps_.size() ? graph.pooling : std::nullopt});
    }
    return {.nodes = result.output, .pooled = result.summed};
  }

 private:
  std::vector<Mlp> axis_mlps_;
};

}  // namespace

extern const ProcessorBlockType kAxisBlockType{"axes", {.has_side_neighbours = true}, create_block<AxisBlock>};

}  // namespace gnnengine
