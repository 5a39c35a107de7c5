#include <gmock/gmock.h>

#include "core/cpu/cpu_backend.hpp"
#include "model/network/processor_block.hpp"
#include "model/rollout/predictor.hpp"
#include "model/training/trainer.hpp"
#include "tests/support/support.hpp"

namespace gnnengine::test {

namespace {

/// A graph convolution: each node is updated from the mean of its neighbours. It leaves pooling to the network.
class NeighbourMeanBlock final : public ProcessorBlock {
 public:
  NeighbourMeanBlock(const MlpBuilder& builder, const NetworkConfig& /*config*/, const std::string& name, int width)
      : mlp_(builder.declare(name + ".convolution", {{"node", width}, {"mean", width}}, width)) {}

  BlockLatents record(Tape& tape, const BlockGraph& graph, const BlockLatents& latents) const override {
    const Tensor mean = tape.segment_sum(tape.gather(latents.nodes, graph.senders), graph.receivers, Reduction::mean);
    return {tape.mlp(mlp_, {.inputs = {latents.nodes, mean}, .residual = true}).output};
  }

 private:
  Mlp mlp_;
};

TEST(ProcessorBlock, RegisteredTypeIsConfiguredTrainedStoredAndRolledOut) {
  const std::vector<std::string> settings{"model.block=neighbour_mean", "model.coarse_widths=[32]",
                                          "model.coarse_blocks=[1]"};
  EXPECT_THAT(capture_error_message([&] { load_config({}, settings); }), testing::HasSubstr("axes"));
  const ProcessorBlockType type{"neighbour_mean", {.has_edges = true}, create_block<NeighbourMeanBlock>};
  register_processor_block_type(type);
  EXPECT_THAT(capture_error_message([&] { register_processor_block_type(type); }),
              testing::HasSubstr("already registered"));

  CoarseProblem problem(settings);
  CpuBackend cpu(1);
  Trainer trainer(cpu, problem.model, problem.trajectories, {});
  trainer.step(0.5);
  const NamedArrays gradients = trainer.gradients();
  // The coarse level's block has a gradient only if the network pooled the output of the first block.
  for (const std::string name :
       {"block0.convolution.first.mean", "scale1.node_encoder.first.children", "scale1.block0.convolution.first.mean"})
    EXPECT_GT(std::ranges::max(gradients.at(name).values), 0) << name;

  problem.model.weights = trainer.weights();
  const TemporaryDirectory directory;
  save_model(problem.model, directory / "model.h5");
  const auto predict = [&](const Model& model) {
    std::vector<float> last_state;
    Predictor(cpu, model)
        .roll_out({problem.trajectories.get_case(0).get(), 1}, 2,
                  [&](size_t /*case_index*/, int /*step*/, std::span<const float> state) {
                    last_state.assign(state.begin(), state.end());
                  });
    return last_state;
  };
  const std::vector<float> expected = predict(problem.model);
  EXPECT_NE(expected, problem.trajectories.get_case(0)->initial);
  EXPECT_EQ(predict(load_model(directory / "model.h5")), expected);
}

}  // namespace

}  // namespace gnnengine::test
