#include "io/vtk/frame_parts.hpp"

#include <algorithm>

#include "core/mesh/tree_detection.hpp"

namespace gnnengine::vtk {
namespace {

constexpr std::array kFieldLists{&FileMesh::cell_fields, &FileMesh::point_fields};

bool has_same_values(const Field& first, const Field& second) {
  return std::ranges::equal(first.values, second.values,
                            [](double a, double b) { return a == b || (std::isnan(a) && std::isnan(b)); });
}

/// Whether most of a sample of the cells of `part` have their centroid inside a cell of `mesh`.
bool is_covered(const Elements& part, const Elements& mesh) {
  constexpr size_t kMaxSampleCount = 15;
  if (part.dimensions != mesh.dimensions) return false;
  const size_t sample_count = std::min(part.size(), kMaxSampleCount);
  std::vector<Point> samples;
  samples.reserve(sample_count);
  for (size_t index = 0; index < sample_count; ++index) {
    samples.push_back(Element(part, (2 * index + 1) * part.size() / (2 * sample_count)).centroid());
  }
  for (size_t cell = 0; cell < mesh.size() && !samples.empty(); ++cell) {
    const Box box = compute_bounding_box(mesh, mesh.corners[cell]);
    std::erase_if(samples, [&](Point sample) {
      if (mesh.dimensions == 2) sample[2] = box.lower[2];
      return box.contains(sample) && Element(mesh, cell).contains(sample);
    });
  }
  return 2 * samples.size() < sample_count;
}

}  // namespace

std::string describe_field_conflict(const FileMesh& mesh, const FileMesh& part) {
  if (part.elements != mesh.elements) return "the mesh differs";
  if (part.time && mesh.time && *part.time != *mesh.time) return "TimeValue differs";
  bool has_new_field = false;
  for (const auto fields : kFieldLists) {
    for (const Field& field : part.*fields) {
      const auto existing = std::ranges::find(mesh.*fields, field.name, &Field::name);
      if (existing == (mesh.*fields).end()) {
        has_new_field = true;
      } else if (!has_same_values(*existing, field)) {
        return fmt::format("the values of field '{}' differ", field.name);
      }
    }
  }
  return has_new_field ? "" : "the file has no further field";
}

void merge_fields(FileMesh& mesh, FileMesh part) {
  for (const auto fields : kFieldLists) {
    for (Field& field : part.*fields) {
      if (std::ranges::count(mesh.*fields, field.name, &Field::name) == 0) (mesh.*fields).push_back(std::move(field));
    }
  }
  if (!mesh.time) mesh.time = part.time;
  mesh.ends_with_digit |= part.ends_with_digit;
}

void merge_earlier_part(FileMesh& mesh, const FileMesh& earlier) {
  if (earlier.elements.size() == 0) return;
  earlier.elements.check();
  if (!is_covered(earlier.elements, mesh.elements)) return mesh.append(earlier);
  for (const auto fields : kFieldLists) {
    for (const Field& field : earlier.*fields) {
      require(std::ranges::count(mesh.*fields, field.name, &Field::name) > 0,
              "a later row of the listing has the same time and region, but lacks the field '{}'; one file per field "
              "requires identical meshes, and equal values in the shared fields",
              field.name);
    }
  }
}

}  // namespace gnnengine::vtk
