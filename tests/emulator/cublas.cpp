// Where the cuBLAS documentation leaves behaviour unspecified, this emulates the worst case: ReLU maps NaN to zero, and
// a call that would allow a reduction in bf16 throws a Violation.
#include "tests/emulator/cublas.hpp"

#include <algorithm>
#include <cstring>
#include <map>
#include <string>
#include <vector>

#include "core/base/matrix.hpp"
#include "tests/emulator/emulator.hpp"

struct cublasContext {
  cudaStream_t stream = nullptr;
  bool has_workspace = false;
  cublasMath_t math_mode = CUBLAS_DEFAULT_MATH;
};

/// Column-major.
struct cublasLtMatrixLayoutOpaque_t {
  cudaDataType type;
  int rows;
  int cols;
  int ld;
  int32_t batch_count = 1;
  int64_t batch_stride = 0;

  bool operator==(const cublasLtMatrixLayoutOpaque_t&) const = default;
};

struct cublasLtMatmulDescOpaque_t {
  int32_t op_b = CUBLAS_OP_N;
  uint32_t epilogue = CUBLASLT_EPILOGUE_DEFAULT;
  uint16_t* bias = nullptr;
};

struct cublasLtMatmulPreferenceOpaque_t {
  cublasLtMatmulAlgo_t limits{0, CUBLASLT_REDUCTION_SCHEME_MASK};
};

namespace {

struct Operand {
  const void* data;
  cublasLtMatrixLayoutOpaque_t layout;
  bool transposed = false;

  int get_rows() const { return transposed ? layout.cols : layout.rows; }
  int get_cols() const { return transposed ? layout.rows : layout.cols; }
  size_t get_value_bytes() const { return layout.type == CUDA_R_32F ? 4 : 2; }
  size_t get_bytes() const {
    const int64_t last_column = (layout.batch_count - 1) * layout.batch_stride + int64_t{layout.cols - 1} * layout.ld;
    return (last_column + layout.rows) * get_value_bytes();
  }
  bool overlaps(const Operand& other) const {
    const auto first = reinterpret_cast<uintptr_t>(data);
    const auto other_first = reinterpret_cast<uintptr_t>(other.data);
    return first < other_first + other.get_bytes() && other_first < first + get_bytes();
  }
  /// Returns batch item `item` as a row-major view, which is its transpose.
  gnnengine::Matrix view_item(int item) const {
    return {static_cast<std::byte*>(const_cast<void*>(data)) + item * layout.batch_stride * get_value_bytes(),
            layout.cols, layout.rows, layout.ld,
            layout.type == CUDA_R_32F ? gnnengine::Type::f32 : gnnengine::Type::bf16};
  }
  /// Returns op(item) as column-major floats, zero-padded to the leading dimension `ld`.
  std::vector<float> read_item(int item, int ld) const {
    const gnnengine::Matrix view = view_item(item);
    std::vector<float> values(static_cast<size_t>(ld) * get_cols());
    for (int col = 0; col < get_cols(); ++col) {
      for (int row = 0; row < get_rows(); ++row) {
        values[static_cast<size_t>(col) * ld + row] = transposed ? view.get(row, col) : view.get(col, row);
      }
    }
    return values;
  }
};

/// d = alpha * op(a) @ op(b) + beta * c, then with `relu_bias` ReLU(d + relu_bias). With beta = 0, c is not read.
struct Product {
  Operand a;
  Operand b;
  Operand c;
  Operand d;
  float alpha;
  float beta;
  const uint16_t* relu_bias = nullptr;

