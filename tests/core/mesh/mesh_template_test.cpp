#include <cmath>
#include <set>

#include "core/mesh/remap.hpp"
#include "model/data/state_packing.hpp"
#include "model/geometry/parametric_geometry.hpp"
#include "tests/support/mesh_support.hpp"
#include "tests/support/support.hpp"
#include "tests/support/vtk_support.hpp"

namespace gnnengine::test {
namespace {

/// Each of two fields is a checkerboard of level 5 in one cell of level 2, and zero elsewhere.
class CheckerboardMeshTemplate : public testing::Test {
 protected:
  void SetUp() override {
    Frame frame{{domain, refine(domain, {Cell{}}, [](Cell cell) { return cell.level < 5; })}, 0, {}};
    for (size_t field_index = 0; field_index < fields.size(); ++field_index) {
      frame.fields.push_back({fields[field_index], {}});
      for (const Cell cell : frame.cells) {
        const int parity = (domain.index(cell)[0] + domain.index(cell)[1]) % 2;
        // The builder must normalise the fields, so their amplitudes differ by more than their weights.
        const double amplitude = field_index == 0 ? 1e3 : 1;
        frame.fields.back().values.push_back(is_in_patch(cell, field_index) ? amplitude * parity : 0);
      }
    }
    builder.add(frame, pack_state(frame, fields));
  }

  bool is_in_patch(Cell cell, size_t field_index) const {
    const Cell patch = field_index == 0 ? domain.cell(2, {0, 2}) : domain.cell(2, {3, 1});
    return cell.key >= patch.key && cell.key < domain.end_key(patch);
  }

  Domain domain = make_unit_domain(2);
  std::vector<FieldSpec> fields{{"a", Role::state, 1}, {"b", Role::state, 1}};
  MeshTemplateBuilder builder{domain, fields};
};

TEST_F(CheckerboardMeshTemplate, RefinesWhereHighestWeightedFieldVaries) {
  for (const size_t field_index : {0, 1}) {
    std::array weights{1.0, 1.0};
    weights[field_index] = 100;
    // Exactly the budget for one patch: 64 cells in it, and 3 cells each of levels 1 and 2.
    const Cells cells = builder.fit({.cells = 70}, weights).base;
    EXPECT_EQ(std::ranges::count(cells, 5, &Cell::level), 64);
    for (const Cell cell : cells) ASSERT_EQ(cell.level == 5, is_in_patch(cell, field_index));
  }
}

TEST_F(CheckerboardMeshTemplate, StopsRefiningAtFinestLevel) {
  const MeshSettings settings = load_config({}, {"mesh.cells=2000", "mesh.finest_level=3"}).mesh;
  EXPECT_EQ(builder.fit(settings, std::array{1.0, 1.0}).base,
            refine(domain, {Cell{}}, [](Cell cell) { return cell.level < 3; }));
}

class RealRun : public testing::Test {
 protected:
  void SetUp() override {
    model.config = load_nozzle_config();
    model.fields = frames[0].get_state_fields();
    MeshTemplateBuilder builder(frames[0].domain, model.fields);
    for (const Frame& frame : frames) builder.add(frame, pack_state(frame, model.fields));
    model.mesh_template = builder.fit({.cells = 2000}, std::array{1.0, 1.0, 1.0});
  }

  vtk::RunSource run = vtk::find_runs(get_example_run_path("train/train-39")).front();
  std::vector<Frame> frames = read_run_frames(run.path);
  Model model;
};

TEST_F(RealRun, RemapToModelMeshConservesLiquidVolume) {
  const ModelMesh mesh = make_case_from_frame(model, frames[0], {}).mesh;
  const Cells all_cells = refine_template(
      model.mesh_template,
      ParametricGeometry(model.config.geometry.value_or(ShapeFamily{}), run.load_design().values, mesh.domain));
  for (const Frame& frame : frames) {
    const std::vector<float> fluid = frame.compute_fluid_fractions();
    const std::vector<float> liquid = pack_state(frame, std::array{FieldSpec(*frame.find(Role::volume_fraction))});
    for (const Cells& cells : {mesh.cells, all_cells}) {
      const RemappedField remapped = remap(frame.domain, frame.cells, fluid, liquid, cells);
      EXPECT_NEAR(integrate_field(frame.domain, cells, remapped.fluid, remapped.values) /
                      integrate_field(frame.domain, frame.cells, fluid, liquid),
                  1, 1e-6)
          << frame.time;
    }
  }
}

TEST_F(RealRun, CaseFromDesignMatchesSolverWallsAndInitialState) {
  const SimulationCase design_case = make_case_from_design(model, run.load_design().values);
  const ModelMesh& mesh = design_case.mesh;
  const std::vector<float> solver_fluid = FrameGeometry(frames[0]).compute_fluid_fractions(mesh.cells);
  const std::vector<float> ones(mesh.cells.size(), 1);
  EXPECT_NEAR(integrate_field(mesh.domain, mesh.cells, mesh.fluid, ones) /
                  integrate_field(mesh.domain, frames[0].cells, frames[0].compute_fluid_fractions(),
                                  std::vector<float>(frames[0].cells.size(), 1)),
              1, 1e-4);
  const std::vector<float> target = remap_frame_state(model, mesh, frames[0]);
  double error_sum = 0;
  double magnitude_sum = 0;
  for (size_t index = 0; index < target.size(); ++index) {
    const size_t cell = index / 4;
    const double weight = mesh.domain.volume(mesh.cells[cell]) * solver_fluid[cell];
    error_sum += weight * std::abs(design_case.initial[index] - target[index]);
    magnitude_sum += weight * std::abs(target[index]);
    if (mesh.domain.centre(mesh.cells[cell])[0] < 0.65) {
      EXPECT_NEAR(mesh.fluid[cell], solver_fluid[cell], 0.01);
    }
  }
  EXPECT_LT(error_sum / magnitude_sum, 0.01);
  EXPECT_THAT(std::set(mesh.markers.begin(), mesh.markers.end()),
              testing::ElementsAre(Marker::fluid, Marker::wall, Marker::inlet, Marker::outlet, Marker::far_field));
}

TEST_F(RealRun, MeshIsIndependentOfInitialFrame) {
  const Design design = run.load_design().values;
  const Cells cells = make_case_from_design(model, design).mesh.cells;
  EXPECT_THAT(cells.size(), testing::AllOf(testing::Gt(1500), testing::Lt(2800)));
  EXPECT_NE(frames[0].cells, frames[20].cells);
  EXPECT_EQ(make_case_from_frame(model, frames[20], design).mesh.cells, cells);
}

}  // namespace
}  // namespace gnnengine::test
