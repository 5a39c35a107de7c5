// Tests gnnengine-train and gnnengine-eval.
#include <cmath>
#include <nlohmann/json.hpp>

#include "core/cpu/cpu_backend.hpp"
#include "model/evaluation/validation.hpp"
#include "tests/support/command_fixture.hpp"
#include "tests/support/support.hpp"

namespace gnnengine::test {
namespace {

using testing::HasSubstr;

TEST_F(Commands, TrainKeepsWeightsWithLowestValidationRolloutLoss) {
  // This constant high learning rate makes training unstable, so the final weights are not the best.
  const CommandResult result = run_command(
      "gnnengine-train --data data-set-v1.h5 --valid data-set-v1.h5 --steps 40 --out run --set training.rate=0.3 "
      "--set training.final_rate=0.3 --set 'model.run_values=[]'" +
      small_model_flags);
  std::vector<double> losses;
  for (size_t offset = 0; (offset = result.errors.find("rollout: loss ", offset + 1)) != std::string::npos;) {
    losses.push_back(std::stod(result.errors.substr(offset + 14)));
  }
  ASSERT_EQ(losses.size(), 10);
  EXPECT_LT(std::ranges::min(losses), losses.back());
  const Model model = load_model(directory / "run/model.h5");
  CpuBackend cpu(1);
  EXPECT_NEAR(compute_rollout_errors(cpu, model, load_trajectories(model, DataSet(directory / "data-set-v1.h5"))).loss,
              std::ranges::min(losses), 1e-3);
}

TEST_F(Commands, EvalBaselinesMatchAnalyticErrors) {
  write_wave_data_set(directory / "waves.h5", 2, {{0, 1, 2, 4}, {0.5, 1.5}});
  assert_command_succeeds("gnnengine-train --data waves.h5 --steps 2 --out run" + small_model_flags);
  const auto results =
      nlohmann::json::parse(assert_command_succeeds("gnnengine-eval --model run/model.h5 --data waves.h5 --json"));
  const auto compute_squared_difference = [](double time, double other_time) {
    double sum = 0;
    for (int cell = 0; cell < 8; ++cell)
      sum += std::pow(std::sin(0.75 * (cell + 0.5) - time) - std::sin(0.75 * (cell + 0.5) - other_time), 2);
    return sum / 8;
  };
  const auto& times = results["runs"][0]["times"];
  ASSERT_EQ(times.size(), 3);
  EXPECT_NEAR(times[1]["fields"]["p"]["one_step_no_change"], compute_squared_difference(2, 1), 1e-6);
  EXPECT_NEAR(times[2]["fields"]["p"]["rollout_no_change"], compute_squared_difference(4, 0), 1e-6);
  EXPECT_NEAR(times[0]["fields"]["p"]["mean_trajectory"], compute_squared_difference(1, 1.5), 1e-6);
  EXPECT_EQ(times[0]["fields"]["p"]["one_step"], times[0]["fields"]["p"]["rollout"]);
  EXPECT_NE(times[1]["fields"]["p"]["one_step"], times[1]["fields"]["p"]["rollout"]);
  EXPECT_EQ(times[2]["step"], 4);
  EXPECT_TRUE(times[2]["fields"]["p"]["one_step"].is_null() && times[2]["fields"]["p"]["mean_trajectory"].is_null());
  EXPECT_NEAR(results["times"][0]["fields"]["p"]["one_step_no_change"],
              (compute_squared_difference(1, 0) + compute_squared_difference(1.5, 0.5)) / 2, 1e-6);
  EXPECT_THAT(assert_command_succeeds("gnnengine-eval --model run/model.h5 --data waves.h5"),
              testing::AllOf(HasSubstr("step 1"), HasSubstr("t = 4"), HasSubstr("run1")));
  assert_command_fails("gnnengine-eval --model model-v1.h5 --data waves.h5", "waves.h5: run run0 has a time step of 1");
}

TEST_F(Commands, TrainSavesModelOnInterrupt) {
  const CommandResult result =
      run_command("gnnengine-train --data data-set-v1.h5 --minutes 1 --out run" + small_model_flags +
                  "2>log & until grep -qs learning log || ! kill -0 $!; do sleep 0.1; done; kill $!; wait $!");
  EXPECT_EQ(result.status, 1);
  EXPECT_THAT(read_file_contents(directory / "log"), HasSubstr("interrupted; the current model is in run/model.h5"));
  EXPECT_FALSE(load_model(directory / "run/model.h5").weights.empty());
}

}  // namespace
}  // namespace gnnengine::test
