// Tests the C API as a GPU solver uses it: with its own CUDA runtime, stream and device arrays.
#include <cuda_runtime_api.h>
#include <gmock/gmock.h>

#include <algorithm>
#include <cmath>
#include <gnnengine/gnnengine.hpp>
#include <thread>

#include "cuda/runtime/driver.cuh"

namespace {

void check_cuda(cudaError_t status) {
  if (status != cudaSuccess) throw std::runtime_error(cudaGetErrorString(status));
}

/// A device array with a stream. For the device "cpu" it is a host array, so that the tests also run without a GPU.
class SolverArray {
 public:
  SolverArray(bool on_gpu, size_t count) : host_(count) {
    if (!on_gpu) return;
    check_cuda(cudaStreamCreateWithFlags(&stream_, cudaStreamNonBlocking));
    check_cuda(cudaMalloc(&data_, get_byte_count()));
  }
  SolverArray(const SolverArray&) = delete;
  SolverArray& operator=(const SolverArray&) = delete;
  ~SolverArray() {
    if (stream_ == nullptr) return;
    cudaFree(data_);
    cudaStreamDestroy(stream_);
  }

  void copy_to_liquid(gnnengine::Stepper& stepper) const {
    if (stream_ == nullptr) return stepper.set_field("f", host_);
    gnnengine::check(gnnengine_set_field_on_device(stepper.get(), "f", data_, GNNENGINE_FLOAT, host_.size(), stream_));
  }

  void copy_from_liquid(gnnengine::Stepper& stepper) {
    if (stream_ == nullptr) return stepper.get_field("f", host_);
    gnnengine::check(gnnengine_get_field_on_device(stepper.get(), "f", data_, GNNENGINE_FLOAT, host_.size(), stream_));
  }

  void enqueue_upload(const std::vector<float>& values) {
    std::ranges::copy(values, host_.begin());
    if (stream_ == nullptr) return;
    check_cuda(cudaMemcpyAsync(data_, host_.data(), get_byte_count(), cudaMemcpyHostToDevice, stream_));
  }

  std::vector<float> download() {
    if (stream_ == nullptr) return host_;
    check_cuda(cudaMemcpyAsync(host_.data(), data_, get_byte_count(), cudaMemcpyDeviceToHost, stream_));
    check_cuda(cudaStreamSynchronize(stream_));
    return host_;
  }

 private:
  size_t get_byte_count() const { return host_.size() * sizeof(float); }

  std::vector<float> host_;
  void* data_ = nullptr;
  cudaStream_t stream_ = nullptr;
};

class DeviceApi : public testing::TestWithParam<std::string> {
 protected:
  static constexpr int kStepCount = 4;

  void SetUp() override {
    int gpu_count = 0;
    const bool has_gpu = cudaGetDeviceCount(&gpu_count) == cudaSuccess && gpu_count > 0;
    if (is_gpu() && !has_gpu && std::getenv("GNNENGINE_REQUIRE_GPU") == nullptr) GTEST_SKIP() << "no GPU";
  }

  static bool is_gpu() { return GetParam() != "cpu"; }

  static gnnengine::Stepper create_nozzle_stepper(const std::string& device) {
    const char* copy_directory = std::getenv("GNNENGINE_SOURCE_DIR");
    const std::string directory = copy_directory != nullptr ? copy_directory : GNNENGINE_SOURCE_DIR;
    gnnengine::Stepper stepper(gnnengine::Model(directory + "/docs/examples/nozzle/model.h5"), device, 1);
    for (const auto& [name, value] :
         {std::pair{"p1", 0.1}, {"p2", -0.1}, {"w", 1}, {"weight_upper", 1}, {"weight_lower", 1}}) {
      stepper.set_parameter(name, value);
    }
    stepper.bind_design();
    return stepper;
  }

  static std::vector<float> download_liquid(gnnengine::Stepper& stepper) {
    std::vector<float> liquid(stepper.node_count());
    stepper.get_field("f", liquid);
    return liquid;
  }
};

TEST_P(DeviceApi, DeviceArraysMatchHostArrays) {
  gnnengine::Stepper with_host_arrays = create_nozzle_stepper(GetParam());
  gnnengine::Stepper with_device_arrays = create_nozzle_stepper(GetParam());
  std::vector<float> initial = download_liquid(with_host_arrays);
  for (float& value : initial) value = 0.5F * value + 0.1F;
  with_host_arrays.set_field("f", initial);
  with_host_arrays.step(kStepCount);

  SolverArray array(is_gpu(), initial.size());
  array.enqueue_upload(initial);
  array.copy_to_liquid(with_device_arrays);
  // The steps are only queued, so the download is correct only if the streams are ordered.
  with_device_arrays.step(kStepCount);
  array.copy_from_liquid(with_device_arrays);
  const std::vector<float> actual = array.download();
  EXPECT_TRUE(actual == download_liquid(with_host_arrays));
  EXPECT_FALSE(actual == initial);
}

TEST_P(DeviceApi, RolloutMatchesTheCpuWithoutFallback) {
  gnnengine::Stepper stepper = create_nozzle_stepper(GetParam());
  gnnengine::Stepper reference = create_nozzle_stepper("cpu");
  EXPECT_THAT(stepper.get_device_description(), testing::StartsWith(GetParam()));
  EXPECT_EQ(stepper.get_device_warning(), "");
  stepper.step(kStepCount);
  reference.step(kStepCount);
  const std::vector<float> actual = download_liquid(stepper);
  const std::vector<float> expected = download_liquid(reference);
  double absolute_error = 0;
  double expected_sum = 0;
  for (size_t node = 0; node < expected.size(); ++node) {
    absolute_error += std::abs(actual[node] - expected[node]);
    expected_sum += expected[node];
  }
  EXPECT_LT(absolute_error, 0.02 * expected_sum);
}

TEST_P(DeviceApi, CallsRestoreTheThreadsCudaContext) {
  // A new thread has no current context.
  std::thread([] {
    create_nozzle_stepper(GetParam()).step();
    EXPECT_EQ(gnnengine::gpu::get_current_context(), nullptr);
    const SolverArray array(is_gpu(), 1);
    void* solver_context = gnnengine::gpu::get_current_context();
    EXPECT_EQ(solver_context != nullptr, is_gpu());
    create_nozzle_stepper(GetParam()).step();
    EXPECT_EQ(gnnengine::gpu::get_current_context(), solver_context);
  }).join();
}

INSTANTIATE_TEST_SUITE_P(Devices, DeviceApi, testing::Values("cpu", "cuda"),
                         [](const auto& info) { return info.param; });

}  // namespace
