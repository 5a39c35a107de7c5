#include "tests/support/emulated_devices.hpp"

#include "tests/support/devices.hpp"

namespace gnnengine::test {

std::unique_ptr<Backend> open_emulated_backend(const emulator::Settings& settings, const CudaOptions& options) {
  emulator::settings() = settings;
  return open_cuda_backend(options);
}

// The list covers each architecture's shared memory size, each warp order and each tile size.
std::vector<TestDevice> list_test_devices() {
  using emulator::WarpOrder;
  const auto make_device = [](const char* name, int architecture, int sm_count, WarpOrder order, CudaOptions options) {
    return TestDevice{name, [=] {
                        return open_emulated_backend(
                            {.architecture = architecture, .sm_count = sm_count, .order = order}, options);
                      }};
  };
  return {make_device("emulated_fp32", 90, 3, WarpOrder::descending, {.fp32 = true}),
          make_device("emulated_sm80", 80, 2, WarpOrder::descending, {.tile_rows = 32}),
          make_device("emulated_sm86", 86, 2, WarpOrder::ascending, {.tile_rows = 16}),
          make_device("emulated_sm89", 89, 1, WarpOrder::shuffled, {.tile_rows = 32}),
          make_device("emulated_sm90", 90, 5, WarpOrder::ascending, {})};
}

}  // namespace gnnengine::test
