#pragma once

#include <memory>
#include <optional>

#include "model/design/case_family.hpp"
#include "model/design/sweep.hpp"
#include "model/workflows/run_inputs.hpp"
#include "tools/cli/design/study_arguments.hpp"

namespace gnnengine {

/// The model of a study and the source of its cases: the shape family, --from or --candidates. Not movable, because its
/// members refer to the model.
class StudyInputs {
 public:
  /// Throws if there is no source, or if the model has no objective metrics.
  explicit StudyInputs(const StudyArguments& arguments);
  StudyInputs(const StudyInputs&) = delete;
  StudyInputs& operator=(const StudyInputs&) = delete;

  const Model& get_model() const { return model_; }
  /// Empty without --from.
  const std::optional<CaseFamily>& get_family() const { return family_; }
  /// Empty without --candidates.
  DesignSequence get_candidates() const;
  size_t get_max_cell_count() const { return max_cell_count_; }
  /// Empty for the shape family.
  CaseFactory make_case_factory() const;
  /// Returns the default range of each parameter that is not of the shape family.
  ParameterRanges get_default_ranges() const;
  /// Throws if the parameter `name` cannot vary.
  void require_variable(const std::string& name, std::string_view flag) const;

 private:
  void read_runs(const std::string& path);

  Model model_;
  std::optional<ScratchFile> scratch_;
  std::vector<NamedDesign> designs_;
  std::map<std::string, RunInputs> runs_;
  std::optional<CaseFamily> family_;
  size_t max_cell_count_ = 0;
};

}  // namespace gnnengine
