#include "io/vtk/read_poly_mesh.hpp"

#include <vtkDataSet.h>
#include <vtkMultiBlockDataSet.h>
#include <vtkOpenFOAMReader.h>

#include "io/openfoam/case_layout.hpp"
#include "io/openfoam/lexer.hpp"
#include "io/util/files.hpp"
#include "io/vtk/extract.hpp"
#include "io/vtk/messages.hpp"

namespace gnnengine::vtk {
namespace {

namespace fs = std::filesystem;

constexpr std::array kPolyMeshFiles{"points", "faces", "owner", "neighbour", "boundary"};

/// A case that has only symbolic links to one mesh. It hides the fields and zones, which VTK would try to parse.
class TemporaryCase {
 public:
  TemporaryCase() {
    const char* parent = std::getenv("TMPDIR");
    std::string path = fs::path(parent != nullptr && *parent != '\0' ? parent : "/tmp") / "gnnengine-mesh-XXXXXX";
    if (mkdtemp(path.data()) == nullptr) throw Error("{} cannot be created ({})", path, get_errno_message());
    directory_ = path;
  }
  TemporaryCase(const TemporaryCase&) = delete;
  TemporaryCase& operator=(const TemporaryCase&) = delete;
  ~TemporaryCase() {
    std::error_code ignored_error;
    fs::remove_all(directory_, ignored_error);
  }

  /// Returns the file name to pass to VTK's reader.
  fs::path link_mesh(const fs::path& mesh_directory) const {
    const fs::path link_directory = openfoam::get_mesh_directory(directory_);
    fs::create_directories(link_directory);
    fs::create_directory(directory_ / "0");
    for (const char* name : kPolyMeshFiles) {
      const fs::path file = openfoam::find_stored_file(mesh_directory / name);
      require(!file.empty(), "the file '{}' is missing", name);
      fs::create_symlink(fs::absolute(file), link_directory / file.filename());
    }
    return directory_ / "mesh.foam";
  }

 private:
  fs::path directory_;
};

}  // namespace

Elements read_poly_mesh(const fs::path& mesh_directory) {
  return with_error_context(mesh_directory.string(), [&] {
    const TemporaryCase temporary_case;
    const MessageCollector messages;
    const vtkNew<vtkOpenFOAMReader> reader;
    reader->SetFileName(temporary_case.link_mesh(mesh_directory).c_str());
    reader->CreateCellToPointOff();
    reader->DecomposePolyhedraOff();
    reader->UpdateInformation();
    reader->DisableAllPatchArrays();
    reader->SetPatchArrayStatus("internalMesh", 1);
    reader->Update();
    messages.throw_if_logged("the mesh is corrupt or truncated");
    vtkMultiBlockDataSet* blocks = reader->GetOutput();
    vtkDataSet* grid = blocks->GetNumberOfBlocks() > 0 ? vtkDataSet::SafeDownCast(blocks->GetBlock(0)) : nullptr;
    if (grid == nullptr) throw Error("the mesh has no cells");
    Elements elements = extract_mesh(*grid).elements;
    require(std::ssize(elements) == grid->GetNumberOfCells(), "the mesh has cells without a volume");
    return elements;
  });
}

uintmax_t estimate_poly_mesh_size(const fs::path& mesh_directory) {
  constexpr uintmax_t kCompressionRatio = 8;
  uintmax_t byte_count = 0;
  for (const char* name : kPolyMeshFiles) {
    const fs::path file = openfoam::find_stored_file(mesh_directory / name);
    if (!file.empty()) byte_count += fs::file_size(file) * (file.extension() == ".gz" ? kCompressionRatio : 1);
  }
  return byte_count;
}

}  // namespace gnnengine::vtk
