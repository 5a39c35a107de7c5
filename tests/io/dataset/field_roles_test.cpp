#include "io/dataset/field_roles.hpp"

#include <gmock/gmock.h>

namespace gnnengine::test {
namespace {

/// Returns "name:role" for each field that gets a role.
std::string list_assigned_roles(std::vector<Field> fields, const ImportOptions& import_options = {}) {
  assign_file_roles(fields, 2, import_options);
  std::vector<std::string> roles;
  for (const Field& field : fields) {
    if (field.role != Role::none) roles.push_back(fmt::format("{}:{}", field.name, get_role_name(field.role)));
  }
  return fmt::format("{}", fmt::join(roles, " "));
}

Field make_scalar_field(const std::string& name, double value = 0.25, Role role = Role::none) {
  return {{name, role}, {value, value}};
}

TEST(FieldRoles, AreInferredOnlyIfTheValuesFit) {
  for (const char* name : {"p", "f", "cs", "marker", "alpha.water", "u"})
    EXPECT_EQ(list_assigned_roles({{{name, Role::none, 6}, std::vector<double>(12, 1)}}), "") << name;
  EXPECT_EQ(list_assigned_roles({make_scalar_field("u"), make_scalar_field("f", 7), make_scalar_field("marker")}), "");
  EXPECT_EQ(list_assigned_roles({make_scalar_field("f", -3), make_scalar_field("vof")}), "vof:volume_fraction");
  EXPECT_EQ(list_assigned_roles({{{"f"}, {0, 1, 7}}}), "f:volume_fraction");
}

TEST(FieldRoles, SelectOnePhaseFraction) {
  const Field oil = make_scalar_field("alpha.oil");
  EXPECT_EQ(list_assigned_roles({make_scalar_field("alpha.water.orig"), make_scalar_field("alpha.oil_0"),
                                 make_scalar_field("alpha.oilMean"), oil}),
            "alpha.oil:volume_fraction");
  EXPECT_EQ(list_assigned_roles({make_scalar_field("alpha.air", 0.75), oil}), "alpha.oil:volume_fraction");
  EXPECT_EQ(list_assigned_roles({oil, make_scalar_field("alpha.water", 0.75)}), "alpha.water:volume_fraction");
  EXPECT_EQ(list_assigned_roles({make_scalar_field("alpha.air"), oil}), "");
  EXPECT_EQ(list_assigned_roles({oil}, {.names = {"", "", "alpha.water"}, .names_are_hints = true}), "");
}

TEST(FieldRoles, PreferPRghUnlessAModelUsesP) {
  const std::vector fields{make_scalar_field("p", 1, Role::state), make_scalar_field("p_rgh", 1, Role::state)};
  EXPECT_EQ(list_assigned_roles(fields), "p:output p_rgh:pressure");
  const ImportOptions hints{.names = {"", "p"}, .names_are_hints = true};
  EXPECT_EQ(list_assigned_roles(fields, hints), "p:pressure p_rgh:state");
  EXPECT_EQ(list_assigned_roles({make_scalar_field("p_rgh")}, hints), "");
}

TEST(FieldRoles, PresetsApplyUnlessTheConfigListsStateFields) {
  const std::vector fields{make_scalar_field("p", 1, Role::state), make_scalar_field("T", 1, Role::state),
                           make_scalar_field("f", 0, Role::state)};
  EXPECT_EQ(list_assigned_roles(fields), "p:pressure T:state f:state");
  EXPECT_EQ(list_assigned_roles(fields, {.names = {"", "", "f"}, .other_names = {{{}, {"T"}}}}),
            "p:pressure T:output f:volume_fraction");
  EXPECT_EQ(list_assigned_roles(fields, {.other_names = {{{"t"}}}}), "p:pressure T:state");
  EXPECT_EQ(list_assigned_roles(fields, {.other_names = {{{"none"}}}}), "p:pressure");
}

}  // namespace
}  // namespace gnnengine::test
