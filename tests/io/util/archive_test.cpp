#include "io/util/archive.hpp"

#include "tests/support/support.hpp"

namespace gnnengine {
namespace {

Frame make_triangle_frame(int side_point_count) {
  Frame frame{make_sorted_unstructured(test::make_graded_triangles(side_point_count, 1), NodeKind::cells, false).mesh};
  frame.time = 0.25;
  frame.fields.push_back({{"p", Role::pressure, 1, {1e5}}, std::vector<double>(frame.size(), 3)});
  return frame;
}

TEST(Archive, RoundTripsAFrameWithAnUnstructuredMesh) {
  const Frame expected = make_triangle_frame(5);
  std::string buffer;
  save_values([&](const void* bytes, size_t count) { buffer.append(static_cast<const char*>(bytes), count); },
              expected);
  Frame actual;
  size_t offset = 0;
  load_values([&](void* bytes, size_t count) { offset += buffer.copy(static_cast<char*>(bytes), count, offset); },
              actual);
  EXPECT_EQ(offset, buffer.size());
  EXPECT_EQ(actual.time, expected.time);
  EXPECT_EQ(actual.cells, expected.cells);
  EXPECT_EQ(actual.domain.upper, expected.domain.upper);
  EXPECT_EQ(get_field_specs(actual.fields), get_field_specs(expected.fields));
  EXPECT_EQ(actual.fields.at(0).values, expected.fields[0].values);
  ASSERT_NE(actual.unstructured, nullptr);
  EXPECT_EQ(actual.unstructured->source, expected.unstructured->source);
  EXPECT_EQ(actual.unstructured->centres, expected.unstructured->centres);
  EXPECT_EQ(actual.unstructured->graph.senders, expected.unstructured->graph.senders);
}

TEST(Archive, WriteCountIsIndependentOfTheMeshSize) {
  const auto count_writes = [](const Frame& frame) {
    int write_count = 0;
    save_values([&](const void* /*bytes*/, size_t /*count*/) { ++write_count; }, frame);
    return write_count;
  };
  EXPECT_EQ(count_writes(make_triangle_frame(12)), count_writes(make_triangle_frame(4)));
}

}  // namespace
}  // namespace gnnengine
