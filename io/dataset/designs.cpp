#include "io/dataset/designs.hpp"

#include <iconv.h>

#include <algorithm>
#include <ranges>
#include <set>

#include "io/dataset/design_columns.hpp"
#include "io/util/files.hpp"
#include "io/util/strings.hpp"
#include "io/util/toml_reader.hpp"

namespace gnnengine {
namespace {

using Row = std::vector<std::string>;

struct CsvTable {
  std::vector<Row> rows;
  bool is_complete;  ///< False if the last row has an unterminated quote.
};

void require_utf8(std::string& text) {
  std::string converted(text.size(), '\0');
  char* input = text.data();
  char* output = converted.data();
  size_t input_size = text.size();
  size_t output_size = converted.size();
  iconv_t converter = iconv_open("UTF-8", "UTF-8");
  iconv(converter, &input, &input_size, &output, &output_size);
  iconv_close(converter);
  require(input_size == 0, "line {} is not UTF-8 text; save the table as \"CSV UTF-8\"",
          std::count(text.data(), input, '\n') + 1);
}

/// Removes the apostrophe that a study's table prepends to a name so that spreadsheets do not evaluate it as a formula.
std::string unescape_name(const std::string& cell) {
  return cell.starts_with('\'') && is_spreadsheet_formula(std::string_view(cell).substr(1)) ? cell.substr(1) : cell;
}

void trim_whitespace(std::string& cell) {
  cell.erase(cell.find_last_not_of(" \t") + 1);
  cell.erase(0, cell.find_first_not_of(" \t"));
}

/// Parses CSV as in RFC 4180. Empty lines count as rows, so that row numbers match those in a spreadsheet.
CsvTable parse_csv(std::string_view text, char separator) {
  std::vector<Row> rows{Row(1)};
  bool is_quoted = false;
  for (size_t index = 0; index < text.size(); ++index) {
    std::string& cell = rows.back().back();
    const char character = text[index];
    if (character == '"' && is_quoted && text.substr(index + 1).starts_with('"')) {
      cell += text[++index];
    } else if (character == '"' && (is_quoted || cell.find_first_not_of(' ') == cell.npos)) {
      is_quoted = !is_quoted;
    } else if (is_quoted || (character != separator && character != '\n' && character != '\r')) {
      cell += character;
    } else if (character == separator) {
      rows.back().emplace_back();
    } else if (!text.substr(index).starts_with("\r\n")) {
      rows.emplace_back(1);
    }
  }
  for (Row& row : rows) std::ranges::for_each(row, trim_whitespace);
  return {std::move(rows), !is_quoted};
}

bool is_blank(const Row& row) { return std::ranges::all_of(row, &std::string::empty); }

size_t find_column(const Row& header, const std::string& name) {
  const auto matches_exactly = [&](const std::string& title) { return title == name; };
  const auto matches_ignoring_case = [&](const std::string& title) {
    return to_lower_case(title) == to_lower_case(name);
  };
  const bool has_exact_match = std::ranges::any_of(header, matches_exactly);
  const auto match_count = has_exact_match ? std::ranges::count_if(header, matches_exactly)
                                           : std::ranges::count_if(header, matches_ignoring_case);
  require(match_count > 0, "no column is named {}; the header has: {}", name, fmt::join(header, " | "));
  require(match_count == 1, "{} columns are named {}", match_count, name);
  return (has_exact_match ? std::ranges::find_if(header, matches_exactly)
                          : std::ranges::find_if(header, matches_ignoring_case)) -
         header.begin();
}

/// Detects the separator and the header: the first row with the most matches in `titles`. Returns all rows, and the
/// index of the header row.
std::pair<std::vector<Row>, size_t> find_header(std::string text, const std::vector<std::string>& titles) {
  require_utf8(text);
  if (text.starts_with(kByteOrderMark)) text.erase(0, kByteOrderMark.size());
  CsvTable best_table{};
  size_t header_index = 0;
  ptrdiff_t max_match_count = -1;
  for (const char separator : {',', ';', '\t'}) {
    const CsvTable table = parse_csv(text, separator);
    const ptrdiff_t previous_max_count = max_match_count;
    for (size_t row_index = 0; row_index < table.rows.size() && max_match_count < std::ssize(titles); ++row_index) {
      const auto match_count = std::ranges::count_if(titles, [&](const std::string& title) {
        return std::ranges::count(table.rows[row_index], to_lower_case(title), to_lower_case) > 0;
      });
      if (match_count <= max_match_count || is_blank(table.rows[row_index])) continue;
      max_match_count = match_count;
      header_index = row_index;
    }
    if (max_match_count > previous_max_count) best_table = table;
  }
  require(max_match_count >= 0, "the file has no header row");
  require(best_table.is_complete, "row {} has a misplaced quote", best_table.rows.size());
  return {std::move(best_table.rows), header_index};
}

/// Parses the numbers of one table, which must use either decimal points or decimal commas. If it mixes them, either
/// could be a thousands separator.
class NumberReader {
 public:
  double read(const std::string& text, const std::string& column) {
    const std::optional<double> value = parse_decimal(text);
    if (!value) throw Error("{} is '{}', which is not a number like -0.25", column, text);
    if (const size_t separator_index = text.find_first_of(".,"); separator_index != text.npos) {
      if (example_.empty()) example_ = text;
      require(example_.find(text[separator_index]) != text.npos,
              "{} is '{}', but an earlier number is '{}'; use either decimal points or decimal commas", column, text,
              example_);
      const bool may_group_thousands = text[separator_index] == ',' && text.size() - separator_index == 4 &&
                                       std::abs(*value) >= 1 && std::abs(*value) < 1000;
      is_separator_certain_ |= !may_group_thousands;
    }
    return *value;
  }

