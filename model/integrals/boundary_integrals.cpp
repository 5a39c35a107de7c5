#include "model/integrals/boundary_integrals.hpp"

#include <algorithm>
#include <cmath>

#include "model/data/boundaries.hpp"
#include "model/spec/patch_input.hpp"

namespace gnnengine {

namespace {

std::string get_role_field_name(const ModelDefinition& model, Role role) {
  const auto field = std::ranges::find(model.fields, role, &FieldSpec::role);
  // p_rgh lacks the hydrostatic part.
  return field == model.fields.end() ? "" : field->name == "p_rgh" ? "p" : field->name;
}

/// Returns the ratio of the effective to the molecular viscosity on a wall, by the standard log law.
double compute_log_law_factor(double turbulent_energy, double distance, double viscosity) {
  constexpr double kCmu = 0.09;
  constexpr double kKarmanConstant = 0.41;
  constexpr double kSmoothWallConstant = 9.8;
  constexpr double kSublayerLimit = 11.53;
  const double y_plus = std::pow(kCmu, 0.25) * std::sqrt(std::max(turbulent_energy, 0.0)) * distance / viscosity;
  return y_plus > kSublayerLimit ? y_plus * kKarmanConstant / std::log(kSmoothWallConstant * y_plus) : 1;
}

}  // namespace

FieldReader::FieldReader(const ModelDefinition& model, std::string_view name) {
  const auto field = std::ranges::find(model.fields, name, &FieldSpec::name);
  if (field == model.fields.end()) return;
  spec_ = *field;
  first_channel_ = count_channels({model.fields.begin(), field});
  for (const FieldSpec& mean : model.get_patch_means()) {
    const std::optional<PatchInput> input = PatchInput::parse(mean);
    if (input && input->field == name && !model.is_steady()) varying_patch_names_.push_back(input->patch);
  }
}

double FieldReader::read_component(const FieldView& state, size_t node, int component) const {
  return state.values[node * state.channel_count() + first_channel_ + component] + spec_.get_offset(component);
}

Point FieldReader::read_vector(const FieldView& state, size_t node) const {
  Point value{};
  for (int component = 0; *this && component < std::min(spec_.components, 3); ++component)
    value[component] = read_component(state, node, component);
  return value;
}

Point FieldReader::read_face_value(const FieldView& state, const Patch& patch, size_t face_index) const {
  const PatchCondition* condition = patch.find_condition(spec_.name);
  if (condition == nullptr || condition->type != ConditionType::dirichlet ||
      std::ranges::count(varying_patch_names_, patch.name) > 0)
    return read_vector(state, patch.faces[face_index].node);
  Point value{};
  std::copy_n(&condition->values[face_index * spec_.components], std::min(spec_.components, 3), value.begin());
  return value;
}

BoundaryIntegrator::BoundaryIntegrator(const ModelDefinition& model, double viscosity)
    : model_(model),
      viscosity_(viscosity),
      pressure_(model, get_role_field_name(model, Role::pressure)),
      velocity_(model, get_role_field_name(model, Role::velocity)),
      shear_stress_(model, model.mesh_template.is_surface ? kWallShearStressName : ""),
      turbulent_energy_(model, "k") {}

bool BoundaryIntegrator::has_friction() const {
  const MeshTemplate& mesh = model_.mesh_template;
  return shear_stress_ || (viscosity_ > 0 && velocity_ && mesh.node_kind == NodeKind::cells && !mesh.is_surface);
}

Point BoundaryIntegrator::compute_friction(const FieldView& state, const Patch& patch, size_t face_index,
                                           bool uses_log_law) const {
  const BoundaryFace& face = patch.faces[face_index];
  const double area = compute_length(face.area_normal);
  if (shear_stress_) return -area * shear_stress_.read_vector(state, face.node);
  const PatchCondition* condition = patch.find_condition(velocity_.get_spec().name);
  if (area == 0 || (condition != nullptr && condition->type != ConditionType::dirichlet)) return {};
  // The network reads a varying wall velocity, but the state has it only as a mean, so this takes the initial one.
  Point wall_velocity{};
  const int dimensions = velocity_.get_spec().components;
  if (condition != nullptr) std::copy_n(&condition->values[face_index * dimensions], dimensions, wall_velocity.begin());
  const Point normal = 1 / area * face.area_normal;
  const Point slip = velocity_.read_vector(state, face.node) - wall_velocity;
  const double distance = std::abs(dot(face.centre - state.mesh.centre(face.node), normal));
  const double factor =
      uses_log_law ? compute_log_law_factor(turbulent_energy_.read_component(state, face.node), distance, viscosity_)
                   : 1;
  return factor * viscosity_ * area / distance * (slip - dot(slip, normal) * normal);
}

BoundaryIntegrals BoundaryIntegrator::integrate(const FieldView& state, const Patch& patch) const {
  Point moment_centre{};
  std::ranges::copy(model_.config.metrics.moment_centre, moment_centre.begin());
  const WallTreatment treatment = find_wall_treatment(model_, patch);
  const bool is_friction_known = has_friction() && treatment != WallTreatment::unknown;
  BoundaryIntegrals sums;
  for (size_t index = 0; index < patch.faces.size(); ++index) {
    const BoundaryFace& face = patch.faces[index];
    const double area = compute_length(face.area_normal);
    const double pressure = pressure_.read_face_value(state, patch, index)[0];
    const auto make_load = [&](const Point& force) { return Load{force, cross(face.centre - moment_centre, force)}; };
    const Point friction = is_friction_known
                               ? compute_friction(state, patch, index, treatment == WallTreatment::log_law)
                               : Point{NAN, NAN, NAN};
    sums = sums + BoundaryIntegrals{
                      area, area * pressure, dot(velocity_.read_face_value(state, patch, index), face.area_normal),
                      make_load(pressure * face.area_normal), make_load(pressure * face.area_normal + friction)};
  }
  return sums;
}

}  // namespace gnnengine
