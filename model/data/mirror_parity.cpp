#include "model/data/mirror_parity.hpp"

#include <algorithm>
#include <set>

#include "io/util/strings.hpp"

namespace gnnengine {
namespace {

/// Names that denote a true scalar in any solver. `omega` is excluded: it may be a dissipation rate or a vorticity.
constexpr std::array<std::string_view, 22> kScalarNames{
    "p",  "p_rgh", "pressure",  "t",     "temperature", "rho",      "density", "k",     "epsilon", "nut",     "nutilda",
    "nu", "mu",    "viscosity", "sigma", "re",          "reynolds", "we",      "weber", "mach",    "prandtl", "tke"};

std::optional<Parity> find_parity(const TrainingSettings& training, const std::string& name, int component_count) {
  const std::string lower_name = to_lower_case(name);
  for (size_t parity = 0; parity < kParityKeys.size(); ++parity) {
    if (std::ranges::count(training.names_by_parity[parity], lower_name, to_lower_case) > 0)
      return static_cast<Parity>(parity);
  }
  if (lower_name == "vorticity") return Parity::pseudovector;
  if (component_count == 1 && std::ranges::count(kScalarNames, lower_name) > 0) return Parity::scalar;
  return std::nullopt;
}

void append_signs(const std::string& name, int component_count, std::optional<Parity> parity, int axis, int dimensions,
                  std::vector<float>& signs) {
  if (!parity) {
    throw Error("training.mirror requires the parity of '{}' under reflection; list it in training.{}", name,
                fmt::join(kParityKeys, " or training."));
  }
  const bool is_spatial = component_count == dimensions || component_count == 3;
  require(parity == Parity::scalar || is_spatial || (parity == Parity::pseudovector && component_count == 1),
          "training.{} lists '{}', which has {} components", kParityKeys[static_cast<size_t>(*parity)], name,
          component_count);
  for (int component = 0; component < component_count; ++component) {
    const bool is_normal = is_spatial && component == axis;
    signs.push_back(parity != Parity::scalar && is_normal == (parity == Parity::vector) ? -1 : 1);
  }
}

}  // namespace

MirrorSigns get_mirror_signs(const Model& model) {
  const TrainingSettings& training = model.config.training;
  if (training.mirror == MirrorAxis::none)
    return {std::vector<float>(count_channels(model.fields), 1),
            std::vector<float>(model.config.features.run_values.size(), 1)};
  const int axis = static_cast<int>(training.mirror);
  const int dimensions = model.mesh_template.domain.dimensions;
  MirrorSigns signs;
  std::set<std::string> declarable_names;
  for (const FieldSpec& field : model.fields) {
    std::optional<Parity> parity = field.role == Role::velocity ? Parity::vector : Parity::scalar;
    if (!is_unique(field.role)) {
      declarable_names.insert(to_lower_case(field.name));
      if (field.name != get_swirl_name(model.fields)) parity = find_parity(training, field.name, field.components);
    }
    append_signs(field.name, field.components, parity, axis, dimensions, signs.channels);
  }
  for (const std::string& name : model.config.features.run_values) {
    declarable_names.insert(to_lower_case(name));
    append_signs(name, 1, find_parity(training, name, 1), axis, dimensions, signs.run_values);
  }
  for (size_t parity = 0; parity < kParityKeys.size(); ++parity) {
    for (const std::string& name : training.names_by_parity[parity]) {
      require(declarable_names.contains(to_lower_case(name)),
              "training.{} lists '{}', which is neither a run value nor in fields.state, fields.output or fields.input",
              kParityKeys[parity], name);
    }
  }
  return signs;
}

}  // namespace gnnengine
