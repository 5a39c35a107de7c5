#include "core/graph/hetero_graph.hpp"

#include <algorithm>

namespace gnnengine {
namespace {

int check_row_count(int64_t row_count) {
  constexpr int64_t kMaxRows = int64_t{1} << 30;
  require(row_count <= kMaxRows, "a batch has {} nodes or edges; the limit is {}", row_count, kMaxRows);
  return static_cast<int>(row_count);
}

/// The row counts of a padded batch are rounded up to a common multiple of capacity / kFillSteps, which limits the
/// number of captured CUDA graphs.
constexpr int64_t kFillSteps = 32;

/// Adds spare rows, because padding rows need enough padding targets that none has a high degree.
int compute_padded_row_count(int64_t capacity, int64_t fill_level) {
  return check_row_count(ceil_div(capacity * fill_level, kFillSteps) + capacity / (2 * kFillSteps) + 1);
}

/// Designs of one shape family differ in size by a few percent.
int64_t add_headroom(int64_t size) { return size + ceil_div<int64_t>(size, 16); }

size_t count_index_entries(const HeteroGraph& schema, std::span<const int> sizes) {
  size_t total = 0;
  for (const HeteroGraph::IndexTable& map : schema.index_maps)
    total += (map.is_sorted ? 1UL : 2UL) * sizes[map.source_set] + sizes[map.target_set] + 1;
  return total;
}

/// Partitions the count_index_entries() integers that start at `next` into the arrays of all index maps.
std::vector<kernels::IndexArrays> partition_index_storage(const HeteroGraph& schema, std::span<const int> sizes,
                                                          int* next) {
  const auto allocate = [&](int count) { return std::exchange(next, next + count); };
  std::vector<kernels::IndexArrays> arrays;
  arrays.reserve(schema.index_maps.size());
  for (const HeteroGraph::IndexTable& map : schema.index_maps) {
    arrays.push_back({allocate(sizes[map.source_set]), allocate(sizes[map.target_set] + 1),
                      map.is_sorted ? nullptr : allocate(sizes[map.source_set])});
  }
  return arrays;
}

}  // namespace

int HeteroGraph::add_row_set(size_t row_count) {
  sizes.push_back(check_row_count(static_cast<int64_t>(row_count)));
  return static_cast<int>(sizes.size()) - 1;
}

int HeteroGraph::add_index_map(int source_set, int target_set, bool is_sorted, std::vector<int> targets) {
  const auto is_valid_target = [&](int target) { return target >= 0 && target < sizes[target_set]; };
  require(std::ssize(targets) == sizes[source_set] && std::ranges::all_of(targets, is_valid_target) &&
              (!is_sorted || std::ranges::is_sorted(targets)),
          "index map {}: expected {} targets in [0, {}){}", index_maps.size(), sizes[source_set], sizes[target_set],
          is_sorted ? " in non-decreasing order" : "");
  index_maps.push_back({source_set, target_set, is_sorted, std::move(targets)});
  return static_cast<int>(index_maps.size()) - 1;
}

int HeteroGraph::add_feature_table(int set, int cols, std::vector<float> values) {
  require(values.size() == static_cast<size_t>(sizes[set]) * cols,
          "feature table {} has {} values, expected {} rows x {} columns", tables.size(), values.size(), sizes[set],
          cols);
  tables.push_back({set, cols, std::move(values)});
  return static_cast<int>(tables.size()) - 1;
}

PackedHeteroGraph::PackedHeteroGraph(HeteroGraph graph)
    : schema_(std::move(graph)),
      indices_offset_(schema_.index_maps.size() * sizeof(kernels::IndexArrays) +
                      schema_.tables.size() * sizeof(float*)),
      values_offset_(indices_offset_ + count_index_entries(schema_, schema_.sizes) * sizeof(int)),
      byte_count_(values_offset_) {
  for (const HeteroGraph::FeatureTable& table : schema_.tables) byte_count_ += table.values.size() * sizeof(float);
  bytes_ = std::make_unique_for_overwrite<std::byte[]>(byte_count_);
  const std::vector<int>& sizes = schema_.sizes;
  const auto index_maps =
      partition_index_storage(schema_, sizes, reinterpret_cast<int*>(bytes_.get() + indices_offset_));
  // The index maps are many and small, so building their CSR on the host is faster than launching GPU sorts.
  for (size_t index = 0; index < index_maps.size(); ++index) {
    HeteroGraph::IndexTable& map = schema_.index_maps[index];
    const auto [targets, offsets, order] = index_maps[index];
    std::ranges::copy(std::exchange(map.targets, {}), targets);
    build_csr_on_host(targets, sizes[map.source_set], sizes[map.target_set], offsets, order);
  }
  auto* values = reinterpret_cast<float*>(bytes_.get() + values_offset_);
  for (HeteroGraph::FeatureTable& table : schema_.tables)
    values = std::ranges::copy(std::exchange(table.values, {}), values).out;
}

std::span<const std::byte> PackedHeteroGraph::relocate(std::byte* address) {
  const auto index_maps =
      partition_index_storage(schema_, schema_.sizes, reinterpret_cast<int*>(address + indices_offset_));
  auto* maps_end = std::ranges::copy(index_maps, reinterpret_cast<kernels::IndexArrays*>(bytes_.get())).out;
  auto* table_pointer = reinterpret_cast<const float**>(maps_end);
  const auto* values = reinterpret_cast<const float*>(address + values_offset_);
  for (const HeteroGraph::FeatureTable& table : schema_.tables) {
    *table_pointer++ = values;
    values += static_cast<size_t>(schema_.sizes[table.set]) * table.cols;
  }
  return {bytes_.get(), byte_count_};
}

void DeviceHeteroGraph::assign(PackedHeteroGraph& packed, bool adds_headroom) {
  const size_t byte_count = packed.get_byte_count();
  if (bytes_.size() < byte_count) {
    bytes_ = {};
    bytes_ = Buffer<std::byte>(backend_, adds_headroom ? add_headroom(static_cast<int64_t>(byte_count)) : byte_count);
  }
  bytes_.upload(packed.relocate(bytes_.data()));
  schema_ = packed.get_schema();
}

BatchCapacity BatchCapacity::fit_all(std::span<const std::vector<int>> graphs) {
  const std::vector<int64_t> zeros(graphs[0].size());
  BatchCapacity capacity{static_cast<int>(graphs.size()), zeros, zeros};
  for (const std::vector<int>& set_sizes : graphs) {
    for (size_t set = 0; set < set_sizes.size(); ++set) {
      capacity.rows[set] += set_sizes[set];
      capacity.item_rows[set] = std::max<int64_t>(capacity.item_rows[set], set_sizes[set]);
    }
  }
  return capacity;
}

BatchCapacity BatchCapacity::fit_any_samples(std::span<const std::vector<int>> graphs, int item_count) {
  BatchCapacity capacity = fit_all(graphs);
  capacity.item_count = item_count;
  std::ranges::transform(capacity.item_rows, capacity.rows.begin(), [&](int64_t rows) { return rows * item_count; });
  capacity.is_variable_size = std::ranges::count(graphs, graphs[0]) < std::ssize(graphs);
  return capacity;
}

bool BatchCapacity::contains(const BatchCapacity& other) const {
  return other.item_count <= item_count && std::ranges::equal(other.rows, rows, std::less_equal{}) &&
         std::ranges::equal(other.item_rows, item_rows, std::less_equal{});
}

BatchCapacity BatchCapacity::grow_to_contain(const BatchCapacity& other) const {
  const auto grow = [](std::vector<int64_t> counts, const std::vector<int64_t>& required) {
    counts.resize(required.size());
    for (size_t set = 0; set < counts.size(); ++set) counts[set] = std::max(counts[set], add_headroom(required[set]));
    return counts;
  };
  return {std::max(item_count, other.item_count), grow(rows, other.rows), grow(item_rows, other.item_rows), true};
}

BatchedGraph::BatchedGraph(Backend& backend, const HeteroGraph& schema, const BatchCapacity& capacity)
    : backend_(backend),
      schema_(schema),
      capacity_(capacity),
      is_padded_(capacity.is_variable_size && backend.get_properties().supports_graph_capture),
      host_row_offsets_(capacity.rows.size() * (capacity.item_count + 1)),
      row_offsets_(backend, host_row_offsets_.size()) {
  std::vector<int> row_capacities;
  for (const int64_t rows : capacity.rows) {
    row_capacities.push_back(is_padded_ ? compute_padded_row_count(rows, kFillSteps) : check_row_count(rows));
    extents_.emplace_back(row_capacities.back());
  }
  index_storage_ = Buffer<int>(backend, count_index_entries(schema, row_capacities));
  index_arrays_ = partition_index_storage(schema, row_capacities, index_storage_.data());
  for (const HeteroGraph::FeatureTable& table : schema.tables) {
    tables_.emplace_back(backend, static_cast<size_t>(row_capacities[table.set]) * table.cols);
  }
}

BatchedGraph::BatchedGraph(Backend& backend, const HeteroGraph& graph)
    : BatchedGraph(backend, graph, BatchCapacity::fit_all({&graph.sizes, 1})) {
  for (size_t set = 0; set < graph.sizes.size(); ++set) host_row_offsets_[2 * set + 1] = graph.sizes[set];
  row_offsets_.upload(host_row_offsets_);
  for (size_t index = 0; index < index_arrays_.size(); ++index) {
    HeteroGraph::IndexTable& map = schema_.index_maps[index];
    const auto [targets, offsets, order] = index_arrays_[index];
    backend.upload(targets, map.targets.data(), map.targets.size() * sizeof(int));
    backend.build_csr(targets, graph.sizes[map.source_set], graph.sizes[map.target_set], offsets, order);
    map.targets = std::vector<int>();
  }
  for (size_t index = 0; index < tables_.size(); ++index)
    tables_[index].upload(std::exchange(schema_.tables[index].values, {}));
}

void BatchedGraph::select(std::span<const DeviceHeteroGraph* const> items) {
  const auto absent_count = capacity_.item_count - std::ssize(items);
  require(absent_count == 0 || (absent_count > 0 && capacity_.is_variable_size),
          "graph count {} does not match the batch capacity {}", items.size(), capacity_.item_count);
  int64_t fill_level = 1;
  int* next_offset = host_row_offsets_.data();
  for (size_t set = 0; set < extents_.size(); ++set) {
    int64_t rows = 0;
    for (const DeviceHeteroGraph* item : items) {
      *next_offset++ = static_cast<int>(rows);
      rows += item->schema().sizes[set];
    }
    require(rows <= capacity_.rows[set], "row set {}: row count {} exceeds the batch capacity {}", set, rows,
            capacity_.rows[set]);
    extents_[set].rows = static_cast<int>(rows);
    // Absent items have no rows.
    next_offset = std::fill_n(next_offset, absent_count + 1, extents_[set].rows);
    if (rows > 0) fill_level = std::max(fill_level, ceil_div(rows * kFillSteps, capacity_.rows[set]));
  }
  for (size_t set = 0; is_padded_ && set < extents_.size(); ++set)
    extents_[set].rows = compute_padded_row_count(capacity_.rows[set], fill_level);
  backend_.store<int>(row_offsets_.data(), host_row_offsets_);
}

void BatchedGraph::collate(const kernels::BatchItem* items) const {
  for (int map_index = 0; map_index < std::ssize(index_arrays_); ++map_index) {
    const kernels::RowSet source_set = rows(schema_.index_maps[map_index].source_set);
    const kernels::RowSet target_set = rows(schema_.index_maps[map_index].target_set);
    backend_.for_each(std::max(source_set.rows, target_set.rows + 1), 1,
                      kernels::CollateIndices{items, map_index, source_set, target_set, index_arrays_[map_index]});
  }
  for (int table_index = 0; table_index < std::ssize(tables_); ++table_index) {
    const kernels::RowSet set = rows(schema_.tables[table_index].set);
    backend_.for_each(set.rows, 1, kernels::CollateFeatures{items, table_index, set, table(table_index)});
  }
}

kernels::RowSet BatchedGraph::rows(int set) const {
  return {row_offsets_.data() + static_cast<ptrdiff_t>(set) * (capacity_.item_count + 1), capacity_.item_count,
          extents_[set].rows};
}

std::vector<IndexMap> BatchedGraph::index_maps() const {
  std::vector<IndexMap> maps;
  for (size_t index = 0; index < index_arrays_.size(); ++index) {
    const auto [targets, offsets, order] = index_arrays_[index];
    maps.push_back({&extents_[schema_.index_maps[index].source_set],
                    &extents_[schema_.index_maps[index].target_set],
                    {targets, offsets, order}});
  }
  return maps;
}

Matrix BatchedGraph::table(int table_index) const {
  return dense(tables_[table_index].data(), extents_[schema_.tables[table_index].set].rows,
               schema_.tables[table_index].cols);
}

std::vector<Tensor> BatchedGraph::tables(Program& program) const {
  std::vector<Tensor> tensors;
  tensors.reserve(tables_.size());
  for (size_t index = 0; index < tables_.size(); ++index) {
    tensors.push_back(
        program.wrap_external(tables_[index].data(), extents_[schema_.tables[index].set], schema_.tables[index].cols));
  }
  return tensors;
}

}  // namespace gnnengine
