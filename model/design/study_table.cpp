#include "model/design/study_table.hpp"

#include "io/util/chart.hpp"

namespace gnnengine {

StudyTable::StudyTable(const std::string& path, bool overwrite, const Model& model,
                       std::vector<std::string> metric_names, std::string time_option_name)
    : path_(path),
      model_(model),
      parameters_(list_design_parameters(model.config)),
      metric_names_(std::move(metric_names)),
      time_option_name_(std::move(time_option_name)),
      staged_output_(std::in_place, path, StagedOutput::Kind::file, overwrite) {}

void StudyTable::WarningCount::add(const DesignResult& result, const std::string& message) {
  if (row_count++ == 0) first_example = fmt::format("{}: {}", result.design.name, message);
}

std::optional<std::string> StudyTable::describe_extrapolated_time(double time) const {
  const double trained_time = model_.trained_step_count * model_.time_step;
  if (time < trained_time + model_.time_step / 2) return std::nullopt;
  return fmt::format("the {} {:g} lies past the trained time {:g}", time_option_name_, time, trained_time);
}

std::vector<std::string> StudyTable::record_warnings(const DesignResult& result, double time) {
  std::vector<std::string> warnings;
  if (!result.error_message.empty()) counts_.failed.add(result, warnings.emplace_back(result.error_message));
  if (const std::optional<InvalidStep>& invalid_step = result.first_invalid_step) {
    warnings.push_back(fmt::format("the {} {} at t = {:g}", invalid_step->limit.subject, invalid_step->limit.predicate,
                                   invalid_step->step * model_.time_step));
    counts_.invalid.add(result, warnings.back());
  }
  for (const auto& [name, message] : result.extrapolated_values)
    counts_.extrapolated[name].add(result, warnings.emplace_back(message));
  if (const std::optional<std::string> message = describe_extrapolated_time(time)) warnings.push_back(*message);
  return warnings;
}

void StudyTable::write_row(const DesignResult& result, double time) {
  const bool has_expected_errors = model_.cases.error_scale > 0;
  if (counts_.row_count == 0) {
    file_ = std::ofstream(staged_output_ ? staged_output_->path() : std::filesystem::path(path_));
    file_ << "name";
    for (const std::string& name : parameters_) file_ << ',' << escape_csv_cell(name);
    file_ << fmt::format("{},{}{},warning\n", model_.is_steady() ? "" : ",time", fmt::join(metric_names_, ","),
                         has_expected_errors ? ",expected_error" : "");
  }
  std::string row = escape_csv_cell(result.design.name);
  // Shortest round-trip format, so that reading the table reproduces the designs exactly.
  for (const std::string& name : parameters_) row += fmt::format(",{}", result.design.values.at(name));
  if (!model_.is_steady()) row += fmt::format(",{:.12g}", time);
  std::vector<double> values = result.metrics;
  if (has_expected_errors) values.push_back(result.confidence.value_or(Confidence{}).expected_error);
  for (const double value : values) row += std::isnan(value) ? "," : fmt::format(",{:.6g}", value);
  row += ',' + escape_csv_cell(fmt::format("{}", fmt::join(record_warnings(result, time), "; ")));
  file_ << row << '\n' << std::flush;
  if (!file_.good()) throw Error("{}: cannot be written ({})", path_, get_errno_message());
  if (staged_output_) staged_output_->commit();
  staged_output_.reset();
  ++counts_.row_count;
}

std::vector<std::string> StudyTable::summarise_warnings(double time) const {
  std::vector<std::string> messages;
  const auto add_summary = [&](const WarningCount& warning_count, const std::string& predicate) {
    if (warning_count.row_count == 0) return;
    messages.push_back(fmt::format("{} of {} designs in {} {}; the first is {}", warning_count.row_count,
                                   counts_.row_count, path_, predicate, warning_count.first_example));
  };
  add_summary(counts_.failed, "have no prediction");
  add_summary(counts_.invalid, fmt::format("have no metrics at {} {:g}", time_option_name_, time));
  for (const auto& [name, warning_count] : counts_.extrapolated) add_summary(warning_count, "extrapolate in " + name);
  if (const std::optional<std::string> message = describe_extrapolated_time(time)) messages.push_back(*message);
  return messages;
}

}  // namespace gnnengine