  /// Throws if every comma could be a thousands separator. Call it after the last read().
  void require_unambiguous() const {
    require(example_.empty() || is_separator_certain_,
            "the comma in '{}' may be a thousands separator or a decimal separator; write the number without it, or "
            "with a point",
            example_);
  }

 private:
  std::string example_;
  bool is_separator_certain_ = false;
};

/// Returns, for each design, the index of the first one with equal values.
std::vector<size_t> find_first_equal_designs(std::span<const NamedDesign> designs) {
  std::map<Design, size_t> first_indices;
  std::vector<size_t> indices(designs.size());
  for (size_t index = 0; index < designs.size(); ++index)
    indices[index] = first_indices.try_emplace(designs[index].values, index).first->second;
  return indices;
}

}  // namespace

std::string format_design(const Design& design) {
  std::string text;
  for (const auto& [name, value] : design) text += fmt::format("{}{} = {:.5g}", text.empty() ? "" : ", ", name, value);
  return text;
}

NamedDesign read_design(const std::filesystem::path& file) {
  const toml::table table = parse_toml(with_error_context(file.string(), [&] { return read_text(file); }), file);
  auto entries = TomlValue(table, "").get_entries();
  if (entries.size() == 1 && entries[0].second.node().is_table()) entries = entries[0].second.get_entries();
  NamedDesign design{
      file.stem() == "design" ? get_base_name(file.parent_path() / ".") : file.stem().string(), {}, file};
  for (const auto& [name, value] : entries) design.values[name] = value.as_number();
  require(!design.values.empty(), "{}: the file defines no parameters", file.string());
  return design;
}

std::vector<NamedDesign> read_designs(const std::filesystem::path& file, const std::vector<std::string>& parameters,
                                      const std::vector<std::string>& fixed_inputs) {
  return with_error_context(file.string(), [&] {
    std::vector<std::string> titles = parameters;
    titles.emplace_back("name");
    const std::pair<std::vector<Row>, size_t> table = find_header(read_text(file), titles);
    const std::vector<Row>& rows = table.first;
    const auto header = rows.begin() + static_cast<ptrdiff_t>(table.second);
    NumberReader number_reader;
    const size_t name_column = find_column(*header, "name");
    std::map<std::string, size_t> columns;
    for (const std::string& parameter : parameters) columns[parameter] = find_column(*header, parameter);
    std::vector<size_t> extra_indices;
    std::vector<ExtraColumn> extra_columns;
    for (size_t index = 0; index < header->size(); ++index) {
      if (index == name_column || std::ranges::count(std::views::values(columns), index) > 0) continue;
      extra_indices.push_back(index);
      extra_columns.push_back({(*header)[index], {}});
    }

    std::vector<NamedDesign> designs;
    std::set<std::string> names;
    for (auto row = header + 1; row != rows.end(); ++row) {
      if (is_blank(*row)) continue;
      const std::string row_label = fmt::format("row {}", row - rows.begin() + 1);
      with_error_context(row_label, [&] {
        require(row->size() == header->size(), "the row has {} cells, but the header has {} columns", row->size(),
                header->size());
        NamedDesign design{unescape_name((*row)[name_column]), {}, fmt::format("{}: {}", file.string(), row_label)};
        require(is_valid_file_name(design.name), "'{}' is not a valid directory name", design.name);
        require(to_lower_case(design.name) != "total" && to_lower_case(design.name) != "sum",
                "'{}' is a spreadsheet's row of sums; delete the row, or rename the design", design.name);
        require(names.insert(design.name).second, "the name '{}' is used twice", design.name);
        for (const auto& [name, column] : columns) design.values[name] = number_reader.read((*row)[column], name);
        designs.push_back(std::move(design));
        for (size_t index = 0; index < extra_columns.size(); ++index)
          extra_columns[index].cells.push_back((*row)[extra_indices[index]]);
      });
    }
    require(!designs.empty(), "the file has no designs below its header");
    number_reader.require_unambiguous();
    check_extra_columns(extra_columns, find_first_equal_designs(designs), parameters, fixed_inputs);
    return designs;
  });
}

}  // namespace gnnengine
