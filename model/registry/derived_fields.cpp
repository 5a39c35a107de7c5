#include "model/data/state_packing.hpp"
#include "model/two_phase/interface_density.hpp"

namespace gnnengine {

const DerivedField* find_derived_field(Role role) {
  static constexpr DerivedField kInterfaceDensity{Role::volume_fraction, compute_interface_density};
  return role == Role::interface_density ? &kInterfaceDensity : nullptr;
}

}  // namespace gnnengine
