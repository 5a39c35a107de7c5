// Separates the liquid of a tree into the jet and its drops.
#pragma once

#include "model/two_phase/spray_metrics.hpp"

namespace gnnengine {

/// Which cells form one body of liquid.
struct BodyCriteria {
  float min_fraction;
  bool joins_corners;            ///< Otherwise only cells that share part of a face are joined.
  int finest_level = kMaxLevel;  ///< Finer cells are averaged first.
};

/// At the solver's own resolution. Below its fraction, the interface scheme's wisps would connect all bodies.
inline constexpr BodyCriteria kSolverBodyCriteria{0.01F, false};

struct Breakup {
  double length = 0;  ///< Axial extent of the liquid that is connected to the liquid in the nozzle.
  /// Equivalent disc or sphere diameters of the detached liquid bodies downstream of the exit, in descending order.
  std::vector<double> diameters;
};

Breakup find_breakup(const FieldView& state, std::span<const FieldSpec> fields, const NozzleExit& exit,
                     const BodyCriteria& criteria = kSolverBodyCriteria);

/// Returns the diameter of the disc or sphere with the drops' ratio of volume to surface, or NaN without drops.
double compute_sauter_diameter(std::span<const double> diameters, const Domain& domain);

}  // namespace gnnengine
