#include "core/autograd/parameters.hpp"

#include <algorithm>

#include "core/base/random.hpp"

namespace gnnengine {
namespace {

constexpr size_t kRowLength = 256;

}  // namespace

void ParameterList::check(const NamedArrays& values) const {
  for (const ParameterSpec& spec : specs_) {
    const auto entry = values.find(spec.name);
    require(entry != values.end(), "weight {} is missing", spec.name);
    const HostArray& array = entry->second;
    require(array.rows == spec.rows && array.cols == spec.cols && array.values.size() == spec.size(),
            "weight {} has shape {} x {}, but the network expects {} x {}", spec.name, array.rows, array.cols,
            spec.rows, spec.cols);
  }
  require(values.size() == specs_.size(), "got {} weight arrays, but the network expects {}", values.size(),
          specs_.size());
}

NamedArrays make_initial_values(const ParameterList& list, uint64_t seed) {
  NamedArrays arrays;
  for (const ParameterSpec& spec : list.specs()) {
    const uint64_t key = derive_key(seed, arrays.size());
    std::vector<float> values(spec.size());
    for (size_t index = 0; index < values.size(); ++index) {
      values[index] = spec.initial_mean + spec.initial_half_range * (2 * sample_uniform(derive_key(key, index)) - 1);
    }
    arrays[spec.name] = {spec.rows, spec.cols, std::move(values)};
  }
  return arrays;
}

Parameters::Parameters(Backend& backend, ParameterList list, const NamedArrays& values)
    : backend_(backend), list_(std::move(list)), offsets_(list_.specs().size()), packed_indices_(offsets_.size()) {
  size_t end = 0;
  for (const bool is_matrix_pass : {true, false}) {
    for (size_t id = 0; id < offsets_.size(); ++id) {
      const ParameterSpec& spec = list_.specs()[id];
      if (spec.is_matrix() != is_matrix_pass) continue;
      offsets_[id] = end;
      packed_indices_[id] = matrices_.size();
      if (is_matrix_pass) matrices_.push_back({end, spec.rows, spec.cols});
      end += round_up(spec.size(), kParameterAlignment);
    }
    end = round_up(end, kRowLength);
    if (is_matrix_pass) matrix_row_count_ = static_cast<int>(end / kRowLength);
  }
  values_ = Buffer<float>(backend, end);
  gradients_ = Buffer<float>::zeros(backend, end);
  packed_ = backend.pack(all_values(), matrices_);
  assign(values);
}

std::vector<float> Parameters::flatten(const NamedArrays& values) const {
  list_.check(values);
  std::vector<float> flat_values(values_.size());
  for (size_t id = 0; id < offsets_.size(); ++id) {
    const ParameterSpec& spec = list_.specs()[id];
    std::ranges::copy(values.at(spec.name).values, &flat_values[offsets_[id]]);
  }
  return flat_values;
}

void Parameters::assign(const NamedArrays& values) {
  values_.upload(flatten(values));
  packed_->refresh();
}

Weight Parameters::weight(Parameter matrix) const {
  return {packed_->packed_data(packed_indices_[matrix.id]), gradient(matrix).row(0), spec(matrix).rows,
          spec(matrix).cols};
}

WeightVector Parameters::vector(Parameter vector) const {
  return vector ? WeightVector{value(vector).row(0), gradient(vector).row(0)} : WeightVector{};
}

Matrix Parameters::view_as_matrix(const Buffer<float>& array) {
  return dense(array.data(), static_cast<int>(array.size() / kRowLength), kRowLength);
}

Matrix Parameters::view_parameter(const Buffer<float>& array, Parameter parameter) const {
  return dense(array.data() + offsets_[parameter.id], std::max(spec(parameter).rows, 1), spec(parameter).cols);
}

NamedArrays Parameters::unflatten(const Buffer<float>& array) const {
  const std::vector<float> flat_values = array.to_vector();
  NamedArrays arrays;
  for (size_t id = 0; id < offsets_.size(); ++id) {
    const ParameterSpec& spec = list_.specs()[id];
    const float* first = &flat_values[offsets_[id]];
    arrays[spec.name] = {spec.rows, spec.cols, {first, first + spec.size()}};
  }
  return arrays;
}

}  // namespace gnnengine
