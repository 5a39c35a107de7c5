// Code shared by the subcommands of gnnengine-design.
#pragma once

#include "model/design/study.hpp"
#include "model/device/device.hpp"
#include "tools/cli/design/study_inputs.hpp"
#include "tools/report/report.hpp"

namespace gnnengine {

/// A study of the model's registered metrics, and its optional report.
struct StudyCommand {
  /// Throws immediately if an output is not writable.
  StudyCommand(const StudyArguments& arguments, const StudyInputs& inputs, std::string report_title);

  /// Returns a phrase such as "model.h5 at t = 0.5".
  std::string describe_source(const StudyArguments& arguments) const;

  /// Returns the result of `run_study(study)`, and adds the study's notes to the report.
  template <class Function>
  auto run(const Function& run_study) {
    try {
      auto result = run_study(study);
      for (const std::string& note : study.get_notes()) {
        if (report) report->add_paragraph(note);
      }
      return result;
    } catch (const StudyCancelled& error) {
      if (error.row_count == 0) throw;
      throw Error("{}; {} contains the {} completed designs", error.what(), study.get_table_path(), error.row_count);
    }
  }

  Study study;
  std::optional<Report> report;  ///< Empty without --report.
};

}  // namespace gnnengine
