// The segment products of attention on segments that span several chunks.
#include "bench/verify/compare.hpp"
#include "core/cpu/cpu_backend.hpp"
#include "tests/support/devices.hpp"
#include "tests/support/support.hpp"

namespace gnnengine::test {
namespace {

/// Each node is a segment, whose rows are its incoming edges.
Graph make_segment_graph(const std::vector<int>& segment_sizes) {
  Graph graph{static_cast<int>(segment_sizes.size())};
  for (int segment = 0; segment < graph.nodes; ++segment)
    graph.receivers.insert(graph.receivers.end(), segment_sizes[segment], segment);
  graph.senders.resize(graph.receivers.size());
  return graph;
}

std::vector<verify::OpCase> make_segment_product_cases() {
  std::vector<verify::OpCase> cases = verify::make_primitive_cases();
  std::erase_if(cases, [](const verify::OpCase& op) { return !op.name.ends_with("segment_products"); });
  EXPECT_EQ(cases.size(), 2);
  return cases;
}

TEST_P(DeviceTest, SegmentProductsMatchTheirDefinitionAcrossChunks) {
  constexpr int kChunkRows = RowSegments::kChunkRows;
  const verify::NamedGraph graph{"chunks", make_segment_graph({kChunkRows + 1, 0, kChunkRows - 1, 1, kChunkRows})};
  for (const verify::OpCase& op : make_segment_product_cases())
    expect_all_pass(verify::check_case(backend(), op, graph, 1));
}

TEST(SegmentProducts, AreIndependentOfThreadCount) {
  const Graph graph = make_segment_graph({2000, 700});
  for (const verify::OpCase& op : make_segment_product_cases()) {
    const NamedArrays values = verify::make_random_values(op, graph, 1);
    const auto compute_outputs = [&](int thread_count) {
      CpuBackend cpu(thread_count);
      return verify::evaluate_case(cpu, op, graph, values).outputs.begin()->second.values;
    };
    EXPECT_EQ(compute_outputs(1), compute_outputs(3));
  }
}

TEST(SegmentProducts, ChunksCoverEachRowOfALargeSegmentOnce) {
  constexpr int kLargeSize = RowSegments::kChunkRows * RowSegments::kMaxSummedChunkCount * 3 + 5;
  const std::array offsets{0, 7, 7 + kLargeSize, 8 + kLargeSize};
  std::vector<float> column(offsets.back());
  const Matrix rows = dense(column.data(), offsets.back(), 1);
  for (const SegmentProduct::Kind kind : {SegmentProduct::Kind::outer, SegmentProduct::Kind::block}) {
    SegmentProduct product{kind, {{}, 0, 3, offsets.back()}, 1, rows, rows, {rows}, rows};
    product.rows.segments.offsets = offsets.data();
    const float* next_row = column.data();
    for (int slot = 0; slot < product.rows.get_slot_count(); ++slot) {
      const ChunkProduct chunk = product.get_chunk(slot);
      if (chunk.out.matrix.rows == 0) continue;
      ASSERT_EQ(chunk.a.row(0), next_row);
      next_row += chunk.a.rows;
    }
    EXPECT_EQ(next_row, column.data() + column.size());
  }
}

}  // namespace
}  // namespace gnnengine::test
