#include "bench/cases/attention_cases.hpp"

#include "bench/verify/workload.hpp"
#include "model/network/attention_block.hpp"

namespace gnnengine::bench {

namespace {

HeteroGraph make_single_item_graph(int node_count) {
  HeteroGraph graph;
  const int nodes = graph.add_row_set(node_count);
  graph.add_index_map(nodes, graph.add_row_set(1), true, std::vector<int>(node_count));
  graph.add_feature_table(nodes, 1, std::vector<float>(node_count, 1));
  return graph;
}

std::vector<AttentionBlock> declare_blocks(ParameterList& parameter_list, const CaseSetup& setup) {
  const MlpBuilder builder(parameter_list, Activation::relu);
  std::vector<AttentionBlock> blocks;
  blocks.reserve(setup.block_count);
  for (int index = 0; index < setup.block_count; ++index)
    blocks.emplace_back(builder, NetworkConfig{}, fmt::format("block{}", index), setup.width);
  return blocks;
}

struct AttentionWorkload {
  explicit AttentionWorkload(const CaseSetup& setup)
      : width(setup.width),
        blocks(declare_blocks(parameter_list, setup)),
        parameters(setup.backend, parameter_list, make_initial_values(parameter_list, 0)),
        graph(setup.backend, make_single_item_graph(setup.graph.nodes)),
        inputs(setup.backend, static_cast<size_t>(setup.graph.nodes) * width),
        outputs(setup.backend, inputs.size()) {
    fill_with_normal_samples(inputs, 1);
    fill_with_normal_samples(outputs, 2);
  }

  Tensor wrap_buffer(Tape& tape, const Buffer<float>& values) const {
    return tape.program().wrap_external(values.data(), graph.extent(0), width);
  }

  Tensor record_blocks(Tape& tape) const {
    const BlockGraph block_graph{.items = graph.index_maps()[0], .node_weights = graph.tables(tape.program())[0]};
    BlockLatents latents{wrap_buffer(tape, inputs)};
    for (const AttentionBlock& block : blocks) latents = block.record(tape, block_graph, latents);
    return latents.nodes;
  }

  /// Each node takes part in three products with the slices, and in three with the weights of its MLP.
  double count_forward_flops() const {
    return 2.0 * static_cast<double>(inputs.size() * blocks.size()) * (3 * NetworkConfig{}.slice_count + 3 * width);
  }

  int width;
  ParameterList parameter_list;
  std::vector<AttentionBlock> blocks;
  Parameters parameters;
  BatchedGraph graph;
  Buffer<float> inputs;
  Buffer<float> outputs;  ///< The result of a forward pass, or the target of a training step.
};

}  // namespace

PreparedCase prepare_attention_forward(const CaseSetup& setup) {
  const auto workload = std::make_shared<AttentionWorkload>(setup);
  const auto pass = std::make_shared<ForwardPass>(workload->parameters, [&](Tape& tape) {
    tape.copy_out(workload->record_blocks(tape), workload->outputs.data());
  });
  return {[workload, pass] { pass->run(); }, workload->count_forward_flops()};
}

PreparedCase prepare_attention_train_step(const CaseSetup& setup) {
  const auto workload = std::make_shared<AttentionWorkload>(setup);
  const auto optimiser = std::make_shared<Adam>(workload->parameters, kernels::AdamSettings{});
  optimiser->set_learning_rate(1e-4);
  const auto weights = std::make_shared<Buffer<float>>(setup.backend, workload->inputs.size());
  weights->upload(std::vector<float>(weights->size(), 1));
  const auto record_loss = [&](Tape& tape, Loss& loss) {
    loss.add(workload->record_blocks(tape), workload->wrap_buffer(tape, *weights), 1,
             workload->wrap_buffer(tape, workload->outputs));
    loss.backward();
  };
  const auto step =
      std::make_shared<TrainingStep>(workload->parameters, optimiser.get(), record_loss, setup.training_options);
  return {[workload, optimiser, weights, step] { step->run(); }, 3 * workload->count_forward_flops()};
}

}  // namespace gnnengine::bench
