#include "model/design/sensitivity.hpp"
#include "tests/support/support.hpp"

namespace gnnengine::test {
namespace {

TEST(Sensitivity, RanksParametersByTheirShareOfTheVariance) {
  std::vector<DesignResult> results;
  for (const double a : {-1, 0, 1}) {
    for (const double b : {-1, 0, 1}) results.push_back({{"", {{"a", a}, {"b", b}, {"fixed", 7}}}, {a - 3 * b, 5}});
  }
  results.push_back({results[0].design, {NAN, NAN}});
  const std::vector<std::string> names{"a", "b", "fixed"};
  EXPECT_THAT(rank_sensitivities(results, names, 0),
              testing::ElementsAre(testing::FieldsAre("b", testing::DoubleNear(0.9, 1e-6), false),
                                   testing::FieldsAre("a", testing::DoubleNear(0.1, 1e-6), true)));
  EXPECT_THAT(rank_sensitivities(results, names, 1), testing::IsEmpty());
}

}  // namespace
}  // namespace gnnengine::test
