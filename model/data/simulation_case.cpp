#include "model/data/simulation_case.hpp"

#include <algorithm>
#include <cmath>
#include <ranges>

#include <set>
#include "core/mesh/remap.hpp"
#include "core/mesh/solids.hpp"
#include "io/util/strings.hpp"
#include "model/data/mesh_features.hpp"
#include "model/data/patch_features.hpp"
#include "model/data/state_packing.hpp"
#include "model/data/step_constraint.hpp"
#include "model/geometry/parametric_geometry.hpp"

namespace gnnengine {
namespace {

/// Returns one formula per model channel, which is empty if the config defines none.
std::vector<Formula> get_channel_formulas(const Model& model, const StateFormulas& formulas) {
  std::vector<Formula> channel_formulas;
  for (const FieldSpec& field : model.fields) {
    const std::string name = is_unique(field.role) ? std::string(get_role_name(field.role)) : field.name;
    const auto found =
        std::ranges::find(formulas, to_lower_case(name), [](const auto& entry) { return to_lower_case(entry.first); });
    const std::vector<Formula> field_formulas =
        found != formulas.end() ? found->second : std::vector<Formula>(field.components);
    require(std::ssize(field_formulas) == field.components,
            "[geometry] gives {} formulas for {}, which has {} components", field_formulas.size(), name,
            field.components);
    channel_formulas.insert(channel_formulas.end(), field_formulas.begin(), field_formulas.end());
  }
  return channel_formulas;
}

/// Returns the cell averages of `formulas` minus the channel offsets. An empty formula evaluates to zero.
std::vector<float> compute_channel_averages(const Model& model, const ParametricGeometry& geometry,
                                            std::vector<Formula> formulas, const Cells& cells) {
  std::ranges::replace(formulas, Formula(), Formula("0"));
  auto formula = formulas.begin();
  for (const FieldSpec& field : model.fields) {
    for (int component = 0; component < field.components; ++component, ++formula) {
      if (field.get_offset(component) != 0)
        *formula = fmt::format("({}) - ({})", *formula, field.get_offset(component));
    }
  }
  return geometry.compute_cell_averages(formulas, cells);
}

/// Sets the Dirichlet values from the initial state. The solver prescribes input fields, the inlet state except for
/// pressure and output fields, and the wall velocity if model.hold_walls is set. Solid nodes keep their initial values.
void set_dirichlet_from_initial_state(const Model& model, SimulationCase& simulation_case) {
  const std::vector<size_t> field_indices = map_channels_to_fields(model.fields);
  // The condition of an inlet patch holds on its faces, and not in the adjacent cells.
  const bool prescribes_inlet_nodes = !has_typed_patches(simulation_case.mesh.patches) && !model.is_steady();
  simulation_case.dirichlet_values.resize(simulation_case.initial.size());
  simulation_case.prescribed.resize(simulation_case.initial.size());
  for (size_t node = 0, entry = 0; node < simulation_case.mesh.size(); ++node) {
    const Marker marker = simulation_case.mesh.markers[node];
    for (const size_t field_index : field_indices) {
      const Role role = model.fields[field_index].role;
      const bool is_prescribed =
          role == Role::input ||
          (prescribes_inlet_nodes && marker == Marker::inlet && role != Role::pressure && role != Role::output) ||
          (marker == Marker::wall && role == Role::velocity && model.config.features.prescribes_wall_velocity);
      simulation_case.dirichlet_values[entry] =
          is_prescribed || marker == Marker::solid ? simulation_case.initial[entry] : NAN;
      simulation_case.prescribed[entry] = is_prescribed && marker != Marker::solid ? 1 : 0;
      ++entry;
    }
  }
}

void set_dirichlet_from_inflow_formulas(const Model& model, const ParametricGeometry& geometry,
                                        SimulationCase& simulation_case) {
  std::vector<size_t> inlet_nodes;
  Cells inlet_cells;
  for (size_t node = 0; node < simulation_case.mesh.size(); ++node) {
    if (simulation_case.mesh.markers[node] != Marker::inlet) continue;
    inlet_nodes.push_back(node);
    inlet_cells.push_back(simulation_case.mesh.cells[node]);
  }
  const std::vector<Formula> formulas = get_channel_formulas(model, geometry.get_family().inflow);
  const std::vector<float> inflow = compute_channel_averages(model, geometry, formulas, inlet_cells);
  const int fraction_channel = find_first_channel(model.fields, Role::volume_fraction);
  const int density_channel = find_first_channel(model.fields, Role::interface_density);
  for (size_t index = 0; index < inlet_nodes.size(); ++index) {
    const size_t first_entry = inlet_nodes[index] * formulas.size();
    for (size_t channel = 0; channel < formulas.size(); ++channel) {
      if (formulas[channel].empty()) continue;
      simulation_case.dirichlet_values[first_entry + channel] = inflow[index * formulas.size() + channel];
      simulation_case.prescribed[first_entry + channel] = 0;
    }
    // A constant volume fraction has a constant interface density.
    if (density_channel >= 0 && !formulas[fraction_channel].empty())
      simulation_case.prescribed[first_entry + density_channel] = 0;
  }
}

/// `parametric_geometry` is either null or the same object as `geometry`.
void apply_dirichlet_conditions(const Model& model, const Geometry& geometry,
                                const ParametricGeometry* parametric_geometry, SimulationCase& simulation_case) {
  set_dirichlet_from_initial_state(model, simulation_case);
  if (parametric_geometry != nullptr) set_dirichlet_from_inflow_formulas(model, *parametric_geometry, simulation_case);
  for (const auto& constraint : make_step_constraints(model)) constraint->prepare_case(geometry, simulation_case);
}

/// Throws if the walls, inlets or outlets of `frame` differ from those of `mesh`. The walls are not compared if `frame`
/// has no solid.
void require_frame_matches_design(const Frame& frame, const ModelMesh& mesh) {
  const Domain& domain = frame.domain;
  const std::vector<float> fluid = frame.compute_fluid_fractions();
  double solid_volume = 1;
  for (int axis = 0; axis < domain.dimensions; ++axis) solid_volume *= domain.upper[axis] - domain.lower[axis];
  const double domain_volume = solid_volume;
  for (size_t node = 0; node < frame.size(); ++node) solid_volume -= fluid[node] * domain.box_volume(frame.cells[node]);
  if (solid_volume > 1e-5 * domain_volume) {
    // Without cut cells, a frame rounds each fraction to 0 or 1.
    const bool has_cut_cells = std::ranges::any_of(fluid, [](float value) { return value > 0 && value < 1; });
    const auto point = find_fluid_mismatch(frame, fluid, mesh, mesh.fluid, has_cut_cells ? 0.5F : 0.9999F);
    if (point) {
      throw Error("the frame's walls do not match the design parameters: the fluid fraction differs at {}",
                  format_point(domain, *point));
    }
  }
  const FrameGeometry geometry(frame);
  for (size_t node = 0; node < mesh.size(); ++node) {
    const Marker marker = geometry.get_interior_marker(mesh.cells[node]);
    if (marker != Marker::inlet && marker != Marker::outlet) continue;
    require(mesh.markers[node] == marker, "the frame has an {} at {}, but the shape family does not",
            kMarkerNames[static_cast<size_t>(marker)], format_point(domain, mesh.centre(node)));
  }
}

void initialise_derived_fields(const Model& model, SimulationCase& simulation_case) {
  const ModelMesh& mesh = simulation_case.mesh;
  const size_t channel_count = count_channels(model.fields);
  for (const FieldSpec& field : model.fields) {
    const DerivedField* derived = find_derived_field(field.role);
    if (derived == nullptr) continue;
    const int source_channel = find_first_channel(model.fields, derived->source_role);
    const int channel = find_first_channel(model.fields, field.role);
    std::vector<float> values(mesh.size());
    for (size_t node = 0; node < values.size(); ++node)
      values[node] = simulation_case.initial[node * channel_count + source_channel];
    values = derived->compute(mesh.domain, mesh.cells, mesh.fluid, values);
    for (size_t node = 0; node < values.size(); ++node)
      simulation_case.initial[node * channel_count + channel] = values[node];
  }
}

ModelMesh make_mesh_from_template(const MeshTemplate& mesh_template, const Geometry& geometry) {
  return make_mesh(mesh_template.domain, refine_template(mesh_template, geometry), geometry);
}

std::vector<float> get_run_values(const Config& config, const Design& design) {
  std::vector<float> values;
  for (const std::string& name : config.features.run_values) {
    require(design.contains(name),
            "its design lacks {}, an input of the model (model.run_values); set it in the run's design.toml", name);
    values.push_back(static_cast<float>(design.at(name)));
  }
  return values;
}

ParametricGeometry make_validated_geometry(const Model& model, const Design& design) {
  if (!model.config.geometry) throw Error("the model has no shape family");
  ParametricGeometry geometry(*model.config.geometry, select_shape_values(model.config, design),
                              model.mesh_template.domain);
  geometry.compute_fluid_fractions(model.mesh_template.base);
  constexpr double kMinRelativeWallGap = 1e-3;
  geometry.require_wall_clearance(kMinRelativeWallGap * model.mesh_template.domain.root_size);
  get_run_values(model.config, design);
  return geometry;
}

ModelMesh make_case_mesh(const Model& model, const Frame& frame, const Geometry& geometry, const Graph* fixed_graph) {
  const MeshTemplate& mesh_template = model.mesh_template;
  if (frame.unstructured) return make_unstructured_model_mesh(frame, model.config.boundaries);
  return mesh_template.base.empty() ? make_mesh(mesh_template.domain, frame.cells, geometry, fixed_graph)
                                    : make_mesh_from_template(mesh_template, geometry);
}

/// Returns `frame` with a state of zero for the predicted fields, which a steady model must not see.
Frame clear_predicted_fields(const Model& model, Frame frame) {
  for (const FieldSpec& spec : model.fields) {
    if (!is_predicted(spec.role)) continue;
    std::erase_if(frame.fields, [&](const Field& field) {
      return field.name == spec.name || (is_unique(spec.role) && field.role == spec.role);
    });
    Field& field = frame.fields.emplace_back(Field{spec, std::vector<double>(frame.size() * spec.components)});
    for (size_t entry = 0; entry < field.values.size(); ++entry)
      field.values[entry] = spec.get_offset(static_cast<int>(entry % spec.components));
  }
  return frame;
}

SimulationCase make_case_with_initial_frame(const Model& model, const Frame& frame, const Design& design,
                                            ModelMesh mesh) {
  SimulationCase simulation_case{
      .mesh = std::move(mesh), .start_time = frame.time, .run_values = get_run_values(model.config, design)};
  simulation_case.mesh.file_transform = frame.file_transform;
  if (model.config.features.patch_inputs) {
    require(!frame.patches.empty(),
            "the mesh has no patches, but the model reads its boundary conditions from them (model.patch_inputs)");
    simulation_case.mesh.patches = frame.patches;
    simulation_case.patch_features = compute_patch_features(model, frame);
    if (frame.find(Role::marker) == nullptr) mark_patch_nodes(model, frame.patches, simulation_case.mesh.markers);
  }
  if (frame.is_surface()) simulation_case.patch_features = compute_surface_normals(frame);
  simulation_case.initial = model.is_steady()
                                ? remap_frame_state(model, simulation_case.mesh, clear_predicted_fields(model, frame))
                                : remap_frame_state(model, simulation_case.mesh, frame);
  join_periodic_boundaries(model, simulation_case);
  return simulation_case;
}

}  // namespace

std::vector<float> SimulationCase::merge_prescribed_values(std::span<const float> state) const {
  std::vector<float> values = dirichlet_values;
  for (size_t entry = 0; entry < values.size(); ++entry) {
    if (prescribed[entry] != 0) values[entry] = state[entry];
  }
  return values;
}

std::vector<float> interpolate_states(std::span<const float> first, std::span<const float> second, double weight) {
  std::vector<float> values(first.size());
  std::ranges::transform(first, second, values.begin(),
                         [&](float a, float b) { return std::lerp(a, b, static_cast<float>(weight)); });
  return values;
}

std::vector<int> find_marked_sides(const ModelMesh& mesh, Marker marker) {
  std::set<int> sides;
  for (size_t node = 0; node < mesh.cells.size(); ++node) {
    if (mesh.markers[node] != marker) continue;
    std::vector<int> touched_sides;
    for (int side = 0; side < 2 * mesh.domain.dimensions; ++side) {
      if (mesh.domain.touches(mesh.cells[node], side)) touched_sides.push_back(side);
    }
    // Skip corner cells, whose marker may belong to either side.
    if (touched_sides.size() == 1) sides.insert(touched_sides[0]);
  }
  return {sides.begin(), sides.end()};
}

void join_periodic_boundaries(const Model& model, SimulationCase& simulation_case) {
  ModelMesh& mesh = simulation_case.mesh;
  simulation_case.periodicity = {};
  for (const std::string& name : model.config.features.periodic_axes) {
    const int axis = name[0] - 'x';
    with_error_context(fmt::format("model.periodic lists {}", name), [&] {
      simulation_case.periodicity.join_boundaries(find_side_faces(mesh, 2 * axis), find_side_faces(mesh, 2 * axis + 1),
                                                  mesh.graph);
    });
  }
  for (const Patch& patch : simulation_case.mesh.patches) {
    if (patch.type != PatchType::periodic || patch.faces.empty()) continue;
    const auto neighbour = std::ranges::find(simulation_case.mesh.patches, patch.neighbour, &Patch::name);
    with_error_context(fmt::format("periodic patches '{}' and '{}'", patch.name, patch.neighbour), [&] {
      require(neighbour != simulation_case.mesh.patches.end(), "the second does not exist");
      if (patch.name < patch.neighbour)
        simulation_case.periodicity.join_boundaries(patch.faces, neighbour->faces, mesh.graph);
    });
  }
}

void check_domain(const Model& model, const Frame& frame) {
  const Domain& domain = model.mesh_template.domain;
  require(frame.is_surface() == model.mesh_template.is_surface, "the mesh is {}a surface in 3D, unlike the model's",
          frame.is_surface() ? "" : "not ");
  require(frame.node_kind() == model.mesh_template.node_kind,
          "the frame's fields are defined on {}, but the model's on {}{}", describe_node_kind(frame.node_kind()),
          describe_node_kind(model.mesh_template.node_kind),
          frame.unstructured ? "" : "; import it with import.unstructured = true");
  const bool has_same_coordinate_system =
      frame.domain.dimensions == domain.dimensions && frame.domain.axisymmetric == domain.axisymmetric;
  require(frame.unstructured ? has_same_coordinate_system : domain.matches(frame.domain),
          "the frame's domain is {}, but the model's domain is {}", frame.domain.to_string(),
          model.mesh_template.domain.to_string());
}

void check_design(const Model& model, const Design& design) { make_validated_geometry(model, design); }

SimulationCase make_case_from_design(const Model& model, const Design& design) {
  const ParametricGeometry geometry = make_validated_geometry(model, design);
  SimulationCase simulation_case{.mesh = make_mesh_from_template(model.mesh_template, geometry),
                                 .run_values = get_run_values(model.config, design)};
  simulation_case.initial = compute_channel_averages(
      model, geometry, get_channel_formulas(model, geometry.get_family().initial), simulation_case.mesh.cells);
  initialise_derived_fields(model, simulation_case);
  join_periodic_boundaries(model, simulation_case);
  apply_dirichlet_conditions(model, geometry, &geometry, simulation_case);
  return simulation_case;
}

SimulationCase make_case_from_frame(const Model& model, const Frame& frame, const Design& design,
                                    const Graph* fixed_graph) {
  check_domain(model, frame);
  const std::optional<ParametricGeometry> parametric_geometry = make_parametric_geometry(model, design);
  if (!parametric_geometry) {
    const FrameGeometry geometry(frame, model.config.boundaries);
    SimulationCase simulation_case =
        make_case_with_initial_frame(model, frame, design, make_case_mesh(model, frame, geometry, fixed_graph));
    apply_dirichlet_conditions(model, geometry, nullptr, simulation_case);
    return simulation_case;
  }
  SimulationCase simulation_case =
      make_case_with_initial_frame(model, frame, design, make_case_mesh(model, frame, *parametric_geometry, nullptr));
  require_frame_matches_design(frame, simulation_case.mesh);
  apply_dirichlet_conditions(model, *parametric_geometry, &*parametric_geometry, simulation_case);
  return simulation_case;
}

void require_static_geometry(const Frame& first_frame, const Frame& frame) {
  require_same_condition_types(first_frame, frame);
  const std::vector<float> first_fluid = first_frame.compute_fluid_fractions();
  const std::vector<float> fluid = frame.compute_fluid_fractions();
  // Refinement alone changes a cut cell's fraction by less.
  constexpr float kTolerance = 0.75F;
  if (const auto point = find_fluid_mismatch(first_frame, first_fluid, frame, fluid, kTolerance)) {
    throw Error(
        "a solid moves: at time {:g} the fluid fraction at {} differs from the first frame; only fixed solids "
        "are supported",
        frame.time, format_point(frame.domain, *point));
  }
  const Field* first_markers = first_frame.find(Role::marker);
  const Field* markers = frame.find(Role::marker);
  if (first_markers == nullptr || markers == nullptr || first_frame.cells != frame.cells) return;
  for (size_t node = 0; node < frame.size(); ++node) {
    const auto marker_values = {first_markers->values[node], markers->values[node]};
    const auto is_changed = [&](Marker marker) {
      return std::ranges::count(marker_values, static_cast<double>(marker)) == 1;
    };
    // A cut cell may change between wall and another marker by round-off.
    if ((!is_changed(Marker::inlet) && !is_changed(Marker::outlet)) || first_fluid[node] < 1 || fluid[node] < 1)
      continue;
    throw Error(
        "an inlet or outlet moves: at time {:g} field '{}' at {} differs from the first frame; only fixed "
        "markers are supported",
        frame.time, markers->name, format_point(frame.domain, frame.centre(node)));
  }
}

std::vector<float> remap_frame_state(const Model& model, const ModelMesh& mesh, const Frame& frame) {
  check_domain(model, frame);
  return remap({frame, frame.compute_fluid_fractions(), pack_state(frame, model.fields)}, mesh).values;
}

}  // namespace gnnengine
