#include "io/vtk/listings.hpp"

#include <vtkSmartPointer.h>

#include <algorithm>
#include <fstream>
#include <nlohmann/json.hpp>
#include <ranges>
#include <set>

#include "core/base/error.hpp"
#include "io/util/files.hpp"
#include "io/util/strings.hpp"
#include "io/vtk/file_series.hpp"
#include "io/vtk/messages.hpp"
#include "io/vtk/xml_parser.hpp"

namespace gnnengine::vtk {
namespace {

namespace fs = std::filesystem;

struct ListRow {
  double time;
  fs::path file;
  std::array<std::string, 3> block = {};  ///< The part, group and name attributes.
};

bool has_extension(const fs::path& file, std::initializer_list<std::string_view> extensions) {
  return std::ranges::count(extensions, get_extension(file)) > 0;
}

vtkSmartPointer<vtkXMLDataElement> parse_xml(const fs::path& file, std::string_view expected_content) {
  require_file(file);
  const MessageCollector messages;
  const vtkNew<XmlParser> parser;
  std::ifstream stream(file, std::ios::binary);
  parser->SetStream(&stream);
  parser->Parse();
  messages.throw_if_logged(fmt::format("truncated, or not a VTK {}", expected_content));
  require(parser->GetRootElement() != nullptr, "not a VTK {}", expected_content);
  return parser->GetRootElement();
}

/// Resolves `name` relative to `listing`, and converts the backslashes that Windows programs write.
fs::path resolve_path(const fs::path& listing, std::string name) {
  std::ranges::replace(name, '\\', '/');
  return listing.parent_path() / name;
}

std::vector<ListRow> read_pvd_rows(const fs::path& file) {
  const auto root = parse_xml(file, "Collection");
  vtkXMLDataElement* collection = root->FindNestedElementWithName("Collection");
  require(collection != nullptr, "not a VTK Collection");
  std::vector<ListRow> rows;
  for (vtkXMLDataElement* row : get_children(collection)) {
    const std::optional<double> time = parse_decimal(get_attribute(*row, "timestep"));
    const std::string name = get_attribute(*row, "file");
    if (!time || name.empty()) throw Error("row {} lacks a valid timestep or file attribute", rows.size() + 1);
    const std::string part = get_attribute(*row, "part");
    rows.push_back({*time,
                    resolve_path(file, name),
                    {part.empty() ? "0" : part, get_attribute(*row, "group"), get_attribute(*row, "name")}});
  }
  return rows;
}

/// `foamToVTK -legacy` of OpenFOAM v1912 lists only the counter: `_20` in `case.vtk.series` is `case_20.vtk`.
std::string complete_series_name(const fs::path& listing, const std::string& name) {
  if (!name.starts_with('_') || fs::path(name).has_extension()) return name;
  const fs::path pattern = listing.stem();
  return pattern.stem().string() + name + pattern.extension().string();
}

std::vector<ListRow> read_series_rows(const fs::path& file) {
  try {
    const auto series = nlohmann::json::parse(read_text(file));
    std::vector<ListRow> rows;
    for (const nlohmann::json& row : series.at("files")) {
      rows.push_back({row.at("time").get<double>(), resolve_path(file, complete_series_name(file, row.at("name")))});
    }
    return rows;
  } catch (const nlohmann::json::exception& error) {
    throw Error("truncated, or not a JSON file series with a name and a time for each file ({})", error.what());
  }
}

void collect_pieces(const fs::path& file, vtkXMLDataElement& parent, std::vector<fs::path>& pieces) {
  for (vtkXMLDataElement* element : get_children(&parent)) {
    const std::string name = get_attribute(*element, is_block_list(file) ? "file" : "Source");
    require(!name.empty() || is_block_list(file) || element->GetName() != std::string_view("Piece"),
            "piece {} has no Source attribute", pieces.size() + 1);
    if (!name.empty()) pieces.push_back(resolve_path(file, name));
    collect_pieces(file, *element, pieces);
  }
}

/// Collects the leaves of a tree of blocks.
class BlockCollector {
 public:
  std::vector<SurfaceFile> blocks;

  void add_file(const fs::path& file, bool is_boundary, int depth) {
    const auto root = parse_xml(file, "multi-block file");
    require(visited_files_.insert(fs::canonical(file)).second, "the file is a block of itself, or is listed twice");
    add_children(file, *root, is_boundary, depth);
  }

 private:
  static constexpr int kMaxDepth = 100;

