// VTK's XML parser, and access to the elements that it returns.
#pragma once

#include <vtkObjectFactory.h>
#include <vtkXMLDataElement.h>
#include <vtkXMLDataParser.h>

#include <map>
#include <string>
#include <string_view>
#include <utility>
#include <vector>

namespace gnnengine::vtk {

/// Returns `fallback` if `element` has no attribute `name`.
inline std::string get_attribute(vtkXMLDataElement& element, const char* name, const char* fallback = "") {
  const char* text = element.GetAttribute(name);
  return text != nullptr ? text : fallback;
}

/// Returns the child elements of `parent` with tag `name`, or all of them if `name` is empty. `parent` may be null.
inline std::vector<vtkXMLDataElement*> get_children(vtkXMLDataElement* parent, std::string_view name = {}) {
  std::vector<vtkXMLDataElement*> children;
  for (int index = 0; parent != nullptr && index < parent->GetNumberOfNestedElements(); ++index) {
    vtkXMLDataElement* child = parent->GetNestedElement(index);
    if (name.empty() || name == child->GetName()) children.push_back(child);
  }
  return children;
}

class XmlParser : public vtkXMLDataParser {
 public:
  static XmlParser* New() { VTK_STANDARD_NEW_BODY(XmlParser); }

  /// The text of each ASCII data array, which vtkXMLDataElement discards.
  std::map<vtkXMLDataElement*, std::string> array_texts;

  void CharacterDataHandler(const char* data, int length) override {
    vtkXMLDataElement* element = OpenElements[NumberOfOpenElements - 1];
    if (element != std::exchange(current_element_, element)) {
      const std::string_view tag = element->GetName();
      const bool is_ascii_array = (tag == "DataArray" || tag == "Array") &&
                                  element->GetAttribute("offset") == nullptr &&
                                  get_attribute(*element, "format") != "binary";
      current_text_ = is_ascii_array ? &array_texts[element] : nullptr;
    }
    if (current_text_ != nullptr) current_text_->append(data, length);
    vtkXMLDataParser::CharacterDataHandler(data, length);
  }

 protected:
  /// VTK 9.1 stops parsing once expat has reported <AppendedData>. Since 2.6, expat may defer that callback until it
  /// has more input, and then rejects the binary data that VTK passes to it. So stop once the tag has been scanned.
  int ParsingComplete() override {
    const bool has_scanned_tag = AppendedDataMatched == std::ssize(std::string_view("<AppendedData"));
    return has_scanned_tag ? 1 : vtkXMLDataParser::ParsingComplete();
  }

 private:
  vtkXMLDataElement* current_element_ = nullptr;
  std::string* current_text_ = nullptr;
};

/// One of VTK's XML readers, with XmlParser.
template <class Base>
class XmlReader : public Base {
 public:
  static XmlReader* New() { VTK_STANDARD_NEW_BODY(XmlReader); }

 protected:
  void CreateXMLParser() override { this->XMLParser = XmlParser::New(); }
};

}  // namespace gnnengine::vtk
