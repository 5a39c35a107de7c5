#include <sstream>

#include "tests/support/support.hpp"

namespace gnnengine::test {
namespace {

using testing::HasSubstr;

std::string capture_config_error(std::string_view text, const std::vector<std::string>& overrides = {}) {
  const TemporaryDirectory directory;
  const std::string message = capture_error_message([&] { load_config(directory.write("c.toml", text), overrides); });
  return message.starts_with(directory.path().string()) ? message.substr(directory.path().string().size() + 1)
                                                        : message;
}

TEST(Config, SuggestsTheNearestKey) {
  EXPECT_EQ(capture_config_error("[model]\n\nwidht = 3"),
            "c.toml:3: unknown key model.widht; did you mean model.width?");
  EXPECT_THAT(capture_config_error("[trainig]\nrate = 0.1"), HasSubstr("did you mean training.rate?"));
  EXPECT_THAT(capture_config_error("[training]\nblocks = 3"), HasSubstr("did you mean model.blocks?"));
  EXPECT_THAT(capture_config_error("[geometry]\ndomian = 3"), HasSubstr("did you mean geometry.domain?"));
  EXPECT_THAT(capture_config_error("[geomtry]\ndomain = 3"), HasSubstr("did you mean geometry.domain?"));
  EXPECT_EQ(capture_config_error("#", {"batch=3"}), "--set batch=3: unknown key batch; did you mean training.batch?");
}

TEST(Config, InvalidValueErrorReportsFileAndCause) {
  EXPECT_EQ(capture_config_error("model.width = 0"), "c.toml:1: model.width must be from 2 to 1024, not 0");
  EXPECT_EQ(capture_config_error("model.width = 32.5"), "c.toml:1: model.width must be an integer");
  EXPECT_EQ(capture_config_error("model.width = 'wide'"), "c.toml:1: model.width must be a number");
  EXPECT_EQ(capture_config_error("training.rate = nan"), "c.toml:1: training.rate must be finite");
  EXPECT_EQ(capture_config_error("model.activation = 'gelu'"),
            "c.toml:1: model.activation is 'gelu', but must be one of: relu, silu");
  EXPECT_EQ(capture_config_error(""), "c.toml: the file is empty");
  EXPECT_THAT(capture_config_error("[model\n"), HasSubstr("c.toml:1: not valid TOML"));
  EXPECT_THAT(capture_config_error(std::string_view("\xff\xfe#\0", 4)), HasSubstr("c.toml: binary or UTF-16"));
  EXPECT_THAT(capture_config_error("#", {"model.width"}), HasSubstr("not of the form key=value"));
}

TEST(Config, ValidatesShapeFamily) {
  const std::string original = read_file_contents(get_source_path("docs/examples/nozzle/nozzle.toml"));
  const auto capture_edit_error = [&](std::string_view from, std::string_view to) {
    return capture_config_error(std::string(original).replace(original.find(from), from.size(), to));
  };
  EXPECT_THAT(capture_edit_error("0.08 * w", "0.08 * v"),
              testing::ContainsRegex("c.toml:[0-9]+: geometry.walls.0..points.3..1.: .*\"v\""));
  EXPECT_THAT(capture_edit_error("0.08 * w", "0,08 * w"), HasSubstr("use a point as the decimal separator"));
  EXPECT_THAT(capture_edit_error("0.08 * w", "w = 1"), HasSubstr("compare with"));
  EXPECT_THAT(capture_edit_error("0, 1, 1, 1, 1]", "1, 1, 1, 1]"), HasSubstr("knots must be a list of 8"));
  EXPECT_THAT(capture_edit_error("name = \"lower\"", "name = \"upper\""), HasSubstr("'upper' is already defined"));
  EXPECT_THAT(capture_edit_error("[0.5, 1.5]", "[1.5, 0.5]"), HasSubstr("[min, max] with min <= max"));
}

TEST(Config, RoundTripsThroughToml) {
  const Config config = load_nozzle_config({"model.activation=silu", "training.rate=3e-4", "fields.velocity=Vect-u.x",
                                            "training.steps=1e5", "model.coarse_widths=[8, 16]",
                                            "model.coarse_blocks=[0, 1]", "model.clock=true"});
  const Config reloaded = parse_config(to_toml(config));
  EXPECT_EQ(reloaded.network.activation, Activation::silu);
  EXPECT_EQ(reloaded.training.learning_rate.peak, 3e-4);
  EXPECT_EQ(reloaded.training.step_count, 100'000);
  EXPECT_EQ(reloaded.import_options.names[0], "Vect-u.x");
  EXPECT_EQ(reloaded.geometry.value_or(ShapeFamily{}).walls.at(1).points.at(3)[1], "-0.08 * w");
  EXPECT_EQ(to_toml(reloaded), to_toml(config));
}

TEST(Config, EveryKeyIsDocumented) {
  const std::string manual = read_file_contents(get_source_path("docs/reference/config.md"));
  std::istringstream lines(to_toml(Config{}));
  std::string heading;
  int key_count = 0;
  for (std::string line; std::getline(lines, line);) {
    if (line.starts_with('[')) heading = line.substr(1, line.size() - 2);
    if (line.find(" = ") == std::string::npos) continue;
    EXPECT_NE(manual.find(fmt::format("`{}.{}`", heading, line.substr(0, line.find(' ')))), std::string::npos) << line;
    ++key_count;
  }
  EXPECT_GT(key_count, 20);
}

TEST(ErrorContext, IsPrependedWithoutChangingExceptionType) {
  const auto throw_nested = [] {
    with_error_context("outer", [] { with_error_context("inner", [] { throw HostOutOfMemory("cause"); }); });
  };
  EXPECT_THAT(throw_nested, testing::ThrowsMessage<HostOutOfMemory>(testing::StrEq("outer: inner: cause")));
}

}  // namespace
}  // namespace gnnengine::test
