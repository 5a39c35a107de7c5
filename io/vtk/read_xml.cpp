#include "io/vtk/read_xml.hpp"

#include <vtkCellData.h>
#include <vtkExtentSplitter.h>
#include <vtkHyperTreeGrid.h>
#include <vtkImageData.h>
#include <vtkInformation.h>
#include <vtkPolyData.h>
#include <vtkRectilinearGrid.h>
#include <vtkStreamingDemandDrivenPipeline.h>
#include <vtkStructuredGrid.h>
#include <vtkUnstructuredGrid.h>
#include <vtkXMLHyperTreeGridReader.h>
#include <vtkXMLImageDataReader.h>
#include <vtkXMLMultiBlockDataReader.h>
#include <vtkXMLPImageDataReader.h>
#include <vtkXMLPPolyDataReader.h>
#include <vtkXMLPRectilinearGridReader.h>
#include <vtkXMLPStructuredGridReader.h>
#include <vtkXMLPUnstructuredGridReader.h>
#include <vtkXMLPolyDataReader.h>
#include <vtkXMLRectilinearGridReader.h>
#include <vtkXMLStructuredGridReader.h>

#include <algorithm>
#include <fstream>
#include <set>

#include "io/util/files.hpp"
#include "io/vtk/declared_sizes.hpp"
#include "io/vtk/extract.hpp"
#include "io/vtk/extract_lines.hpp"
#include "io/vtk/hyper_trees.hpp"
#include "io/vtk/listings.hpp"
#include "io/vtk/messages.hpp"
#include "io/vtk/vtu_reader.hpp"
#include "io/vtk/xml_numbers.hpp"
#include "io/vtk/xml_parser.hpp"

