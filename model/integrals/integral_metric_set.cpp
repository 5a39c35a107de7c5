#include "model/integrals/integral_metric_set.hpp"

#include <algorithm>
#include <cmath>

#include "io/util/formula.hpp"
#include "io/util/strings.hpp"
#include "model/data/boundaries.hpp"
#include "model/geometry/parametric_geometry.hpp"
#include "model/integrals/boundary_integrals.hpp"

namespace gnnengine {

namespace {

/// Returns the sum over the boundaries with the given names. It is NaN if the mesh lacks one of them.
using BoundarySum = std::function<BoundaryIntegrals(std::span<const std::string>)>;

struct MeasuredState {
  const FieldView& state;
  BoundarySum sum_boundaries;
  std::map<std::string, std::optional<size_t>> probe_nodes;
};

struct Integral {
  std::string name;
  std::function<double(const MeasuredState&)> compute;
};

void add_loads(const Model& model, bool has_friction, const std::string& prefix, const std::vector<std::string>& walls,
               std::vector<Integral>& integrals) {
  const Domain& domain = model.mesh_template.domain;
  for (const auto load : {&BoundaryIntegrals::total_load, &BoundaryIntegrals::pressure_load}) {
    if (load == &BoundaryIntegrals::total_load && !has_friction) continue;
    const auto add_component = [&](std::string_view quantity, Point Load::* vector, int axis) {
      integrals.push_back(
          {fmt::format("{}{}{}_{}", prefix, load == &BoundaryIntegrals::total_load ? "" : "pressure_", quantity,
                       "xyz"[axis]),
           [=](const MeasuredState& measured) { return (measured.sum_boundaries(walls).*load.*vector)[axis]; }});
    };
    for (int axis = 0; axis < (domain.axisymmetric ? 1 : domain.dimensions); ++axis)
      add_component("force", &Load::force, axis);
    for (int axis = domain.dimensions == 3 ? 0 : 2; axis < 3 && !domain.axisymmetric; ++axis)
      add_component("moment", &Load::moment, axis);
  }
}

void add_flow_rate(const std::string& prefix, const std::vector<std::string>& names, double sign,
                   std::vector<Integral>& integrals) {
  integrals.push_back({prefix + "flow_rate",
                       [=](const MeasuredState& measured) { return sign * measured.sum_boundaries(names).outflow; }});
}

void add_probe(const Model& model, const std::string& probe_name, std::vector<Integral>& integrals) {
  for (const FieldSpec& field : model.fields) {
    for (int component = 0; component < field.components && is_predicted(field.role); ++component) {
      integrals.push_back({make_identifier(fmt::format("{}_{}{}", probe_name, field.name,
                                                       get_component_suffix(field.components, component))),
                           [=, reader = FieldReader(model, field.name)](const MeasuredState& measured) -> double {
                             const std::optional<size_t> node = measured.probe_nodes.at(probe_name);
                             return node ? reader.read_component(measured.state, *node, component) : NAN;
                           }});
    }
  }
}

std::vector<Integral> list_integrals(const Model& model) {
  // Beyond this count, boundaries have metrics only as a sum.
  constexpr size_t kMaxSeparateCount = 8;
  const MetricSettings& settings = model.config.metrics;
  const auto get_separate = [](const std::vector<std::string>& names) {
    return std::span(names).first(names.size() > 1 && names.size() <= kMaxSeparateCount ? names.size() : 0);
  };
  const BoundaryIntegrator integrator(model, settings.viscosity);
  std::vector<Integral> integrals;
  if (integrator.has_pressure() && !settings.inlets.empty() && !settings.outlets.empty()) {
    integrals.push_back(
        {"pressure_drop", [inlets = settings.inlets, outlets = settings.outlets](const MeasuredState& measured) {
           const BoundaryIntegrals inlet = measured.sum_boundaries(inlets);
           const BoundaryIntegrals outlet = measured.sum_boundaries(outlets);
           return inlet.pressure / inlet.area - outlet.pressure / outlet.area;
         }});
  }
  if (integrator.has_pressure() && !settings.walls.empty()) {
    add_loads(model, integrator.has_friction(), "", settings.walls, integrals);
    for (const std::string& name : get_separate(settings.walls))
      add_loads(model, integrator.has_friction(), make_identifier(name) + '_', {name}, integrals);
  }
  if (integrator.has_velocity() && !settings.outlets.empty()) {
    add_flow_rate("", settings.outlets, 1, integrals);
    for (const std::string& name : get_separate(settings.outlets))
      add_flow_rate(make_identifier(name) + '_', {name}, 1, integrals);
    for (const std::string& name : get_separate(settings.inlets))
      add_flow_rate(make_identifier(name) + '_', {name}, -1, integrals);
  }
  for (const auto& entry : settings.probes) add_probe(model, entry.first, integrals);
  return integrals;
}

/// Returns the nearest fluid node, or nullopt if `position` is more than two cell sizes from it.
std::optional<size_t> find_probe_node(const FieldView& state, std::span<const double> position) {
  const Mesh& mesh = state.mesh;
  Point point{};
  std::ranges::copy(position, point.begin());
  size_t nearest = 0;
  double min_distance = HUGE_VAL;
  for (size_t node = 0; node < mesh.size(); ++node) {
    const double distance = compute_length(mesh.centre(node) - point);
    if (state.fluid[node] == 0 || distance >= min_distance) continue;
    min_distance = distance;
    nearest = node;
  }
  double cell_size = mesh.domain.size(mesh.cells[nearest]);
  // A stretched cell is longer than its mean size.
  for (int edge = 0; mesh.unstructured && edge < mesh.unstructured->graph.edges(); ++edge) {
    const Graph& graph = mesh.unstructured->graph;
    if (std::cmp_equal(graph.receivers[edge], nearest))
      cell_size = std::max(cell_size, compute_length(mesh.centre(graph.senders[edge]) - mesh.centre(nearest)) / 2);
  }
  return min_distance <= 2 * cell_size ? std::optional(nearest) : std::nullopt;
}

/// The variables of metrics.formulas are the integrals, followed by the design parameters.
FormulaSet make_metric_formulas(const Model& model, std::span<const Integral> integrals) {
  std::vector<std::string> names;
  std::ranges::transform(integrals, std::back_inserter(names), &Integral::name);
  std::ranges::transform(list_design_parameters(model.config), std::back_inserter(names), make_identifier);
  std::vector<std::string> formulas;
  formulas.reserve(model.config.metrics.formulas.size());
  for (const auto& entry : model.config.metrics.formulas) formulas.push_back(entry.second);
  return {formulas, formulas.empty() ? formulas : names};
}

class IntegralMeasurer final : public Measurer {
 public:
  IntegralMeasurer(const Model& model, const Design& design, const ModelMesh& mesh)
      : model_(model),
        design_(design),
        integrals_(list_integrals(model)),
        boundaries_(list_boundaries(model, mesh)),
        integrator_(model, model.config.metrics.viscosity > 0 && design.contains(kViscosityName) &&
                                   is_run_value(model, kViscosityName)
                               ? design.at(kViscosityName)
                               : model.config.metrics.viscosity) {}

