#include "core/mesh/face_records.hpp"

#include <algorithm>
#include <tuple>

#include "core/base/counting_sort.hpp"
#include "core/mesh/point_search.hpp"

namespace gnnengine {
namespace {

/// Finds the faces that are nearest to given centres.
class PatchFaceFinder {
 public:
  explicit PatchFaceFinder(std::span<const Point> centres)
      : centres_(centres), search_(centres, AxisPartitioner{}), min_distances_(centres.size(), HUGE_VAL) {}

  bool has_centre_in(const Box& box) const { return search_.has_point_in(box); }

  /// `first_record` is the record index of the first face of `element`.
  void add_candidates(const Element& element, size_t first_record) {
    // The search radius of a face, as a fraction of the distance to the nearest other face centre of the cell.
    constexpr double kRelativeRadius = 0.25;
    std::vector<Point> face_centres(element.face_count());
    for (int face_index = 0; face_index < element.face_count(); ++face_index)
      face_centres[face_index] = element.compute_face_centre(element.face(face_index));
    for (size_t face_index = 0; face_index < face_centres.size(); ++face_index) {
      const Point& centre = face_centres[face_index];
      double squared_spacing = HUGE_VAL;
      for (const Point& other : face_centres) {
        if (&other != &centre) squared_spacing = std::min(squared_spacing, dot(other - centre, other - centre));
      }
      const double radius = kRelativeRadius * std::sqrt(squared_spacing);
      const Point half_extent{radius, radius, radius};
      search_.for_each_in(Box{centre - half_extent, centre + half_extent}, [&](int centre_index) {
        const Point offset = centres_[centre_index] - centre;
        const double distance = compute_length(offset);
        if (distance > radius) return;
        min_distances_[centre_index] = std::min(min_distances_[centre_index], distance);
        candidates_.push_back({first_record + face_index, centre_index, distance, radius});
      });
    }
  }

  /// Where cells overlap, an interior face may be near a patch face, so only the nearest candidates of a centre count.
  void mark_records(std::span<FaceRecord> records) const {
    // Coincident faces tie, up to this fraction of the search radius.
    constexpr double kTieTolerance = 0.01;
    for (const auto& [record_index, centre_index, distance, radius] : candidates_) {
      if (distance <= min_distances_[centre_index] + kTieTolerance * radius) records[record_index].is_patch_face = true;
    }
  }

 private:
  struct Candidate {
    size_t record_index;
    int centre_index;
    double distance;
    double radius;
  };

  std::span<const Point> centres_;
  PointSearch<AxisPartitioner> search_;
  std::vector<double> min_distances_;
  std::vector<Candidate> candidates_;
};

}  // namespace

std::vector<FaceRecord> list_face_records(const Elements& mesh, std::span<const Point> patch_face_centres) {
  PatchFaceFinder patch_faces(patch_face_centres);
  std::vector<FaceRecord> records;
  std::vector<int> min_points;
  for (int cell = 0; cell < std::ssize(mesh); ++cell) {
    const Element element(mesh, cell);
    if (patch_faces.has_centre_in(compute_padded_box(mesh, cell, 0.5)))
      patch_faces.add_candidates(element, records.size());
    for (int face_index = 0; face_index < element.face_count(); ++face_index) {
      const uint64_t hash = compute_face_hash(element.face(face_index));
      records.push_back({std::min(hash, -hash), cell, static_cast<int16_t>(face_index), -hash < hash, false});
      min_points.push_back(std::ranges::min(element.face(face_index)));
    }
  }
  patch_faces.mark_records(records);
  // Grouping by a point first keeps the comparison sorts small and the memory accesses local.
  std::vector<FaceRecord> sorted(records.size());
  std::vector<int> offsets(mesh.points.size() + 1);
  counting_sort(
      static_cast<int>(records.size()), offsets, [&](int index) { return min_points[index]; },
      [&](int index, int sorted_index) { sorted[sorted_index] = records[index]; });
  for (size_t point = 0; point < mesh.points.size(); ++point) {
    std::ranges::sort(sorted.begin() + offsets[point], sorted.begin() + offsets[point + 1], {},
                      [](const FaceRecord& record) { return std::tuple(record.key, record.is_reversed, record.cell); });
  }
  return sorted;
}

}  // namespace gnnengine
