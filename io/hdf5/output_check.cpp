#include "io/hdf5/output_check.hpp"

#include <sys/stat.h>

#include <map>
#include <variant>

#include "core/base/error.hpp"
#include "io/hdf5/hdf5.hpp"
#include "io/util/files.hpp"

namespace gnnengine {
namespace {

namespace fs = std::filesystem;

/// The device and inode of an existing file, or the resolved path of a missing one.
using FileIdentity = std::variant<std::pair<dev_t, ino_t>, fs::path>;
using OutputsByIdentity = std::map<FileIdentity, fs::path>;

/// Returns an absolute path without a trailing separator. Symbolic links are resolved if the path is accessible.
fs::path resolve_path(const fs::path& path) {
  std::error_code error;
  fs::path resolved = fs::weakly_canonical(fs::absolute(path), error);
  if (error) resolved = fs::absolute(path).lexically_normal();
  return resolved.has_filename() ? resolved : resolved.parent_path();
}

FileIdentity get_file_identity(const fs::path& resolved_path) {
  struct stat status{};
  if (stat(resolved_path.c_str(), &status) != 0) return resolved_path;
  return std::pair(status.st_dev, status.st_ino);
}

/// Returns the output that is `resolved_path` or one of its parents, or null.
const fs::path* find_enclosing_output(const OutputsByIdentity& outputs, fs::path resolved_path) {
  for (; resolved_path.has_filename(); resolved_path = resolved_path.parent_path()) {
    if (const auto found = outputs.find(get_file_identity(resolved_path)); found != outputs.end())
      return &found->second;
  }
  return nullptr;
}

/// Commands also read the VTK files that their inputs list, such as the pieces of a .pvtu.
bool is_vtk_file(const fs::path& path) {
  const std::string extension = get_extension(path);
  std::error_code ignored;
  return (extension.starts_with(".vt") || extension.starts_with(".pv") || extension == ".htg" ||
          extension == ".series") &&
         fs::is_regular_file(path, ignored);
}

}  // namespace

void check_output_paths(const std::vector<fs::path>& outputs, const std::vector<fs::path>& inputs) {
  OutputsByIdentity outputs_by_identity;
  for (const fs::path& output : outputs) {
    if (output.empty()) continue;
    const auto [other, is_new] = outputs_by_identity.emplace(get_file_identity(resolve_path(output)), output);
    require(is_new, "{}: is the same file as the output {}; choose different paths", output.string(),
            other->second.string());
  }
  for (const fs::path& input : inputs) {
    if (input.empty()) continue;
    if (const fs::path* output = find_enclosing_output(outputs_by_identity, resolve_path(input)))
      throw Error("{}: writing it would replace the input {}; choose another path", output->string(), input.string());
  }
  for (const auto& [identity, output] : outputs_by_identity) {
    const fs::path resolved_path = resolve_path(output);
    if (const fs::path* other = find_enclosing_output(outputs_by_identity, resolved_path.parent_path()))
      throw Error("{}: lies inside the output {}; choose different paths", output.string(), other->string());
    require(!is_vtk_file(resolved_path), "{}: writing it would replace a VTK file; choose another path",
            output.string());
    require(identity != get_file_identity("/dev/stdout"), "{}: standard output is redirected to the same file",
            output.string());
  }
}

std::optional<std::string> read_file_kind(const fs::path& file) {
  try {
    return hdf5::read_format_header(file).value_or(hdf5::FormatHeader{}).kind;
  } catch (const Error&) {
    return std::nullopt;
  }
}

}  // namespace gnnengine