namespace gnnengine::vtk {
namespace {

namespace fs = std::filesystem;

/// The first and the last point index along each axis.
using GridExtent = std::array<int, 6>;
constexpr GridExtent kEmptyExtent{0, -1, 0, -1, 0, -1};

bool is_empty(const GridExtent& extent) {
  return extent[0] > extent[1] || extent[2] > extent[3] || extent[4] > extent[5];
}

GridExtent merge_extents(GridExtent first, const GridExtent& second) {
  if (is_empty(first) || is_empty(second)) return is_empty(first) ? second : first;
  for (size_t bound = 0; bound < first.size(); ++bound) {
    first[bound] = bound % 2 == 0 ? std::min(first[bound], second[bound]) : std::max(first[bound], second[bound]);
  }
  return first;
}

/// Returns the cell count along each axis, which is 1 for an axis with one point.
std::array<int64_t, 3> get_cell_dimensions(const GridExtent& extent) {
  std::array<int64_t, 3> dimensions{};
  for (size_t axis = 0; axis < 3; ++axis) {
    dimensions[axis] = std::max<int64_t>(int64_t{extent[2 * axis + 1]} - extent[2 * axis], 1);
  }
  return dimensions;
}

double count_cells(const GridExtent& extent) {
  const auto [x, y, z] = get_cell_dimensions(extent);
  return is_empty(extent) ? 0 : static_cast<double>(x) * static_cast<double>(y) * static_cast<double>(z);
}

GridExtent get_extent(vtkXMLDataElement& element, const char* attribute) {
  GridExtent extent = kEmptyExtent;
  element.GetVectorAttribute(attribute, 6, extent.data());
  return extent;
}

vtkXMLDataElement& get_root(vtkXMLReader& reader) { return *reader.GetXMLParser()->GetRootElement(); }

/// Returns the element that has the pieces as its children, such as <ImageData>.
vtkXMLDataElement& get_grid_element(vtkXMLReader& reader) {
  const std::vector<vtkXMLDataElement*> children = get_children(&get_root(reader));
  return **std::ranges::find_if(children, [](auto* child) { return child->GetAttribute("WholeExtent") != nullptr; });
}

/// `reader` must be an XmlReader.
void read_header(vtkXMLReader& reader, const fs::path& file) {
  require_file(file);
  // VTK stops parsing at the appended data, so it does not detect a truncated file.
  const auto tail_size = static_cast<std::streamsize>(std::min<uintmax_t>(fs::file_size(file), 4096));
  std::string tail(tail_size, '\0');
  std::ifstream(file, std::ios::binary).seekg(-tail_size, std::ios::end).read(tail.data(), tail_size);
  require(tail.find("</VTKFile>") != std::string::npos,
          "truncated, or not a VTK XML file: the closing </VTKFile> tag is missing");
  const MessageCollector messages;
  reader.SetFileName(file.c_str());
  reader.UpdateInformation();
  messages.throw_if_logged(kCorruptFileMessage);
  require(reader.GetNumberOfTimeSteps() <= 1, "the TimeValues attribute lists {} time steps; write one file for each",
          reader.GetNumberOfTimeSteps());
  auto& parser = dynamic_cast<XmlParser&>(*reader.GetXMLParser());
  check_xml_numbers(parser);
  parser.array_texts.clear();
}

/// VTK's pipeline also reports a TimeValue that lacks NumberOfTuples, or that is in a summary file.
std::optional<double> get_pipeline_time(vtkXMLReader& reader) {
  const double* times = reader.GetOutputInformation(0)->Get(vtkStreamingDemandDrivenPipeline::TIME_STEPS());
  // With a TimeValues attribute, these are indices.
  if (times == nullptr || reader.GetNumberOfTimeSteps() > 0) return std::nullopt;
  require(std::abs(times[0]) < kNoData, "TimeValue is not finite");
  return times[0];
}

template <class Reader>
FileMesh extract_output(Reader& reader) {
  FileMesh mesh;
  if constexpr (std::is_same_v<Reader, XmlReader<vtkXMLHyperTreeGridReader>>) {
    mesh = extract_mesh(*reader.GetOutput());
  } else {
    mesh = extract_mesh_or_lines(*reader.GetOutput());
  }
  if (const std::optional<double> time = get_pipeline_time(reader)) mesh.time = time;
  return mesh;
}

void read_data(vtkXMLReader& reader) {
  const MessageCollector messages;
  reader.Update();
  messages.throw_if_logged(kCorruptFileMessage);
}

template <class Reader>
FileMesh read_unstructured(const fs::path& file) {
  const vtkNew<XmlReader<Reader>> reader;
  read_header(*reader, file);
  check_xml_sizes(get_root(*reader), fs::file_size(file));
  read_data(*reader);
  return extract_output(*reader);
}

/// Reads and returns the extent that the file's pieces cover. VTK would leave the rest of WholeExtent uninitialised.
GridExtent read_covered_extent(vtkXMLReader& reader, const fs::path& file) {
  read_header(reader, file);
  check_xml_sizes(get_root(reader), fs::file_size(file));
  vtkXMLDataElement& grid = get_grid_element(reader);
  const std::vector<vtkXMLDataElement*> pieces = get_children(&grid, "Piece");
  GridExtent covered_extent = pieces.empty() ? get_extent(grid, "WholeExtent") : kEmptyExtent;
  const vtkNew<vtkExtentSplitter> splitter;
  for (int index = 0; index < std::ssize(pieces); ++index) {
    GridExtent extent = get_extent(*pieces[index], "Extent");
    splitter->AddExtentSource(index, 0, extent.data());
    covered_extent = merge_extents(covered_extent, extent);
  }
  splitter->AddExtent(covered_extent.data());
  require(pieces.size() < 2 || splitter->ComputeSubExtents() != 0, "the pieces leave a gap in the extent {}",
          fmt::join(covered_extent, " "));
  const GridExtent whole_extent = get_extent(grid, "WholeExtent");
  require(merge_extents(whole_extent, covered_extent) == whole_extent,
          "the pieces have the extent {}, which exceeds WholeExtent {}", fmt::join(covered_extent, " "),
          fmt::join(whole_extent, " "));
  const MessageCollector messages;
  static_cast<vtkAlgorithm&>(reader).UpdateExtent(covered_extent.data());
  messages.throw_if_logged(kCorruptFileMessage);
  return covered_extent;
}

template <class Reader>
FileMesh read_structured(const fs::path& file) {
  const vtkNew<XmlReader<Reader>> reader;
  const GridExtent covered_extent = read_covered_extent(*reader, file);
  FileMesh mesh = extract_output(*reader);
  mesh.extent_fraction =
      count_cells(covered_extent) / count_cells(get_extent(get_grid_element(*reader), "WholeExtent"));
  return mesh;
}

/// Returns the extent of the cells of `piece` that are not ghost copies of another piece's cells.
GridExtent find_owned_extent(vtkDataSet& piece, const GridExtent& extent) {
  const std::vector<uint8_t> flags = get_ghost_flags(*piece.GetCellData(), piece.GetNumberOfCells());
  const std::array<int64_t, 3> dimensions = get_cell_dimensions(extent);
  GridExtent owned_extent = kEmptyExtent;
  for (int64_t cell = 0; cell < std::ssize(flags); ++cell) {
    if ((flags[cell] & vtkDataSetAttributes::DUPLICATECELL) != 0) continue;
    GridExtent cell_extent{};
    for (int64_t axis = 0, quotient = cell; axis < 3; quotient /= dimensions[axis++]) {
      cell_extent[2 * axis] = extent[2 * axis] + static_cast<int>(quotient % dimensions[axis]);
      cell_extent[2 * axis + 1] = std::min(cell_extent[2 * axis] + 1, extent[2 * axis + 1]);
    }
    owned_extent = merge_extents(owned_extent, cell_extent);
  }
  return owned_extent;
}

/// Returns the name, type and component count of each array. `prefix` is "P" for a summary file.
std::set<std::string> list_arrays(vtkXMLDataElement& piece, const std::string& prefix) {
  std::set<std::string> arrays;
  for (const std::string section : {"CellData", "PointData", "Points", "Coordinates"}) {
    for (vtkXMLDataElement* array : get_children(piece.FindNestedElementWithName((prefix + section).c_str()))) {
      arrays.insert(fmt::format("{} {}x{}", section.ends_with("Data") ? get_attribute(*array, "Name") : section,
                                get_attribute(*array, "type"), get_attribute(*array, "NumberOfComponents", "1")));
    }
  }
  return arrays;
}

/// VTK's parallel readers copy bytes from each piece without comparing its types or extent with the summary file's.
template <class Base, class PieceReader>
class ParallelReader : public XmlReader<Base> {
 public:
  static ParallelReader* New() { VTK_STANDARD_NEW_BODY(ParallelReader); }

