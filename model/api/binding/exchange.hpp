// Transfers field arrays between a host solver and the backend.
#pragma once

#include "core/kernels/interpolate.hpp"
#include "core/mesh/frame.hpp"
#include "core/runtime/buffer.hpp"

namespace gnnengine {

/// Thrown if a predicted field contains NaN or infinity.
struct NonFinitePrediction : Error {
  using Error::Error;
};

/// A caller-owned array with the layout [row, component].
struct ExternalArray {
  void* data;
  bool is_double;
  size_t count;
  bool on_device = false;
  void* stream = nullptr;

  size_t bytes() const { return count * (is_double ? sizeof(double) : sizeof(float)); }
};

/// A sparse interpolation matrix in CSR format. Owns the buffers that kernels::InterpolationRows points to.
class InterpolationMatrix {
 public:
  struct Term {
    int target;
    int source;
    double weight;
  };

  /// The terms of each target row are summed in their order in `terms`.
  InterpolationMatrix(Backend& backend, size_t target_count, size_t source_count, std::span<const Term> terms);
  /// Returns the matrix that copies source row `order[i]` to target row `i`.
  static InterpolationMatrix make_selection(Backend& backend, size_t source_count, std::span<const int> order);

  int target_count() const { return static_cast<int>(offsets_.size()) - 1; }
  size_t source_count() const { return source_count_; }
  kernels::InterpolationRows interpolation_rows() const { return {offsets_.data(), sources_.data(), weights_.data()}; }

 private:
  size_t source_count_;
  Buffer<int> offsets_;
  Buffer<int> sources_;
  Buffer<double> weights_;
};

class FieldExchange {
 public:
  /// Allocates staging memory for `max_value_count` values and uploads the offsets of `fields`.
  FieldExchange(Backend& backend, size_t max_value_count, std::span<const FieldSpec> fields = {});

  /// Interpolates `array` into `destination`. Throws if `array` has the wrong size or values outside the plausible
  /// range of `field.role`.
  void import_field(const ExternalArray& array, const FieldSpec& field, const InterpolationMatrix& interpolation,
                    const kernels::ColumnView& destination);
  /// Interpolates `source` into `array`. Throws NonFinitePrediction on NaN or infinity, except for a device array,
  /// where the check would force a synchronisation.
  void export_field(const ExternalArray& array, const FieldSpec& field, const InterpolationMatrix& interpolation,
                    const kernels::ColumnView& source);
  /// Copies `array`, which `import_field` must have accepted, to host floats.
  std::vector<float> to_float_vector(const ExternalArray& array);

 private:
  bool needs_staging(const ExternalArray& array) const {
    return !array.on_device && backend_.get_properties().is_gpu();
  }
  kernels::ColumnView get_columns(const ExternalArray& array, const FieldSpec& field) const;
  void validate_array(const ExternalArray& array, const FieldSpec& field, size_t row_count) const;
  kernels::Pair<double> count_out_of_range(const FieldSpec& field, const InterpolationMatrix& interpolation,
                                           const kernels::ColumnView& values, const std::array<float, 2>& bounds);

  Backend& backend_;
  Buffer<double> staging_;
  std::map<std::string, Buffer<double>> offsets_;  ///< By field name, for fields that have offsets.
  Buffer<kernels::Pair<double>> out_of_range_totals_;
};

}  // namespace gnnengine