  Measurement measure(const FieldView& state) const override {
    std::map<std::string, BoundaryIntegrals> cache;
    const auto sum_boundaries = [&](std::span<const std::string> names) {
      BoundaryIntegrals sum;
      for (const std::string& name : names) {
        if (!cache.contains(name)) cache[name] = integrate_boundary(state, name);
        sum = sum + cache[name];
      }
      return sum;
    };
    MeasuredState measured{state, sum_boundaries, {}};
    for (const auto& [name, position] : model_.config.metrics.probes)
      measured.probe_nodes[name] = find_probe_node(state, position);
    Measurement result;
    for (const Integral& integral : integrals_) result.values.push_back(integral.compute(measured));
    if (model_.config.metrics.formulas.empty()) return result;
    std::vector<double> variables = result.values;
    for (const std::string& name : list_design_parameters(model_.config))
      variables.push_back(design_.contains(name) ? design_.at(name) : NAN);
    FormulaSet formulas = make_metric_formulas(model_, integrals_);
    std::ranges::copy(formulas.evaluate(variables), std::back_inserter(result.values));
    return result;
  }

 private:
  static bool is_run_value(const Model& model, std::string_view name) {
    return std::ranges::count(model.config.features.run_values, name) > 0;
  }

  BoundaryIntegrals integrate_boundary(const FieldView& state, const std::string& name) const {
    const auto patch = std::ranges::find(boundaries_, name, &Patch::name);
    constexpr Load kUnknownLoad{{NAN, NAN, NAN}, {NAN, NAN, NAN}};
    return patch != boundaries_.end() ? integrator_.integrate(state, *patch)
                                      : BoundaryIntegrals{NAN, NAN, NAN, kUnknownLoad, kUnknownLoad};
  }

  const Model& model_;
  Design design_;
  std::vector<Integral> integrals_;
  std::vector<Patch> boundaries_;
  BoundaryIntegrator integrator_;
};

}  // namespace

std::shared_ptr<const MetricSet> make_integral_metric_set(const Model& model) {
  const MetricSettings& settings = model.config.metrics;
  const int dimensions = model.mesh_template.domain.dimensions;
  for (const auto& [name, position] : settings.probes)
    require(std::ssize(position) == dimensions, "metrics.probes.{} must have {} coordinates", name, dimensions);
  require(settings.moment_centre.empty() || std::ssize(settings.moment_centre) == dimensions,
          "metrics.moment_centre must have {} coordinates", dimensions);
  const std::vector<Integral> integrals = list_integrals(model);
  with_error_context("metrics.formulas", [&] { make_metric_formulas(model, integrals); });

  MetricSetInfo info{.name = "integrals", .title = "Integrals", .is_reported_with_predictions = true};
  for (const Integral& integral : integrals) info.metrics.push_back({integral.name, integral.name});
  std::vector<std::string>& charted_names = info.study_charts.sensitivity_metrics;
  for (const auto& [name, formula] : settings.formulas) {
    require(make_identifier(name) == name && std::ranges::count(info.metrics, name, &MetricInfo::name) == 0,
            "metrics.formulas: the name '{}' must be a new one of letters, digits and underscores", name);
    info.metrics.push_back({name, name});
    charted_names.push_back(name);
  }
  if (info.metrics.empty()) return nullptr;
  constexpr size_t kMinChartedCount = 3;
  for (size_t index = 0; index < integrals.size() && charted_names.size() < kMinChartedCount; ++index)
    charted_names.push_back(integrals[index].name);
  info.study_charts.ranking_metric = charted_names[0];
  for (const std::string& name : std::span(charted_names).subspan(1))
    info.study_charts.trade_offs.push_back({charted_names[0], name});
  return make_metric_set<IntegralMeasurer>(std::move(info));
}

}  // namespace gnnengine
