// Tests the binding of a host solver's arrays on each device.
#include <numeric>

#include "core/mesh/remap.hpp"
#include "model/api/binding/binding.hpp"
#include "tests/support/devices.hpp"
#include "tests/support/support.hpp"

namespace gnnengine::test {
namespace {

TEST_P(DeviceTest, PermutedHostCellsStepLikeOriginalFrame) {
  CoarseProblem problem(enable_all_parts());
  Model& model = problem.model;
  model.weights = make_initial_values(Network(model.get_network_config()).parameters(), 8);
  const DataSet data(get_source_path("tests/data/data-set-v1.h5"));
  const Frame frame = data.read_frame(data.runs()[0], 2);
  const size_t cell_count = frame.size();
  std::vector<int> reversed_order(cell_count);
  std::iota(reversed_order.rbegin(), reversed_order.rend(), 0);
  const auto get_reversed_values = [&](Role role) {
    return permute_rows(frame.find(role)->values, frame.find(role)->components, reversed_order);
  };
  const std::vector<double> markers = get_reversed_values(Role::marker);
  const bool on_gpu = backend().get_properties().is_gpu();

  Predictor predictor(backend(), model);
  const auto binding =
      bind_host_mesh(predictor, {}, {frame, reversed_order, cell_count}, get_reversed_values(Role::fluid_fraction),
                     std::vector<int>(markers.begin(), markers.end()));
  EXPECT_THAT(capture_error_message([&] { binding->step(0); }), testing::HasSubstr("'u' has not been set"));
  for (size_t field = 0; field < 3; ++field) {
    std::vector<double> values = get_reversed_values(model.fields[field].role);
    const Buffer<double> device_array(backend(), values);
    const bool uses_device_array = on_gpu && field != 1;
    binding->set_field(
        field, {uses_device_array ? device_array.data() : values.data(), true, values.size(), uses_device_array});
  }
  binding->step(frame.time);

  const SimulationCase simulation_case = make_case_from_frame(model, frame, {});
  std::vector<float> state = simulation_case.initial;
  SingleCaseStepper(predictor, simulation_case).step(state, frame.time);
  const std::vector<float> expected = remap(simulation_case.mesh.view(state), frame).values;
  std::vector<float> liquid(cell_count);
  const Buffer<float> device_array(backend(), cell_count);
  binding->get_field(2, {on_gpu ? device_array.data() : liquid.data(), false, cell_count, on_gpu});
  if (on_gpu) liquid = device_array.to_vector();
  const std::vector<float> fluid = frame.compute_fluid_fractions();
  for (size_t cell = 0; cell < cell_count; ++cell) {
    ASSERT_NEAR(liquid[reversed_order[cell]], fluid[cell] > 0 ? expected[5 * cell + 3] : 0, 1e-6) << cell;
  }
  EXPECT_THAT(capture_error_message([&] { binding->get_field(2, {liquid.data(), false, cell_count, true}); }),
              testing::HasSubstr(on_gpu ? "not in the memory of" : "on the CPU"));
}

}  // namespace
}  // namespace gnnengine::test
