// Spray metrics, computed identically for solver frames and predictions. docs/guides/design.md defines them.
#pragma once

#include <limits>
#include <optional>

#include "core/mesh/field_view.hpp"
#include "core/mesh/tree_detection.hpp"
#include "model/two_phase/liquid.hpp"

namespace gnnengine {

inline bool is_planar(const Domain& domain) { return domain.dimensions == 2 && !domain.axisymmetric; }

/// The nozzle's exit plane: normal to the inflow direction, with no solid downstream of it.
struct NozzleExit {
  int inlet_side = 0;
  double position = -std::numeric_limits<double>::infinity();  ///< Coordinate along the inflow direction.
  Point centre = {};                                           ///< Centre of the nozzle opening.

  /// Detects the exit from the cells of `mesh`. Without an inlet or a solid there is no exit, and the entire domain
  /// counts as downstream.
  static NozzleExit detect(const ModelMesh& mesh);
  /// Computes the exit exactly if `design` defines parametric walls; otherwise detects it from `mesh`.
  static NozzleExit detect(const Model& model, const Design& design, const ModelMesh& mesh);

  bool exists() const { return std::isfinite(position); }
  /// Returns the minimum and maximum axial distance from the exit of the downstream part of `cell`.
  std::array<double, 2> get_axial_range(const Domain& domain, Cell cell) const;
  double get_downstream_fraction(const Domain& domain, Cell cell) const;
};

enum class Metric : uint8_t { penetration, deflection, spread, liquid_volume, interface_length, sauter_diameter };
inline constexpr size_t kSprayMetricCount = 6;

/// Metrics of the liquid downstream of the exit. A metric is NaN if that liquid, the exit or a required field is
/// missing.
struct SprayMetrics : std::array<double, kSprayMetricCount> {
  SprayMetrics() : array() { fill(NAN); }

  double& get_value(Metric metric) { return (*this)[static_cast<size_t>(metric)]; }
  double get_value(Metric metric) const { return (*this)[static_cast<size_t>(metric)]; }
};

/// Sets only `liquid_volume`, `interface_length` and `sauter_diameter`.
SprayMetrics measure_spray_integrals(const FieldView& state, std::span<const FieldSpec> fields, const NozzleExit& exit);

/// Measures only the liquid inside the domain. Use ClippingDetector to check that none has left it.
SprayMetrics measure_spray(const FieldView& state, std::span<const FieldSpec> fields, const NozzleExit& exit);

/// Detects that a spray has reached an open side of the domain. Its metrics are clipped in that frame and in all later
/// ones, because liquid that has left the domain cannot be measured.
class ClippingDetector {
 public:
  /// Open sides are outlet and far-field boundaries, except a symmetry plane or axis through the exit's centre.
  /// Clipping is never reported for an unstructured mesh or a mesh without an inlet.
  ClippingDetector(const ModelMesh& mesh, const NozzleExit& exit);

  /// `state` may be on any mesh of the same domain.
  bool reaches_open_side(const FieldView& state, std::span<const FieldSpec> fields) const;

 private:
  NozzleExit exit_;
  std::optional<Box> interior_;  ///< The domain without a margin along each open side.
};

}  // namespace gnnengine