  void compute_item(int item) const {
    // Inner loops of a fixed length are vectorised at -O2.
    constexpr int kBlockRows = 16;
    const int depth = a.get_cols();
    const int padded_rows = gnnengine::round_up(d.get_rows(), kBlockRows);
    const std::vector<float> left = a.read_item(item, padded_rows);
    const std::vector<float> right = b.read_item(item, depth);
    const gnnengine::Matrix addend = c.view_item(item);
    const gnnengine::Matrix out = d.view_item(item);
    for (int first = 0; first < padded_rows; first += kBlockRows) {
      for (int col = 0; col < d.get_cols(); ++col) {
        float sums[kBlockRows] = {};
        for (size_t k = 0; k < static_cast<size_t>(depth); ++k) {
          const float* column = &left[k * padded_rows + first];
          const float factor = right[static_cast<size_t>(col) * depth + k];
#pragma GCC unroll 16
          for (int row = 0; row < kBlockRows; ++row) sums[row] += column[row] * factor;
        }
        for (int row = first; row < std::min(first + kBlockRows, d.get_rows()); ++row) {
          float value = alpha * sums[row - first] + (beta != 0 ? beta * addend.get(col, row) : 0);
          if (relu_bias != nullptr) value = std::max(0.0F, value + gnnengine::bf16_to_float(relu_bias[row]));
          out.set(col, row, value);
        }
      }
    }
  }

  cublasStatus_t enqueue(cudaStream_t stream) const {
    ++emulator::counters().cublas_call_count;
    if (a.get_rows() != d.get_rows() || b.get_cols() != d.get_cols() || a.get_cols() != b.get_rows()) {
      return CUBLAS_STATUS_INVALID_VALUE;
    }
    if (a.layout.type != b.layout.type || (a.layout.type == CUDA_R_32F && d.layout.type != CUDA_R_32F)) {
      return CUBLAS_STATUS_NOT_SUPPORTED;
    }
    for (const Operand& operand : {a, b, c, d}) {
      const auto& layout = operand.layout;
      if (std::min(layout.rows, layout.cols) < 1 || layout.ld < layout.rows ||
          layout.batch_count != d.layout.batch_count) {
        return CUBLAS_STATUS_INVALID_VALUE;
      }
      emulator::require_device_memory(operand.data, operand.get_bytes(), "an operand of cuBLAS");
    }
    if (d.overlaps(a) || d.overlaps(b) || (c.data != d.data && d.overlaps(c))) {
      throw emulator::Violation("cuBLAS's result overlaps an operand");
    }
    emulator::enqueue_kernel(stream, [product = *this] {
      for (int item = 0; item < product.d.layout.batch_count; ++item) product.compute_item(item);
    });
    return CUBLAS_STATUS_SUCCESS;
  }
};

template <class T>
cublasStatus_t copy_attribute(T& attribute, const void* value, size_t bytes) {
  if (bytes != sizeof(T)) return CUBLAS_STATUS_INVALID_VALUE;
  std::memcpy(static_cast<void*>(&attribute), value, bytes);
  return CUBLAS_STATUS_SUCCESS;
}

template <class T>
cublasStatus_t create_object(T** object, T value = {}) {
  *object = new T(value);
  return CUBLAS_STATUS_SUCCESS;
}

template <class T>
cublasStatus_t destroy_object(T* object) {
  delete object;
  return CUBLAS_STATUS_SUCCESS;
}

bool is_aligned_to_256(const void* pointer) { return reinterpret_cast<uintptr_t>(pointer) % 256 == 0; }

float read_scale(const void* scale) { return *static_cast<const float*>(scale); }

}  // namespace

cublasStatus_t cublasCreate_v2(cublasHandle_t* handle) {
  emulator::require_not_capturing("cublasCreate");
  return create_object(handle);
}

cublasStatus_t cublasDestroy_v2(cublasHandle_t handle) { return destroy_object(handle); }

cublasStatus_t cublasSetStream_v2(cublasHandle_t handle, cudaStream_t stream) {
  handle->stream = stream;
  handle->has_workspace = false;
  return CUBLAS_STATUS_SUCCESS;
}

cublasStatus_t cublasSetWorkspace_v2(cublasHandle_t handle, void* workspace, size_t bytes) {
  emulator::require_device_memory(workspace, bytes, "cuBLAS's workspace");
  handle->has_workspace = is_aligned_to_256(workspace);
  return handle->has_workspace ? CUBLAS_STATUS_SUCCESS : CUBLAS_STATUS_INVALID_VALUE;
}

cublasStatus_t cublasSetMathMode(cublasHandle_t handle, cublasMath_t mode) {
  handle->math_mode = mode;
  return CUBLAS_STATUS_SUCCESS;
}

