#include "io/vtk/legacy_text.hpp"

#include <algorithm>

#include "io/util/strings.hpp"

namespace gnnengine::vtk {
namespace {

constexpr std::string_view kNanSentinelText = "3.3e38";
constexpr float kNanSentinel = 3.3e38F;

/// Returns the offset of the line break that ends the version and title lines, or the size of `contents`.
size_t find_header_end(std::string_view contents) {
  const size_t first_line_end = contents.find('\n');
  return first_line_end == std::string_view::npos ? contents.size()
                                                  : std::min(contents.find('\n', first_line_end + 1), contents.size());
}

bool is_non_finite_token(std::string_view token) {
  if (token[0] == '-' || token[0] == '+') token.remove_prefix(1);
  if (token.empty() || token[0] <= '9') return false;
  const std::string lower_case_token = to_lower_case(token);
  return lower_case_token == "nan" || lower_case_token == "inf" || lower_case_token == "infinity" ||
         lower_case_token.starts_with("nan(");
}

}  // namespace

bool is_ascii(std::string_view contents) {
  return to_lower_case(contents.substr(find_header_end(contents), 16)).find("ascii") != contents.npos;
}

bool sanitise_legacy_text(std::string& contents) {
  const auto is_space = [](char character) { return static_cast<unsigned char>(character) <= ' '; };
  bool has_changed = contents.starts_with(kByteOrderMark);
  if (has_changed) contents.erase(0, kByteOrderMark.size());
  std::string rewritten;
  auto copied_end = contents.begin();
  for (auto token = contents.begin() + static_cast<ptrdiff_t>(find_header_end(contents)); token != contents.end();) {
    const auto end = std::find_if(token, contents.end(), is_space);
    if (token != end && is_non_finite_token({token, end})) {
      rewritten.append(std::exchange(copied_end, end), token).append(kNanSentinelText);
    } else if (const auto comma = std::find(token, end, ','); comma != end && *token <= '9') {
      *comma = '.';
      has_changed = true;
    }
    token = std::find_if_not(end, contents.end(), is_space);
  }
  if (rewritten.empty()) return has_changed;
  contents = std::move(rewritten.append(copied_end, contents.end()));
  return true;
}

void restore_nans(FileMesh& mesh) {
  for (std::vector<Field>* fields : {&mesh.cell_fields, &mesh.point_fields}) {
    for (Field& field : *fields)
      std::ranges::replace_if(
          field.values, [](double value) { return static_cast<float>(value) == kNanSentinel; }, NAN);
  }
}

}  // namespace gnnengine::vtk
