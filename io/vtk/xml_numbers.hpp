// VTK reads the longest prefix of a token that is a number, and substitutes a default for an attribute that it cannot
// parse. It reports neither.
#pragma once

namespace gnnengine::vtk {

class XmlParser;

/// Throws if a numeric attribute or an ASCII array of the parsed file has a malformed number or the wrong number count.
void check_xml_numbers(XmlParser& parser);

}  // namespace gnnengine::vtk
