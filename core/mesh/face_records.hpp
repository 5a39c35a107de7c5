// Identifies the faces that cells share, and those that belong to patches.
#pragma once

#include "core/mesh/elements.hpp"

namespace gnnengine {

/// A face of one cell. A face that two cells share has two records with equal keys.
struct FaceRecord {
  uint64_t key;
  int cell;
  int16_t face_index;
  bool is_reversed;  ///< Whether `key` is the negated hash.
  bool is_patch_face;
};

/// Returns the faces of all cells. Records with equal keys are adjacent, and sorted by `is_reversed`. See
/// make_sorted_unstructured for `patch_face_centres`.
std::vector<FaceRecord> list_face_records(const Elements& mesh, std::span<const Point> patch_face_centres);

}  // namespace gnnengine
