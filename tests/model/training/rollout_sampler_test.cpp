// Tests the selection of training samples, and the settings that a data set cannot satisfy.
#include "model/training/rollout_sampler.hpp"
#include <map>
#include <set>

#include "tests/support/support.hpp"

namespace gnnengine::test {
namespace {

using testing::HasSubstr;

TEST(Settings, UnmetRequirementsAreReported) {
  const TemporaryDirectory directory;
  write_wave_data_set(directory / "d.h5", 2, {{0, 1, 2}});
  const DataSet data(directory / "d.h5");
  const auto capture_setup_error = [&](const std::string& setting) {
    return capture_error_message([&] {
      Model model = create_model(load_config({}, {setting}), data);
      const TrajectoryCache trajectories = load_trajectories(model, data);
      fit_normalisation(model, trajectories);
      RolloutSampler(trajectories, model.config.training, 0);
    });
  };
  EXPECT_THAT(capture_setup_error("model.conserve_liquid=true"),
              HasSubstr("needs a volume_fraction, but the fields are: u, p"));
  EXPECT_THAT(capture_setup_error("model.interface_density=true"), HasSubstr("needs a volume_fraction"));
  EXPECT_THAT(capture_setup_error("model.shape_embedding=true"), HasSubstr("need a wall"));
  EXPECT_THAT(capture_setup_error("model.coarse_widths=[32]"), HasSubstr("model.coarse_blocks has length 0"));
  EXPECT_THAT(capture_setup_error("model.clock=yes"), HasSubstr("must be true or false"));
  EXPECT_THAT(capture_setup_error("training.unroll=3"), HasSubstr("no run has 3 consecutive time steps"));
}

TEST(RolloutSampler, SamplesHeldOutRunsOnlyAfterTheyJoin) {
  const TemporaryDirectory directory;
  write_wave_data_set(directory / "d.h5", 2, {{0, 1, 2}, {0, 1, 2}, {0, 1, 2}});
  const DataSet data(directory / "d.h5");
  TrajectoryCache trajectories = load_trajectories(create_model({}, data), data);
  trajectories.runs[1].is_held_out = true;
  RolloutSampler sampler(trajectories, {.rollout_fraction = 0.5, .rollout_count = 2}, 1);
  sampler.join_held_out_runs(40);
  std::array<std::set<int>, 2> sampled_runs;
  for (int index = 0; index < 80; ++index) sampled_runs[index / 40].insert(sampler.next().sample.run);
  EXPECT_THAT(sampled_runs[0], testing::ElementsAre(0, 2));
  EXPECT_THAT(sampled_runs[1], testing::ElementsAre(0, 1, 2));
}

TEST(RolloutSampler, ContinuesRolloutsFromLastFrameWithoutCrossingTimeGaps) {
  const TemporaryDirectory directory;
  write_wave_data_set(directory / "d.h5", 2, {{0, 1, 2, 3, 4, 5, 6, 9, 10, 11, 12}, {0, 1, 2, 3, 4}});
  const DataSet data(directory / "d.h5");
  const TrajectoryCache trajectories = load_trajectories(create_model({}, data), data);
  for (const int horizon : {0, 4}) {
    RolloutSampler sampler(
        trajectories, {.unroll_step_count = 2, .rollout_fraction = 0.75, .rollout_count = 3, .horizon = horizon}, 1);
    std::map<size_t, Sample> last_samples;
    std::set<int> starts;
    std::set<std::pair<int, int>> data_set_frames;
    int rollout_request_count = 0;
    for (int index = 0; index < 400; ++index) {
      const SampleRequest request = sampler.next();
      const std::vector<double>& times = trajectories.runs[request.sample.run].times;
      ASSERT_EQ(times.at(request.sample.frame + 2) - times[request.sample.frame], 2);
      if (!request.rollout_index) {
        data_set_frames.emplace(request.sample.run, request.sample.frame);
        continue;
      }
      ++rollout_request_count;
      const auto before = last_samples.find(*request.rollout_index);
      if (request.continues_rollout) {
        ASSERT_TRUE(before != last_samples.end() && request.sample.run == before->second.run &&
                    request.sample.frame == before->second.frame + 2);
      }
      if (!request.continues_rollout && before != last_samples.end()) starts.insert(request.sample.steps_before);
      last_samples.insert_or_assign(*request.rollout_index, request.sample);
    }
    EXPECT_EQ(rollout_request_count, 300);
    EXPECT_EQ(data_set_frames.size(), 10);
    EXPECT_EQ(starts.size(), horizon == 0 ? 1 : 5);
  }
}

TEST(TrajectoryLoading, SkipsTimeGapsAndRejectsMixedTimeSteps) {
  const TemporaryDirectory directory;
  write_wave_data_set(directory / "gap.h5", 2, {{0, 1, 2, 5, 6}, {7}});
  const DataSet gap(directory / "gap.h5");
  const Model model = create_model({}, gap);
  std::vector<int> frames;
  for (const Sample sample : load_trajectories(model, gap).samples) frames.push_back(sample.frame);
  EXPECT_THAT(frames, testing::ElementsAre(0, 1, 3));
  write_wave_data_set(directory / "mixed.h5", 2, {{0, 1, 2}, {0, 0.5, 1}});
  EXPECT_THAT(capture_error_message([&] { load_trajectories(model, DataSet(directory / "mixed.h5")); }),
              HasSubstr("run run1 has a time step of 0.5, but the model's is 1"));
}

}  // namespace
}  // namespace gnnengine::test
