#include "model/data/design_table.hpp"

#include "core/base/tasks.hpp"

namespace gnnengine {

std::vector<NamedDesign> read_design_table(const std::filesystem::path& path, const Model& model) {
  std::vector<std::string> fixed_inputs;
  for (const FieldSpec& field : model.fields) {
    fixed_inputs.push_back(field.name);
    for (int axis = 0; field.components > 1 && axis < std::min(field.components, 3); ++axis)
      fixed_inputs.push_back(field.name + "xyz"[axis]);
  }
  if (model.config.geometry) {
    for (const WallSpec& wall : model.config.geometry->walls) fixed_inputs.push_back(wall.name);
  }
  return read_designs(path, list_design_parameters(model.config), fixed_inputs);
}

void check_designs(const Model& model, std::span<const NamedDesign> designs, int thread_count,
                   const Callbacks& callbacks) {
  run_tasks(resolve_thread_count(thread_count), designs.size(), [&](size_t index, int /*thread_index*/) {
    callbacks.throw_if_cancelled();
    with_error_context(designs[index].source, [&] { check_design(model, designs[index].values); });
  });
}

}  // namespace gnnengine