  void add_children(const fs::path& file, vtkXMLDataElement& parent, bool is_inside_boundary, int depth) {
    require(depth <= kMaxDepth, "the blocks are nested deeper than the limit of {} levels", kMaxDepth);
    for (vtkXMLDataElement* element : get_children(&parent)) {
      const std::string name = get_attribute(*element, "name");
      const std::string file_name = get_attribute(*element, "file");
      const bool is_boundary = is_inside_boundary || name == "boundary";
      const fs::path path = resolve_path(file, file_name);
      if (file_name.empty()) {
        add_children(file, *element, is_boundary, depth + 1);
      } else if (is_multi_block(path)) {
        with_error_context(path.string(), [&] { add_file(path, is_boundary, depth + 1); });
      } else {
        blocks.push_back({path, name.empty() ? make_surface_name(path) : name, is_boundary});
      }
    }
  }

  std::set<fs::path> visited_files_;
};

/// Removes the XML surfaces from `rows` and returns them, last row first, unless there are no other rows.
std::vector<ListRow> extract_surface_rows(std::vector<ListRow>& rows) {
  const auto is_surface = [](const ListRow& row) { return is_xml_surface(row.file); };
  std::vector<ListRow> surface_rows;
  if (std::ranges::all_of(rows, is_surface)) return surface_rows;
  std::ranges::copy_if(rows | std::views::reverse, std::back_inserter(surface_rows), is_surface);
  std::erase_if(rows, is_surface);
  return surface_rows;
}

}  // namespace

bool is_time_list(const fs::path& file) { return has_extension(file, {".pvd", ".series"}); }
bool is_piece_list(const fs::path& file) {
  return has_extension(file, {".pvtu", ".pvtp", ".pvti", ".pvts", ".pvtr", ".phtg"});
}
bool is_block_list(const fs::path& file) {
  return has_extension(file, {".vtm", ".vtmb", ".vtpd", ".vtpc", ".vth", ".vthb"});
}
bool is_multi_block(const fs::path& file) { return has_extension(file, {".vtm", ".vtmb"}); }
bool is_xml_surface(const fs::path& file) { return has_extension(file, {".vtp", ".pvtp"}); }

std::map<double, FrameFiles> read_time_list(const fs::path& file) {
  std::map<double, std::vector<ListRow>> rows_by_time;
  std::vector<ListRow> all_rows = get_extension(file) == ".pvd" ? read_pvd_rows(file) : read_series_rows(file);
  const std::vector<ListRow> surface_rows = extract_surface_rows(all_rows);
  for (ListRow& row : all_rows) {
    std::vector<ListRow>& rows = rows_by_time[row.time];
    std::erase_if(rows, [&](const ListRow& earlier) { return earlier.file == row.file; });
    rows.push_back(std::move(row));
  }
  std::map<double, FrameFiles> frames;
  for (const auto& [time, rows] : rows_by_time) {
    FrameFiles& frame = frames[time];
    std::map<std::array<std::string, 3>, fs::path> blocks;
    for (const ListRow& row : rows) {
      // A repeated block discards the frame's earlier blocks, as a restart may have fewer parts.
      if (blocks.contains(row.block)) {
        std::ranges::move(blocks | std::views::values, std::back_inserter(frame.earlier_files));
        blocks.clear();
      }
      blocks[row.block] = row.file;
    }
    // Ordering the parts by block keeps the mesh the same in all frames.
    std::ranges::move(blocks | std::views::values, std::back_inserter(frame.files));
  }
  for (const ListRow& row : surface_rows) {
    if (!frames.contains(row.time)) continue;
    std::vector<SurfaceFile>& surfaces = frames[row.time].surfaces;
    if (std::ranges::count(surfaces, row.file, &SurfaceFile::path) > 0) continue;
    const std::string& name = row.block[2];
    surfaces.push_back({row.file, name.empty() ? make_surface_name(row.file) : name});
  }
  const bool repeats_all_times =
      std::ranges::none_of(frames, [](const auto& entry) { return entry.second.earlier_files.empty(); });
  for (auto& [time, frame] : frames) frame.requires_earlier_files = repeats_all_times;
  return frames;
}

std::vector<fs::path> read_pieces(const fs::path& file) {
  std::vector<fs::path> pieces;
  collect_pieces(file, *parse_xml(file, "list of pieces"), pieces);
  require(!pieces.empty(), "the file lists no pieces");
  return pieces;
}

std::vector<SurfaceFile> read_blocks(const fs::path& file) {
  BlockCollector collector;
  collector.add_file(file, false, 0);
  require(!collector.blocks.empty(), "the file lists no blocks");
  return std::move(collector.blocks);
}

}  // namespace gnnengine::vtk
