// Tests the spray metrics on shapes with analytic values.
#include "model/two_phase/spray_metrics.hpp"
#include <cmath>
#include <numbers>
#include "model/two_phase/breakup.hpp"

#include "core/mesh/remap.hpp"
#include "model/data/state_packing.hpp"
#include "tests/support/mesh_support.hpp"
#include "tests/support/support.hpp"

namespace gnnengine::test {
namespace {

constexpr double kDegree = std::numbers::pi / 180;
std::vector<FieldSpec> make_spray_fields() {
  return {{"f", Role::volume_fraction, 1}, {"a", Role::interface_density, 1}};
}

struct Spray {
  /// Samples `is_liquid` on a tree that is refined only at the interface, like a solver's adaptive mesh.
  Spray(const Domain& domain, const std::function<bool(const Point&)>& is_liquid) {
    const int max_level = domain.dimensions == 2 ? 8 : 6;
    const auto compute_fraction = [&](Cell cell) {
      const Cells subcells =
          refine(domain, {cell}, [&](Cell subcell) { return subcell.level < cell.level + 5 - domain.dimensions; });
      return static_cast<float>(
                 std::ranges::count_if(subcells, [&](Cell subcell) { return is_liquid(domain.centre(subcell)); })) /
             static_cast<float>(subcells.size());
    };
    const Cells cells = refine(domain, {Cell{}}, [&](Cell cell) {
      return cell.level < 4 || (cell.level < max_level && std::fmod(compute_fraction(cell), 1) > 0);
    });
    frame = {{domain, balance(domain, cells)}, 0, {{make_spray_fields()[0], {}}}};
    for (const Cell cell : frame.cells) frame.fields[0].values.push_back(compute_fraction(cell));
    fluid = frame.compute_fluid_fractions();
    values = pack_state(frame, make_spray_fields());
  }

  FieldView view() const { return {frame, fluid, values}; }

