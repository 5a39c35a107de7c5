#include "model/data/trajectory_cache.hpp"

#include "io/util/archive.hpp"

namespace gnnengine {

void serialize(auto& archive, SimulationCase& simulation_case) {
  ModelMesh& mesh = simulation_case.mesh;
  archive(static_cast<Mesh&>(mesh), mesh.fluid, mesh.markers, mesh.graph, simulation_case.dirichlet_values,
          simulation_case.prescribed, simulation_case.initial, simulation_case.start_time, simulation_case.inlet_faces,
          simulation_case.run_values, simulation_case.periodicity, simulation_case.mesh.patches,
          simulation_case.patch_features.cols, simulation_case.patch_features.values);
}

namespace {

/// Includes the graph tables that training derives from the case, which are about twice its size.
size_t estimate_case_bytes(const SimulationCase& simulation_case) {
  size_t bytes = 0;
  save_values([&](const void* /*data*/, size_t byte_count) { bytes += byte_count; }, simulation_case);
  return 3 * bytes;
}

}  // namespace

void TrajectoryCache::add_run(std::string name, std::vector<double> times, SimulationCase simulation_case,
                              size_t remaining_run_count, const std::function<std::vector<float>(size_t)>& get_state) {
  Trajectory run{std::move(name), std::move(times), simulation_case.initial.size()};
  const auto try_allocate = [&](size_t bytes, size_t reserved_bytes) {
    const bool fits = bytes + reserved_bytes <= budget_.bytes;
    if (fits) budget_.bytes -= bytes;
    return fits;
  };
  const size_t case_bytes = estimate_case_bytes(simulation_case);
  if (try_allocate(case_bytes, 0)) {
    run.simulation_case = std::make_shared<const SimulationCase>(std::move(simulation_case));
  } else {
    run.case_offset = streamed_bytes();
    save_values(budget_.scratch->make_appender(), simulation_case);
  }
  const size_t float_count = run.state_size * run.times.size();
  const bool is_resident = try_allocate(float_count * sizeof(float), remaining_run_count * case_bytes);
  if (is_resident) run.states.reserve(float_count);
  run.states_offset = streamed_bytes();
  for (size_t frame = 0; frame < run.times.size(); ++frame) {
    const std::vector<float> state = get_state(frame);
    if (is_resident) run.states.insert(run.states.end(), state.begin(), state.end());
    if (!is_resident) budget_.scratch->append(state.data(), state.size() * sizeof(float));
  }
  runs.push_back(std::move(run));
}

void TrajectoryCache::flush_for_reading() {
  if (budget_.scratch) budget_.scratch->flush_for_reading();
}

std::shared_ptr<const SimulationCase> TrajectoryCache::get_case(size_t run_index) const {
  if (runs[run_index].simulation_case) return runs[run_index].simulation_case;
  const auto loaded = std::make_shared<SimulationCase>();
  load_values(budget_.scratch->make_reader(runs[run_index].case_offset), *loaded);
  return loaded;
}

std::vector<float> TrajectoryCache::read_states(size_t run_index, size_t first_frame, size_t frame_count) const {
  const Trajectory& run = runs[run_index];
  if (!run.states.empty()) {
    const auto requested = std::span(run.states).subspan(first_frame * run.state_size, frame_count * run.state_size);
    return {requested.begin(), requested.end()};
  }
  std::vector<float> values(frame_count * run.state_size);
  budget_.scratch->read(run.states_offset + first_frame * run.state_size * sizeof(float), values.data(),
                        values.size() * sizeof(float));
  return values;
}

}  // namespace gnnengine
