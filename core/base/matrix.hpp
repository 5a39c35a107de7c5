// Views of device memory, shared by host code and kernels.
#pragma once

#include <bit>
#include <cstddef>
#include <cstdint>

#ifdef __CUDACC__
#define GNN_PORTABLE __host__ __device__ __forceinline__
#else
#define GNN_PORTABLE inline
#endif

namespace gnnengine {

template <class T>
constexpr T ceil_div(T value, T divisor) {
  return (value + divisor - 1) / divisor;
}

template <class T>
constexpr T round_up(T value, T multiple) {
  return ceil_div(value, multiple) * multiple;
}

GNN_PORTABLE float bf16_to_float(uint16_t value) { return std::bit_cast<float>(uint32_t{value} << 16); }

/// Rounds to nearest even, like the tensor core conversions.
GNN_PORTABLE uint16_t float_to_bf16(float value) {
  const auto bits = std::bit_cast<uint32_t>(value);
  if ((bits & 0x7fffffffU) > 0x7f800000U) return 0x7fff;
  return static_cast<uint16_t>((bits + 0x7fffU + (bits >> 16 & 1U)) >> 16);
}

enum class Type : uint8_t { f32, bf16 };

constexpr size_t get_type_size(Type type) { return type == Type::f32 ? 4 : 2; }

/// The storage format of a matrix. Rows are zero-padded to a multiple of `column_multiple` columns.
struct Layout {
  Type type = Type::f32;
  int column_multiple = 1;
};

/// A view of a row-major matrix in device memory. A null `data` denotes an absent operand.
struct Matrix {
  void* data = nullptr;
  int rows = 0;
  int cols = 0;
  int stride = 0;
  Type type = Type::f32;

  GNN_PORTABLE explicit operator bool() const { return data != nullptr; }

  template <class T = float>
  GNN_PORTABLE T* row(int index) const {
    return static_cast<T*>(data) + static_cast<ptrdiff_t>(index) * stride;
  }
  /// For f32 matrices only.
  GNN_PORTABLE float& operator()(int index, int col) const { return row(index)[col]; }

  GNN_PORTABLE float get(int index, int col) const {
    return type == Type::f32 ? row(index)[col] : bf16_to_float(row<uint16_t>(index)[col]);
  }
  GNN_PORTABLE void set(int index, int col, float value) const {
    if (type == Type::f32) {
      row(index)[col] = value;
    } else {
      row<uint16_t>(index)[col] = float_to_bf16(value);
    }
  }
};

inline Matrix dense(float* data, int rows, int cols) { return {data, rows, cols, cols, Type::f32}; }

/// An output matrix that a kernel overwrites, or adds to if `accumulate` is set.
struct Destination {
  Matrix matrix;
  bool accumulate = false;

  /// For f32 matrices only.
  GNN_PORTABLE void store_f32(int row, int col, float value) const {
    float& entry = matrix(row, col);
    entry = accumulate ? entry + value : value;
  }
  GNN_PORTABLE void store(int row, int col, float value) const {
    matrix.set(row, col, accumulate ? matrix.get(row, col) + value : value);
  }
  /// Zeroes `row` from `first_col` to the end of the stride. Does nothing if `accumulate` is set.
  GNN_PORTABLE void zero_padding(int row, int first_col) const {
    for (int col = first_col; !accumulate && col < matrix.stride; ++col) matrix.set(row, col, 0);
  }
};

/// A map from rows to segments (for example, edges to nodes), with its inverse in CSR format.
struct Segments {
  const int* row_to_segment = nullptr;
  const int* offsets = nullptr;
  const int* order = nullptr;  ///< Row indices grouped by segment; null if the rows are sorted by segment.

  GNN_PORTABLE int size(int segment) const { return offsets[segment + 1] - offsets[segment]; }
  GNN_PORTABLE int get_row_index(int position) const { return order != nullptr ? order[position] : position; }
};

enum class Activation : uint8_t { relu, silu };
enum class Reduction : uint8_t { sum, mean };

/// Returns the factor that converts the sum over `segment` into the result of `reduction`.
GNN_PORTABLE float compute_reduction_scale(Reduction reduction, const Segments& segments, int segment) {
  if (reduction == Reduction::sum) return 1.0F;
  const int size = segments.size(segment);
  return size > 1 ? 1.0F / static_cast<float>(size) : 1.0F;
}

inline constexpr float kNormEpsilon = 1e-5F;

}  // namespace gnnengine