  /// Checks each piece, and excludes its ghost layers from the extent that is copied from it.
  void check_pieces() {
    for (int index = 0; index < this->GetNumberOfPieces(); ++index) {
      const fs::path file = this->PieceReaders[index]->GetFileName();
      with_error_context(file.string(), [&] { check_piece(file, index); });
    }
  }

 protected:
  vtkXMLDataReader* CreatePieceReader() override { return XmlReader<PieceReader>::New(); }

 private:
  void check_piece(const fs::path& file, int index) {
    const GridExtent listed_extent = get_extent(*this->PieceElements[index], "Extent");
    if (is_empty(listed_extent)) return;
    const vtkNew<XmlReader<PieceReader>> reader;
    const GridExtent extent = read_covered_extent(*reader, file);
    require(merge_extents(extent, listed_extent) == extent,
            "the piece has the extent {}, but the summary file lists {}", fmt::join(extent, " "),
            fmt::join(listed_extent, " "));
    const std::set<std::string> declared_arrays = list_arrays(get_grid_element(*this), "P");
    for (vtkXMLDataElement* piece : get_children(&get_grid_element(*reader), "Piece")) {
      const std::set<std::string> arrays = list_arrays(*piece, "");
      require(arrays == declared_arrays, "the piece has the arrays {}, but the summary file declares {}", arrays,
              declared_arrays);
    }
    std::ranges::copy(find_owned_extent(*reader->GetOutput(), extent), this->PieceExtents + 6 * index);
  }
};

template <class Reader, class PieceReader>
FileMesh read_parallel(const fs::path& file) {
  const vtkNew<ParallelReader<Reader, PieceReader>> reader;
  read_header(*reader, file);
  const double cell_count = count_cells(get_extent(get_grid_element(*reader), "WholeExtent"));
  require(cell_count <= kMaxCells, "the file declares {:.0f} cells, more than the limit of {}", cell_count, kMaxCells);
  reader->check_pieces();
  read_data(*reader);
  if constexpr (std::is_same_v<Reader, vtkXMLPImageDataReader>) {
    // The parallel reader of VTK 9.1 ignores this attribute.
    std::array<double, 9> direction{1, 0, 0, 0, 1, 0, 0, 0, 1};
    get_grid_element(*reader).GetVectorAttribute("Direction", 9, direction.data());
    reader->GetOutput()->SetDirectionMatrix(direction.data());
  }
  return extract_output(*reader);
}

template <class Reader>
std::optional<double> read_header_time(const fs::path& file) {
  const vtkNew<XmlReader<Reader>> reader;
  read_header(*reader, file);
  return get_pipeline_time(*reader);
}

}  // namespace

FileMesh read_vtu(const fs::path& file) { return read_unstructured<VtuReader>(file); }
FileMesh read_vtp(const fs::path& file) { return read_unstructured<vtkXMLPolyDataReader>(file); }
FileMesh read_htg(const fs::path& file) { return read_unstructured<vtkXMLHyperTreeGridReader>(file); }

FileMesh read_vti(const fs::path& file) { return read_structured<vtkXMLImageDataReader>(file); }
FileMesh read_vtr(const fs::path& file) { return read_structured<vtkXMLRectilinearGridReader>(file); }
FileMesh read_vts(const fs::path& file) { return read_structured<vtkXMLStructuredGridReader>(file); }

FileMesh read_pvti(const fs::path& file) { return read_parallel<vtkXMLPImageDataReader, vtkXMLImageDataReader>(file); }
FileMesh read_pvtr(const fs::path& file) {
  return read_parallel<vtkXMLPRectilinearGridReader, vtkXMLRectilinearGridReader>(file);
}
FileMesh read_pvts(const fs::path& file) {
  return read_parallel<vtkXMLPStructuredGridReader, vtkXMLStructuredGridReader>(file);
}

std::optional<double> read_summary_time(const fs::path& file) {
  if (get_extension(file) == ".pvtu") return read_header_time<vtkXMLPUnstructuredGridReader>(file);
  if (get_extension(file) == ".pvtp") return read_header_time<vtkXMLPPolyDataReader>(file);
  return is_multi_block(file) ? read_header_time<vtkXMLMultiBlockDataReader>(file) : std::nullopt;
}

}  // namespace gnnengine::vtk
