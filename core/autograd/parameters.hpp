#pragma once

#include <map>
#include <string>
#include <vector>

#include "core/runtime/buffer.hpp"

namespace gnnengine {

/// An index into a ParameterList. A default-constructed parameter is absent.
struct Parameter {
  int id = -1;

  explicit operator bool() const { return id >= 0; }
};

struct ParameterSpec {
  std::string name;
  int rows = 0;  ///< Zero for a vector. Matrices are [inputs, outputs].
  int cols = 0;
  float initial_mean = 0;
  float initial_half_range = 0;  ///< Initial values are uniform within this distance of `initial_mean`.

  bool is_matrix() const { return rows > 0; }
  size_t size() const { return static_cast<size_t>(std::max(rows, 1)) * cols; }
};

struct HostArray {
  int rows = 0;  ///< Zero for a vector.
  int cols = 0;
  std::vector<float> values;

  friend bool operator==(const HostArray&, const HostArray&) = default;
};

using NamedArrays = std::map<std::string, HostArray>;

class ParameterList {
 public:
  Parameter add(ParameterSpec spec) {
    specs_.push_back(std::move(spec));
    return {static_cast<int>(specs_.size()) - 1};
  }
  const std::vector<ParameterSpec>& specs() const { return specs_; }
  /// Throws unless `values` matches the list in names and shapes.
  void check(const NamedArrays& values) const;

 private:
  std::vector<ParameterSpec> specs_;
};

NamedArrays make_initial_values(const ParameterList& list, uint64_t seed);

/// The values and gradients of all parameters, each in one flat device array with the weight matrices first.
class Parameters {
 public:
  Parameters(Backend& backend, ParameterList list, const NamedArrays& values);

  Backend& backend() const { return backend_; }

  /// `values` must match the list in names and shapes.
  void assign(const NamedArrays& values);
  NamedArrays values() const { return unflatten(values_); }
  NamedArrays gradients() const { return unflatten(gradients_); }
  void zero_gradients() { backend_.zero(gradients_.data(), gradients_.size() * sizeof(float)); }

  const ParameterSpec& spec(Parameter parameter) const { return list_.specs()[parameter.id]; }
  Matrix value(Parameter parameter) const { return view_parameter(values_, parameter); }
  Matrix gradient(Parameter parameter) const { return view_parameter(gradients_, parameter); }
  Weight weight(Parameter matrix) const;
  WeightVector vector(Parameter vector) const;

  /// All parameters as one matrix, whose first matrix_row_count() rows hold the weight matrices.
  Matrix all_values() const { return view_as_matrix(values_); }
  Matrix all_gradients() const { return view_as_matrix(gradients_); }
  int matrix_row_count() const { return matrix_row_count_; }
  PackedWeights& packed() const { return *packed_; }

  const std::vector<WeightMatrixLayout>& matrices() const { return matrices_; }

  // Conversions for arrays with the layout of the flat parameter array.
  NamedArrays unflatten(const Buffer<float>& array) const;
  std::vector<float> flatten(const NamedArrays& values) const;
  static Matrix view_as_matrix(const Buffer<float>& array);

 private:
  Matrix view_parameter(const Buffer<float>& array, Parameter parameter) const;

  Backend& backend_;
  ParameterList list_;
  std::vector<size_t> offsets_;
  std::vector<size_t> packed_indices_;
  std::vector<WeightMatrixLayout> matrices_;
  int matrix_row_count_ = 0;
  Buffer<float> values_;
  Buffer<float> gradients_;
  std::unique_ptr<PackedWeights> packed_;
};

}  // namespace gnnengine
