// A finite-volume advection-diffusion solver for heat in a vortex. A surrogate computes the middle steps of a run.
//   heat write DIRECTORY    writes training runs
//   heat couple MODEL       compares the coupled run with a solver-only run
#include <cmath>
#include <cstdio>
#include <filesystem>
#include <fstream>
#include <gnnengine/gnnengine.hpp>

namespace {

constexpr int kCellsPerAxis = 16;
constexpr double kCellSize = 1.0 / kCellsPerAxis;
constexpr double kFrameInterval = 0.1;
constexpr double kPi = 3.141592653589793;
using Field = std::vector<double>;

double get_centre_x(int cell) { return (std::div(cell, kCellsPerAxis).rem + 0.5) * kCellSize; }
double get_centre_y(int cell) { return (std::div(cell, kCellsPerAxis).quot + 0.5) * kCellSize; }

Field make_hot_spot(int seed) {
  Field temperature(kCellsPerAxis * kCellsPerAxis);
  for (int cell = 0; cell < kCellsPerAxis * kCellsPerAxis; ++cell) {
    const double distance = std::hypot(get_centre_x(cell) - 0.5 - 0.25 * std::sin(2.4 * seed),
                                       get_centre_y(cell) - 0.5 - 0.25 * std::cos(1.7 * seed));
    temperature[cell] = std::exp(-30 * distance * distance);
  }
  return temperature;
}

/// Advances `temperature` by kFrameInterval, with upwind advection and diffusion in a closed box.
void advance_frame(Field& temperature) {
  constexpr int kSubstepCount = 50;
  constexpr double kDiffusivity = 0.005;
  for (int step = 0; step < kSubstepCount; ++step) {
    const Field previous = temperature;
    for (int cell = 0; cell < kCellsPerAxis * kCellsPerAxis; ++cell) {
      for (const int neighbour : {cell + 1, cell + kCellsPerAxis}) {
        if (neighbour >= kCellsPerAxis * kCellsPerAxis || get_centre_x(neighbour) < get_centre_x(cell)) continue;
        const double x = kPi * (get_centre_x(cell) + get_centre_x(neighbour)) / 2;
        const double y = kPi * (get_centre_y(cell) + get_centre_y(neighbour)) / 2;
        const double velocity = neighbour == cell + 1 ? std::sin(x) * std::cos(y) : -std::cos(x) * std::sin(y);
        const double flux = velocity * previous[velocity > 0 ? cell : neighbour] +
                            kDiffusivity * (previous[cell] - previous[neighbour]) / kCellSize;
        temperature[cell] -= flux * kFrameInterval / kSubstepCount / kCellSize;
        temperature[neighbour] += flux * kFrameInterval / kSubstepCount / kCellSize;
      }
    }
  }
}

void write_runs(const std::filesystem::path& output_directory) {
  for (int seed = 1; seed <= 12; ++seed) {
    const std::filesystem::path run_directory = output_directory / std::to_string(seed);
    std::filesystem::create_directories(run_directory);
    Field temperature = make_hot_spot(seed);
    for (int frame = 0; frame <= 10; ++frame, advance_frame(temperature)) {
      std::ofstream file(run_directory / ("heat-" + std::to_string(frame * kFrameInterval) + ".vtk"));
      file << "# vtk DataFile Version 2.0\nheat\nASCII\nDATASET STRUCTURED_POINTS\nDIMENSIONS " << kCellsPerAxis + 1
           << ' ' << kCellsPerAxis + 1 << " 1\nORIGIN 0 0 0\nSPACING " << kCellSize << ' ' << kCellSize
           << " 1\nCELL_DATA " << temperature.size() << "\nSCALARS T double\nLOOKUP_TABLE default\n";
      for (const double value : temperature) file << value << '\n';
    }
  }
}

double compute_l2_distance(const Field& a, const Field& b) {
  double sum_of_squares = 0;
  for (size_t cell = 0; cell < a.size(); ++cell) sum_of_squares += (a[cell] - b[cell]) * (a[cell] - b[cell]);
  return std::sqrt(sum_of_squares) * kCellSize;
}

void run_coupled(const char* model_path) {
  std::vector<double> centres;
  for (int cell = 0; cell < kCellsPerAxis * kCellsPerAxis; ++cell)
    centres.insert(centres.end(), {get_centre_x(cell), get_centre_y(cell)});
  const std::vector<double> sizes(kCellsPerAxis * kCellsPerAxis, kCellSize);
  gnnengine::Stepper surrogate{gnnengine::Model(model_path)};
  surrogate.bind_cells(sizes.size(), centres.data(), sizes.data());

  Field temperature = make_hot_spot(0);
  advance_frame(temperature);
  Field reference = temperature;
  Field skipped = temperature;
  surrogate.set_field("T", temperature);
  surrogate.step(6);
  surrogate.get_field("T", temperature);
  advance_frame(temperature);

  for (int frame = 0; frame < 7; ++frame) advance_frame(reference);
  advance_frame(skipped);
  std::printf("error with the surrogate %.5f\nerror with nothing in its place %.5f\n",
              compute_l2_distance(temperature, reference), compute_l2_distance(skipped, reference));
}

}  // namespace

int main(int argc, char** argv) try {
  const std::string mode = argc == 3 ? argv[1] : "";
  if (mode != "write" && mode != "couple") throw std::runtime_error("usage: heat write DIRECTORY | heat couple MODEL");
  mode == "write" ? write_runs(argv[2]) : run_coupled(argv[2]);
} catch (const std::exception& error) {
  std::fprintf(stderr, "%s\n", error.what());
  return 1;
}
