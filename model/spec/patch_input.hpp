#pragma once

#include <optional>

#include "core/mesh/frame.hpp"

namespace gnnengine {

/// An input field that is derived from the boundary conditions of a frame. Its name is "KIND/FIELD", or
/// "patch/PATCH/FIELD" for a mean. No field of a data set has a slash in its name.
struct PatchInput {
  /// In the order of a model's fields.
  enum class Kind : uint8_t {
    value,     ///< The prescribed value on a node's boundary faces.
    gradient,  ///< The prescribed normal gradient on them.
    inflow,    ///< The volume of a phase that enters through them per unit of time.
    mean,      ///< The mean of the prescribed values over one patch, at every node.
  };

  Kind kind;
  std::string field;
  std::string patch = {};

  /// Returns nullopt for an ordinary field.
  static std::optional<PatchInput> parse(const FieldSpec& spec);
  FieldSpec make_spec(int component_count) const;
};

}  // namespace gnnengine
