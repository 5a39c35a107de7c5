// VTK allocates whatever a header declares. These checks throw if a declared count exceeds a fixed limit, or is too
// large for the file size.
#pragma once

#include <cstdint>
#include <string_view>

#include "io/hdf5/hdf5.hpp"

class vtkXMLDataElement;

namespace gnnengine::vtk {

void check_legacy_sizes(std::string_view contents);
void check_xml_sizes(vtkXMLDataElement& root, uintmax_t file_size);
void check_hdf_sizes(const hdf5::Object& group, uintmax_t file_size);

}  // namespace gnnengine::vtk
