// Tests the remapping of fields between meshes, and the quantities that are integrated over them.
#include "core/mesh/remap.hpp"
#include <cmath>

#include "core/base/random.hpp"
#include "core/mesh/field_view.hpp"
#include "tests/support/mesh_support.hpp"
#include "tests/support/support.hpp"

namespace gnnengine::test {
namespace {

TEST(Remap, IsConservativeOnRandomTreesAndIgnoresSolidCells) {
  for (uint64_t seed = 0; seed < 20; ++seed) {
    Domain domain = make_unit_domain(2 + static_cast<int>(seed % 2));
    domain.axisymmetric = seed % 4 == 0;
    const Cells source = make_random_tree(domain, 6, seed);
    const Cells target = make_random_tree(domain, 6, seed + 100);
    std::vector<float> fluid;
    std::vector<float> values;
    for (const Cell cell : source) {
      fluid.push_back(std::clamp(3 * sample_uniform(derive_key(seed, cell.key)) - 1, 0.0F, 1.0F));
      values.push_back(fluid.back() > 0 ? sample_uniform(derive_key(~seed, cell.key)) : NAN);
    }
    const RemappedField remapped = remap(domain, source, fluid, values, target);
    EXPECT_NEAR(integrate_field(domain, target, remapped.fluid, remapped.values) /
                    integrate_field(domain, source, fluid, values),
                1, 1e-6);
    EXPECT_THAT(remapped.values, testing::Each(testing::AllOf(testing::Ge(0), testing::Le(1))));
  }
}

TEST(ChannelDifferences, ResolveFinerMeshInEitherArgument) {
  const Domain domain = make_unit_domain(2);
  const Mesh root{domain, {Cell{}}};
  const Mesh quadrants{domain, make_uniform_cells(domain, 1)};
  const std::vector<float> one{1};
  const std::vector<float> fluid{1, 1, 1, 0};
  const std::vector<float> values{0, 1, 2, NAN};
  const FieldView coarse{root, one, one};
  const FieldView fine{quadrants, fluid, values};
  const std::array offsets{10.0};
  EXPECT_EQ(compute_channel_differences(coarse, fine, offsets)[0],
            (FieldDifference{{0.75, 0.5, (100 + 121 + 144) / 4.0}, {3, 2, 100 + 121 + 144}}));
  EXPECT_EQ(compute_channel_differences(fine, coarse)[0], (FieldDifference{{0.75, 0.5, 0.75}, {0.75, 0.5, 0.75}}));
}

}  // namespace
}  // namespace gnnengine::test
