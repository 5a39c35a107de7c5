// Binds a trained model to a design or a host mesh. Between steps, the state stays on the model's mesh.
#include <algorithm>

#include "model/api/binding/binding.hpp"
#include "model/data/input_ranges.hpp"
#include "model/data/state_packing.hpp"

namespace gnnengine {
namespace {

/// The host's nodes, sorted into the engine's order.
struct HostMesh {
  SortedMesh sorted;
  std::vector<float> fluid;
};

/// Builds the host-to-model (`is_to_model`) or model-to-host interpolation. Each target value is the mean of the
/// overlapping source nodes, weighted by the fluid volume of the overlap.
InterpolationMatrix build_interpolation(Backend& backend, const HostMesh& host, const ModelMesh& model_mesh,
                                        bool is_to_model) {
  std::vector<InterpolationMatrix::Term> terms;
  const auto add_term = [&](size_t host_node, size_t node, double overlap_volume) {
    const int host_row = host.sorted.order[host_node];
    if (host.fluid[host_node] == 0) return;
    const auto model_row = static_cast<int>(node);
    terms.push_back(is_to_model
                        ? InterpolationMatrix::Term{model_row, host_row, host.fluid[host_node] * overlap_volume}
                        : InterpolationMatrix::Term{host_row, model_row, model_mesh.fluid[node] * overlap_volume});
  };
  if (model_mesh.unstructured) {
    for (size_t node = 0; node < model_mesh.size(); ++node) add_term(node, node, 1);
  } else {
    for_each_overlap(model_mesh.domain, host.sorted.mesh.cells, model_mesh.cells, add_term);
  }
  const size_t host_row_count = host.sorted.input_count;
  return {backend, is_to_model ? model_mesh.size() : host_row_count, is_to_model ? host_row_count : model_mesh.size(),
          terms};
}

/// Returns a [cell, channel] mask: 1 where the value that the host set last becomes a Dirichlet value, 0 elsewhere.
std::vector<float> make_dirichlet_mask(const Model& model, const SimulationCase& simulation_case) {
  std::vector<float> dirichlet_mask(simulation_case.prescribed.begin(), simulation_case.prescribed.end());
  for (const FieldSpec& field : model.fields) {
    if (find_derived_field(field.role) == nullptr) continue;
    for (size_t entry = find_first_channel(model.fields, field.role); entry < dirichlet_mask.size();
         entry += count_channels(model.fields))
      dirichlet_mask[entry] = kernels::is_unconstrained(simulation_case.dirichlet_values[entry]) ? 0 : 1;
  }
  return dirichlet_mask;
}

class CaseBinding final : public Binding {
 public:
  CaseBinding(Predictor& predictor, SimulationCase simulation_case, HostMesh host, bool is_design)
      : backend_(predictor.backend()),
        model_(predictor.model()),
        simulation_case_(std::move(simulation_case)),
        host_(std::move(host)),
        is_design_(is_design),
        stepper_(predictor, simulation_case_),
        to_model_(build_interpolation(backend_, host_, simulation_case_.mesh, true)),
        to_host_(build_interpolation(backend_, host_, simulation_case_.mesh, false)),
        exchange_(backend_,
                  host_.sorted.input_count * std::ranges::max(model_.fields, {}, &FieldSpec::components).components,
                  model_.fields),
        dirichlet_mask_(backend_, make_dirichlet_mask(model_, simulation_case_)) {
    for (const FieldSpec& field : model_.fields) is_field_set_.push_back(is_design || model_.is_output_only(field));
  }

  size_t node_count() const override { return host_.sorted.input_count; }
  const ModelMesh* get_design_mesh() const override { return is_design_ ? &simulation_case_.mesh : nullptr; }

  void set_field(size_t field_index, const ExternalArray& array) override {
    const FieldSpec& spec = model_.fields[field_index];
    exchange_.import_field(array, spec, to_model_, get_state_columns(field_index));
    is_field_set_[field_index] = is_state_modified_ = true;
    is_set_since_step_[field_index] = true;
    for (size_t index = 0; index < model_.fields.size(); ++index) {
      const DerivedField* derived = find_derived_field(model_.fields[index].role);
      if (derived != nullptr && derived->source_role == spec.role && !is_set_since_step_[index])
        update_derived_field(index, *derived, array);
    }
  }

  void get_field(size_t field_index, const ExternalArray& array) override {
    require_field_set(field_index);
    exchange_.export_field(array, model_.fields[field_index], to_host_, get_state_columns(field_index));
  }

  void step(double time) override {
    for (size_t field_index = 0; field_index < is_field_set_.size(); ++field_index) require_field_set(field_index);
    if (std::exchange(is_state_modified_, false)) apply_host_state();
    is_set_since_step_.assign(is_set_since_step_.size(), false);
    stepper_.advance(time);
  }

