// The CSV table of a design study, and the warnings in it.
#pragma once

#include <fstream>

#include "io/util/files.hpp"
#include "model/design/design_job.hpp"

namespace gnnengine {

class StudyTable {
 public:
  /// Throws immediately if `path` is not writable. The file is created with its first row. `model` must outlive the
  /// table. Warnings refer to the measurement time as `time_option_name`.
  StudyTable(const std::string& path, bool overwrite, const Model& model, std::vector<std::string> metric_names,
             std::string time_option_name);

  /// `time` is the time at which the metrics of `result` were measured.
  void write_row(const DesignResult& result, double time);
  /// Makes the next write_row truncate the file.
  void restart() { counts_ = {}; }

  size_t get_row_count() const { return counts_.row_count; }
  /// Returns one message for each kind of warning in the rows, and for each extrapolated parameter.
  std::vector<std::string> summarise_warnings(double time) const;

 private:
  struct WarningCount {
    size_t row_count = 0;
    std::string first_example;

    void add(const DesignResult& result, const std::string& message);
  };
  struct Counts {
    size_t row_count = 0;
    WarningCount failed;
    WarningCount invalid;
    std::map<std::string, WarningCount> extrapolated;  ///< By parameter name.
  };

  std::optional<std::string> describe_extrapolated_time(double time) const;
  /// Adds the warnings of `result` to `counts_`, and returns them.
  std::vector<std::string> record_warnings(const DesignResult& result, double time);

  std::string path_;
  const Model& model_;
  std::vector<std::string> parameters_;
  std::vector<std::string> metric_names_;
  std::string time_option_name_;
  std::optional<StagedOutput> staged_output_;
  std::ofstream file_;
  Counts counts_;
};

}  // namespace gnnengine
