#pragma once

#include <cstdint>

#include "core/base/error.hpp"

namespace gnnengine {

/// An error that another option would avoid. A front end appends advice that names its own option.
class WorkflowError : public Error {
 public:
  enum class Cause : uint8_t {
    damaged_files,           ///< Some files are corrupt, and the others could be imported.
    output_is_not_data_set,  ///< The output path is another kind of gnnengine file.
    ambiguous_settings,      ///< The stored runs have different import settings, and no config selects one.
    changed_run,             ///< A run to append conflicts with the one that was imported from its path.
    no_shape_family,         ///< The model cannot build a mesh from a design.
    unused_import_setting,   ///< The config changes an import setting, but no run is read.
    foreign_output_files,    ///< An output directory has files that no prediction wrote.
    non_finite_prediction,
  };

  template <class... Args>
  WorkflowError(Cause cause, fmt::format_string<Args...> format, Args&&... args)
      : Error(format, std::forward<Args>(args)...), cause_(cause) {}

  Cause get_cause() const { return cause_; }

 private:
  Cause cause_;
};

}  // namespace gnnengine
