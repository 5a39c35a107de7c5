#include "io/dataset/file_mesh.hpp"

#include <algorithm>

#include "core/mesh/surface.hpp"
#include "core/mesh/tree_detection.hpp"
#include "io/dataset/face_matching.hpp"
#include "io/dataset/file_patches.hpp"
#include "io/dataset/mesh_axes.hpp"
#include "io/dataset/patch_surface.hpp"

namespace gnnengine {
namespace {

using Fields = std::vector<Field>;

void append_values(Fields& fields, const Fields& piece_fields) {
  require(get_field_specs(fields) == get_field_specs(piece_fields),
          "the piece has the fields {}, but the previous piece has {}", describe_fields(get_field_specs(piece_fields)),
          describe_fields(get_field_specs(fields)));
  for (size_t index = 0; index < fields.size(); ++index) {
    fields[index].values.insert(fields[index].values.end(), piece_fields[index].values.begin(),
                                piece_fields[index].values.end());
  }
}

/// Moves a 2D mesh to z = 0, and returns its original z coordinate. Polygons that do not lie in a plane of a constant
/// coordinate become a surface instead.
double project_to_plane(Elements& elements, const ImportOptions& import_options) {
  if (elements.dimensions == 3) return 0;
  const auto [lower, upper] = compute_bounding_box(elements, elements.corners.items);
  const auto is_constant = [size = upper - lower](int axis) { return size[axis] <= 1e-6 * std::ranges::max(size); };
  if (import_options.surface || std::ranges::none_of(std::array{0, 1, 2}, is_constant)) {
    elements.dimensions = 3;
    elements.is_surface = true;
    return 0;
  }
  require(is_constant(2),
          "its cells lie in a plane of constant {}{}, but z must be constant; a file with constant x needs "
          "import.swap_xz, one with constant y also import.swap_xy, and one with constant z must not have swap_xz",
          is_constant(0) ? 'x' : 'y',
          import_options.swap_xy || import_options.swap_xz ? " after the axes are swapped" : "");
  for (Point& point : elements.points) point[2] = 0;
  return lower[2];
}

/// Makes the wall shear stress an output, and subdivides a surface that is too coarse for a model.
void prepare_surface(FileMesh& file, const ImportOptions& import_options) {
  file.patches.clear();
  for (Fields* fields : {&file.cell_fields, &file.point_fields}) {
    for (Field& field : *fields) {
      if (field.name == kWallShearStressName) field.role = Role::output;
    }
  }
  const double max_length = import_options.max_edge_length;
  if (max_length > 0 && compute_max_edge_length(file.elements) > 2 * max_length)
    file = {.elements = subdivide_surface(file.elements, max_length), .time = file.time};
}

/// Returns the mean over `rows`, weighted by `volumes` and, except for the fluid fraction itself, by `fluid`.
double compute_weighted_mean(const Field& field, int component, std::span<const int> rows,
                             std::span<const double> volumes, std::span<const float> fluid) {
  const bool is_fluid_fraction = field.role == Role::fluid_fraction;
  // Summing differences from the first value keeps a constant exact.
  std::optional<double> first_value;
  double sum = 0;
  double total_weight = 0;
  for (const int row : rows) {
    double value = field.values[static_cast<size_t>(row) * field.components + component];
    const double weight = volumes[row] * (is_fluid_fraction ? 1 : fluid[row]);
    if (!(weight > 0)) continue;
    if (is_fluid_fraction && value >= kNoData) value = 0;
    // Propagate the no-data sentinel, so that Frame::check rejects it.
    if (std::abs(value) >= kNoData) return value;
    if (!first_value) first_value = value;
    sum += weight * (value - *first_value);
    total_weight += weight;
  }
  return first_value ? *first_value + sum / total_weight : 0;
}

double select_dominant_marker(const Field& field, std::span<const int> rows) {
  const auto count_marker = [&](Marker marker) {
    return std::ranges::count(rows, static_cast<double>(marker), [&](int row) { return field.values[row]; });
  };
  if (count_marker(Marker::solid) == std::ssize(rows)) return static_cast<double>(Marker::solid);
  for (const Marker marker : {Marker::inlet, Marker::outlet, Marker::wall, Marker::far_field, Marker::fluid}) {
    if (count_marker(marker) > 0) return static_cast<double>(marker);
  }
  return field.values[rows[0]];
}

/// Returns the mean of `fields` over each index list in `rows`. `volumes` has the weight of each input row.
Fields average_fields(const Fields& fields, const CsrArray& rows, std::span<const double> volumes) {
  const std::vector<float> fluid = compute_fluid_fractions(fields, volumes.size());
  Fields means;
  for (const Field& field : fields) {
    Field& mean = means.emplace_back(Field{field, {}});
    for (size_t node = 0; node < rows.size(); ++node) {
      for (int component = 0; component < field.components; ++component) {
        mean.values.push_back(field.role == Role::marker && !rows[node].empty()
                                  ? select_dominant_marker(field, rows[node])
                                  : compute_weighted_mean(field, component, rows[node], volumes, fluid));
      }
    }
  }
  return means;
}

/// Converts `other_fields` between cell data and point data by averaging over each node's `rows`, and adds those that
/// `fields` lacks.
void add_averaged_fields(Fields& fields, const Fields& other_fields, const CsrArray& rows) {
  const auto is_present = [&](const Field& field) { return std::ranges::count(fields, field.name, &Field::name) > 0; };
  if (std::ranges::all_of(other_fields, is_present)) return;
  const std::vector<double> volumes(other_fields[0].values.size() / other_fields[0].components, 1);
  for (Field& mean : average_fields(other_fields, rows, volumes)) {
    if (is_present(mean)) continue;
    if (is_unique(mean.role) && find_role(fields, mean.role) != nullptr) mean.role = Role::none;
    fields.push_back(std::move(mean));
  }
}

double compute_cell_measure(const Mesh& mesh, size_t cell) {
  const Elements& elements = mesh.unstructured->elements;
  if (elements.is_surface)
    return compute_length(compute_face_geometry(elements.points, elements.corners[cell]).area_normal);
  const Element element(elements, cell);
  return element.volume() * mesh.domain.axisymmetric_factor(element.centroid()[1]);
}

/// Returns the point fields at the nodes of `mesh`, each of which merges coincident points of `elements`. Their values
/// may differ, as for a discontinuous field. Weighting each by its contribution to the node's volume conserves
/// integrals.
Fields merge_coincident_values(const Fields& fields, const Elements& elements, const Mesh& mesh) {
  const CsrArray& merged_corners = mesh.unstructured->elements.corners;
  std::vector<double> volumes(elements.points.size());
  std::vector<int> node_indices(elements.points.size(), -1);
  for (size_t cell = 0; cell < elements.size(); ++cell) {
    const std::span<const int> points = elements.corners[cell];
    const double volume = compute_cell_measure(mesh, cell);
    for (size_t corner = 0; corner < points.size(); ++corner) {
      volumes[points[corner]] += volume / static_cast<double>(points.size());
      node_indices[points[corner]] = merged_corners[cell][corner];
    }
  }
  CsrArray point_to_node;
  for (const int& node : node_indices) point_to_node.add({&node, node >= 0 ? 1U : 0U});
  return average_fields(fields, point_to_node.transpose(mesh.size()), volumes);
}

Frame make_frame(const SortedMesh& sorted, FileMesh& file, bool uses_point_data) {
  const CsrArray& corners = file.elements.corners;
  Fields& fields = uses_point_data ? file.point_fields : file.cell_fields;
  if (!uses_point_data) add_averaged_fields(fields, file.point_fields, corners);
  if (uses_point_data && !file.cell_fields.empty()) {
    add_averaged_fields(fields, file.cell_fields, corners.transpose(file.elements.points.size()));
  }
  if (sorted.mesh.node_kind() == NodeKind::points && sorted.mesh.size() < file.elements.points.size()) {
    fields = merge_coincident_values(fields, file.elements, sorted.mesh);
  } else {
    for (Field& field : fields) field.values = permute_rows(field.values, field.components, sorted.order);
  }
  return {sorted.mesh, file.time.value_or(0), std::move(fields)};
}

/// Returns whether the point data, rather than the cell data, defines the nodes.
bool prefers_point_data(const FileMesh& file) {
  const auto has_predicted_field = [](const Fields& fields) {
    return std::ranges::any_of(fields, is_predicted, &Field::role);
  };
  if (!file.patches.empty()) return false;
  return file.cell_fields.empty() || (has_predicted_field(file.point_fields) && !has_predicted_field(file.cell_fields));
}

/// `midplane` is null unless the mesh is reduced to it.
std::optional<Frame> try_make_tree_frame(FileMesh& file, const Midplane* midplane, bool axisymmetric) {
  std::optional<DetectedTree> tree;
  if (file.max_axis_point_count > 0 && prefers_point_data(file))
    tree = detect_uniform_grid(file.elements, file.max_axis_point_count);
  // Grid points on the symmetry axis cannot be cell centres.
  if (tree && axisymmetric && tree->domain.lower[1] < -tree->domain.size(tree->cells[0]) / 4) tree.reset();
  const bool uses_point_data = tree.has_value();
  if (!tree) tree = detect_tree(file.elements);
  // A slab of other cells than cubes stays unstructured, and so keeps its cell order.
  if (tree && midplane != nullptr) tree = detect_tree(midplane->elements);
  if (!tree) return std::nullopt;
  tree->domain.axisymmetric = axisymmetric;
  return make_frame(make_sorted_tree(tree->domain, std::move(tree->cells)), file, uses_point_data);
}

void interpret_fields(FileMesh& file, const ImportOptions& import_options) {
  for (Fields* fields : {&file.cell_fields, &file.point_fields}) {
    assign_file_roles(*fields, file.elements.dimensions, import_options);
    translate_markers(*fields, import_options);
    for (const Field& field : *fields) {
      require(field.components == 1 || (field.role != Role::marker && field.role != Role::fluid_fraction),
              "field '{}' has {} components, but a {} has 1", field.name, field.components, get_role_name(field.role));
    }
  }
}

void convert_fields_to_midplane(FileMesh& file, const FileTransform& transform, const ImportOptions& import_options) {
  // At the points of a wedge, a radial velocity has a third component, which is not swirl.
  std::erase_if(file.point_fields, [&](const Field& field) {
    return field.role == Role::velocity && std::ranges::count(file.cell_fields, field.name, &Field::name) > 0;
  });
  for (Fields* fields : {&file.cell_fields, &file.point_fields}) {
    for (Field& field : *fields) {
      require(field.role != Role::velocity || field.components != 2 || transform.axes == FileTransform{}.axes,
              "field '{}' has 2 components, but the mesh's plane is not the xy plane; write 3 components", field.name);
      rotate_to_mesh_axes(transform, field.components, field.values);
    }
    extract_swirl_component(*fields, import_options);
  }
}

std::vector<Patch> copy_without_conditions(std::vector<Patch> patches) {
  for (Patch& patch : patches) patch.conditions.clear();
  return patches;
}

}  // namespace

bool has_point_nodes(const FileMesh& file, const ImportOptions& import_options) {
  if (file.cell_fields.empty() || file.point_fields.empty()) return file.cell_fields.empty();
  FileMesh fields{.elements = {.dimensions = file.elements.dimensions},
                  .cell_fields = file.cell_fields,
                  .point_fields = file.point_fields};
  interpret_fields(fields, import_options);
  return prefers_point_data(fields);
}

void FileMesh::append(const FileMesh& piece) {
  merge_patches(patches, piece.patches);
  if (piece.elements.size() == 0) return;
  if (elements.size() == 0) {
    std::vector<Patch> merged_patches = std::move(patches);
    *this = piece;
    patches = std::move(merged_patches);
    return;
  }
  max_axis_point_count = 0;
  extent_fraction += piece.extent_fraction;
  require(elements.dimensions == piece.elements.dimensions, "the piece is {}D, but the previous pieces are {}D",
          piece.elements.dimensions, elements.dimensions);
  append_values(cell_fields, piece.cell_fields);
  append_values(point_fields, piece.point_fields);
  elements.append(piece.elements);
}

void FrameBuilder::update_cache(const FileMesh& file) {
  if (file.elements == cache_.elements && have_same_faces(file.patches, cache_.file_patches)) return;
  const bool may_reduce =
      file.elements.get_cell_dimensions() == 3 && !import_options_.keep_3d && import_options_.patches.empty();
  std::optional<Midplane> midplane = may_reduce ? find_midplane(file.elements, file.patches) : std::nullopt;
  cache_ = {file.elements, copy_without_conditions(file.patches), std::move(midplane)};
}

Frame FrameBuilder::make_unstructured_frame(FileMesh& file, const FileTransform& transform, NodeKind node_kind) {
  const Elements& elements = is_midplane(transform) && cache_.midplane ? cache_.midplane->elements : file.elements;
  convert_to_mesh_coordinates(file.patches, transform, elements.dimensions);
  if (!cache_.sorted || cache_.sorted->mesh.node_kind() != node_kind) {
    SortedMesh sorted =
        make_sorted_unstructured(elements, node_kind, import_options_.axisymmetric || transform.wedge_angle > 0,
                                 list_face_centres(file.patches));
    sorted.mesh.file_transform = transform;
    std::vector<Patch> patches = copy_without_conditions(file.patches);
    match_patch_faces(sorted.mesh, patches);
    cache_.matched_patches = std::move(patches);
    cache_.sorted = std::move(sorted);
  }
  Frame frame = make_frame(*cache_.sorted, file, node_kind == NodeKind::points);
  frame.patches = std::move(file.patches);
  for (size_t index = 0; index < frame.patches.size(); ++index)
    frame.patches[index].faces = cache_.matched_patches[index].faces;
  extract_swirl_conditions(frame);
  return frame;
}

Frame FrameBuilder::build_frame(FileMesh file) {
  if (import_options_.patches.empty() || file.elements.get_cell_dimensions() < 3) return convert_file(std::move(file));
  require(!file.patches.empty(), "import.patches is set, but the mesh has no patches");
  return FrameBuilder(import_options_)
      .convert_file(extract_patch_surface(convert_file(std::move(file)), import_options_));
}

Frame FrameBuilder::convert_file(FileMesh file) {
  file.elements.check();
  require(!file.cell_fields.empty() || !file.point_fields.empty() || import_options_.allows_missing_fields,
          "the file has a mesh but no fields; it may be truncated, or be an input only for a steady model");
  require(file.extent_fraction > 1 - 1e-9,
          "it covers {:.3g}% of its WholeExtent; read the .pvti, .pvts or .pvtr that lists all pieces",
          100 * file.extent_fraction);
  FileTransform transform{.origin = {0, 0, project_to_plane(file.elements, import_options_)}};
  if (file.elements.is_surface) prepare_surface(file, import_options_);
  if (import_options_.skip_boundary_files)
    std::erase_if(file.patches, [](const Patch& patch) { return patch.type == PatchType::unknown; });
  file.patches = normalise_patches(std::move(file.patches));
  interpret_fields(file, import_options_);
  update_cache(file);
  // Point data on one layer of cells are two layers of nodes, whose values may differ.
  NodeKind node_kind = prefers_point_data(file) ? NodeKind::points : NodeKind::cells;
  if (import_options_.node_kind != NodeKind::tree && file.patches.empty()) node_kind = import_options_.node_kind;
  const Midplane* midplane = cache_.midplane && node_kind == NodeKind::cells ? &*cache_.midplane : nullptr;
  if (midplane != nullptr) {
    transform = midplane->transform;
    convert_fields_to_midplane(file, transform, import_options_);
  }
  std::optional<Frame> tree = import_options_.unstructured || !file.patches.empty() || file.elements.is_surface
                                  ? std::nullopt
                                  : try_make_tree_frame(file, midplane, import_options_.axisymmetric);
  Frame frame = tree ? std::move(*tree) : make_unstructured_frame(file, transform, node_kind);
  frame.file_transform = transform;
  frame.check();
  return frame;
}

}  // namespace gnnengine
