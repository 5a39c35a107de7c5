#include "io/vtk/read_geometry.hpp"

#include <vtkOBJReader.h>
#include <vtkPolyData.h>
#include <vtkSTLReader.h>
#include <cstring>

#include "io/util/files.hpp"
#include "io/util/strings.hpp"
#include "io/vtk/extract.hpp"
#include "io/vtk/messages.hpp"

namespace gnnengine::vtk {

namespace {

/// VTK reads a truncated STL file without an error.
void require_complete_stl(const std::filesystem::path& file) {
  constexpr size_t kHeaderSize = 84;
  constexpr size_t kTriangleSize = 50;
  const std::string bytes = read_file_prefix(file, std::filesystem::file_size(file));
  uint32_t triangle_count = 0;
  if (bytes.size() >= kHeaderSize) std::memcpy(&triangle_count, &bytes[kHeaderSize - 4], 4);
  if (triangle_count > 0 && bytes.size() >= kHeaderSize + kTriangleSize * triangle_count) return;
  constexpr size_t kMaxLastLineSize = 1024;
  const std::string tail = to_lower_case(bytes.substr(bytes.size() - std::min(bytes.size(), kMaxLastLineSize)));
  const size_t end_index = tail.rfind("endsolid");
  require(end_index != std::string::npos && tail.find("facet normal", end_index) == std::string::npos,
          "truncated, or not an STL file: it has neither the declared number of triangles nor a final 'endsolid'");
}

}  // namespace

bool is_geometry_file(const std::filesystem::path& file) {
  return get_extension(file) == ".stl" || get_extension(file) == ".obj";
}

FileMesh read_geometry_file(const std::filesystem::path& file) {
  const MessageCollector messages;
  vtkSmartPointer<vtkAbstractPolyDataReader> reader = vtkSmartPointer<vtkOBJReader>::New();
  if (get_extension(file) == ".stl") {
    require_complete_stl(file);
    const auto stl_reader = vtkSmartPointer<vtkSTLReader>::New();
    // Merging would remove collapsed triangles, and so renumber the others.
    stl_reader->MergingOff();
    reader = stl_reader;
  }
  reader->SetFileName(file.c_str());
  reader->Update();
  messages.throw_if_logged("corrupt or truncated");
  Elements elements = extract_mesh(*reader->GetOutput()).elements;
  elements.dimensions = 3;
  elements.is_surface = true;
  return {.elements = std::move(elements)};
}

}  // namespace gnnengine::vtk
