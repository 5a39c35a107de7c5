#include "core/base/random.hpp"
#include "core/cpu/cpu_backend.hpp"
#include "model/evaluation/validation.hpp"
#include "tests/support/support.hpp"

namespace gnnengine::test {
namespace {

using testing::HasSubstr;

// These files test backward compatibility with released formats. Never regenerate them.
TEST(ReleasedFormats, Version1LoadsAndReproducesPredictions) {
  const DataSet data(get_source_path("tests/data/data-set-v1.h5"));
  const Model model = load_model(get_source_path("tests/data/model-v1.h5"));
  const TrajectoryCache trajectories = load_trajectories(model, data);
  EXPECT_EQ(trajectories.samples.size(), 6);
  CpuBackend cpu(1);
  const std::vector<OneStepError> errors = compute_one_step_errors(cpu, model, trajectories);
  EXPECT_NEAR(errors.at(0).model / 1.139e-02, 1, 1e-3);
  EXPECT_NEAR(errors.at(0).no_change / 4.968e-02, 1, 1e-3);
  EXPECT_NEAR(errors.at(2).model / 6.592e-03, 1, 1e-3);
}

TEST(ReleasedFormats, Version2ModelWithAllPartsReproducesPredictions) {
  const Model model = load_model(get_source_path("tests/data/model-v2.h5"));
  CpuBackend cpu(1);
  const RolloutErrors errors = compute_rollout_errors(
      cpu, model, load_trajectories(model, DataSet(get_source_path("tests/data/data-set-v1.h5"))));
  EXPECT_NEAR(errors.fields.at(0) / 2.709e-03, 1, 1e-3);
  EXPECT_NEAR(errors.fields.at(2) / 1.750e-03, 1, 1e-3);
  EXPECT_NEAR(errors.fields.at(3) / 2.610e+00, 1, 1e-3);
}

TEST(ModelFiles, RoundTrip) {
  const TemporaryDirectory directory;
  const Model model = load_model(get_source_path("tests/data/model-v2.h5"));
  save_model(model, directory / "m.h5");
  const Model reloaded = load_model(directory / "m.h5");
  EXPECT_TRUE(reloaded.weights == model.weights && reloaded.normalisation == model.normalisation &&
              reloaded.fields == model.fields && reloaded.wall_encoding == model.wall_encoding);
  EXPECT_EQ(reloaded.mesh_template.base, model.mesh_template.base);
  EXPECT_EQ(to_toml(reloaded.config), to_toml(model.config));
}

TEST(ModelFiles, CorruptionIsDetectedOrHasNoEffect) {
  const TemporaryDirectory directory;
  const Model original = load_model(get_source_path("tests/data/model-v1.h5"));
  const std::string bytes = read_file_contents(get_source_path("tests/data/model-v1.h5"));
  int rejected_count = 0;
  for (uint64_t trial = 0; trial < 600; ++trial) {
    std::string corrupt = bytes;
    const size_t byte_offset = derive_key(2, trial) % bytes.size();
    corrupt[byte_offset] ^= 0x10;
    if (trial % 5 == 0) corrupt.resize(byte_offset);
    const std::string message = capture_error_message([&] {
      const Model model = load_model(directory.write(fmt::format("m{}.h5", trial), corrupt));
      EXPECT_TRUE(model.weights == original.weights && model.normalisation == original.normalisation &&
                  model.mesh_template.base == original.mesh_template.base &&
                  to_toml(model.config) == to_toml(original.config))
          << byte_offset;
    });
    rejected_count += message.starts_with(directory.path().string()) ? 1 : 0;
  }
  EXPECT_GT(rejected_count, 400);
}

TEST(ModelFiles, WrongFormatAndNewerVersionAreReported) {
  const TemporaryDirectory directory;
  hdf5::write_format_header(hdf5::Object::create(directory / "m.h5"), "gnnengine model", 99);
  EXPECT_THAT(capture_error_message([&] { load_model(directory / "m.h5"); }),
              HasSubstr("m.h5: format version 99 needs a newer gnnengine"));
  EXPECT_THAT(capture_error_message([&] { DataSet(directory / "m.h5"); }),
              HasSubstr("expected a gnnengine data set, got a gnnengine model"));
}

}  // namespace
}  // namespace gnnengine::test
