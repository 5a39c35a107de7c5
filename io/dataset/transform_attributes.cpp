#include "io/dataset/transform_attributes.hpp"

namespace gnnengine {
namespace {

constexpr std::array kAxisAttributes{"file_x_axis", "file_y_axis", "file_z_axis"};

void read_optional_point(const hdf5::Object& group, const std::string& attribute, Point& point) {
  if (!group.has_attribute(attribute)) return;
  const std::vector<double> values = group.read_numbers(attribute);
  require(values.size() == point.size(), "attribute {} of {} must have 3 elements", attribute, group.path());
  std::ranges::copy(values, point.begin());
}

double read_optional_extent(const hdf5::Object& group, const std::string& attribute) {
  const double extent = group.has_attribute(attribute) ? group.read_number(attribute) : 0;
  require(extent >= 0, "attribute {} of {} is negative", attribute, group.path());
  return extent;
}

}  // namespace

void write_file_transform(const hdf5::Object& group, const FileTransform& transform) {
  for (size_t axis = 0; axis < 3 && transform.axes != FileTransform{}.axes; ++axis)
    group.set_attribute(kAxisAttributes[axis], transform.axes[axis]);
  if (transform.origin != Point{}) group.set_attribute("file_origin", transform.origin);
  if (transform.thickness > 0) group.set_attribute("thickness", transform.thickness);
  if (transform.wedge_angle > 0) group.set_attribute("wedge_angle", transform.wedge_angle);
}

FileTransform read_file_transform(const hdf5::Object& group) {
  FileTransform transform{.thickness = read_optional_extent(group, "thickness"),
                          .wedge_angle = read_optional_extent(group, "wedge_angle")};
  read_optional_point(group, "file_origin", transform.origin);
  for (size_t axis = 0; axis < 3; ++axis) read_optional_point(group, kAxisAttributes[axis], transform.axes[axis]);
  for (size_t axis = 0; axis < 3; ++axis) {
    const Point error = cross(transform.axes[axis], transform.axes[(axis + 1) % 3]) - transform.axes[(axis + 2) % 3];
    require(dot(error, error) < 1e-8 && dot(transform.axes[axis], transform.axes[axis]) > 0.5,
            "the file axes of {} are not orthonormal and right-handed", group.path());
  }
  return transform;
}

}  // namespace gnnengine
