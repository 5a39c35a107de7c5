// Parses listings: files that only reference other files, such as .pvd and .pvtu. Errors do not name the file.
#pragma once

#include <filesystem>
#include <map>
#include <string>
#include <vector>

namespace gnnengine::vtk {

/// A file of polygons or lines that belongs to a frame, and may be a part of the boundary of its mesh.
struct SurfaceFile {
  std::filesystem::path path;
  std::string name;                   ///< The same in all frames of a run.
  bool is_declared_boundary = false;  ///< The solver has written it as a patch.
};

struct SkippedSurface {
  SurfaceFile file;
  std::string reason;
};

struct FrameFiles {
  /// One file, or one for each part.
  std::vector<std::filesystem::path> files;
  /// Files that a listing gives earlier for the same time and part. Either a restart has replaced them, or they are
  /// unlabelled parts; only their geometry distinguishes the two cases.
  std::vector<std::filesystem::path> earlier_files = {};
  /// False if `earlier_files` look like a restart, which may have left them deleted or truncated.
  bool requires_earlier_files = false;
  /// If not empty, an OpenFOAM case. `files` is then its time directory, or one for each processor.
  std::filesystem::path case_directory = {};
  double condition_time = 0;  ///< The time at which to evaluate the boundary conditions of the case.
  /// Files with further fields on the mesh of `files`.
  std::vector<std::filesystem::path> field_files = {};
  std::vector<SurfaceFile> surfaces = {};
  /// Requests only the dimension, the stored time and the field names of `files[0]`, in a Frame without nodes.
  bool is_outline_only = false;
};

/// Whether `file` is a .pvd or a .series, which list frames with their times.
bool is_time_list(const std::filesystem::path& file);
/// Whether `file` lists the pieces of one frame, as a .pvtu does.
bool is_piece_list(const std::filesystem::path& file);
/// Whether `file` lists the blocks of a composite data set, as a .vtm does.
bool is_block_list(const std::filesystem::path& file);
/// Whether `file` is a block list that can be a frame: a .vtm or a .vtmb.
bool is_multi_block(const std::filesystem::path& file);
/// Whether `file` is a .vtp or a .pvtp, such as the facets of an interface.
bool is_xml_surface(const std::filesystem::path& file);

/// Returns the frame at each time of a .pvd or .series. Its XML surfaces are the frames if it lists nothing else, and
/// otherwise their `surfaces`.
std::map<double, FrameFiles> read_time_list(const std::filesystem::path& file);

/// Returns the files that a piece list or block list references.
std::vector<std::filesystem::path> read_pieces(const std::filesystem::path& file);

/// Returns the data sets of a multi-block file, including those of nested blocks and files. A data set in a block that
/// is named "boundary", as foamToVTK writes it, is a declared boundary.
std::vector<SurfaceFile> read_blocks(const std::filesystem::path& file);

}  // namespace gnnengine::vtk
