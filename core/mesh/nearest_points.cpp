#include "core/mesh/nearest_points.hpp"

#include <nanoflann.hpp>

namespace gnnengine {

namespace {

/// nanoflann's data set interface.
struct PointCloud {
  std::span<const Point> points;

  size_t kdtree_get_point_count() const { return points.size(); }
  double kdtree_get_pt(size_t index, size_t axis) const { return points[index][axis]; }
  static bool kdtree_get_bbox(auto& /*box*/) { return false; }
};

}  // namespace

std::vector<int> find_nearest_points(std::span<const Point> points, std::span<const Point> queries) {
  const PointCloud cloud{points};
  const nanoflann::KDTreeSingleIndexAdaptor<nanoflann::L2_Simple_Adaptor<double, PointCloud>, PointCloud, 3> tree(
      3, cloud);
  std::vector<int> indices;
  indices.reserve(queries.size());
  for (const Point& query : queries) {
    uint32_t index = 0;
    double squared_distance = 0;
    require(tree.knnSearch(query.data(), 1, &index, &squared_distance) == 1, "a point is not finite");
    indices.push_back(static_cast<int>(index));
  }
  return indices;
}

}  // namespace gnnengine
