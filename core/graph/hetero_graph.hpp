// The static graph data of a mesh, which is constant while a network runs on it, and its collation into batches.
#pragma once

#include <deque>
#include <memory>
#include <span>
#include <vector>

#include "core/base/graph.hpp"
#include "core/kernels/collate.hpp"
#include "core/runtime/buffer.hpp"
#include "core/runtime/program.hpp"

namespace gnnengine {

/// A map from rows to segments, for tape operations.
struct IndexMap {
  const Extent* rows = nullptr;
  const Extent* targets = nullptr;
  Segments segments;
};

/// A heterogeneous graph: row sets (nodes, edges), index maps from the rows of one set to those of another, and feature
/// tables. Each is identified by its index. Graphs can be batched if they differ only in sizes and contents.
struct HeteroGraph {
  struct IndexTable {
    int source_set;
    int target_set;
    bool is_sorted;
    std::vector<int> targets;
  };
  struct FeatureTable {
    int set;
    int cols;
    std::vector<float> values;
  };

  int add_row_set(size_t row_count);
  /// If `is_sorted`, `targets` must be non-decreasing.
  int add_index_map(int source_set, int target_set, bool is_sorted, std::vector<int> targets);
  int add_feature_table(int set, int cols, std::vector<float> values);

  std::vector<int> sizes;
  std::vector<IndexTable> index_maps;
  std::vector<FeatureTable> tables;
};

/// A HeteroGraph in its device layout, in one block of host memory: the pointers to its index maps and feature tables,
/// each index map with its CSR inverse, and the tables. Construction needs no device.
class PackedHeteroGraph {
 public:
  explicit PackedHeteroGraph(HeteroGraph graph);

  /// The sizes and shapes, without index or feature values.
  const HeteroGraph& get_schema() const { return schema_; }
  size_t get_byte_count() const { return byte_count_; }
  /// Sets the block's pointers for a copy at `address`, and returns the block.
  std::span<const std::byte> relocate(std::byte* address);

 private:
  HeteroGraph schema_;
  size_t indices_offset_;
  size_t values_offset_;
  size_t byte_count_;
  std::unique_ptr<std::byte[]> bytes_;
};

class DeviceHeteroGraph {
 public:
  /// Empty until assigned.
  explicit DeviceHeteroGraph(Backend& backend) : backend_(backend) {}

  /// Uploads `packed` with one copy. Allocates only if it exceeds the existing buffer.
  void assign(PackedHeteroGraph& packed, bool adds_headroom);

  /// The sizes and shapes, without index or feature values.
  const HeteroGraph& schema() const { return schema_; }
  const kernels::IndexArrays* index_maps() const {
    return reinterpret_cast<const kernels::IndexArrays*>(bytes_.data());
  }
  const float* const* tables() const {
    return reinterpret_cast<const float* const*>(index_maps() + schema_.index_maps.size());
  }

 private:
  Backend& backend_;
  HeteroGraph schema_;
  Buffer<std::byte> bytes_;
};

/// The maximum item count of a batch, and its maximum row count in each set.
struct BatchCapacity {
  int item_count = 0;
  std::vector<int64_t> rows;
  std::vector<int64_t> item_rows;  ///< The maximum row counts of a single item.
  bool is_variable_size = false;   ///< Whether batches may be smaller than the capacity.

  /// Returns the capacity for one batch of all `graphs`, each specified by the sizes of its sets.
  static BatchCapacity fit_all(std::span<const std::vector<int>> graphs);
  /// Returns the capacity for any `item_count` samples from `graphs`, drawn with replacement.
  static BatchCapacity fit_any_samples(std::span<const std::vector<int>> graphs, int item_count);

  bool contains(const BatchCapacity& other) const;
  /// Returns a variable-size capacity that contains this one, and `other` with headroom.
  BatchCapacity grow_to_contain(const BatchCapacity& other) const;
};

/// The disjoint union of a batch of graphs. Not movable, because programs hold references to its extents.
class BatchedGraph {
 public:
  BatchedGraph(Backend& backend, const HeteroGraph& schema, const BatchCapacity& capacity);
  /// A constant batch of `graph` alone, which needs no select or collate. The device builds its CSR indices.
  BatchedGraph(Backend& backend, const HeteroGraph& graph);
  BatchedGraph(const BatchedGraph&) = delete;
  BatchedGraph& operator=(const BatchedGraph&) = delete;

  /// Sets the extents and row offsets for `items`, which may be fewer than the capacity if it is variable-size. Does
  /// not block.
  void select(std::span<const DeviceHeteroGraph* const> items);
  /// Queues the kernels that fill the index maps and feature tables. `items` is in device memory.
  void collate(const kernels::BatchItem* items) const;

  const Extent& extent(int set) const { return extents_[set]; }
  kernels::RowSet rows(int set) const;
  std::vector<IndexMap> index_maps() const;
  kernels::IndexArrays index_arrays(int map_index) const { return index_arrays_[map_index]; }
  Matrix table(int table_index) const;
  std::vector<Tensor> tables(Program& program) const;

 private:
  Backend& backend_;
  HeteroGraph schema_;
  BatchCapacity capacity_;
  bool is_padded_;
  std::deque<Extent> extents_;
  std::vector<int> host_row_offsets_;
  Buffer<int> row_offsets_;
  Buffer<int> index_storage_;
  std::vector<kernels::IndexArrays> index_arrays_;
  std::vector<Buffer<float>> tables_;
};

}  // namespace gnnengine
