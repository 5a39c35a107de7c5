#include "io/vtk/series_writer.hpp"

#include <vtkCallbackCommand.h>
#include <vtkCellArray.h>
#include <vtkDoubleArray.h>
#include <vtkErrorCode.h>
#include <vtkExecutive.h>
#include <vtkFieldData.h>
#include <vtkFloatArray.h>
#include <vtkPoints.h>
#include <vtkUnsignedCharArray.h>
#include <vtkUnstructuredGrid.h>
#include <vtkXMLUnstructuredGridWriter.h>

#include <algorithm>
#include <fstream>
#include <mutex>
#include <numeric>
#include <set>

#include "io/dataset/mesh_axes.hpp"
#include "io/util/files.hpp"

namespace gnnengine::vtk {
namespace {

constexpr std::string_view kFramePrefix = "predicted-";
constexpr std::string_view kWarningsFile = "WARNINGS.txt";
// The parts of a .pvd.
constexpr std::string_view kCollectionStart =
    "<?xml version=\"1.0\"?>\n<VTKFile type=\"Collection\" version=\"0.1\">\n  <Collection>\n";
constexpr std::string_view kEntryStart = "    <DataSet timestep=\"";
constexpr std::string_view kWarningsComment = "    <!-- See WARNINGS.txt -->";
constexpr std::string_view kCollectionEnd = "  </Collection>\n</VTKFile>\n";

/// VTK initialises its object factories and information keys on first use, without synchronisation.
std::unique_lock<std::mutex> lock_vtk_mutex() {
  static std::mutex mutex;
  return std::unique_lock(mutex);
}

std::string format_frame_name(size_t frame_index) { return fmt::format("{}{:04}.vtu", kFramePrefix, frame_index); }

std::string format_entry_end(size_t frame_index) {
  return fmt::format(R"(" file="{}"/>)", format_frame_name(frame_index));
}

/// Version 0.3.0 did not mention its warnings file in the .pvd, and wrote only this kind of warning.
bool is_legacy_warnings_file(const std::filesystem::path& path) {
  std::ifstream file(path);
  size_t line_count = 0;
  for (std::string line; std::getline(file, line); ++line_count) {
    if (!line.ends_with(", so the model extrapolates")) return false;
  }
  return line_count > 0;
}

/// Returns the names of the .pvd at `path` and of the files written with it, or none if SeriesWriter did not write it.
std::set<std::string> list_series_files(const std::filesystem::path& path) {
  std::ifstream file(path);
  std::set<std::string> names{path.filename()};
  std::string other_lines;
  size_t frame_count = 0;
  for (std::string line; std::getline(file, line);) {
    if (line.starts_with(kEntryStart) && line.ends_with(format_entry_end(frame_count))) {
      names.insert(format_frame_name(frame_count++));
    } else if (line == kWarningsComment) {
      names.emplace(kWarningsFile);
    } else {
      other_lines += line + '\n';
    }
  }
  if (other_lines != fmt::format("{}{}", kCollectionStart, kCollectionEnd)) return {};
  if (is_legacy_warnings_file(path.parent_path() / kWarningsFile)) names.emplace(kWarningsFile);
  return names;
}

/// Returns the node of each row of the output arrays.
std::vector<int> list_row_nodes(const Mesh& mesh) {
  if (mesh.unstructured) return mesh.unstructured->source_nodes;
  std::vector<int> nodes(mesh.size());
  std::iota(nodes.begin(), nodes.end(), 0);
  return nodes;
}

template <class Array>
Array* add_array(vtkFieldData& data, const std::string& name, int component_count, size_t row_count) {
  const vtkNew<Array> array;
  array->SetName(name.c_str());
  array->SetNumberOfComponents(component_count);
  array->SetNumberOfTuples(static_cast<vtkIdType>(row_count));
  array->FillValue(0);
  data.AddArray(array);
  return array;
}

int get_vtk_cell_type(int dimensions, size_t vertex_count) {
  if (dimensions == 2) return vertex_count == 3 ? VTK_TRIANGLE : vertex_count == 4 ? VTK_QUAD : VTK_POLYGON;
  return vertex_count == 4   ? VTK_TETRA
         : vertex_count == 5 ? VTK_PYRAMID
         : vertex_count == 6 ? VTK_WEDGE
                             : VTK_HEXAHEDRON;
}

void insert_cell(vtkUnstructuredGrid& grid, const Elements& elements, size_t cell, std::vector<vtkIdType>& point_ids) {
  point_ids.assign(elements.corners[cell].begin(), elements.corners[cell].end());
  std::vector<vtkIdType> faces;
  vtkIdType face_count = 0;
  for_each_stream_face(elements.get_face_stream(cell), [&](Face face) {
    faces.push_back(std::ssize(face));
    for (const int corner : face) faces.push_back(point_ids[corner]);
    ++face_count;
  });
  if (face_count > 0) {
    grid.InsertNextCell(VTK_POLYHEDRON, std::ssize(point_ids), point_ids.data(), face_count, faces.data());
  } else {
    grid.InsertNextCell(get_vtk_cell_type(elements.get_cell_dimensions(), point_ids.size()), std::ssize(point_ids),
                        point_ids.data());
  }
}

void set_cells(vtkUnstructuredGrid& grid, const Elements& elements, const FileTransform& transform) {
  const vtkNew<vtkPoints> points;
  points->SetDataTypeToDouble();
  for (const Point& point : elements.points) points->InsertNextPoint(transform.to_file_point(point).data());
  grid.SetPoints(points);
  grid.AllocateExact(std::ssize(elements), std::ssize(elements.corners.items));
  std::vector<vtkIdType> point_ids;
  for (size_t cell = 0; cell < elements.size(); ++cell) insert_cell(grid, elements, cell, point_ids);
  grid.GetCells()->ConvertTo32BitStorage();
}

bool is_rotated(const FileTransform& transform) { return transform.axes != FileTransform{}.axes; }

void rotate_array(vtkDataArray& array, const FileTransform& transform) {
  std::vector<double> tuple(array.GetNumberOfComponents());
  for (vtkIdType row = 0; row < array.GetNumberOfTuples(); ++row) {
    array.GetTuple(row, tuple.data());
    rotate_to_file_axes(transform, tuple.size(), tuple);
    array.SetTuple(row, tuple.data());
  }
}

}  // namespace

struct SeriesWriter::Pipeline {
  vtkNew<vtkUnstructuredGrid> grid;
  vtkNew<vtkXMLUnstructuredGridWriter> writer;
  vtkDoubleArray* time = nullptr;
  std::vector<vtkDataArray*> field_arrays;  ///< Null for a field that is not written.
  bool has_error = false;
};

SeriesWriter::SeriesWriter(std::filesystem::path directory, std::string name, const ModelMesh& mesh,
                           std::vector<FieldSpec> fields, const std::string& fluid_field)
    : directory_(std::move(directory)),
      name_(std::move(name)),
      fields_(std::move(fields)),
      transform_(mesh.file_transform),
      row_nodes_(list_row_nodes(mesh)) {
  // A tree's cells share their points, so that ParaView can draw contours and streamlines across them.
  const Elements tree_elements = mesh.unstructured ? Elements{} : make_tree_elements(mesh.domain, mesh.cells);
  const auto lock = lock_vtk_mutex();
  pipeline_ = std::make_unique<Pipeline>();
  auto& [grid, writer, time, field_arrays, has_error] = *pipeline_;
  set_cells(*grid, mesh.unstructured ? mesh.unstructured->source : tree_elements, transform_);
  vtkFieldData& data = *grid->GetAttributesAsFieldData(mesh.node_kind() == NodeKind::points ? vtkDataObject::POINT
                                                                                            : vtkDataObject::CELL);
  const size_t row_count = row_nodes_.size();
  const auto swirl = std::ranges::find(fields_, get_swirl_name(fields_), &FieldSpec::name);
  for (const FieldSpec& field : fields_) {
    const bool is_velocity = field.role == Role::velocity;
    const int component_count = is_velocity ? 3 : field.components;
    const bool needs_float64 =
        !field.offsets.empty() || (is_velocity && swirl != fields_.end() && !swirl->offsets.empty());
    // The name of the swirl field would be misleading for another axis than z.
    if (field.name.find('/') != std::string::npos ||
        (is_rotated(transform_) && field.name == get_swirl_name(fields_))) {
      field_arrays.push_back(nullptr);
    } else if (needs_float64) {
      field_arrays.push_back(add_array<vtkDoubleArray>(data, field.name, component_count, row_count));
    } else {
      field_arrays.push_back(add_array<vtkFloatArray>(data, field.name, component_count, row_count));
    }
  }
  std::ranges::transform(row_nodes_, add_array<vtkFloatArray>(data, fluid_field, 1, row_count)->GetPointer(0),
                         [&](int node) { return node == Unstructured::kNoNode ? 0.0F : mesh.fluid[node]; });
  std::ranges::replace_if(
      row_nodes_, [&](int node) { return node != Unstructured::kNoNode && mesh.fluid[node] == 0; },
      Unstructured::kNoNode);
  if (data.HasArray("marker") == 0) {
    std::ranges::transform(
        row_nodes_, add_array<vtkUnsignedCharArray>(data, "marker", 1, row_count)->GetPointer(0), [&](int node) {
          return static_cast<uint8_t>(node == Unstructured::kNoNode ? Marker::solid : mesh.markers[node]);
        });
  }
  time = add_array<vtkDoubleArray>(*grid->GetFieldData(), "TimeValue", 1, 1);
  writer->SetInputData(grid);
  writer->SetCompressorTypeToNone();
  writer->EncodeAppendedDataOff();
  writer->SetHeaderTypeToUInt64();
  writer->SetIdTypeToInt32();
  // An observed error bypasses VTK's process-wide output window, so writers can run concurrently.
  const vtkNew<vtkCallbackCommand> observer;
  observer->SetClientData(&has_error);
  observer->SetCallback([](vtkObject* /*caller*/, unsigned long /*event*/, void* flag, void* /*message*/) {
    *static_cast<bool*>(flag) = true;
  });
  writer->AddObserver(vtkCommand::ErrorEvent, observer);
  writer->GetExecutive()->AddObserver(vtkCommand::ErrorEvent, observer);
}

SeriesWriter::~SeriesWriter() = default;

void SeriesWriter::write_frame(double time, std::span<const float> state,
                               std::span<const std::pair<std::string, double>> scalars) {
  for (const auto& [name, value] : scalars) {
    const auto lock = lock_vtk_mutex();
    add_array<vtkDoubleArray>(*pipeline_->grid->GetFieldData(), name, 1, 1)->SetValue(0, value);
  }
  const size_t channel_count = count_channels(fields_);
  size_t channel = 0;
  const auto copy_channel = [&](double offset, vtkDataArray& array, int component) {
    const auto copy_to = [&]<class Value>(Value* values) {
      const size_t stride = array.GetNumberOfComponents();
      for (size_t row = 0; row < row_nodes_.size(); ++row) {
        const int node = row_nodes_[row];
        if (node != Unstructured::kNoNode)
          values[row * stride + component] = static_cast<Value>(state[node * channel_count + channel] + offset);
      }
    };
    auto* double_array = vtkDoubleArray::FastDownCast(&array);
    double_array != nullptr ? copy_to(double_array->GetPointer(0))
                            : copy_to(vtkFloatArray::FastDownCast(&array)->GetPointer(0));
    array.Modified();
  };
  const std::vector<vtkDataArray*>& arrays = pipeline_->field_arrays;
  for (size_t index = 0; index < fields_.size(); ++index) {
    const FieldSpec& field = fields_[index];
    // Clear the component that the rotation of the previous frame has set.
    if (field.role == Role::velocity && is_rotated(transform_)) arrays[index]->FillComponent(2, 0);
    // The velocity is the first field.
    if (field.name == get_swirl_name(fields_)) copy_channel(field.get_offset(0), *arrays[0], 2);
    for (int component = 0; component < field.components; ++component, ++channel) {
      if (arrays[index] != nullptr) copy_channel(field.get_offset(component), *arrays[index], component);
    }
  }
  for (vtkDataArray* array : arrays) {
    if (array != nullptr && array->GetNumberOfComponents() > 1 && is_rotated(transform_))
      rotate_array(*array, transform_);
  }
  pipeline_->time->SetValue(0, time);
  pipeline_->time->Modified();
  vtkXMLWriter& writer = *pipeline_->writer;
  writer.SetFileName((directory_ / format_frame_name(times_.size())).c_str());
  const bool succeeded = writer.Write() == 1 && !pipeline_->has_error;
  // Codes below FirstVTKErrorCode are errno values.
  const unsigned long error_code = writer.GetErrorCode();
  if (error_code > 0 && error_code < vtkErrorCode::FirstVTKErrorCode)
    throw Error("cannot be written ({})", std::generic_category().message(static_cast<int>(error_code)));
  require(succeeded && error_code == 0, "cannot be written; the disk may be full");
  times_.push_back(time);
}

void SeriesWriter::finish(std::span<const std::string> warnings) const {
  std::string entries;
  for (size_t frame_index = 0; frame_index < times_.size(); ++frame_index)
    entries += fmt::format("{}{:.12g}{}\n", kEntryStart, times_[frame_index], format_entry_end(frame_index));
  if (!warnings.empty()) entries += fmt::format("{}\n", kWarningsComment);
  write_text(directory_ / (name_ + ".pvd"), fmt::format("{}{}{}", kCollectionStart, entries, kCollectionEnd));
  if (!warnings.empty()) write_text(directory_ / kWarningsFile, fmt::format("{}\n", fmt::join(warnings, "\n")));
}

// NOLINTNEXTLINE(misc-no-recursion)
bool SeriesWriter::contains_only_series(const std::filesystem::path& directory, const std::string& name) {
  std::vector<std::filesystem::directory_entry> entries(std::filesystem::directory_iterator(directory), {});
  for (int member = 0; is_directory(symlink_status(directory / format_member_name(member))); ++member) {
    const std::filesystem::path member_directory = directory / format_member_name(member);
    if (!contains_only_series(member_directory, name)) return false;
    std::erase_if(entries, [&](const auto& entry) { return entry.path() == member_directory; });
  }
  if (!std::ranges::all_of(entries, [](const auto& entry) { return is_regular_file(entry.symlink_status()); }))
    return false;
  const std::set<std::string> series_files = list_series_files(directory / (name + ".pvd"));
  return std::ranges::all_of(entries,
                             [&](const auto& entry) { return series_files.contains(entry.path().filename()); });
}

}  // namespace gnnengine::vtk
