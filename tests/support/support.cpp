#include "tests/support/support.hpp"

#include <cmath>
#include <cstdlib>
#include <fstream>
#include <sstream>

#include "core/base/random.hpp"
#include "io/dataset/data_set_writer.hpp"

namespace gnnengine::test {
namespace fs = std::filesystem;

fs::path get_source_path(const std::string& relative_path) {
  const char* override_directory = std::getenv("GNNENGINE_SOURCE_DIR");
  return fs::path(override_directory != nullptr ? override_directory : GNNENGINE_SOURCE_DIR) / relative_path;
}

fs::path get_example_run_path(const std::string& name) { return fs::path(GNNENGINE_RUNS_DIR) / name; }

Config load_nozzle_config(const std::vector<std::string>& overrides) {
  Config config = load_config({}, overrides);
  config.geometry = load_config(get_source_path("docs/examples/nozzle/nozzle.toml")).geometry;
  return config;
}

TemporaryDirectory::TemporaryDirectory() {
  std::string pattern = fs::temp_directory_path() / "gnnengine-test-XXXXXX";
  require(mkdtemp(pattern.data()) != nullptr, "cannot create the directory {}", pattern);
  path_ = pattern;
}

TemporaryDirectory::~TemporaryDirectory() {
  std::error_code ignored;
  fs::remove_all(path_, ignored);
}

fs::path TemporaryDirectory::write(const std::string& name, std::string_view contents) const {
  fs::create_directories((path_ / name).parent_path());
  std::ofstream(path_ / name, std::ios::binary) << contents;
  return path_ / name;
}

std::string read_file_contents(const fs::path& file) {
  std::ostringstream contents;
  contents << std::ifstream(file, std::ios::binary).rdbuf();
  return contents.str();
}

std::string capture_error_message(const std::function<void()>& function) {
  try {
    function();
  } catch (const Error& error) {
    return error.what();
  }
  return {};
}

void expect_all_pass(const std::vector<verify::CheckResult>& check_results) {
  EXPECT_FALSE(check_results.empty());
  for (const verify::CheckResult& result : check_results) EXPECT_TRUE(result.passes()) << result.to_string();
}

double get_liquid_inflow(const Model& model, const SimulationCase& simulation_case) {
  const size_t channel_count = count_channels(model.fields);
  const int fraction_channel = find_first_channel(model.fields, Role::volume_fraction);
  double inflow = 0;
  for (const InletFace& face : simulation_case.inlet_faces) {
    const float* dirichlet_values = &simulation_case.dirichlet_values[face.node * channel_count];
    inflow += face.area * dirichlet_values[face.axis] * dirichlet_values[fraction_channel];
  }
  return inflow;
}

CoarseProblem::CoarseProblem(const std::vector<std::string>& overrides, const MemoryBudget& budget) {
  std::vector<std::string> settings{"mesh.cells=60", "mesh.wall_level=6", "model.width=32", "model.blocks=2",
                                    "training.batch=2"};
  settings.insert(settings.end(), overrides.begin(), overrides.end());
  const DataSet data(get_source_path("tests/data/data-set-v1.h5"));
  model = create_model(load_nozzle_config(settings), data);
  trajectories = load_trajectories(model, data, budget);
  add_mirror_images(model, trajectories);
  fit_normalisation(model, trajectories);
}

std::vector<std::string> enable_all_parts(std::vector<std::string> overrides) {
  overrides.insert(overrides.begin(),
                   {"model.blocks=1", "model.block=axes", "model.coarse_widths=[32, 64]", "model.coarse_blocks=[0, 1]",
                    "model.wall_edges=true", "model.shape_embedding=true", "model.clock=true", "model.forget_gate=true",
                    "model.conserve_liquid=true", "model.interface_density=true", "training.optimiser=muon",
                    "training.unroll=2", "training.rollout_share=0.5", "training.rollouts=2", "training.mirror=y",
                    "training.area_weight=1", "training.total_interface_weight=0.1", "training.averaged_share=0.1"});
  return overrides;
}

std::vector<std::string> enable_stochastic_parts() {
  return enable_all_parts({"model.noise_inputs=3", "model.transport_liquid=true", "training.unroll=1"});
}

Domain make_unit_domain(int dimensions) { return {dimensions, {}, {1, 1, dimensions == 3 ? 1.0 : 0.0}, 1}; }

void write_wave_data_set(const std::filesystem::path& file, int dimensions,
                         const std::vector<std::vector<double>>& run_times) {
  DataSetWriter writer(file);
  Frame frame{{make_unit_domain(dimensions), {}}, 0, {}};
  frame.cells = refine(frame.domain, {Cell{}}, [&](Cell cell) { return cell.level < (dimensions == 3 ? 2 : 3); });
  for (const std::vector<double>& times : run_times) {
    for (const double time : times) {
      frame.time = time;
      frame.fields.assign(2, {});
      frame.fields[0] = {{"u", Role::velocity, dimensions}, std::vector<double>(frame.cells.size() * dimensions, 0.3F)};
      frame.fields[1] = {{"p", Role::pressure, 1}, {}};
      for (const Cell cell : frame.cells)
        frame.fields[1].values.push_back(static_cast<float>(std::sin(6 * frame.domain.centre(cell)[0] - time)));
      writer.add(frame);
    }
    writer.end_run({fmt::format("run{}", &times - run_times.data())});
  }
}

Elements make_graded_triangles(int side_point_count, uint64_t key) {
  Elements mesh;
  for (int point = 0; point < side_point_count * side_point_count; ++point) {
    Point& position = mesh.points.emplace_back();
    for (int axis = 0; axis < 2; ++axis) {
      const int grid_index = axis == 0 ? point % side_point_count : point / side_point_count;
      const double jitter =
          grid_index % (side_point_count - 1) == 0 ? 0 : 0.4 * sample_uniform(derive_key(key, 2 * point + axis)) - 0.2;
      const double uniform_position = (grid_index + jitter) / (side_point_count - 1);
      position[axis] = uniform_position * (0.3 + 0.7 * uniform_position);
    }
    if (point < side_point_count || point % side_point_count == 0) continue;
    mesh.corners.add(std::array{point, point - 1, point - side_point_count});
    mesh.corners.add(std::array{point - side_point_count - 1, point - 1, point - side_point_count});
  }
  return mesh;
}

Cells make_random_tree(const Domain& domain, int max_level, uint64_t key) {
  return refine(domain, {Cell{}}, [&](Cell cell) {
    return cell.level < 2 || (cell.level < max_level && sample_uniform(derive_key(key, cell.key + cell.level)) < 0.45F);
  });
}

}  // namespace gnnengine::test
