#include <cmath>
#include <numeric>

#include "bench/verify/compare.hpp"
#include "core/cpu/cpu_backend.hpp"
#include "tests/support/support.hpp"

namespace gnnengine::test {
namespace {

using testing::HasSubstr;

/// Compares each array's gradient with a central difference along a random direction.
void check_finite_differences(const verify::OpCase& op, const verify::NamedGraph& graph, bool fuse) {
  constexpr float kStep = 3e-4F;
  CpuBackend cpu(1);
  const NamedArrays values = verify::make_random_values(op, graph.graph, 11);
  const verify::Evaluation unperturbed = verify::evaluate_case(cpu, op, graph.graph, values, {.fuse = fuse});
  for (const auto& [name, array] : values) {
    const std::vector<float> direction = verify::make_normal_samples(array.values.size(), 12);
    const auto compute_loss = [&, &name = name](float distance) {
      NamedArrays perturbed = values;
      std::vector<float>& entries = perturbed.at(name).values;
      for (size_t index = 0; index < entries.size(); ++index) entries[index] += distance * direction[index];
      return verify::evaluate_case(cpu, op, graph.graph, perturbed, {.fuse = fuse}).loss;
    };
    const std::vector<float>& gradient = unperturbed.gradients.at(name).values;
    const double derivative = std::inner_product(gradient.begin(), gradient.end(), direction.begin(), 0.0);
    const double norm = std::sqrt(std::inner_product(gradient.begin(), gradient.end(), gradient.begin(), 0.0));
    // The directional derivative is of the order of `norm`. A few ReLU inputs change sign within the step.
    EXPECT_NEAR((compute_loss(kStep) - compute_loss(-kStep)) / (2 * kStep), derivative,
                0.04 * norm + 2e-4 * unperturbed.loss)
        << op.name << " on " << graph.name << ", " << name;
  }
}

TEST(FiniteDifferences, MatchGradientsOfPrimitiveOperations) {
  for (const verify::NamedGraph& graph : verify::make_edge_case_graphs(11)) {
    for (const verify::OpCase& op : verify::make_primitive_cases()) check_finite_differences(op, graph, false);
  }
}

TEST(FiniteDifferences, MatchGradientsOfFusedAndUnfusedMlps) {
  for (const verify::NamedGraph& graph : verify::make_edge_case_graphs(11)) {
    for (const verify::OpCase& op : verify::make_mlp_cases(16)) {
      for (const bool fuse : {false, true}) check_finite_differences(op, graph, fuse);
    }
  }
}

TEST(Comparison, FailsOnNanAndShapeMismatch) {
  const std::vector<float> nan{NAN};
  const std::vector<float> one{1};
  EXPECT_EQ(verify::relative_error(nan, one), INFINITY);
  EXPECT_EQ(verify::relative_error(nan, nan), INFINITY);
  EXPECT_EQ(verify::relative_error(one, {}), INFINITY);
  EXPECT_FALSE((verify::CheckResult{"", NAN, 1}.passes()));
}

TEST(Tape, ShapeMismatchErrorReportsOperationAndSizes) {
  CpuBackend cpu(1);
  ParameterList list;
  const Parameter weight = list.add({"weight", 3, 4});
  Parameters parameters(cpu, list, make_initial_values(list, 0));
  Program program(cpu);
  Tape tape(program, parameters);
  const Tensor x = program.create_temporary(program.get_fixed_extent(2), 5);
  EXPECT_EQ(capture_error_message([&] { tape.matmul(x, weight); }),
            "matmul: shape mismatch: x has 5 columns, but parameter 'weight' has 3 rows");
  EXPECT_THAT(capture_error_message([&] { DeviceGraph(cpu, Graph{2, {0}, {2}}); }),
              HasSubstr("node 2 in a graph of 2"));
}

TEST(Program, ReusesMemoryOfDeadTensors) {
  CpuBackend cpu(1);
  Program program(cpu);
  Tensor previous;
  for (int step = 0; step < 20; ++step) {
    const Tensor next = program.create_temporary(program.get_fixed_extent(64), 4);
    program.add({{previous}, {next}, [] {}});
    previous = next;
  }
  EXPECT_EQ(program.plan(), 2 * 1024);
}

}  // namespace
}  // namespace gnnengine::test
