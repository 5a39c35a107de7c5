// Parses OpenFOAM's dictionary files. It expands #include, #includeEtc, #remove and $macros, and executes no code.
#pragma once

#include "io/openfoam/dictionary.hpp"

namespace gnnengine::openfoam {

/// Reads the FoamFile dictionary at the start of `lexer`, and applies its format. Throws if there is none.
Dictionary read_header(Lexer& lexer);

/// Reads entries up to and including `terminator`. Errors do not name the file.
Dictionary read_entries(Lexer& lexer, char terminator);

/// Reads a file of the case in `case_directory`, with its header. Errors name the file and the line.
Dictionary read_dictionary(const std::filesystem::path& file, const std::filesystem::path& case_directory);

/// Returns whether a patch of `type` requires the boundary condition of the same name.
bool is_constraint_type(std::string_view type);

}  // namespace gnnengine::openfoam