cublasStatus_t cublasGemmEx(cublasHandle_t handle, cublasOperation_t op_a, cublasOperation_t op_b, int m, int n, int k,
                            const void* alpha, const void* a, cudaDataType a_type, int lda, const void* b,
                            cudaDataType b_type, int ldb, const void* beta, void* c, cudaDataType c_type, int ldc,
                            cublasComputeType_t /*compute_type*/, cublasGemmAlgo_t /*algorithm*/) {
  if (!handle->has_workspace) emulator::require_not_capturing("cuBLAS allocating a workspace");
  if (c_type == CUDA_R_16BF && handle->math_mode == CUBLAS_DEFAULT_MATH) {
    throw emulator::Violation("cuBLAS's default math mode allows a reduction in bf16");
  }
  const auto describe = [](const void* data, cudaDataType type, int rows, int cols, int ld, cublasOperation_t op) {
    return op == CUBLAS_OP_N ? Operand{data, {type, rows, cols, ld}} : Operand{data, {type, cols, rows, ld}, true};
  };
  const Operand out = describe(c, c_type, m, n, ldc, CUBLAS_OP_N);
  return Product{describe(a, a_type, m, k, lda, op_a),
                 describe(b, b_type, k, n, ldb, op_b),
                 out,
                 out,
                 read_scale(alpha),
                 read_scale(beta)}
      .enqueue(handle->stream);
}

cublasStatus_t cublasLtMatrixLayoutCreate(cublasLtMatrixLayout_t* layout, cudaDataType type, uint64_t rows,
                                          uint64_t cols, int64_t ld) {
  return create_object(layout, {type, static_cast<int>(rows), static_cast<int>(cols), static_cast<int>(ld)});
}

cublasStatus_t cublasLtMatrixLayoutDestroy(cublasLtMatrixLayout_t layout) { return destroy_object(layout); }

cublasStatus_t cublasLtMatrixLayoutSetAttribute(cublasLtMatrixLayout_t layout,
                                                cublasLtMatrixLayoutAttribute_t attribute, const void* value,
                                                size_t bytes) {
  if (attribute == CUBLASLT_MATRIX_LAYOUT_BATCH_COUNT) return copy_attribute(layout->batch_count, value, bytes);
  return copy_attribute(layout->batch_stride, value, bytes);
}

cublasStatus_t cublasLtMatmulDescCreate(cublasLtMatmulDesc_t* operation, cublasComputeType_t /*compute_type*/,
                                        cudaDataType scale_type) {
  return scale_type == CUDA_R_32F ? create_object(operation) : CUBLAS_STATUS_NOT_SUPPORTED;
}

cublasStatus_t cublasLtMatmulDescDestroy(cublasLtMatmulDesc_t operation) { return destroy_object(operation); }

cublasStatus_t cublasLtMatmulDescSetAttribute(cublasLtMatmulDesc_t operation, cublasLtMatmulDescAttributes_t attribute,
                                              const void* value, size_t bytes) {
  if (attribute == CUBLASLT_MATMUL_DESC_TRANSB) return copy_attribute(operation->op_b, value, bytes);
  if (attribute == CUBLASLT_MATMUL_DESC_EPILOGUE) return copy_attribute(operation->epilogue, value, bytes);
  return copy_attribute(operation->bias, value, bytes);
}

cublasStatus_t cublasLtMatmulPreferenceCreate(cublasLtMatmulPreference_t* preference) {
  return create_object(preference);
}

cublasStatus_t cublasLtMatmulPreferenceDestroy(cublasLtMatmulPreference_t preference) {
  return destroy_object(preference);
}

cublasStatus_t cublasLtMatmulPreferenceSetAttribute(cublasLtMatmulPreference_t preference,
                                                    cublasLtMatmulPreferenceAttributes_t attribute, const void* value,
                                                    size_t bytes) {
  cublasLtMatmulAlgo_t& limits = preference->limits;
  if (attribute == CUBLASLT_MATMUL_PREF_MAX_WORKSPACE_BYTES)
    return copy_attribute(limits.workspace_bytes, value, bytes);
  return copy_attribute(limits.reduction_schemes, value, bytes);
}

