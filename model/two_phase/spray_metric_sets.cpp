#include "model/two_phase/spray_metric_sets.hpp"

#include <cmath>

#include "model/data/input_ranges.hpp"
#include "model/two_phase/breakup.hpp"

namespace gnnengine {
namespace {

class LiquidVolumeMeasurer final : public Measurer {
 public:
  LiquidVolumeMeasurer(const Model& model, const Design& /*design*/, const ModelMesh& /*mesh*/)
      : fields_(model.fields) {}

  Measurement measure(const FieldView& state) const override { return {{compute_liquid_volume(state, fields_)}}; }

 private:
  std::vector<FieldSpec> fields_;
};

/// Base class for metrics of the liquid downstream of the nozzle exit.
class DownstreamMeasurer : public Measurer {
 public:
  DownstreamMeasurer(const Model& model, const Design& design, const ModelMesh& mesh)
      : fields_(model.fields), exit_(NozzleExit::detect(model, design, mesh)) {}

 protected:
  std::vector<FieldSpec> fields_;
  NozzleExit exit_;
};

class SauterDiameterMeasurer final : public DownstreamMeasurer {
 public:
  using DownstreamMeasurer::DownstreamMeasurer;

  Measurement measure(const FieldView& state) const override {
    return {{std::fmax(measure_spray_integrals(state, fields_, exit_).get_value(Metric::sauter_diameter), 0)}};
  }
};

class SprayMeasurer final : public DownstreamMeasurer {
 public:
  SprayMeasurer(const Model& model, const Design& design, const ModelMesh& mesh)
      : DownstreamMeasurer(model, design, mesh), clipping_detector_(mesh, exit_) {}

  Measurement measure(const FieldView& state) const override {
    const SprayMetrics metrics = measure_spray(state, fields_, exit_);
    return {std::vector<double>(metrics.begin(), metrics.end())};
  }
  bool is_valid(const FieldView& state) const override { return !clipping_detector_.reaches_open_side(state, fields_); }

 private:
  ClippingDetector clipping_detector_;
};

class BreakupMeasurer final : public DownstreamMeasurer {
 public:
  using DownstreamMeasurer::DownstreamMeasurer;

  Measurement measure(const FieldView& state) const override {
    if (!exit_.exists()) return {{NAN}};
    Breakup breakup = find_breakup(state, fields_, exit_);
    return {{breakup.length}, std::move(breakup.diameters)};
  }
};

class DropMeasurer final : public DownstreamMeasurer {
 public:
  /// Remapping spreads a drop's edge over a cell, so a lower fraction would merge neighbouring drops.
  DropMeasurer(const Model& model, const Design& design, const ModelMesh& mesh)
      : DownstreamMeasurer(model, design, mesh),
        criteria_{0.1F, true, std::ranges::max(mesh.cells, {}, &Cell::level).level} {}

  Measurement measure(const FieldView& state) const override {
    if (!exit_.exists()) return {{NAN, NAN, NAN}};
    auto [length, diameters] = find_breakup(state, fields_, exit_, criteria_);
    return {{static_cast<double>(diameters.size()), compute_sauter_diameter(diameters, state.mesh.domain), length},
            std::move(diameters)};
  }

 private:
  BodyCriteria criteria_;
};

}  // namespace

bool has_spray(const Model& model) {
  return model.mesh_template.node_kind == NodeKind::tree &&
         (model.config.geometry || may_have_marker(model, Marker::inlet));
}

std::shared_ptr<const MetricSet> make_liquid_volume_metric_set() {
  return make_metric_set<LiquidVolumeMeasurer>({.name = "liquid_volume",
                                                .title = "Liquid volume",
                                                .kind = MetricKind::magnitude,
                                                .metrics = {{"liquid_volume", "liquid volume"}},
                                                .is_used_in_validation = true});
}

std::shared_ptr<const MetricSet> make_sauter_diameter_metric_set() {
  return make_metric_set<SauterDiameterMeasurer>({.name = "sauter_diameter",
                                                  .title = "Sauter diameter",
                                                  .kind = MetricKind::magnitude,
                                                  .metrics = {{"sauter_diameter", "Sauter diameter"}}});
}

std::shared_ptr<const MetricSet> make_spray_metric_set(const Model& model) {
  const bool has_interface = find_first_channel(model.fields, Role::interface_density) >= 0;
  const std::string requirement = has_interface ? "" : "a model trained with model.interface_density";
  MetricSetInfo info{.name = "spray", .title = "Spray past the exit"};
  // In the order of the enumerators of Metric.
  info.metrics = {{"penetration", "penetration"},
                  {"deflection", "deflection, degrees"},
                  {"spread", "spread, degrees"},
                  {"liquid_volume", "liquid volume past the exit"},
                  {"interface_length", "interface length", requirement},
                  {"sauter_diameter", "Sauter diameter", requirement}};
  info.validity_limit = {"spray", "reaches the edge of the domain"};
  info.study_charts.trade_offs = {
      {"deflection", "sauter_diameter"}, {"penetration", "sauter_diameter"}, {"penetration", "spread"}};
  info.study_charts.sensitivity_metrics = {"sauter_diameter", "deflection", "penetration"};
  info.study_charts.ranking_metric = has_interface ? "sauter_diameter" : "penetration";
  info.error_note =
      "The mean errors of the spray metrics compare the liquid inside the domain, also after the spray has reached its "
      "edge.";
  return make_metric_set<SprayMeasurer>(std::move(info));
}

std::shared_ptr<const MetricSet> make_breakup_metric_set() {
  return make_metric_set<BreakupMeasurer>(
      {.name = "breakup",
       .title = "Breakup",
       .kind = MetricKind::ground_truth_only,
       .metrics = {{"breakup_length", "breakup length"}},
       .distribution = DistributionInfo{"drop_diameters", "drop diameter (drop count in brackets)",
                                        "cumulative fraction of drops, %"}});
}

std::shared_ptr<const MetricSet> make_drop_metric_set() {
  return make_metric_set<DropMeasurer>(
      {.name = "drops",
       .title = "Drops",
       .metrics = {{"drop_count", "drop count"},
                   {"drop_sauter_diameter", "Sauter diameter of the drops"},
                   {"breakup_length", "breakup length"}},
       .distribution = DistributionInfo{"drop_diameters", "drop diameter", "drops per frame"},
       .study_charts = {.trade_offs = {{"drop_count", "drop_sauter_diameter"}},
                        .sensitivity_metrics = {"drop_count", "drop_sauter_diameter"}},
       .is_reported_with_predictions = true});
}

}  // namespace gnnengine
