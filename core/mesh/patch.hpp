// Named parts of the boundary of an unstructured mesh, and the boundary conditions on them.
#pragma once

#include <algorithm>
#include <array>
#include <string>
#include <string_view>
#include <vector>

#include "core/mesh/mesh.hpp"

namespace gnnengine {

/// `empty` and `wedge` patches are the front and back of a mesh that is one cell thick, and exist only while a file is
/// read. A patch is `unknown` if the files have its faces but not its type.
enum class PatchType : uint8_t { generic, wall, symmetry, periodic, unknown, empty, wedge };
inline constexpr std::array<std::string_view, 7> kPatchTypeNames{"patch",   "wall",  "symmetry", "periodic",
                                                                 "unknown", "empty", "wedge"};

/// The comments define PatchCondition::values for each type.
enum class ConditionType : uint8_t {
  dirichlet,  ///< The prescribed values.
  neumann,    ///< The prescribed gradients along the outward normal; empty for zero.
  slip,       ///< Empty. Includes symmetry.
  open,       ///< The prescribed values for inflow, such as a total pressure; empty if there are none.
  computed,   ///< Empty, because the values depend on the solution, as with a wall function or a periodic patch.
  unknown,    ///< The values in the file, which may depend on the solution.
};
inline constexpr std::array<std::string_view, 6> kConditionTypeNames{"dirichlet", "neumann",  "slip",
                                                                     "open",      "computed", "unknown"};

struct PatchCondition {
  std::string field;  ///< The name of a field of the frame.
  ConditionType type = ConditionType::unknown;
  std::string solver_type = {};     ///< The solver's name for the condition, such as "noSlip".
  std::vector<double> values = {};  ///< [face, component], with the components of the field; or empty.

  friend bool operator==(const PatchCondition&, const PatchCondition&) = default;
};

/// Only the conditions may differ between the frames of a run.
struct Patch {
  std::string name;
  PatchType type = PatchType::unknown;
  std::string neighbour = {};  ///< Of a periodic patch: the name of the patch to which it is joined.
  std::vector<BoundaryFace> faces = {};
  std::vector<PatchCondition> conditions = {};

  /// Returns null if the patch has no condition for `field`.
  const PatchCondition* find_condition(std::string_view field) const {
    const auto found = std::ranges::find(conditions, field, &PatchCondition::field);
    return found != conditions.end() ? &*found : nullptr;
  }

  friend bool operator==(const Patch&, const Patch&) = default;
};

}  // namespace gnnengine
