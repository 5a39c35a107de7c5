#include <cmath>

#include "core/base/random.hpp"
#include "core/mesh/locator.hpp"
#include "core/mesh/tree_detection.hpp"
#include "tests/support/mesh_support.hpp"
#include "tests/support/support.hpp"

namespace gnnengine::test {
namespace {

using testing::HasSubstr;

bool are_face_adjacent(const Domain& domain, Cell a, Cell b) {
  int touching_axis_count = 0;
  for (int axis = 0; axis < domain.dimensions; ++axis) {
    const double gap =
        std::abs(domain.centre(a)[axis] - domain.centre(b)[axis]) - (domain.size(a) + domain.size(b)) / 2;
    if (gap > 0) return false;
    touching_axis_count += gap == 0 ? 1 : 0;
  }
  return touching_axis_count == 1;
}

TEST(Tree, FaceGraphMatchesBruteForceAdjacency) {
  for (uint64_t seed = 0; seed < 10; ++seed) {
    const Domain domain = make_unit_domain(2 + static_cast<int>(seed % 2));
    Cells cells = make_random_tree(domain, domain.dimensions == 2 ? 7 : 4, seed);
    std::erase_if(cells, [&](Cell cell) { return sample_uniform(derive_key(~seed, cell.key)) < 0.1F; });
    Graph expected{static_cast<int>(cells.size()), {}, {}};
    for (int receiver = 0; receiver < expected.nodes; ++receiver) {
      for (int sender = 0; sender < expected.nodes; ++sender) {
        if (!are_face_adjacent(domain, cells[sender], cells[receiver])) continue;
        expected.senders.push_back(sender);
        expected.receivers.push_back(receiver);
      }
    }
    const Graph graph = build_face_graph(domain, cells);
    EXPECT_GT(graph.edges(), graph.nodes);
    EXPECT_EQ(graph.senders, expected.senders);
    EXPECT_EQ(graph.receivers, expected.receivers);
  }
}

TEST(Tree, BalancedNeighboursDifferByAtMostOneLevel) {
  const Domain domain = make_unit_domain(2);
  const Cells cells = balance(domain, make_random_tree(domain, 9, 3));
  const Graph graph = build_face_graph(domain, cells);
  for (int edge = 0; edge < graph.edges(); ++edge)
    ASSERT_LE(cells[graph.senders[edge]].level, cells[graph.receivers[edge]].level + 1);
  const std::vector<float> ones(cells.size(), 1);
  EXPECT_DOUBLE_EQ(integrate_field(domain, cells, ones, ones), 1);
}

TEST(Tree, IsDetectedFromRoundedCoordinatesInRectangularDomain) {
  const Domain domain{2, {-0.7, 10.1, 0}, {-0.7 + 0.75 * 3.3, 10.1 + 0.25 * 3.3, 0}, 3.3};
  Cells cells = make_random_tree(domain, 8, 5);
  std::erase_if(cells, [&](Cell cell) { return domain.is_outside_domain(cell); });
  Elements elements = make_tree_elements(domain, cells);
  for (Point& point : elements.points) {
    for (double& coordinate : point) coordinate = std::stod(fmt::format("{:g}", coordinate));
  }
  const DetectedTree detected = detect_tree(elements).value_or(DetectedTree{});
  EXPECT_TRUE(detected.domain.matches(domain)) << detected.domain.to_string();
  EXPECT_EQ(detected.cells, cells);
  elements.points[elements.corners[3][2]][1] += 0.15 * domain.size(cells[3]);
  EXPECT_FALSE(detect_tree(elements));
  cells.push_back(domain.child(cells[2], 1));
  EXPECT_THAT(capture_error_message([&] { sort_cells(domain, cells); }), HasSubstr("overlap"));
}

TEST(Locator, FindsContainingCellInDeepTreesWithHoles) {
  for (uint64_t seed = 0; seed < 8; ++seed) {
    const Domain domain = make_unit_domain(2 + static_cast<int>(seed % 2));
    Cells cells = refine(domain, make_random_tree(domain, 5, seed), [](Cell cell) { return cell.key == 0; });
    std::erase_if(cells, [&](Cell cell) { return derive_key(seed, cell.key) % 5 == 0; });
    const Locator locator(domain, cells);
    for (uint64_t trial = 0; trial < 2000; ++trial) {
      CellIndex point{};
      for (int axis = 0; axis < domain.dimensions; ++axis) {
        point[axis] = static_cast<int>(derive_key(derive_key(seed, trial), axis) >> (64 - kMaxLevel) >> trial % 20);
      }
      const auto containing_cells = find_overlapping_cells(domain, cells, domain.cell(kMaxLevel, point));
      ASSERT_EQ(locator.find_cell(point),
                containing_cells.empty() ? Locator::kNoCell : containing_cells.data() - cells.data());
    }
  }
}

}  // namespace
}  // namespace gnnengine::test
