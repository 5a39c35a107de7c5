// Cell adjacency of an unstructured mesh, including non-conforming faces.
#pragma once

#include <vector>

#include "core/mesh/elements.hpp"

namespace gnnengine {

/// Merges coincident points and removes unused ones. Returns the original index of each remaining point.
std::vector<int> merge_points(Elements& mesh);

struct Neighbours {
  struct UnmatchedFace {
    int cell;
    std::vector<int> corners;  ///< In the order of Element::face.
    bool is_patch_face;
  };

  std::vector<std::array<int, 2>> pairs;  ///< Cells that share part of a face. May contain duplicates.
  std::vector<UnmatchedFace> boundary;
  std::vector<Point> patch_face_centres;  ///< See Unstructured::patch_face_centres.
};

/// Requires that merge_points has been applied to `mesh`. Throws if cells overlap, or if a twisted cell does not fit
/// its neighbours. See make_sorted_unstructured for `patch_face_centres`.
Neighbours find_neighbours(const Elements& mesh, std::span<const Point> patch_face_centres);

}  // namespace gnnengine
