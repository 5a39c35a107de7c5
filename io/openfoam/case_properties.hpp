#pragma once

#include <filesystem>

#include "core/mesh/frame.hpp"

namespace gnnengine::openfoam {

/// Returns the numbers in the case's constant/g, fvOptions and constant/*Properties, under names such as
/// "transportProperties.water.nu" and "g.value[1]". Errors name the file.
Design read_case_properties(const std::filesystem::path& case_directory);

/// Returns whether the time scheme in system/fvSchemes makes the time directories iterations towards a steady state.
bool is_steady_case(const std::filesystem::path& case_directory);

}  // namespace gnnengine::openfoam