cublasStatus_t cublasLtMatmulAlgoGetHeuristic(cublasLtHandle_t /*handle*/, cublasLtMatmulDesc_t operation,
                                              cublasLtMatrixLayout_t /*a*/, cublasLtMatrixLayout_t /*b*/,
                                              cublasLtMatrixLayout_t c, cublasLtMatrixLayout_t d,
                                              cublasLtMatmulPreference_t preference, int requested_count,
                                              cublasLtMatmulHeuristicResult_t* results, int* result_count) {
  if (requested_count < 1 || *c != *d) return CUBLAS_STATUS_INVALID_VALUE;
  if (emulator::settings().lacks_library_epilogues && operation->epilogue != CUBLASLT_EPILOGUE_DEFAULT) {
    return CUBLAS_STATUS_NOT_SUPPORTED;
  }
  results[0] = {preference->limits};
  *result_count = 1;
  return CUBLAS_STATUS_SUCCESS;
}

cublasStatus_t cublasLtMatmul(cublasLtHandle_t /*handle*/, cublasLtMatmulDesc_t operation, const void* alpha,
                              const void* a, cublasLtMatrixLayout_t a_layout, const void* b,
                              cublasLtMatrixLayout_t b_layout, const void* beta, const void* c,
                              cublasLtMatrixLayout_t c_layout, void* d, cublasLtMatrixLayout_t d_layout,
                              const cublasLtMatmulAlgo_t* algorithm, void* workspace, size_t workspace_bytes,
                              cudaStream_t stream) {
  if (workspace_bytes < algorithm->workspace_bytes) return CUBLAS_STATUS_INVALID_VALUE;
  emulator::require_device_memory(workspace, workspace_bytes, "cuBLASLt's workspace");
  if (algorithm->reduction_schemes != CUBLASLT_REDUCTION_SCHEME_COMPUTE_TYPE) {
    throw emulator::Violation("cuBLASLt's preference allows a reduction in the output's type");
  }
  const uint16_t* bias = operation->epilogue == CUBLASLT_EPILOGUE_RELU_BIAS ? operation->bias : nullptr;
  if (!std::ranges::all_of(std::initializer_list<const void*>{a, b, c, d, workspace, bias}, is_aligned_to_256)) {
    throw emulator::Violation("an operand of cuBLASLt lacks the 256-byte alignment that its heuristic assumed");
  }
  return Product{{a, *a_layout},
                 {b, *b_layout, operation->op_b == CUBLAS_OP_T},
                 {c, *c_layout},
                 {d, *d_layout},
                 read_scale(alpha),
                 read_scale(beta),
                 bias}
      .enqueue(stream);
}

void* gnnengine::gpu::load_blas_symbol(const char* name) {
#define GNN_SYMBOL(function)                     \
  {                                              \
    #function, reinterpret_cast<void*>(function) \
  }
  const std::map<std::string, void*> symbols{GNN_SYMBOL(cublasCreate_v2),
                                             GNN_SYMBOL(cublasDestroy_v2),
                                             GNN_SYMBOL(cublasSetStream_v2),
                                             GNN_SYMBOL(cublasSetWorkspace_v2),
                                             GNN_SYMBOL(cublasSetMathMode),
                                             GNN_SYMBOL(cublasGemmEx),
                                             GNN_SYMBOL(cublasLtMatrixLayoutCreate),
                                             GNN_SYMBOL(cublasLtMatrixLayoutDestroy),
                                             GNN_SYMBOL(cublasLtMatrixLayoutSetAttribute),
                                             GNN_SYMBOL(cublasLtMatmulDescCreate),
                                             GNN_SYMBOL(cublasLtMatmulDescDestroy),
                                             GNN_SYMBOL(cublasLtMatmulDescSetAttribute),
                                             GNN_SYMBOL(cublasLtMatmulPreferenceCreate),
                                             GNN_SYMBOL(cublasLtMatmulPreferenceDestroy),
                                             GNN_SYMBOL(cublasLtMatmulPreferenceSetAttribute),
                                             GNN_SYMBOL(cublasLtMatmulAlgoGetHeuristic),
                                             GNN_SYMBOL(cublasLtMatmul)};
  return symbols.at(name);
}
