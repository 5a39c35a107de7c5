#include "io/vtk/read_frame.hpp"

#include <algorithm>
#include <ranges>

#include "io/util/files.hpp"
#include "io/vtk/file_series.hpp"
#include "io/vtk/frame_parts.hpp"
#include "io/vtk/read_file.hpp"
#include "io/vtk/read_poly_mesh.hpp"
#include "io/vtk/read_xml.hpp"
#include "io/vtk/swap_axes.hpp"

namespace gnnengine::vtk {
namespace {

namespace fs = std::filesystem;

struct FramePart {
  SurfaceFile file;
  FileMesh mesh;
  bool is_earlier = false;  ///< It is from FrameFiles::earlier_files.
};

uintmax_t get_file_size(const fs::path& file) { return fs::is_regular_file(file) ? fs::file_size(file) : 0; }

/// Reads a mesh file, or all pieces of a piece list.
FileMesh read_data_set(const fs::path& file, const OpenCallback& on_open) {
  const std::vector<fs::path> pieces = with_error_context(
      file.string(), [&] { return is_piece_list(file) ? read_pieces(file) : std::vector<fs::path>(); });
  uintmax_t byte_count = get_file_size(file);
  for (const fs::path& piece : pieces) {
    require(!is_piece_list(piece), "{}: its piece {} is itself a list of pieces", file.string(), piece.string());
    byte_count += get_file_size(piece);
  }
  on_open(file, byte_count);
  if (pieces.empty() || is_mesh_file(file))
    return with_error_context(file.string(), [&] { return read_mesh_file(file); });
  // VTK's parallel reader would drop the arrays that `file` does not declare, and misread those of another type.
  const std::optional<double> time = with_error_context(file.string(), [&] { return read_summary_time(file); });
  FileMesh mesh = read_data_set(pieces[0], on_open);
  for (const fs::path& piece_file : pieces | std::views::drop(1)) {
    const FileMesh piece = read_data_set(piece_file, on_open);
    with_error_context(piece_file.string(), [&] { mesh.append(piece); });
  }
  if (time) mesh.time = time;
  return mesh;
}

/// Returns the blocks of a multi-block file, or else one part.
std::vector<FramePart> read_parts(const fs::path& file, const OpenCallback& on_open) {
  std::vector<SurfaceFile> blocks{{file, make_surface_name(file)}};
  std::optional<double> time;
  if (is_multi_block(file)) {
    on_open(file, get_file_size(file));
    with_error_context(file.string(), [&] {
      blocks = read_blocks(file);
      time = read_summary_time(file);
    });
  }
  std::vector<FramePart> parts;
  for (const SurfaceFile& block : blocks) {
    parts.push_back({block, read_data_set(block.path, on_open)});
    if (time) parts.back().mesh.time = time;
  }
  return parts;
}

/// Returns -1 if `part` has no cells.
int get_part_dimensions(const FramePart& part) {
  return part.mesh.elements.size() > 0 ? part.mesh.elements.dimensions : -1;
}

void apply_axis_swaps(FileMesh& mesh, const ImportOptions& import_options) {
  if (import_options.swap_xy) swap_axes(mesh, 1);
  if (import_options.swap_xz) swap_axes(mesh, 2);
}

class FrameAssembler {
 public:
  FrameAssembler(const ImportOptions& import_options, const OpenCallback& on_open)
      : import_options_(import_options), on_open_(on_open) {}

  AssembledFrame assemble(const FrameFiles& frame) {
    for (const fs::path& file : frame.files) add_parts(file, false);
    for (const fs::path& file : frame.field_files) add_field_file(file);
    for (const fs::path& file : frame.earlier_files | std::views::reverse) {
      try {
        add_parts(file, true);
      } catch (const Error&) {
        if (frame.requires_earlier_files) throw;
      }
    }
    // Components that are stored as scalars may come from different files, so axes are swapped after merging fields.
    for (FramePart& part : parts_) apply_swaps(part.mesh, part.file.path);
    const int dimensions = get_part_dimensions(*std::ranges::max_element(parts_, {}, get_part_dimensions));
    require(dimensions != 1, "{}: the mesh has only points and lines, and no 2D or 3D cells", frame.files[0].string());
    AssembledFrame result{join_parts(dimensions)};
    std::vector<Surface> surfaces;
    surfaces.reserve(parts_.size());
    for (FramePart& part : parts_) {
      surfaces.push_back({part.file, [&] {
                            restart_timeout(part.file.path, result.mesh);
                            return std::move(part.mesh);
                          }});
    }
    for (const SurfaceFile& file : frame.surfaces) {
      surfaces.push_back({file, [&] { return read_surface(file.path, result.mesh); }});
    }
    if (!surfaces.empty()) restart_timeout(frame.files[0], result.mesh);
    result.skipped_surfaces = add_surface_patches(result.mesh, frame.files[0], surfaces, import_options_);
    return result;
  }

