#include "io/openfoam/field_file.hpp"

#include "io/openfoam/dictionary_parser.hpp"

namespace gnnengine::openfoam {
namespace {

namespace fs = std::filesystem;

bool is_backup_name(std::string_view name) {
  constexpr std::array kSuffixes{".orig", ".org", ".bak", ".backup", ".old", ".save", ".template", ".m4", "~"};
  return name.starts_with('.') || name.starts_with('#') || name.find(' ') != std::string_view::npos ||
         std::ranges::any_of(kSuffixes, [&](const char* suffix) { return name.ends_with(suffix); });
}

/// Returns an empty dictionary if `file` is not an OpenFOAM file.
Dictionary read_optional_header(const fs::path& file) {
  constexpr size_t kMaxHeaderSize = 16384;
  Lexer lexer = with_error_context(file.string(), [&] { return Lexer::open_file(file, kMaxHeaderSize); });
  try {
    return read_header(lexer);
  } catch (const Error&) {
    return {};
  }
}

}  // namespace

std::map<std::string, std::string> list_volume_fields(const fs::path& time_directory) {
  static const std::map<std::string, std::string> kTypeByClass{{"volScalarField", "scalar"},
                                                               {"volVectorField", "vector"},
                                                               {"volSphericalTensorField", "sphericalTensor"},
                                                               {"volSymmTensorField", "symmTensor"},
                                                               {"volTensorField", "tensor"}};
  const auto has_file = [&](const std::string& name) { return !find_stored_file(time_directory / name).empty(); };
  std::map<std::string, std::string> fields;
  std::error_code error;
  for (const fs::path& path : fs::directory_iterator(time_directory, error)) {
    const std::string name = path.extension() == ".gz" ? path.stem() : path.filename();
    if (is_backup_name(name) || !has_file(name)) continue;
    const Dictionary header = read_optional_header(time_directory / name);
    const std::string object = header.get_word("object");
    const bool is_copy = name.starts_with(object + '.') && has_file(object);
    const bool is_old_time = name.ends_with("_0") && has_file(name.substr(0, name.size() - 2));
    const auto type = kTypeByClass.find(header.get_word("class"));
    if (type != kTypeByClass.end() && !is_copy && !is_old_time) fields.emplace(name, type->second);
  }
  require(!error, "{}: cannot be read ({})", time_directory.string(), error.message());
  return fields;
}

Dictionary get_patch_dictionary(const Dictionary& field, const MeshPatch& patch) {
  const Dictionary& boundary = field.get_entry("boundaryField").dictionary;
  if (const DictionaryEntry* entry = boundary.find_literal(patch.name)) return entry->dictionary;
  const auto group = std::find_if(boundary.entries.rbegin(), boundary.entries.rend(), [&](const auto& entry) {
    return entry.is_dictionary && std::ranges::count(patch.groups, entry.key) > 0;
  });
  if (group != boundary.entries.rend()) return group->dictionary;
  if (is_constraint_type(patch.type)) return {{{"type", {{Token::Kind::word, patch.type}}}}};
  const Dictionary* match = boundary.find_dictionary(patch.name);
  if (match == nullptr) throw Error("boundaryField has no entry for this patch");
  return *match;
}

}  // namespace gnnengine::openfoam
