// Tests the nozzle example's trained model.
#include <nlohmann/json.hpp>

#include "core/mesh/field_view.hpp"
#include "model/data/state_packing.hpp"
#include "model/two_phase/spray_metrics.hpp"
#include "tests/support/command_fixture.hpp"
#include "tests/support/support.hpp"

namespace gnnengine::test {
namespace {

namespace fs = std::filesystem;
using testing::HasSubstr;

class ShippedModel : public Commands {
 protected:
  std::string model = " --model '" + get_source_path("docs/examples/nozzle/model.h5").string() + "' ";
};

TEST_F(ShippedModel, MatchesConfigAndMeetsValidationErrorBounds) {
  Config trained = load_model(get_source_path("docs/examples/nozzle/model.h5")).config;
  const Config config = load_config(directory / "nozzle.toml");
  trained.training.step_count = config.training.step_count;
  trained.boundaries = config.boundaries;
  EXPECT_EQ(to_toml(trained), to_toml(config));
  assert_command_succeeds("gnnengine-import runs/valid --out valid.h5");
  const auto results = nlohmann::json::parse(assert_command_succeeds("gnnengine-eval --data valid.h5 --json" + model));
  EXPECT_LT(results["fields"]["u"]["rollout"].get<double>(), 6e-4);
  EXPECT_LT(results["fields"]["f"]["rollout"].get<double>(), 1.8e-3);
  EXPECT_LT(results["liquid_volume"]["relative_error"].get<double>(), 0.003);
  EXPECT_LT(results["sauter_diameter"]["relative_error"].get<double>(), 0.13);
}

TEST_F(ShippedModel, UsesInitialSolverStateWithoutDesign) {
  fs::create_directory(directory / "started");
  fs::copy(get_example_run_path("valid/valid-01/snapshot-2.vtk"), directory / "started");
  assert_command_succeeds("gnnengine-predict --from started --steps 1 --out spray" + model);
  assert_command_succeeds("gnnengine-predict --design mine.toml --steps 21 --out spray" + model);
  const Frame target = read_frames("runs/valid/valid-01").at(21);
  const auto compute_errors = [&](const Frame& prediction) {
    EXPECT_NEAR(prediction.time, target.time, 1e-9);
    const std::vector<FieldSpec> fields = target.get_state_fields();
    return compute_channel_differences(
        {prediction, prediction.compute_fluid_fractions(), pack_state(prediction, fields)},
        {target, target.compute_fluid_fractions(), pack_state(target, fields)});
  };
  const std::vector<FieldDifference> frame_errors = compute_errors(read_frames("spray/started").back());
  const std::vector<FieldDifference> design_errors = compute_errors(read_frames("spray/mine").back());
  for (const size_t channel : {0, 3}) {
    EXPECT_LT(frame_errors[channel].by_volume.compute_mean_squared_difference(),
              0.8 * design_errors[channel].by_volume.compute_mean_squared_difference())
        << channel;
  }
}

TEST_F(ShippedModel, RunsInBenchmark) {
  EXPECT_THAT(assert_command_succeeds("gnnengine-bench --device cpu --benchmark_min_time=0.001" + model),
              HasSubstr("model/rollout"));
}

TEST_F(ShippedModel, StaysBoundedForFourTimesTrainingHorizon) {
  directory.write("fast.toml", "p1 = 0.2\np2 = -0.05\nw = 0.5\nweight_upper = 2\nweight_lower = 0.5\n");
  assert_command_succeeds("gnnengine-predict --design fast.toml --steps 100 --out spray" + model);
  const std::vector<Frame> frames = read_frames("spray/fast");
  ASSERT_EQ(frames.size(), 101);
  for (const Frame& frame : frames) {
    EXPECT_THAT(frame.find(Role::velocity)->values, testing::Each(testing::DoubleNear(0, 4)));
    EXPECT_THAT(frame.find(Role::volume_fraction)->values, testing::Each(testing::DoubleNear(0.5, 0.5)));
    const std::vector<FieldSpec> fields = frame.get_state_fields();
    EXPECT_LT(compute_liquid_volume({frame, frame.compute_fluid_fractions(), pack_state(frame, fields)}, fields), 0.6);
  }
}

}  // namespace
}  // namespace gnnengine::test
