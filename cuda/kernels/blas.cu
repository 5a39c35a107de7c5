// cuBLAS is column-major, so each row-major matrix is passed as its transpose, and each call computes out^T = b^T @
// a^T.
#include "cuda/kernels/blas.cuh"

#include "cuda/kernels/kernels.cuh"
#include "cuda/runtime/libraries.cuh"

// Calls the cuBLAS function `name`, whose symbol is resolved once.
#define GNN_CALL_BLAS(name, ...)                                                             \
  [&] {                                                                                      \
    static const auto function = reinterpret_cast<decltype(&name)>(load_blas_symbol(#name)); \
    return function(__VA_ARGS__);                                                            \
  }()

namespace gnnengine::gpu {
namespace {

/// NVIDIA's recommended size for Hopper and later, which also suffices for older GPUs.
constexpr size_t kWorkspaceBytes = size_t{32} << 20;

/// The header overloads cublasGemmEx with an inline function. This is the type of the exported one.
using GemmFunction = cublasStatus_t (*)(cublasHandle_t, cublasOperation_t, cublasOperation_t, int, int, int,
                                        const void*, const void*, cudaDataType, int, const void*, cudaDataType, int,
                                        const void*, void*, cudaDataType, int, cublasComputeType_t, cublasGemmAlgo_t);
static_assert(std::is_same_v<decltype(static_cast<GemmFunction>(&cublasGemmEx)), GemmFunction>);

void check_blas(cublasStatus_t status) {
  if (status == CUBLAS_STATUS_ALLOC_FAILED) check_cuda(cudaErrorMemoryAllocation, "initialise cuBLAS");
  require(status == CUBLAS_STATUS_SUCCESS, "cuBLAS failed with status {}", static_cast<int>(status));
}

cudaDataType get_data_type(const Matrix& matrix) { return matrix.type == Type::f32 ? CUDA_R_32F : CUDA_R_16BF; }
cublasOperation_t get_operation(bool transpose) { return transpose ? CUBLAS_OP_T : CUBLAS_OP_N; }

struct BlasDeleter {
  void operator()(cublasHandle_t handle) const { GNN_CALL_BLAS(cublasDestroy_v2, handle); }
  void operator()(cublasLtMatmulDesc_t operation) const { GNN_CALL_BLAS(cublasLtMatmulDescDestroy, operation); }
  void operator()(cublasLtMatrixLayout_t layout) const { GNN_CALL_BLAS(cublasLtMatrixLayoutDestroy, layout); }
  void operator()(cublasLtMatmulPreference_t preference) const {
    GNN_CALL_BLAS(cublasLtMatmulPreferenceDestroy, preference);
  }
};

template <class Handle>
using BlasObject = std::unique_ptr<std::remove_pointer_t<Handle>, BlasDeleter>;

BlasObject<cublasLtMatrixLayout_t> create_layout(const Matrix& matrix, int32_t batch_size) {
  cublasLtMatrixLayout_t layout = nullptr;
  check_blas(GNN_CALL_BLAS(cublasLtMatrixLayoutCreate, &layout, get_data_type(matrix), matrix.cols, matrix.rows,
                           matrix.stride));
  BlasObject<cublasLtMatrixLayout_t> owner(layout);
  if (batch_size == 1) return owner;
  const auto set_attribute = [&](cublasLtMatrixLayoutAttribute_t attribute, auto value) {
    check_blas(GNN_CALL_BLAS(cublasLtMatrixLayoutSetAttribute, layout, attribute, &value, sizeof value));
  };
  set_attribute(CUBLASLT_MATRIX_LAYOUT_BATCH_COUNT, batch_size);
  set_attribute(CUBLASLT_MATRIX_LAYOUT_STRIDED_BATCH_OFFSET, int64_t{matrix.rows} * matrix.stride);
  return owner;
}

/// If `relu_bias` is not null, the epilogue adds it and applies a ReLU.
BlasObject<cublasLtMatmulDesc_t> create_operation(bool transpose_a, const uint16_t* relu_bias) {
  cublasLtMatmulDesc_t operation = nullptr;
  check_blas(GNN_CALL_BLAS(cublasLtMatmulDescCreate, &operation, CUBLAS_COMPUTE_32F, CUDA_R_32F));
  BlasObject<cublasLtMatmulDesc_t> owner(operation);
  const auto set_attribute = [&](cublasLtMatmulDescAttributes_t attribute, auto value) {
    check_blas(GNN_CALL_BLAS(cublasLtMatmulDescSetAttribute, operation, attribute, &value, sizeof value));
  };
  set_attribute(CUBLASLT_MATMUL_DESC_TRANSB, static_cast<int32_t>(get_operation(transpose_a)));
  if (relu_bias == nullptr) return owner;
  set_attribute(CUBLASLT_MATMUL_DESC_EPILOGUE, static_cast<uint32_t>(CUBLASLT_EPILOGUE_RELU_BIAS));
  set_attribute(CUBLASLT_MATMUL_DESC_BIAS_POINTER, reinterpret_cast<uintptr_t>(relu_bias));
  return owner;
}

/// Leaves the operands' alignment at its default of 256 bytes, which tensors, packed weights and batches all have.
BlasObject<cublasLtMatmulPreference_t> create_preference() {
  cublasLtMatmulPreference_t preference = nullptr;
  check_blas(GNN_CALL_BLAS(cublasLtMatmulPreferenceCreate, &preference));
  BlasObject<cublasLtMatmulPreference_t> owner(preference);
  const auto set_attribute = [&](cublasLtMatmulPreferenceAttributes_t attribute, auto value) {
    check_blas(GNN_CALL_BLAS(cublasLtMatmulPreferenceSetAttribute, preference, attribute, &value, sizeof value));
  };
  set_attribute(CUBLASLT_MATMUL_PREF_MAX_WORKSPACE_BYTES, uint64_t{kWorkspaceBytes});
  set_attribute(CUBLASLT_MATMUL_PREF_REDUCTION_SCHEME_MASK,
                static_cast<uint32_t>(CUBLASLT_REDUCTION_SCHEME_COMPUTE_TYPE));
  return owner;
}

}  // namespace

class Blas::Library {
 public:
  explicit Library(cudaStream_t stream) : stream_(stream) {
    cublasHandle_t handle = nullptr;
    check_blas(GNN_CALL_BLAS(cublasCreate_v2, &handle));
    handle_.reset(handle);
    // Setting the stream resets the workspace, so it comes first. With a caller-owned workspace cuBLAS never
    // allocates, which allows stream capture and keeps results reproducible.
    check_blas(GNN_CALL_BLAS(cublasSetStream_v2, handle, stream));
    check_blas(GNN_CALL_BLAS(cublasSetWorkspace_v2, handle, workspace_.get(), kWorkspaceBytes));
    check_blas(GNN_CALL_BLAS(cublasSetMathMode, handle, CUBLAS_MATH_DISALLOW_REDUCED_PRECISION_REDUCTION));
  }

  void run_gemm(const MatrixProduct& product) const {
    const auto& [a, b, destination, transpose_a, transpose_b] = product;
    const Matrix& out = destination.matrix;
    const float alpha = 1;
    const float beta = destination.accumulate ? 1 : 0;
    check_blas(gemm_(handle_.get(), get_operation(transpose_b), get_operation(transpose_a), out.cols, out.rows,
                     product.depth(), &alpha, b.data, get_data_type(b), b.stride, a.data, get_data_type(a), a.stride,
                     &beta, out.data, get_data_type(out), out.stride, CUBLAS_COMPUTE_32F, CUBLAS_GEMM_DEFAULT));
  }

  /// Uses cuBLASLt, which supports epilogues and an out-of-place addend. Returns false if it has no matching kernel.
  bool try_run_matmul(const BatchedProduct& product, int batch_size, const uint16_t* relu_bias) const {
    // A cuBLAS handle is documented to be a valid cuBLASLt handle.
    const auto handle = reinterpret_cast<cublasLtHandle_t>(handle_.get());
    const auto operation = create_operation(product.transpose_a, relu_bias);
    const auto a = create_layout(product.a, batch_size);
    const auto b = create_layout(product.b, batch_size);
    const auto out = create_layout(product.out, batch_size);
    cublasLtMatmulHeuristicResult_t heuristic{};
    int heuristic_count = 0;
    const cublasStatus_t status =
        GNN_CALL_BLAS(cublasLtMatmulAlgoGetHeuristic, handle, operation.get(), b.get(), a.get(), out.get(), out.get(),
                      preference_.get(), 1, &heuristic, &heuristic_count);
    if (status != CUBLAS_STATUS_NOT_SUPPORTED) check_blas(status);
    if (heuristic_count == 0) return false;
    const float beta = product.addend ? product.addend_scale : 0;
    check_blas(GNN_CALL_BLAS(cublasLtMatmul, handle, operation.get(), &product.product_scale, product.b.data, b.get(),
                             product.a.data, a.get(), &beta, product.addend ? product.addend.data : product.out.data,
                             out.get(), product.out.data, out.get(), &heuristic.algo, workspace_.get(), kWorkspaceBytes,
                             stream_));
    return true;
  }

 private:
  cudaStream_t stream_;
  GemmFunction gemm_ = reinterpret_cast<GemmFunction>(load_blas_symbol("cublasGemmEx"));
  DeviceMemory workspace_ = allocate_device(kWorkspaceBytes);
  BlasObject<cublasLtMatmulPreference_t> preference_ = create_preference();
  BlasObject<cublasHandle_t> handle_;
};

Blas::Blas(const DeviceContext& context) : context_(context) {}
Blas::~Blas() = default;

const Blas::Library& Blas::get_library() {
  if (!library_) library_ = std::make_unique<Library>(context_.stream());
  return *library_;
}

void Blas::multiply(const MatrixProduct& product) {
  const Matrix& out = product.out.matrix;
  if (out.rows == 0 || (product.depth() == 0 && product.out.accumulate)) return;
  if (product.depth() == 0) {
    const kernels::Convert zero_fill{{}, product.out};
    return launch_kernel_on_gpu<kernels::Convert>(context_, {{}, &zero_fill, out.rows, out.stride, nullptr});
  }
  get_library().run_gemm(product);
}

bool Blas::try_multiply_bias_relu(const Matrix& a, const Matrix& b, const uint16_t* bias, const Matrix& out) {
  return out.rows == 0 || get_library().try_run_matmul({.a = a, .b = b, .out = out}, 1, bias);
}

void Blas::multiply_batched(const BatchedProduct& product, int batch_size) {
  require(get_library().try_run_matmul(product, batch_size, nullptr),
          "cuBLASLt has no kernel for a batch of {} products of {} x {} x {}", batch_size, product.out.rows,
          product.out.cols, product.b.rows);
}

}  // namespace gnnengine::gpu
