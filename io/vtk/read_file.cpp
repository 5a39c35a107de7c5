#include "io/vtk/read_file.hpp"

#include <vtkDataSet.h>
#include <vtkDataSetReader.h>
#include <vtkHDFReader.h>

#include <algorithm>
#include <fstream>
#include <map>

#include "io/hdf5/hdf5.hpp"
#include "io/util/files.hpp"
#include "io/vtk/declared_sizes.hpp"
#include "io/vtk/extract_lines.hpp"
#include "io/vtk/legacy_text.hpp"
#include "io/vtk/messages.hpp"
#include "io/vtk/read_geometry.hpp"
#include "io/vtk/read_xml.hpp"

namespace gnnengine::vtk {
namespace {

namespace fs = std::filesystem;

FileMesh read_legacy(const fs::path& file) {
  const MessageCollector messages;
  std::string text(fs::file_size(file), '\0');
  std::ifstream(file, std::ios::binary).read(text.data(), std::ssize(text));
  check_legacy_sizes(text);
  const bool is_ascii_file = is_ascii(text);
  const bool ends_with_digit = is_ascii_file && std::isdigit(static_cast<unsigned char>(text.back())) != 0;
  const vtkNew<vtkDataSetReader> reader;
  const bool is_rewritten = is_ascii_file && sanitise_legacy_text(text);
  if (is_rewritten) {
    require(text.size() < std::numeric_limits<int>::max(),
            "an ASCII file with nan, inf or decimal commas must be smaller than 2 GB");
    reader->ReadFromInputStringOn();
    reader->SetInputString(text);
  } else {
    reader->SetFileName(file.c_str());
  }
  std::string().swap(text);
  reader->ReadAllScalarsOn();
  reader->ReadAllVectorsOn();
  reader->ReadAllNormalsOn();
  reader->ReadAllTensorsOn();
  reader->ReadAllColorScalarsOn();
  reader->ReadAllTCoordsOn();
  reader->ReadAllFieldsOn();
  reader->Update();
  messages.throw_if_logged(kCorruptFileMessage);
  require(reader->GetOutput() != nullptr, "{}", kCorruptFileMessage);
  FileMesh mesh = extract_mesh_or_lines(*reader->GetOutput());
  if (is_rewritten) restore_nans(mesh);
  mesh.ends_with_digit = ends_with_digit;
  return mesh;
}

FileMesh read_hdf(const fs::path& file) {
  {
    const hdf5::Object root = hdf5::Object::open(file);
    require(root.has("VTKHDF"), "an HDF5 file, but not VTKHDF");
    require(!root["VTKHDF"].has("Steps"),
            "the VTKHDF file has many time steps (a Steps group); only single-step files are supported");
    check_hdf_sizes(root["VTKHDF"], fs::file_size(file));
  }
  const MessageCollector messages;
  const vtkNew<vtkHDFReader> reader;
  reader->SetFileName(file.c_str());
  reader->Update();
  messages.throw_if_logged("corrupt, or a VTKHDF variant that the installed VTK does not support");
  require(reader->GetOutputAsDataSet() != nullptr, "{}", kCorruptFileMessage);
  return extract_mesh_or_lines(*reader->GetOutputAsDataSet());
}

using ReadFunction = FileMesh (*)(const fs::path&);

ReadFunction find_read_function(const fs::path& file) {
  static const std::map<std::string, ReadFunction> kReaders{
      {".vtk", read_legacy}, {".vtu", read_vtu}, {".vtp", read_vtp},   {".vti", read_vti},
      {".vts", read_vts},    {".vtr", read_vtr}, {".pvti", read_pvti}, {".pvts", read_pvts},
      {".pvtr", read_pvtr},  {".htg", read_htg}, {".hdf", read_hdf},   {".vtkhdf", read_hdf}};
  const auto entry = kReaders.find(get_extension(file));
  return entry != kReaders.end() ? entry->second : nullptr;
}

}  // namespace

bool is_mesh_file(const fs::path& file) { return find_read_function(file) != nullptr; }

FileMesh read_mesh_file(const fs::path& file) {
  require_file(file);
  const ReadFunction read_function = is_geometry_file(file) ? read_geometry_file : find_read_function(file);
  if (read_function == nullptr) {
    throw Error(
        "the format '{}' is not supported; expected .vtk, .vtu, .vtp, .vti, .vts, .vtr, .htg, VTKHDF, STL or OBJ",
        get_extension(file));
  }
  return read_function(file);
}

}  // namespace gnnengine::vtk
