#include "model/geometry/parametric_geometry.hpp"
#include <cmath>
#include <numbers>

#include "tests/support/mesh_support.hpp"
#include "tests/support/support.hpp"

namespace gnnengine::test {
namespace {

using testing::HasSubstr;

TEST(Nurbs, RepresentsCircleAndPolylineExactly) {
  const double corner_weight = std::numbers::sqrt2 / 2;
  const Polyline half_circle =
      sample_nurbs(2, std::vector<double>{0, 0, 0, 1, 1, 2, 2, 2}, Polyline{{1, 0}, {1, 1}, {0, 1}, {-1, 1}, {-1, 0}},
                   std::vector<double>{1, corner_weight, 1, corner_weight, 1});
  EXPECT_GT(half_circle.size(), 100);
  for (const auto [x, y] : half_circle) ASSERT_NEAR(std::hypot(x, y), 1, 1e-12);
  EXPECT_EQ(half_circle.back(), (PlanePoint{-1, 0}));
  const Polyline corners{{0, 0}, {1, 2}, {3, 1}};
  EXPECT_EQ(sample_nurbs(1, std::vector<double>{0, 0, 1, 2, 2}, corners, std::vector<double>{1, 1, 1}), corners);
}

TEST(ParametricGeometry, AxisymmetricConeHasAnalyticVolumeAndInflow) {
  Model model;
  model.config = parse_config(R"(model.conserve_liquid = true
    [geometry]
    domain = [[0, 0], [1, 1]]
    boundaries.left = "inlet"
    parameters.r = [0, 1]
    walls = [{ name = "cone", points = [[0, "r"], [1, 0.1]], closed_by = [[1, 1], [0, 1]] }]
    inflow = { velocity = [2, 0], volume_fraction = 1 })");
  model.fields = {{"u", Role::velocity, 2}, {"f", Role::volume_fraction, 1}};
  model.mesh_template.domain = {2, {}, {1, 1}, 1, true};
  model.mesh_template.base = make_random_tree(model.mesh_template.domain, 5, 1);
  const SimulationCase simulation_case = make_case_from_design(model, {{"r", 0.7}});
  double volume = 0;
  for (size_t node = 0; node < simulation_case.mesh.size(); ++node) volume += simulation_case.mesh.fluid_volume(node);
  EXPECT_NEAR(volume, std::numbers::pi * (0.49 + 0.07 + 0.01) / 3, 1e-5);
  EXPECT_NEAR(get_liquid_inflow(model, simulation_case), 2 * std::numbers::pi * 0.49, 0.02);
}

TEST(ParametricGeometry, RejectsInvalidDesigns) {
  const ShapeFamily family = load_nozzle_config().geometry.value_or(ShapeFamily{});
  const Domain domain{2, {0, -1.5}, {3, 1.5}, 3};
  const auto capture_design_error = [&](const char* name, double value) {
    Design design{{"p1", 0.1}, {"p2", -0.1}, {"w", 1}, {"weight_upper", 1}, {"weight_lower", 1}};
    design[name] = value;
    return capture_error_message([&] {
      ParametricGeometry(family, design, domain).compute_fluid_fractions(refine(domain, {Cell{}}, [](Cell cell) {
        return cell.level < 5;
      }));
    });
  };
  EXPECT_EQ(capture_design_error("w", 0.2), "");
  EXPECT_THAT(capture_design_error("w", -1), HasSubstr("the walls cross"));
  EXPECT_THAT(capture_design_error("weight_upper", 0), HasSubstr("must be positive"));
  EXPECT_THAT(capture_design_error("width", 1), HasSubstr("unknown parameter width"));
  EXPECT_THAT(capture_error_message([&] { ParametricGeometry(family, {{"p1", 0.1}}, domain); }),
              HasSubstr("lacks the parameter p2"));
}

TEST(Inflow, MatchesOpenInletAreaWithCutCells) {
  const CoarseProblem problem({"model.conserve_liquid=true"});
  EXPECT_NEAR(get_liquid_inflow(problem.model, make_case_from_design(problem.model, make_asymmetric_design())), 0.16,
              3e-4);
}

}  // namespace
}  // namespace gnnengine::test
