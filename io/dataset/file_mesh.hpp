// The mesh and fields of a solver's file, and their conversion to a Frame.
#pragma once

#include <optional>

#include "io/dataset/field_roles.hpp"
#include "io/dataset/midplane.hpp"

namespace gnnengine {

struct FileMesh {
  Elements elements;
  std::vector<Field> cell_fields;
  std::vector<Field> point_fields;
  /// In file coordinates. A face has only its centre and its area normal; FrameBuilder finds its node.
  std::vector<Patch> patches = {};
  std::optional<double> time;
  int max_axis_point_count = 0;  ///< The maximum point count per axis of a structured grid, or else zero.
  bool ends_with_digit = false;
  double extent_fraction = 1;  ///< The fraction of a structured grid's WholeExtent that the cells cover.

  /// Appends another piece (partition) of the same frame.
  void append(const FileMesh& piece);
};

/// Returns whether the point data of `file` define its nodes if it has no patches.
bool has_point_nodes(const FileMesh& file, const ImportOptions& import_options);

/// Converts a FileMesh to a Frame. Caches the last unstructured mesh, which the next frame usually shares.
class FrameBuilder {
 public:
  explicit FrameBuilder(const ImportOptions& import_options) : import_options_(import_options) {}

  /// The axes of `file` must already be swapped. Returns a validated frame with the file's time, or 0 if it has none.
  /// The caller checks require_named_fields, from which a run's first frame is exempt.
  Frame build_frame(FileMesh file);

 private:
  /// The results for one file mesh, each computed on first use.
  struct CachedMesh {
    Elements elements;
    std::vector<Patch> file_patches;  ///< Without conditions.
    std::optional<Midplane> midplane = {};
    std::optional<SortedMesh> sorted = {};
    std::vector<Patch> matched_patches = {};  ///< The patches of `sorted`, without conditions.
  };

  Frame convert_file(FileMesh file);
  void update_cache(const FileMesh& file);
  Frame make_unstructured_frame(FileMesh& file, const FileTransform& transform, NodeKind node_kind);

  const ImportOptions& import_options_;
  CachedMesh cache_;
};

}  // namespace gnnengine
