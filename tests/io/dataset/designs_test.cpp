#include "io/dataset/designs.hpp"
#include "core/base/random.hpp"
#include "tests/support/support.hpp"

namespace gnnengine::test {
namespace {

using testing::HasSubstr;

TEST(Designs, ParseSpreadsheetCsvExport) {
  const TemporaryDirectory directory;
  const auto designs = read_designs(
      directory.write("d.csv",
                      "\xef\xbb\xbfName, note ,W,,\r\n\"a, b\",\"two\nlines\", +1.5e0 ,,\r\n,,,,\r\n007,,.5,,"),
      {"w"});
  ASSERT_EQ(designs.size(), 2);
  EXPECT_EQ(designs[0].name, "a, b");
  EXPECT_EQ(designs[0].values, (Design{{"w", 1.5}}));
  EXPECT_EQ(designs[1].name, "007");
  EXPECT_EQ(designs[1].values, (Design{{"w", 0.5}}));
}

TEST(Designs, AcceptSemicolonAndTabDelimiters) {
  const TemporaryDirectory directory;
  for (const char* text : {"name;w\na,b;1.5\n", "name\tnote\tw\na,b\t\t1.5\n"}) {
    const NamedDesign design = read_designs(directory.write("d.csv", text), {"w"}).at(0);
    EXPECT_EQ(design.name, "a,b");
    EXPECT_EQ(design.values, (Design{{"w", 1.5}}));
  }
}

TEST(Designs, PreserveQuotedNamesAndHandleRandomInput) {
  const TemporaryDirectory directory;
  constexpr std::string_view kAlphabet = "a\",;'1 \t\r\n";
  for (uint64_t trial = 0; trial < 300; ++trial) {
    std::string name = "n";
    std::string quoted = "\"n";
    std::string random_text = "name,w\n";
    for (uint64_t index = 0; index < 8; ++index) {
      name += kAlphabet[derive_key(trial, index) % 6];
      quoted.append(name.back() == '"' ? 2 : 1, name.back());
      random_text += kAlphabet[derive_key(~trial, index) % kAlphabet.size()];
    }
    const std::string text = fmt::format("w{0}name\r\n2{0}{1}\"\r\n", ",;\t"[trial % 3], quoted);
    EXPECT_EQ(read_designs(directory.write("d.csv", text), {"w"}).at(0).name, name);
    EXPECT_THAT(capture_error_message([&] { read_designs(directory.write("d.csv", random_text), {"w"}); }),
                testing::AnyOf("", HasSubstr("d.csv: ")));
  }
}

TEST(Designs, RejectAmbiguousOrUnsafeInput) {
  const TemporaryDirectory directory;
  const auto capture_read_error = [&](std::string_view text) {
    return capture_error_message([&] { read_designs(directory.write("d.csv", text), {"w"}); });
  };
  EXPECT_THAT(capture_read_error("My designs,\nname,width\n"),
              HasSubstr("d.csv: no column is named w; the header has: name | width"));
  EXPECT_THAT(capture_read_error("name,w\n\"a,1\nb,2\n"), HasSubstr("row 2 has a misplaced quote"));
  EXPECT_THAT(capture_read_error("name,w\na,1,5\n"),
              HasSubstr("row 2: the row has 3 cells, but the header has 2 columns"));
  EXPECT_THAT(capture_read_error("name;w\na;1.000,5\n"), HasSubstr("row 2: w is '1.000,5', which is not a number"));
  EXPECT_THAT(capture_read_error("name,w\na,nan\n"), HasSubstr("not a number"));
  EXPECT_THAT(capture_read_error("name,w,w\na,1,2\n"), HasSubstr("2 columns are named w"));
  EXPECT_THAT(capture_read_error("name,w\na,1\na,2\n"), HasSubstr("used twice"));
  EXPECT_THAT(capture_read_error("name,w\n../a,1\n"), HasSubstr("is not a valid directory name"));
  EXPECT_THAT(capture_read_error("name,w\n"), HasSubstr("no designs"));
}

TEST(Designs, AreNamedAfterFileOrDirectory) {
  const TemporaryDirectory directory;
  EXPECT_EQ(read_design(directory.write("wide/design.toml", "[nozzle]\nw = 1")).name, "wide");
  const NamedDesign design = read_design(directory.write("narrow.toml", "\xef\xbb\xbfw = 0.5\r\n"));
  EXPECT_EQ(design.name, "narrow");
  EXPECT_EQ(design.values, (Design{{"w", 0.5}}));
}

}  // namespace
}  // namespace gnnengine::test