  Frame frame;
  std::vector<float> fluid;
  std::vector<float> values;
};

TEST(SprayMetrics, IncludeOnlyLiquidDownstreamOfExit) {
  const Spray jet(make_unit_domain(2),
                  [](const Point& point) { return point[0] < 0.8 && std::abs(point[1] - 0.5) < 0.1; });
  const SprayMetrics metrics = measure_spray(jet.view(), make_spray_fields(), {0, 0.3, {0.3, 0.5}});
  EXPECT_NEAR(metrics.get_value(Metric::penetration), 0.99 * 0.5, 1e-3);
  EXPECT_NEAR(metrics.get_value(Metric::deflection), 0, 1e-6);
  EXPECT_NEAR(metrics.get_value(Metric::liquid_volume), 0.1, 2e-4);
  EXPECT_NEAR(metrics.get_value(Metric::interface_length), 1.2, 0.01);
  EXPECT_NEAR(metrics.get_value(Metric::sauter_diameter), 0.4 / 1.2, 0.003);
  EXPECT_TRUE(
      std::isnan(measure_spray(jet.view(), make_spray_fields(), {0, 0.9, {0.9, 0.5}}).get_value(Metric::penetration)));
}

TEST(SprayMetrics, MatchAnglesOfTiltedFanForEachExitSide) {
  for (int side = 0; side < 4; ++side) {
    const int axis = side / 2;
    const double sign = side % 2 == 0 ? 1 : -1;
    Point centre{0.5, 0.5};
    centre[axis] -= 0.3 * sign;
    const Spray fan(make_unit_domain(2), [&](const Point& point) {
      const double axial = sign * (point[axis] - centre[axis]);
      const double lateral = point[1 - axis] - 0.5;
      const double along = axial * std::cos(10 * kDegree) + lateral * std::sin(10 * kDegree);
      return along < 0.6 && std::abs(std::atan2(lateral, axial) / kDegree - 10) < 15;
    });
    const SprayMetrics metrics = measure_spray(fan.view(), make_spray_fields(), {side, sign * centre[axis], centre});
    EXPECT_NEAR(metrics.get_value(Metric::deflection), 10, 0.05) << side;
    EXPECT_NEAR(metrics.get_value(Metric::spread), 30, 0.1) << side;
  }
}

TEST(SprayMetrics, MatchConeIn3dAndAxisymmetricDomains) {
  for (const Domain& domain : {make_unit_domain(3), Domain{2, {}, {1, 1}, 1, true}}) {
    const Point centre = domain.axisymmetric ? Point{0.1} : Point{0.1, 0.5, 0.5};
    const double slope = std::tan(20 * kDegree);
    const Spray cone(domain, [&](const Point& point) {
      return point[0] < 0.9 && std::hypot(point[1] - centre[1], point[2] - centre[2]) < slope * (point[0] - 0.1);
    });
    const SprayMetrics metrics = measure_spray(cone.view(), make_spray_fields(), {0, 0.1, centre});
    EXPECT_NEAR(metrics.get_value(Metric::spread), 40, 0.3);
    EXPECT_NEAR(metrics.get_value(Metric::deflection), 0, 1e-6);
    EXPECT_NEAR(metrics.get_value(Metric::penetration), 0.8 * std::cbrt(0.99), 0.012);
    EXPECT_NEAR(metrics.get_value(Metric::liquid_volume) / (std::numbers::pi * slope * slope * 0.512 / 3), 1, 0.01);
  }
}

/// A mesh with an inlet on the left, and `marker` on the other sides.
ModelMesh make_bounded_mesh(const Frame& frame, Marker marker) {
  const Boundaries boundaries{Marker::inlet, marker, marker, marker, marker, marker};
  return make_mesh(frame.domain, frame.cells, FrameGeometry(frame, boundaries));
}

TEST(ClippingDetector, DetectsLiquidAtOpenSidesOnly) {
  const auto is_clipped = [](Marker marker, double length, double slope, double exit_y) {
    const Spray jet(make_unit_domain(2), [&](const Point& point) {
      return point[0] < length && std::abs(point[1] - exit_y - slope * point[0]) < 0.08;
    });
    const ClippingDetector detector(make_bounded_mesh(jet.frame, marker), {0, 0.2, {0.2, exit_y}});
    return detector.reaches_open_side(jet.view(), make_spray_fields());
  };
  EXPECT_FALSE(is_clipped(Marker::outlet, 0.95, 0, 0.5));
  EXPECT_TRUE(is_clipped(Marker::outlet, 1, 0, 0.5));
  EXPECT_TRUE(is_clipped(Marker::far_field, 0.7, 0.8, 0.5)) << "through the top";
  EXPECT_TRUE(is_clipped(Marker::far_field, 0.7, -0.8, 0.5)) << "through the bottom";
  EXPECT_FALSE(is_clipped(Marker::wall, 1, 0, 0.5)) << "a wall keeps the liquid";
  EXPECT_FALSE(is_clipped(Marker::far_field, 0.7, 0, 0)) << "along a symmetry plane";
  EXPECT_TRUE(is_clipped(Marker::far_field, 1, 0, 0));
}

TEST(ClippingDetector, IgnoresNoiseBeforeTheJetPassesTheExit) {
  Spray jet(make_unit_domain(2), [](const Point& point) { return point[0] < 0.19 && std::abs(point[1] - 0.5) < 0.2; });
  for (float& value : jet.values) value = std::max(value, 1e-4F);
  const ClippingDetector detector(make_bounded_mesh(jet.frame, Marker::outlet), {0, 0.25, {0.25, 0.5}});
  EXPECT_FALSE(detector.reaches_open_side(jet.view(), make_spray_fields()));
}

TEST(Breakup, SeparatesLiquidCoreFromDrops) {
  const Spray spray(make_unit_domain(2), [](const Point& point) {
    return (point[0] < 0.5 && std::abs(point[1] - 0.5) < 0.05) || std::hypot(point[0] - 0.7, point[1] - 0.5) < 0.1 ||
           std::hypot(point[0] - 0.4, point[1] - 0.7) < 0.03 || std::hypot(point[0] - 0.1, point[1] - 0.2) < 0.05;
  });
  const Breakup breakup = find_breakup(spray.view(), make_spray_fields(), {0, 0.2, {0.2, 0.5}});
  EXPECT_NEAR(breakup.length, 0.3, 0.004);
  EXPECT_THAT(breakup.diameters, testing::Pointwise(testing::DoubleNear(1e-3), std::vector{0.2, 0.06}));
}

TEST(Breakup, CriteriaSelectTheResolutionTheThresholdAndTheConnectivity) {
  const Domain domain = make_unit_domain(2);
  const Mesh mesh{domain, refine(domain, {Cell{}}, [](Cell cell) { return cell.level < 3; })};
  const std::map<std::array<int, 2>, float> fractions{{{3, 3}, 1}, {{4, 4}, 0.5F}, {{7, 0}, 0.3F}};
  std::vector<float> values;
  for (size_t node = 0; node < mesh.size(); ++node) {
    const std::array index{static_cast<int>(8 * mesh.centre(node)[0]), static_cast<int>(8 * mesh.centre(node)[1])};
    values.insert(values.end(), {fractions.contains(index) ? fractions.at(index) : 0, 0});
  }
  const std::vector<float> fluid(mesh.size(), 1);
  const auto expect_areas = [&](const BodyCriteria& criteria, const std::vector<double>& expected) {
    std::vector<double> areas = find_breakup({mesh, fluid, values}, make_spray_fields(), {0, 0}, criteria).diameters;
    for (double& value : areas) value = 16 * std::numbers::pi * value * value;
    EXPECT_THAT(areas, testing::Pointwise(testing::DoubleNear(1e-6), expected));
  };
  expect_areas({0.1F, false}, {1, 0.5, 0.3});
  expect_areas({0.1F, true}, {1.5, 0.3});
  expect_areas({0.4F, false}, {1, 0.5});
  expect_areas({0.1F, false, 2}, {1, 0.5});
  EXPECT_DOUBLE_EQ(compute_sauter_diameter(std::array{2.0, 1.0}, domain), 5.0 / 3);
  EXPECT_DOUBLE_EQ(compute_sauter_diameter(std::array{2.0, 1.0}, make_unit_domain(3)), 9.0 / 5);
}

TEST(NozzleExit, DetectionFromMeshMatchesDesign) {
  const Model model = load_model(get_source_path("docs/examples/nozzle/model.h5"));
  const Design design{{"p1", 0.2}, {"p2", -0.05}, {"w", 0.6}, {"weight_upper", 2}, {"weight_lower", 0.5}};
  const ModelMesh mesh = make_case_from_design(model, design).mesh;
  const NozzleExit exact = NozzleExit::detect(model, design, mesh);
  EXPECT_THAT(exact.centre, testing::Pointwise(testing::DoubleNear(1e-12), Point{0.7, 0, 0}));
  EXPECT_THAT(NozzleExit::detect(model, {}, mesh).centre, testing::Pointwise(testing::DoubleNear(2e-3), exact.centre));
}

/// Returns the volume fractions of drops of equal `radius`, sampled on a finer grid.
std::vector<float> make_drop_fractions(const Domain& domain, const Cells& cells, const std::vector<Point>& centres,
                                       double radius) {
  const Cells fine = make_uniform_cells(domain, domain.dimensions == 2 ? 9 : 7);
  std::vector<float> inside(fine.size());
  for (size_t index = 0; index < fine.size(); ++index) {
    const auto [x, y, z] = domain.centre(fine[index]);
    for (const Point& centre : centres)
      inside[index] += std::hypot(x - centre[0], y - centre[1], z - centre[2]) < radius ? 1.0F : 0.0F;
  }
  return remap(domain, fine, std::vector<float>(fine.size(), 1), inside, cells).values;
}

TEST(SauterDiameter, EqualsDiameterOfUniformDropsAfterRemapToCoarseMesh) {
  const std::vector<FieldSpec> fields{{"f", Role::volume_fraction, 1}, {"a", Role::interface_density, 1}};
  for (const int dimensions : {2, 3}) {
    const Domain domain = make_unit_domain(dimensions);
    const double z = dimensions == 3 ? 0.5 : 0;
    Frame frame{{domain, make_uniform_cells(domain, dimensions == 2 ? 6 : 5)}, 0, {}};
    std::vector<float> liquid = make_drop_fractions(domain, frame.cells, {{0.71, 0.27, z}, {0.77, 0.73, z}}, 0.15);
    std::ranges::transform(liquid, make_drop_fractions(domain, frame.cells, {{0.2, 0.5, z}}, 0.05), liquid.begin(),
                           std::plus{});
    frame.fields = {{fields[0], {liquid.begin(), liquid.end()}}};
    const Mesh coarse{domain, make_uniform_cells(domain, 2)};
    const RemappedField remapped = remap({frame, frame.compute_fluid_fractions(), pack_state(frame, fields)}, coarse);
    const FieldView state{coarse, remapped.fluid, remapped.values};
    const auto measure_diameter = [&](const NozzleExit& exit) {
      return measure_spray(state, fields, exit).get_value(Metric::sauter_diameter);
    };
    EXPECT_NEAR(measure_diameter({0, 0.5}), 0.3, 0.015) << dimensions;
    EXPECT_LT(measure_diameter({}), measure_diameter({0, 0.5}) - 0.005);
    EXPECT_TRUE(std::isnan(measure_diameter({0, 1})));
  }
}

}  // namespace
}  // namespace gnnengine::test
