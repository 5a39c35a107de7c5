// Tests data-parallel training, with one thread per rank instead of one process.
#include <barrier>
#include <thread>

#include "bench/verify/compare.hpp"
#include "core/cpu/cpu_backend.hpp"
#include "model/training/trainer.hpp"
#include "tests/support/support.hpp"

namespace gnnengine::test {
namespace {

struct SharedReductionState {
  explicit SharedReductionState(int size) : barrier(size), arrays(size) {}

  std::barrier<> barrier;
  std::vector<const void*> arrays;
};

class ThreadProcessGroup final : public ProcessGroup {
 public:
  ThreadProcessGroup(SharedReductionState& shared_state, int rank) : shared_state_(shared_state), rank_(rank) {}

  int rank() const override { return rank_; }
  int size() const override { return static_cast<int>(shared_state_.arrays.size()); }
  void all_reduce_sum(float* values, size_t count) override { sum_over_ranks(values, count); }
  void all_reduce_sum(double* values, size_t count) override { sum_over_ranks(values, count); }

 private:
  template <class T>
  void sum_over_ranks(T* values, size_t count) {
    shared_state_.arrays[rank_] = values;
    shared_state_.barrier.arrive_and_wait();
    std::vector<T> sums(count);
    for (const void* array : shared_state_.arrays) {
      for (size_t index = 0; index < count; ++index) sums[index] += static_cast<const T*>(array)[index];
    }
    shared_state_.barrier.arrive_and_wait();
    std::ranges::copy(sums, values);
  }

  SharedReductionState& shared_state_;
  int rank_;
};

struct RankResult {
  NamedArrays gradients;
  TrainerState state;
};

/// The default `progress` gives a learning rate near zero, so that rounding does not grow from step to step.
RankResult train_on_ranks(int rank_count, const CoarseProblem& problem, int step_count,
                          const TrainerState* resume_state = nullptr, double progress = 1e-9) {
  SharedReductionState shared_state(rank_count);
  std::vector<RankResult> results(rank_count);
  {
    std::vector<std::jthread> threads(rank_count);
    for (int rank = 0; rank < rank_count; ++rank) {
      threads[rank] = std::jthread([&, rank] {
        CpuBackend cpu(1);
        ThreadProcessGroup process_group(shared_state, rank);
        Trainer trainer(cpu, problem.model, problem.trajectories,
                        {0, 0, rank_count > 1 ? &process_group : nullptr, resume_state});
        for (int step = 0; step < step_count; ++step) trainer.step(progress);
        results[rank] = {trainer.gradients(), trainer.get_checkpoint_state()};
      });
    }
  }
  EXPECT_TRUE(results.front().state.adam.values == results.back().state.adam.values);
  return results.back();
}

void expect_results_match(const RankResult& actual, const RankResult& expected) {
  const verify::ArrayErrors errors = verify::compare_arrays(actual.gradients, expected.gradients);
  EXPECT_LT(errors.max_error, 1e-5) << errors.max_error_name;
  EXPECT_NEAR(actual.state.adam.counters.loss_sum / expected.state.adam.counters.loss_sum, 1, 1e-6);
}

TEST(Ranks, MatchSingleRankGradientsOnUnequalGraphSizes) {
  for (const std::string batch : {"training.batch=2", "training.batch=5"}) {
    const CoarseProblem problem(enable_all_parts({batch}));
    ASSERT_NE(problem.trajectories.runs[0].state_size, problem.trajectories.runs[1].state_size);
    expect_results_match(train_on_ranks(2, problem, 1), train_on_ranks(1, problem, 1));
  }
}

TEST(Ranks, MatchSingleRankWeightUpdatesAtRealisticLearningRate) {
  CoarseProblem problem(enable_all_parts({"model.activation=silu", "training.unroll=1"}));
  problem.model.weights = make_initial_values(Network(problem.model.get_network_config()).parameters(), 1);
  const auto compute_updates = [&](int rank_count) {
    NamedArrays updates = train_on_ranks(rank_count, problem, 3, nullptr, 0.5).state.adam.values;
    for (auto& [name, array] : updates)
      std::ranges::transform(array.values, problem.model.weights.at(name).values, array.values.begin(), std::minus{});
    return updates;
  };
  const NamedArrays expected = compute_updates(1);
  for (const auto& [name, array] : expected) ASSERT_THAT(array.values, testing::Contains(testing::Gt(1e-5F))) << name;
  const verify::ArrayErrors errors = verify::compare_arrays(compute_updates(2), expected);
  EXPECT_LT(errors.max_error, 1e-2) << errors.max_error_name;
}

TEST(Ranks, DistributedMuonIsBitwiseIdenticalToSingleRank) {
  ParameterList layout;
  layout.add({"wide", 7, 32, 0, 1});
  layout.add({"bias", 0, 32, 0, 1});
  layout.add({"square", 32, 32, 0, 1});
  layout.add({"tall", 96, 32, 0, 1});
  layout.add({"narrow", 32, 3, 0, 1});
  const auto run_two_steps = [&](ProcessGroup* process_group) {
    CpuBackend cpu(1);
    Parameters parameters(cpu, layout, make_initial_values(layout, 1));
    const Matrix gradients = parameters.all_gradients();
    for (int index = 0; index < gradients.rows * gradients.cols; ++index)
      gradients.row(0)[index] = std::sin(static_cast<float>(index * index));
    Adam adam(parameters, {.muon = true}, process_group);
    adam.set_learning_rate(0.01);
    const kernels::Pair<double> loss{1, 1};
    for (int step = 0; step < 2; ++step) {
      adam.prepare(&loss);
      const Matrix updates = adam.muon_updates();
      if (process_group != nullptr)
        process_group->all_reduce_sum(updates.row(0), static_cast<size_t>(updates.rows) * updates.cols);
      adam.update();
    }
    return parameters.values();
  };
  const NamedArrays single_rank = run_two_steps(nullptr);
  ASSERT_FALSE(single_rank == make_initial_values(layout, 1));
  // With 5 ranks, there are more ranks than matrices.
  for (const int rank_count : {2, 5}) {
    SharedReductionState shared_state(rank_count);
    std::vector<std::jthread> threads(rank_count);
    for (int rank = 0; rank < rank_count; ++rank) {
      threads[rank] = std::jthread([&, rank] {
        ThreadProcessGroup process_group(shared_state, rank);
        EXPECT_TRUE(run_two_steps(&process_group) == single_rank) << rank << " of " << rank_count;
      });
    }
  }
}

TEST(Ranks, TransferRolloutsAndResumeWithDifferentRankCount) {
  const CoarseProblem problem(
      enable_all_parts({"training.batch=3", "training.rollouts=5", "training.unroll=1", "training.rollout_share=0.9"}));
  const RankResult single_rank = train_on_ranks(1, problem, 9);
  expect_results_match(train_on_ranks(3, problem, 9), single_rank);
  const RankResult partial = train_on_ranks(2, problem, 7);
  const RankResult resumed = train_on_ranks(3, problem, 2, &partial.state);
  expect_results_match(resumed, single_rank);
  EXPECT_LT(verify::relative_error(resumed.state.rollout_states, single_rank.state.rollout_states), 1e-5);
}

}  // namespace
}  // namespace gnnengine::test
