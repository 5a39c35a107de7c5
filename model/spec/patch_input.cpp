#include "model/spec/patch_input.hpp"

#include <algorithm>

namespace gnnengine {

namespace {

constexpr std::array<std::string_view, 4> kPatchInputPrefixes{"boundary", "gradient", "inflow", "patch"};

}  // namespace

std::optional<PatchInput> PatchInput::parse(const FieldSpec& spec) {
  const size_t first_slash = spec.name.find('/');
  const size_t last_slash = spec.name.rfind('/');
  const auto prefix = std::ranges::find(kPatchInputPrefixes, spec.name.substr(0, first_slash));
  if (spec.role != Role::input || first_slash == std::string::npos || prefix == kPatchInputPrefixes.end())
    return std::nullopt;
  return PatchInput{static_cast<Kind>(prefix - kPatchInputPrefixes.begin()), spec.name.substr(last_slash + 1),
                    last_slash > first_slash ? spec.name.substr(first_slash + 1, last_slash - first_slash - 1) : ""};
}

FieldSpec PatchInput::make_spec(int component_count) const {
  return {fmt::format("{}/{}{}", kPatchInputPrefixes[static_cast<size_t>(kind)], kind == Kind::mean ? patch + "/" : "",
                      field),
          Role::input, component_count};
}

}  // namespace gnnengine
