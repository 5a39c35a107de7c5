#include "model/workflows/ensemble_writer.hpp"

#include <algorithm>
#include <cmath>

namespace gnnengine {

namespace {

std::vector<FieldSpec> append_deviation_fields(const std::vector<FieldSpec>& fields) {
  std::vector<FieldSpec> result = fields;
  for (const FieldSpec& field : fields) {
    if (!is_predicted(field.role)) continue;
    const std::string name = field.name + "_std";
    require(std::ranges::count(fields, name, &FieldSpec::name) == 0,
            "the standard deviation of {} would replace the field {}", field.name, name);
    result.push_back({name, Role::output});
  }
  return result;
}

std::vector<float> compute_mean_with_deviations(std::span<const FieldSpec> fields, const EnsembleState& members) {
  const std::vector<float> means = members.compute_mean();
  const std::vector<float> deviations = members.compute_standard_deviation();
  const size_t channel_count = count_channels(fields);
  std::vector<float> values;
  for (size_t entry = 0; entry < means.size();) {
    std::ranges::copy(std::span(means).subspan(entry, channel_count), std::back_inserter(values));
    for (const FieldSpec& field : fields) {
      float variance = 0;
      for (int component = 0; component < field.components; ++component, ++entry)
        variance += deviations[entry] * deviations[entry];
      if (is_predicted(field.role)) values.push_back(std::sqrt(variance));
    }
  }
  return values;
}

}  // namespace

EnsembleWriter::EnsembleWriter(const std::filesystem::path& directory, const std::string& name,
                               const ModelDefinition& model, const ModelMesh& mesh, int member_directory_count)
    : model_(model),
      mean_writer_(directory, name, mesh,
                   member_directory_count > 0 ? append_deviation_fields(model.fields) : model.fields,
                   model.fluid_field) {
  for (int member = 0; member < member_directory_count; ++member) {
    const std::filesystem::path member_directory = directory / vtk::SeriesWriter::format_member_name(member);
    std::filesystem::create_directory(member_directory);
    member_writers_.push_back(
        std::make_unique<vtk::SeriesWriter>(member_directory, name, mesh, model.fields, model.fluid_field));
  }
}

void EnsembleWriter::write_frame(double time, const EnsembleState& members, const NamedScalars& scalars) {
  if (member_writers_.empty()) return mean_writer_.write_frame(time, members.values, scalars);
  mean_writer_.write_frame(time, compute_mean_with_deviations(model_.fields, members), scalars);
  for (int member = 0; member < members.member_count; ++member)
    member_writers_[member]->write_frame(time, members.get_member(member));
}

void EnsembleWriter::finish(std::span<const std::string> warnings) const {
  mean_writer_.finish(warnings);
  for (const auto& writer : member_writers_) writer->finish(warnings);
}

}  // namespace gnnengine
