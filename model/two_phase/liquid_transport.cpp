#include "core/mesh/coarsen.hpp"
#include "model/rollout/step_context.hpp"
#include "model/two_phase/constraints.hpp"
#include "model/two_phase/transport_kernels.hpp"

namespace gnnengine {
namespace {

class LiquidTransport final : public StepConstraint {
 public:
  explicit LiquidTransport(const ModelDefinition& model)
      : model_(model), dimensions_(model.mesh_template.domain.dimensions) {}

  int get_input_count() const override { return 2 + 2 * dimensions_; }

  std::vector<Features> make_node_tables(const SimulationCase& simulation_case, bool /*has_loss*/) const override {
    const ModelMesh& mesh = simulation_case.mesh;
    // The table stores index offsets as floats.
    constexpr size_t kMaxCellCount = 1 << 24;
    require(mesh.size() <= kMaxCellCount, "model.transport_liquid supports up to {} cells, but the mesh has {}",
            kMaxCellCount, mesh.size());
    const MeshLevel level = make_finest_level(mesh);
    const std::vector<std::vector<int>> side_neighbours = find_side_neighbours(dimensions_, level);
    const Domain& domain = mesh.domain;
    Features table{2 + 3 * dimensions_, {}};
    table.values.reserve(mesh.size() * table.cols);
    for (int node = 0; node < level.graph.nodes; ++node) {
      table.values.push_back(static_cast<float>(domain.size(mesh.cells[node])));
      table.values.push_back(static_cast<float>(level.volumes[node]));
      for (int axis = 0; axis < dimensions_; ++axis)
        table.values.push_back(static_cast<float>(level.centres[node][axis] - domain.lower[axis]));
      for (const std::vector<int>& neighbours : side_neighbours)
        table.values.push_back(static_cast<float>(neighbours[node] - node));
    }
    return {std::move(table)};
  }

  Tensor record_inputs(StepContext& step, const ConstraintOperands& operands) const override {
    Program& program = step.tape.program();
    const Batch& batch = step.batch;
    const Tensor state = step.state;
    const int fraction_channel = find_first_channel(model_.fields, Role::volume_fraction);
    const auto time_step = static_cast<float>(model_.time_step);
    const auto make_cells = [&program, &batch, table = operands.tables[0], dimensions = dimensions_] {
      return kernels::TreeCells{batch.nodes(), dimensions, program[table]};
    };
    const Tensor sums = program.create_temporary(batch.node_extent(), 1 + dimensions_);
    program.add({{state}, {sums}, [=, &program, &batch] {
                   const Matrix storage = program[sums];
                   program.backend().zero(storage.data, sizeof(float) * storage.rows * storage.stride);
                   program.backend().for_each(
                       storage.rows, 1,
                       kernels::DepositLiquid{
                           make_cells(), batch.channels(), program[state], fraction_channel, time_step, {storage}});
                 }});
    const Tensor inputs = program.create_temporary(batch.node_extent(), get_input_count());
    const Tensor base_state = step.base_state = step.create_state_tensor();
    step.add_node_kernel({state, sums}, {base_state, inputs}, [=](const Program& p) {
      return kernels::TransportedLiquid{make_cells(), {p[sums]}, p[state], fraction_channel, p[base_state], p[inputs]};
    });
    return inputs;
  }

 private:
  const ModelDefinition& model_;
  int dimensions_;
};

}  // namespace

std::unique_ptr<StepConstraint> make_liquid_transport(const ModelDefinition& model) {
  require(model.fields[0].role == Role::velocity && model.fields[0].offsets.empty(),
          "model.transport_liquid needs a velocity whose mean is not far above its variation");
  return std::make_unique<LiquidTransport>(model);
}

}  // namespace gnnengine
