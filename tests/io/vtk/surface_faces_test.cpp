#include "io/vtk/surface_faces.hpp"

#include <gtest/gtest.h>
#include "core/base/random.hpp"

namespace gnnengine::test {
namespace {

/// Returns a column of quads of width 1, whose edges are at `heights`. Row i has the points 2i and 2i + 1.
Elements make_quad_column(std::initializer_list<double> heights) {
  Elements mesh;
  for (const double y : heights) {
    const int first = static_cast<int>(mesh.points.size());
    mesh.points.insert(mesh.points.end(), {{0, y, 0}, {1, y, 0}});
    if (first > 0) mesh.corners.add(std::array{first - 2, first - 1, first + 1, first});
  }
  return mesh;
}

Elements make_line_segment(const Point& start, const Point& end) {
  Elements line{.dimensions = 1, .points = {start, end}};
  line.corners.add(std::array{0, 1});
  return line;
}

TEST(SurfaceFaces, HaveOutwardNormalsAndAreNeverInterior) {
  const Elements mesh = make_quad_column({0, 1, 3});
  for (const Elements& top : {make_line_segment({0, 3, 0}, {1, 3, 0}), make_line_segment({1, 3, 0}, {0, 3, 0})}) {
    const std::vector<vtk::SurfaceFace> faces =
        vtk::find_surface_faces(mesh, top).value_or(std::vector<vtk::SurfaceFace>());
    ASSERT_EQ(faces.size(), 1);
    EXPECT_EQ(faces[0].face, (BoundaryFace{.centre = {0.5, 3, 0}, .area_normal = {0, 1, 0}}));
  }
  EXPECT_FALSE(vtk::find_surface_faces(mesh, make_line_segment({0, 1, 0}, {1, 1, 0})));
  EXPECT_FALSE(vtk::find_surface_faces(mesh, make_line_segment({0, 0, 0}, {1, 1, 0})));
  EXPECT_FALSE(vtk::find_surface_faces(mesh, make_line_segment({0, 3.01, 0}, {1, 3.01, 0})));
  EXPECT_FALSE(vtk::find_surface_faces(mesh, make_line_segment({0, 3, 0}, {1, NAN, 0})));
}

TEST(SurfaceFaces, OfABaffleFollowItsWindingOrder) {
  const Elements mesh = make_quad_column({0, 1, 3});
  for (const int cell : {0, 1}) {
    const Elements baffle = make_line_segment({1.0 - cell, 1, 0}, {1.0 * cell, 1, 0});
    const std::vector<vtk::SurfaceFace> faces =
        vtk::find_surface_faces(mesh, baffle, true).value_or(std::vector<vtk::SurfaceFace>());
    ASSERT_EQ(faces.size(), 1);
    EXPECT_EQ(faces[0].cell, cell);
  }
}

TEST(SurfaceFaces, AreFoundAtThinCellsDespiteRounding) {
  const Elements mesh = make_quad_column({0, 4e-6, 8e-6, 1});
  for (uint64_t seed = 0; seed < 20; ++seed) {
    const auto draw_error = [&](uint64_t index) {
      return 1e-9 * static_cast<double>(derive_key(seed, index) % 2001) - 1e-6;
    };
    const Elements wall = make_line_segment({draw_error(0), draw_error(1), 0}, {1 + draw_error(2), draw_error(3), 0});
    const std::vector<vtk::SurfaceFace> faces =
        vtk::find_surface_faces(mesh, wall).value_or(std::vector<vtk::SurfaceFace>());
    ASSERT_EQ(faces.size(), 1) << "seed " << seed;
    EXPECT_EQ(faces[0].face.centre, (Point{0.5, 0, 0}));
  }
}

TEST(SurfaceFaces, SplitAPolygonLikeItsDecomposedPolyhedron) {
  Elements mesh{.dimensions = 3, .points = {{0, 0, 0}, {2, 0, 0}, {2, 2, 0}, {0, 2, 0}, {-1, 1, 0}, {1, 1, 1}}};
  Elements pentagon{.points = mesh.points};
  pentagon.corners.add(std::array{0, 1, 2, 3, 4});
  mesh.corners.add(std::array{0, 1, 2, 3, 5});
  EXPECT_FALSE(vtk::find_surface_faces(mesh, pentagon));
  mesh.corners.add(std::array{0, 3, 4, 5});
  const std::vector<vtk::SurfaceFace> faces =
      vtk::find_surface_faces(mesh, pentagon).value_or(std::vector<vtk::SurfaceFace>());
  ASSERT_EQ(faces.size(), 2);
  EXPECT_NEAR(faces[0].face.area_normal[2], -4, 1e-12);
  EXPECT_NEAR(faces[1].face.area_normal[2], -1, 1e-12);
}

}  // namespace
}  // namespace gnnengine::test