 private:
  void require_field_set(size_t field_index) const {
    require(is_field_set_[field_index], "field '{}' has not been set since the mesh was bound",
            model_.fields[field_index].name);
  }

  kernels::ColumnView get_state_columns(size_t field_index) const {
    const Matrix state = stepper_.batch().state();
    return {state.data, state.cols, count_channels(std::span(model_.fields).first(field_index)), false};
  }

  /// Computes a derived field on the host's cells, because training computed it on the solver's cells.
  void update_derived_field(size_t field_index, const DerivedField& derived, const ExternalArray& source) {
    const auto& [mesh, order, host_row_count] = host_.sorted;
    const std::vector<float> sorted_values = derived.compute(mesh.domain, mesh.cells, host_.fluid,
                                                             permute_rows(exchange_.to_float_vector(source), 1, order));
    std::vector<float> values(host_row_count);
    for (size_t node = 0; node < order.size(); ++node) values[order[node]] = sorted_values[node];
    exchange_.import_field({values.data(), false, values.size()}, model_.fields[field_index], to_model_,
                           get_state_columns(field_index));
    is_field_set_[field_index] = true;
  }

  void apply_host_state() {
    const Batch& batch = stepper_.batch();
    const Matrix state = batch.state();
    const Matrix dirichlet_values = batch.graph().table(batch.schema().dirichlet_values);
    backend_.for_each(
        state.rows, state.cols,
        kernels::ApplyHostState{dense(dirichlet_mask_.data(), state.rows, state.cols), dirichlet_values, state});
  }

  Backend& backend_;
  const Model& model_;
  SimulationCase simulation_case_;
  HostMesh host_;
  bool is_design_;
  SingleCaseStepper stepper_;
  InterpolationMatrix to_model_;
  InterpolationMatrix to_host_;
  FieldExchange exchange_;
  Buffer<float> dirichlet_mask_;
  std::vector<bool> is_field_set_;
  bool is_state_modified_ = false;
  std::vector<bool> is_set_since_step_ = std::vector<bool>(model_.fields.size());  ///< By the host itself.
};

template <class T>
void add_field(Frame& frame, Role role, std::span<const T> values, std::span<const int> order) {
  if (values.empty()) return;
  const std::vector<double> double_values(values.begin(), values.end());
  const FieldSpec spec{std::string(get_role_name(role)), role, 1};
  frame.fields.push_back({spec, permute_rows(double_values, 1, order)});
}

/// Sets a unit inflow normal to each inlet. Wall edges point downstream and are built before the host sets a velocity.
void assume_normal_inflow(const Model& model, SimulationCase& simulation_case) {
  if (model.fields[0].role != Role::velocity) return;
  const size_t channel_count = count_channels(model.fields);
  for (const int side : find_marked_sides(simulation_case.mesh, Marker::inlet)) {
    for (size_t node = 0; node < simulation_case.mesh.size(); ++node) {
      if (simulation_case.mesh.markers[node] != Marker::inlet ||
          !simulation_case.mesh.domain.touches(simulation_case.mesh.cells[node], side))
        continue;
      simulation_case.dirichlet_values[node * channel_count + side / 2] = side % 2 == 0 ? 1 : -1;
    }
  }
}

}  // namespace

std::unique_ptr<Binding> bind_design(Predictor& predictor, const Design& design) {
  SimulationCase simulation_case = make_case_from_design(predictor.model(), design);
  HostMesh host{make_sorted_tree(simulation_case.mesh.domain, simulation_case.mesh.cells), simulation_case.mesh.fluid};
  return std::make_unique<CaseBinding>(predictor, std::move(simulation_case), std::move(host), true);
}

std::unique_ptr<Binding> bind_host_mesh(Predictor& predictor, const Design& design, const SortedMesh& host_mesh,
                                        std::span<const double> fluid_fractions, std::span<const int> markers) {
  const Model& model = predictor.model();
  Frame frame{host_mesh.mesh, 0, {}};
  add_field(frame, Role::fluid_fraction, fluid_fractions, host_mesh.order);
  add_field(frame, Role::marker, markers, host_mesh.order);
  for (const FieldSpec& field : model.fields) {
    Field& placeholder = frame.fields.emplace_back(Field{field, std::vector<double>(frame.size() * field.components)});
    for (size_t entry = 0; entry < placeholder.values.size(); ++entry)
      placeholder.values[entry] = field.get_offset(static_cast<int>(entry % field.components));
  }
  frame.check();
  SimulationCase simulation_case = make_case_from_frame(model, frame, design);
  InputRangeChecker input_check(model);
  input_check.add_mesh(simulation_case.mesh, design);
  input_check.find_extrapolation();
  if (model.config.network.wall_edges && !has_parametric_walls(model, design))
    assume_normal_inflow(model, simulation_case);
  return std::make_unique<CaseBinding>(predictor, std::move(simulation_case),
                                       HostMesh{host_mesh, frame.compute_fluid_fractions()}, false);
}

}  // namespace gnnengine
