#include "model/api/binding/exchange.hpp"

#include <algorithm>

#include "core/base/counting_sort.hpp"

namespace gnnengine {

InterpolationMatrix::InterpolationMatrix(Backend& backend, size_t target_count, size_t source_count,
                                         std::span<const Term> terms)
    : source_count_(source_count) {
  std::vector<int> offsets(target_count + 1);
  std::vector<int> source_rows(terms.size());
  std::vector<double> weights(terms.size());
  const auto get_target = [&](int index) { return terms[index].target; };
  counting_sort(static_cast<int>(terms.size()), offsets, get_target, [&](int index, int sorted_index) {
    source_rows[sorted_index] = terms[index].source;
    weights[sorted_index] = terms[index].weight;
  });
  offsets_ = Buffer<int>(backend, offsets);
  sources_ = Buffer<int>(backend, source_rows);
  weights_ = Buffer<double>(backend, weights);
}

InterpolationMatrix InterpolationMatrix::make_selection(Backend& backend, size_t source_count,
                                                        std::span<const int> order) {
  std::vector<Term> terms;
  for (const int source : order) terms.push_back({static_cast<int>(terms.size()), source, 1});
  return {backend, order.size(), source_count, terms};
}

FieldExchange::FieldExchange(Backend& backend, size_t max_value_count, std::span<const FieldSpec> fields)
    : backend_(backend),
      staging_(backend, backend.get_properties().is_gpu() ? max_value_count : 0),
      out_of_range_totals_(backend, 1) {
  for (const FieldSpec& field : fields) {
    if (!field.offsets.empty()) offsets_.try_emplace(field.name, backend, std::span(field.offsets));
  }
}

kernels::ColumnView FieldExchange::get_columns(const ExternalArray& array, const FieldSpec& field) const {
  return {needs_staging(array) ? staging_.data() : array.data, field.components, 0, array.is_double,
          field.offsets.empty() ? nullptr : offsets_.at(field.name).data()};
}

void FieldExchange::validate_array(const ExternalArray& array, const FieldSpec& field, size_t row_count) const {
  require(array.count == row_count * field.components, "field '{}' has {} x {} values, but count is {}", field.name,
          row_count, field.components, array.count);
  require(array.data != nullptr, "the array for field '{}' is null", field.name);
  require(!array.on_device || backend_.get_properties().is_gpu(),
          "the array is on a GPU, but the stepper is on the CPU");
  if (array.on_device && !backend_.is_device_accessible(array.data)) {
    throw Error("the array for field '{}' is not in the memory of {}", field.name, backend_.get_description());
  }
}

kernels::Pair<double> FieldExchange::count_out_of_range(const FieldSpec& field,
                                                        const InterpolationMatrix& interpolation,
                                                        const kernels::ColumnView& values,
                                                        const std::array<float, 2>& bounds) {
  kernels::Pair<double> totals{};
  backend_.reduce_sum(interpolation.target_count(), field.components,
                      kernels::CountOutOfRange{interpolation.interpolation_rows(), values, bounds[0], bounds[1]},
                      out_of_range_totals_.data());
  out_of_range_totals_.download({&totals, 1});
  return totals;
}

void FieldExchange::import_field(const ExternalArray& array, const FieldSpec& field,
                                 const InterpolationMatrix& interpolation, const kernels::ColumnView& destination) {
  validate_array(array, field, interpolation.source_count());
  if (array.on_device) backend_.wait_for_stream(array.stream);
  if (needs_staging(array)) backend_.upload(staging_.data(), array.data, array.bytes());
  const kernels::ColumnView source = get_columns(array, field);
  const std::array<float, 2> bounds = get_plausible_range(field.role);
  const auto [invalid_count, invalid_row_sum] = count_out_of_range(field, interpolation, source, bounds);
  if (invalid_count > 0) {
    throw Error("field '{}' has values in the fluid that are not {}{}", field.name,
                bounds[1] < 2 ? "between 0 and 1" : "finite",
                invalid_count == 1 ? fmt::format(", in row {:.0f} (0-based)", invalid_row_sum) : "");
  }
  backend_.for_each(interpolation.target_count(), field.components,
                    kernels::Interpolate{interpolation.interpolation_rows(), source, destination});
  if (array.on_device) backend_.signal_stream(array.stream);
}

void FieldExchange::export_field(const ExternalArray& array, const FieldSpec& field,
                                 const InterpolationMatrix& interpolation, const kernels::ColumnView& source) {
  validate_array(array, field, interpolation.target_count());
  constexpr float kMaxFloat = std::numeric_limits<float>::max();
  if (!array.on_device && count_out_of_range(field, interpolation, source, {-kMaxFloat, kMaxFloat}).first > 0) {
    throw NonFinitePrediction("the prediction of '{}' is not finite; set the fields again, and run fewer steps",
                              field.name);
  }
  if (array.on_device) backend_.wait_for_stream(array.stream);
  const kernels::ColumnView destination = get_columns(array, field);
  backend_.for_each(interpolation.target_count(), field.components,
                    kernels::Interpolate{interpolation.interpolation_rows(), source, destination});
  if (array.on_device) backend_.signal_stream(array.stream);
  if (needs_staging(array)) backend_.download(array.data, staging_.data(), array.bytes());
}

std::vector<float> FieldExchange::to_float_vector(const ExternalArray& array) {
  std::vector<double> host_copy(array.on_device ? array.count : 0);
  if (array.on_device) backend_.download(host_copy.data(), array.data, array.bytes());
  const kernels::ColumnView source{array.on_device ? host_copy.data() : array.data, 1, 0, array.is_double};
  std::vector<float> values(array.count);
  for (size_t index = 0; index < values.size(); ++index) values[index] = source.get(static_cast<int>(index), 0);
  return values;
}

}  // namespace gnnengine