 private:
  /// Merges each part of `file` into the part to which it adds fields, if there is one.
  void add_parts(const fs::path& file, bool is_earlier) {
    for (FramePart& part : read_parts(file, on_open_)) {
      const auto target = std::ranges::find_if(
          parts_, [&](const FramePart& other) { return describe_field_conflict(other.mesh, part.mesh).empty(); });
      if (target != parts_.end()) {
        merge_fields(target->mesh, std::move(part.mesh));
      } else {
        part.is_earlier = is_earlier;
        parts_.push_back(std::move(part));
      }
    }
  }

  void add_field_file(const fs::path& file) {
    for (FramePart& part : read_parts(file, on_open_)) {
      const auto same_mesh = std::ranges::find_if(
          parts_, [&](const FramePart& other) { return other.mesh.elements == part.mesh.elements; });
      FramePart& target = same_mesh != parts_.end() ? *same_mesh : parts_[0];
      const std::string conflict = describe_field_conflict(target.mesh, part.mesh);
      require(conflict.empty(),
              "{}: the fields cannot be merged with those of {}, because {}; choose one series with import.frames",
              part.file.path.string(), target.file.path.filename().string(), conflict);
      merge_fields(target.mesh, std::move(part.mesh));
    }
  }

  void apply_swaps(FileMesh& mesh, const fs::path& file) const {
    with_error_context(file.string(), [&] { apply_axis_swaps(mesh, import_options_); });
  }

  FileMesh read_surface(const fs::path& file, const FileMesh& frame_mesh) const {
    FileMesh mesh = read_data_set(file, on_open_);
    apply_swaps(mesh, file);
    restart_timeout(file, frame_mesh);
    return mesh;
  }

  /// Starts a timeout for work on `file` that is linear in the size of `mesh`.
  void restart_timeout(const fs::path& file, const FileMesh& mesh) const {
    on_open_(file, mesh.elements.corners.items.size() * sizeof(Point));
  }

  /// Returns the union of the parts with `dimensions`. Only the non-empty parts of lower dimension remain in `parts_`.
  FileMesh join_parts(int dimensions) {
    FileMesh mesh;
    fs::path unchecked_file;
    for (FramePart& part : std::exchange(parts_, {})) {
      const fs::path& file = part.file.path;
      if (get_part_dimensions(part) < dimensions) {
        if (part.mesh.elements.size() > 0) parts_.push_back(std::move(part));
      } else if (mesh.elements.size() == 0) {
        mesh = std::move(part.mesh);
        unchecked_file = file;
      } else if (!part.is_earlier) {
        with_error_context(file.string(), [&] { mesh.append(part.mesh); });
      } else {
        if (!unchecked_file.empty()) with_error_context(unchecked_file.string(), [&] { mesh.elements.check(); });
        unchecked_file.clear();
        restart_timeout(file, mesh);
        with_error_context(file.string(), [&] { merge_earlier_part(mesh, part.mesh); });
      }
    }
    return mesh;
  }

  const ImportOptions& import_options_;
  const OpenCallback& on_open_;
  std::vector<FramePart> parts_;
};

}  // namespace

AssembledFrame assemble_frame(const FrameFiles& frame, const ImportOptions& import_options,
                              const OpenCallback& on_open) {
  return FrameAssembler(import_options, on_open).assemble(frame);
}

Frame read_outline(const fs::path& file, const OpenCallback& on_open) {
  const std::vector<FramePart> parts = read_parts(file, on_open);
  const FramePart& part = *std::ranges::max_element(parts, {}, get_part_dimensions);
  Frame outline;
  outline.domain.dimensions = get_part_dimensions(part);
  outline.time = part.mesh.time.value_or(0);
  for (const std::vector<Field>* fields : {&part.mesh.cell_fields, &part.mesh.point_fields}) {
    for (const FieldSpec& spec : *fields) outline.fields.push_back({spec, {}});
  }
  return outline;
}

FileMesh read_case_frame(const FrameFiles& frame, const ImportOptions& import_options, const OpenCallback& on_open,
                         std::optional<openfoam::CaseReader>& reader) try {
  if (!reader || reader->get_directory() != frame.case_directory) {
    reader.emplace(frame.case_directory, [&](const fs::path& mesh_directory) {
      on_open(mesh_directory, estimate_poly_mesh_size(mesh_directory));
      return read_poly_mesh(mesh_directory);
    });
  }
  // File sizes do not bound the work, because a field may be uniform or compressed.
  constexpr uintmax_t kMaxBytesPerCell = 1024;
  on_open(frame.files[0], reader->get_cell_count() * kMaxBytesPerCell);
  FileMesh mesh = reader->read_frame(frame.files[0].filename(), frame.condition_time, import_options.patches);
  apply_axis_swaps(mesh, import_options);
  return mesh;
} catch (const fs::filesystem_error& error) {
  throw Error("{}: {}", error.path1().string(), error.code().message());
}

}  // namespace gnnengine::vtk
