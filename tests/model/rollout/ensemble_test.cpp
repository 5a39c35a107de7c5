// Tests stochastic models: their loss, their members and the scores of an ensemble.
#include <gmock/gmock.h>

#include <numeric>

#include "bench/verify/workload.hpp"
#include "model/evaluation/ensemble_scores.hpp"
#include "model/training/trainer.hpp"
#include "tests/support/model_support.hpp"

namespace gnnengine::test {
namespace {

TEST(FairCrps, EqualsItsPairwiseDefinition) {
  EXPECT_DOUBLE_EQ(compute_fair_crps(std::array{3.0}, 1), 2);
  EXPECT_DOUBLE_EQ(compute_fair_crps(std::array{0.0, 3.0}, 1), 0);
  EXPECT_DOUBLE_EQ(compute_fair_crps(std::array{0.0, 2.0, 6.0}, -1), 11.0 / 3 - (2 + 6 + 4) / 6.0);
}

TEST(FairCrps, GradientsOfBothTermsMatchFiniteDifferences) {
  const TemporaryDirectory directory;
  write_wave_data_set(directory / "d.h5", 2, {{0, 0.1, 0.2}});
  const DataSet data(directory / "d.h5");
  Model model =
      create_model(load_config({}, {"model.width=8", "model.blocks=1", "model.coarse_widths=[8]",
                                    "model.coarse_blocks=[0]", "model.activation=silu", "model.noise_inputs=2",
                                    "training.multiscale_weight=0.5", "training.difference_weight=2"}),
                   data);
  const TrajectoryCache trajectories = load_trajectories(model, data);
  fit_normalisation(model, trajectories);
  const NamedArrays weights = make_random_weights(model);
  const auto run_step = [&](const NamedArrays& step_weights) {
    model.weights = step_weights;
    CpuBackend cpu(1);
    Trainer trainer(cpu, model, trajectories, {});
    trainer.step(0.5);
    return std::pair{trainer.training_step().loss(0) + trainer.training_step().loss(1), trainer.gradients()};
  };
  const NamedArrays gradients = run_step(weights).second;
  for (const std::string name : {"scale1.node_encoder.first.noise", "decoder.third.weight"}) {
    const std::vector<float>& gradient = gradients.at(name).values;
    const double norm = std::sqrt(std::inner_product(gradient.begin(), gradient.end(), gradient.begin(), 0.0));
    const auto compute_loss = [&](double distance) {
      NamedArrays shifted = weights;
      for (size_t index = 0; index < gradient.size(); ++index)
        shifted.at(name).values[index] += static_cast<float>(distance * gradient[index] / norm);
      return run_step(shifted).first;
    };
    EXPECT_NEAR((compute_loss(2e-3) - compute_loss(-2e-3)) / 4e-3 / norm, 1, 0.03) << name;
  }
}

TEST(Ensemble, MemberDependsOnlyOnSeedAndIndex) {
  CoarseProblem problem(enable_stochastic_parts());
  problem.model.weights = make_random_weights(problem.model);
  const auto predict_member = [&](EnsembleOptions options, int member, int thread_count, bool has_other_case) {
    CpuBackend cpu(thread_count);
    RolloutInput other(problem.model, *problem.trajectories.get_case(1), {2, 9});
    RolloutInput input(problem.model, *problem.trajectories.get_case(0), options);
    const std::array inputs{&other, &input};
    std::vector<float> result;
    Predictor(cpu, problem.model)
        .roll_out(std::span(inputs).last(has_other_case ? 2 : 1), {3, 3},
                  [&](size_t /*case_index*/, int /*step*/, std::span<const float> state) {
                    const auto values = EnsembleState{state, options.member_count}.get_member(member);
                    result.assign(values.begin(), values.end());
                  });
    return result;
  };
  const std::vector<float> expected = predict_member({2, 5}, 1, 1, false);
  EXPECT_EQ(predict_member({4, 5}, 1, 2, true), expected);
  EXPECT_NE(predict_member({2, 5}, 0, 1, false), expected);
  EXPECT_NE(predict_member({2, 6}, 1, 1, false), expected);
}

TEST(EnsembleScores, DetectCalibration) {
  constexpr int kMemberCount = 4;
  ModelDefinition model;
  model.fields = {{"a", Role::state}};
  const Domain domain = make_unit_domain(2);
  ModelMesh mesh{{domain, refine(domain, {Cell{}}, [](Cell cell) { return cell.level < 7; })}, {}, {}, {}};
  mesh.fluid.assign(mesh.size(), 1);
  const auto score = [&](float spread, float min_value) {
    std::vector<float> truth = verify::make_normal_samples(mesh.size(), 1);
    std::vector<float> members = verify::make_normal_samples(kMemberCount * mesh.size(), 2);
    for (float& value : truth) value = std::max(value, min_value);
    for (float& value : members) value = std::max(spread * value, min_value);
    return compute_ensemble_sums(model, mesh, {members, kMemberCount}, mesh.view(truth))[0];
  };
  EXPECT_NEAR(score(1, -10).get_crps(), std::numbers::inv_sqrtpi, 0.02);
  for (const float min_value : {-10.0F, 0.0F}) {
    EXPECT_NEAR(score(1, min_value).get_spread_over_error(), 1, 0.04);
    EXPECT_NEAR(score(1, min_value).get_coverage(), get_nominal_coverage(kMemberCount), 0.015);
  }
  EXPECT_NEAR(score(0.5, -10).get_spread_over_error(), 0.5, 0.02);
  EXPECT_LT(score(0.5, -10).get_coverage(), 0.45);
}

}  // namespace
}  // namespace gnnengine::test
