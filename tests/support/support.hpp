#pragma once

#include <gmock/gmock.h>

#include <filesystem>
#include <string>

#include "bench/verify/checks.hpp"
#include "model/data/model_factory.hpp"
#include "model/data/normalisation.hpp"
#include "model/data/trajectory_loading.hpp"

namespace gnnengine::test {

/// Resolves a path against the source directory. The environment variable GNNENGINE_SOURCE_DIR overrides it.
std::filesystem::path get_source_path(const std::string& relative_path);
/// Returns the path of a solver run in .vtk format. `name` is, for example, "train/train-39".
std::filesystem::path get_example_run_path(const std::string& name);
/// Returns the default config with `overrides` and the nozzle example's shape family.
Config load_nozzle_config(const std::vector<std::string>& overrides = {});

/// Returns the liquid volume flow rate of the inlet's Dirichlet values.
double get_liquid_inflow(const Model& model, const SimulationCase& simulation_case);

class TemporaryDirectory {
 public:
  TemporaryDirectory();
  TemporaryDirectory(const TemporaryDirectory&) = delete;
  TemporaryDirectory& operator=(const TemporaryDirectory&) = delete;
  ~TemporaryDirectory();

  const std::filesystem::path& path() const { return path_; }
  std::filesystem::path operator/(const std::string& name) const { return path_ / name; }
  std::filesystem::path write(const std::string& name, std::string_view contents) const;

 private:
  std::filesystem::path path_;
};

std::string read_file_contents(const std::filesystem::path& file);

/// Returns the message of the Error that `function` throws, or an empty string.
std::string capture_error_message(const std::function<void()>& function);

void expect_all_pass(const std::vector<verify::CheckResult>& check_results);

/// A small model with uninitialised weights, and two solver runs on a coarse mesh.
struct CoarseProblem {
  explicit CoarseProblem(const std::vector<std::string>& overrides = {}, const MemoryBudget& budget = {});

  Model model;
  TrajectoryCache trajectories;
};

/// Returns CoarseProblem settings that enable every optional model part, followed by `overrides`.
std::vector<std::string> enable_all_parts(std::vector<std::string> overrides = {});

/// Like enable_all_parts, for a stochastic model with model.transport_liquid.
std::vector<std::string> enable_stochastic_parts();

Domain make_unit_domain(int dimensions);

/// Writes a travelling pressure wave with constant velocity on a uniform grid, one run per entry of `run_times`.
void write_wave_data_set(const std::filesystem::path& file, int dimensions,
                         const std::vector<std::vector<double>>& run_times);

/// Triangulates the unit square with `side_point_count` jittered points per axis, graded towards the origin.
Elements make_graded_triangles(int side_point_count, uint64_t key);

/// Returns the leaves of a randomly refined tree that covers the root cell.
Cells make_random_tree(const Domain& domain, int max_level, uint64_t key);

}  // namespace gnnengine::test
