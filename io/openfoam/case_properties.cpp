#include "io/openfoam/case_properties.hpp"

#include <algorithm>
#include <cmath>
#include <set>

#include "io/dataset/field_roles.hpp"
#include "io/openfoam/dictionary_parser.hpp"

namespace gnnengine::openfoam {

namespace {

/// Returns the number, vector or tensor of `entry`, which may follow a name and dimensions; otherwise nothing.
std::vector<double> find_property_values(const DictionaryEntry& entry) {
  constexpr size_t kMaxComponentCount = 9;
  std::vector<double> values;
  for (const Token& token : entry.tokens) {
    if (token.kind == Token::Kind::number && std::isfinite(token.number)) {
      values.push_back(token.number);
    } else if (token.has_prefix('#') || token.has_prefix('$') ||
               (token.kind != Token::Kind::punctuation && !values.empty())) {
      return {};
    }
  }
  return values.size() <= kMaxComponentCount ? values : std::vector<double>();
}

void add_properties(const Dictionary& dictionary, const std::string& prefix, Design& properties) {
  for (const DictionaryEntry& entry : dictionary.entries) {
    if (entry.key == "FoamFile") continue;
    const std::string name = sanitise_name(prefix + "." + entry.key);
    add_properties(entry.dictionary, name, properties);
    const std::vector<double> values = find_property_values(entry);
    for (size_t index = 0; index < values.size(); ++index)
      properties[values.size() > 1 ? fmt::format("{}[{}]", name, index) : name] = values[index];
  }
}

}  // namespace

Design read_case_properties(const std::filesystem::path& case_directory) {
  std::set<std::filesystem::path> files{case_directory / "system/fvOptions"};
  std::error_code error;
  for (const auto& entry : std::filesystem::directory_iterator(case_directory / "constant", error)) {
    std::filesystem::path file = entry.path();
    if (file.extension() == ".gz") file.replace_extension();
    const std::string name = file.filename();
    if (name == "g" || name == "fvOptions" || (name.ends_with("Properties") && !name.starts_with('.')))
      files.insert(file);
  }
  Design properties;
  for (const std::filesystem::path& file : files) {
    if (!find_stored_file(file).empty())
      add_properties(read_dictionary(file, case_directory), file.filename(), properties);
  }
  return properties;
}

bool is_steady_case(const std::filesystem::path& case_directory) {
  const std::filesystem::path file = case_directory / "system/fvSchemes";
  if (find_stored_file(file).empty()) return false;
  const Dictionary schemes = read_dictionary(file, case_directory);
  const Dictionary* time_schemes = schemes.find_dictionary("ddtSchemes");
  const DictionaryEntry* scheme = time_schemes != nullptr ? time_schemes->find_literal("default") : nullptr;
  return scheme != nullptr && std::ranges::any_of(scheme->tokens, [](const Token& token) {
           return token.text == "steadyState" || token.text == "localEuler";
         });
}

}  // namespace gnnengine::openfoam
