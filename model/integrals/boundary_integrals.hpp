// Forces, moments and fluxes on one boundary of an unstructured mesh.
#pragma once

#include "core/mesh/field_view.hpp"
#include "model/spec/model.hpp"

namespace gnnengine {

/// The moment is about metrics.moment_centre.
struct Load {
  Point force = {};
  Point moment = {};

  Load operator+(const Load& other) const { return {force + other.force, moment + other.moment}; }
};

struct BoundaryIntegrals {
  double area = 0;
  double pressure = 0;
  double outflow = 0;  ///< Volume per unit of time.
  Load pressure_load = {};
  Load total_load = {};  ///< Includes the friction. NaN if that is unknown.

  BoundaryIntegrals operator+(const BoundaryIntegrals& other) const {
    return {area + other.area, pressure + other.pressure, outflow + other.outflow, pressure_load + other.pressure_load,
            total_load + other.total_load};
  }
};

/// One field of a model, within its states.
class FieldReader {
 public:
  FieldReader(const ModelDefinition& model, std::string_view name);

  explicit operator bool() const { return !spec_.name.empty(); }
  const FieldSpec& get_spec() const { return spec_; }
  double read_component(const FieldView& state, size_t node, int component = 0) const;
  Point read_vector(const FieldView& state, size_t node) const;
  /// Returns the value on a face of `patch`: the prescribed one if it is constant in time, and otherwise its node's.
  Point read_face_value(const FieldView& state, const Patch& patch, size_t face_index) const;

 private:
  FieldSpec spec_;
  size_t first_channel_ = 0;
  std::vector<std::string> varying_patch_names_;
};

class BoundaryIntegrator {
 public:
  /// `model` must outlive this object. `viscosity` is 0 if it is unknown.
  BoundaryIntegrator(const ModelDefinition& model, double viscosity);

  bool has_pressure() const { return static_cast<bool>(pressure_); }
  bool has_velocity() const { return static_cast<bool>(velocity_); }
  bool has_friction() const;
  BoundaryIntegrals integrate(const FieldView& state, const Patch& patch) const;

 private:
  Point compute_friction(const FieldView& state, const Patch& patch, size_t face_index, bool uses_log_law) const;

  const ModelDefinition& model_;
  double viscosity_;
  FieldReader pressure_;
  FieldReader velocity_;
  FieldReader shear_stress_;
  FieldReader turbulent_energy_;
};

}  // namespace gnnengine
