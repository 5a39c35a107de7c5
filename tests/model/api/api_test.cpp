// Tests libgnnengine through its public headers only. tests/python compares its results with those of the commands.
#include <gmock/gmock.h>
#include <malloc.h>

#include <atomic>
#include <cmath>
#include <gnnengine/gnnengine.hpp>
#include <thread>

namespace {

using testing::HasSubstr;

std::atomic<int> allocation_count = 0;
thread_local bool operator_new_fails = false;
thread_local bool aligned_alloc_fails = false;

constexpr const char* kNozzleModelPath = GNNENGINE_SOURCE_DIR "/docs/examples/nozzle/model.h5";
constexpr const char* kSmallModelPath = GNNENGINE_SOURCE_DIR "/tests/data/model-v2.h5";

gnnengine::Stepper create_nozzle_stepper(const gnnengine::Model& model, double width = 1, int thread_count = 1) {
  gnnengine::Stepper stepper(model, "cpu", thread_count);
  for (const auto& [name, value] :
       {std::pair{"p1", 0.1}, {"p2", -0.15}, {"w", width}, {"weight_upper", 1}, {"weight_lower", 2}}) {
    stepper.set_parameter(name, value);
  }
  stepper.bind_design();
  return stepper;
}

std::vector<float> step_and_get_liquid(gnnengine::Stepper& stepper, int step_count) {
  std::vector<float> liquid(stepper.node_count());
  stepper.step(step_count);
  stepper.get_field("f", liquid);
  return liquid;
}

TEST(Api, ReturnsDeviceDescription) {
  const gnnengine::Stepper stepper(gnnengine::Model(kSmallModelPath), "cpu", 1);
  EXPECT_THAT(stepper.get_device_description(), testing::MatchesRegex("cpu .*1 thread."));
  EXPECT_EQ(stepper.get_device_warning(), "");
  EXPECT_EQ(gnnengine_get_device(nullptr, nullptr, nullptr), GNNENGINE_INVALID);
}

TEST(Api, ReturnsModelMetadata) {
  const gnnengine::Model model(kNozzleModelPath);
  int dimensions = 0;
  int field_count = 0;
  int parameter_count = 0;
  int component_count = 0;
  const char* name = nullptr;
  double max_value = 0;
  ASSERT_EQ(gnnengine_model_info(model.get(), &dimensions, nullptr, &field_count, &parameter_count), 0);
  EXPECT_EQ(std::tuple(dimensions, field_count, parameter_count), std::tuple(2, 4, 5));
  EXPECT_NEAR(model.time_step(), 0.1, 1e-9);
  ASSERT_EQ(gnnengine_model_field(model.get(), 0, &name, &component_count), 0);
  EXPECT_EQ(std::pair(std::string(name), component_count), std::pair(std::string("u"), 2));
  ASSERT_EQ(gnnengine_model_parameter(model.get(), 2, &name, nullptr, &max_value), 0);
  EXPECT_EQ(std::pair(std::string(name), max_value), std::pair(std::string("w"), 1.5));
}

TEST(Api, RejectsInvalidCallsWithoutSideEffects) {
  const gnnengine::Model model(kSmallModelPath);
  gnnengine::Stepper stepper = create_nozzle_stepper(model);
  gnnengine::Stepper unbound(model, "cpu");
  gnnengine_stepper* const handle = stepper.get();
  const auto expect_error = [](int status, const char* cause, int expected_status = GNNENGINE_INVALID) {
    EXPECT_EQ(status, expected_status) << cause;
    EXPECT_THAT(gnnengine_last_error(), HasSubstr(cause));
  };
  gnnengine_model* null_model = model.get();
  gnnengine_stepper* null_stepper = handle;
  expect_error(gnnengine_model_load(nullptr, &null_model), "the path is null");
  expect_error(gnnengine_model_load("nowhere.h5", &null_model), "nowhere.h5: cannot be read", GNNENGINE_BAD_FILE);
  expect_error(gnnengine_model_load(kSmallModelPath, nullptr), "is null");
  expect_error(gnnengine_stepper_create(nullptr, "cpu", 0, &null_stepper), "the model is null");
  expect_error(gnnengine_stepper_create(model.get(), "cpu", -1, &null_stepper), "threads");
  expect_error(gnnengine_stepper_create(model.get(), "cuda:99", 0, &null_stepper), "cuda:99", GNNENGINE_NO_DEVICE);
  EXPECT_TRUE(null_model == nullptr && null_stepper == nullptr);
  expect_error(gnnengine_model_field(model.get(), 4, nullptr, nullptr), "field index 4");
  expect_error(gnnengine_model_parameter(model.get(), -1, nullptr, nullptr, nullptr), "parameter index -1");
  expect_error(gnnengine_step(nullptr, 1), "the stepper is null");
  expect_error(gnnengine_step(unbound.get(), 1), "nothing is bound");
  expect_error(gnnengine_bind_design(unbound.get()), "lacks the parameter");
  expect_error(gnnengine_step(handle, -1), "steps must be >= 0, got -1");
  expect_error(gnnengine_set_time(handle, NAN), "not finite");
  expect_error(gnnengine_get_time(handle, nullptr), "is null");
  expect_error(gnnengine_set_parameter(handle, "width", 1), "unknown parameter 'width'");
  expect_error(gnnengine_set_parameter(handle, "w", NAN), "not finite");
  stepper.set_parameter("w", -1);
  expect_error(gnnengine_bind_design(handle), "the walls cross");

  std::vector<double> values(stepper.node_count(), 0.5);
  const size_t count = values.size();
  expect_error(gnnengine_set_field(handle, nullptr, values.data(), GNNENGINE_DOUBLE, count), "the name is null");
  expect_error(gnnengine_set_field(handle, "T", values.data(), GNNENGINE_DOUBLE, count), "the model has: u, p, f");
  expect_error(gnnengine_set_field(handle, "u", values.data(), GNNENGINE_DOUBLE, count), " x 2 values");
  expect_error(gnnengine_get_field(handle, "f", values.data(), GNNENGINE_DOUBLE, count - 1), " x 1 values");
  expect_error(gnnengine_get_field(handle, "f", nullptr, GNNENGINE_DOUBLE, count), "is null");
  expect_error(gnnengine_set_field(handle, "f", values.data(), 2, count), "the type");
  expect_error(gnnengine_get_field_on_device(handle, "f", values.data(), GNNENGINE_DOUBLE, count, nullptr),
               "on the CPU");
  expect_error(gnnengine_get_cells(handle, count + 1, nullptr, nullptr, nullptr), "cells, not");
  for (const double invalid_value : {double{NAN}, 1e300, 3.0}) {
    values[7] = invalid_value;
    expect_error(gnnengine_set_field(handle, "f", values.data(), GNNENGINE_DOUBLE, count), "between 0 and 1, in row 7");
  }

  const std::array centres{0.75, -0.75, 0.75, -0.75, 0.75, 2.25};
  const std::array sizes{1.5, 1.5, 1.5, double{NAN}};
  const std::array indices{9, 0};
  expect_error(gnnengine_bind_cells(handle, 1, nullptr, sizes.data(), nullptr, nullptr), "centres is null");
  expect_error(gnnengine_bind_cells(handle, ~size_t{0}, centres.data(), sizes.data(), nullptr, nullptr),
               "must be from 1 to");
  expect_error(gnnengine_bind_cells(handle, 2, centres.data(), sizes.data(), nullptr, nullptr),
               "cells 0 and 1 overlap");
  expect_error(gnnengine_bind_cells(handle, 3, centres.data(), sizes.data(), nullptr, nullptr), "cell index 2: centre");
  expect_error(gnnengine_bind_cells(handle, 1, centres.data(), &sizes[3], nullptr, nullptr), "cell index 0: centre");
  expect_error(gnnengine_bind_cells(handle, 1, centres.data(), sizes.data(), &sizes[3], nullptr),
               "'fluid_fraction' is nan");
  expect_error(gnnengine_bind_cells(handle, 1, centres.data(), sizes.data(), nullptr, indices.data()), "'marker' is 9");
  expect_error(gnnengine_bind_graph(handle, 1, 1, indices.data(), indices.data()), "builds its graph from a mesh");
  expect_error(gnnengine_bind_mesh(handle, 3, centres.data(), 1, indices.data(), indices.data(), 0, nullptr, nullptr),
               "call gnnengine_bind_cells");

  gnnengine::Stepper reference = create_nozzle_stepper(model);
  EXPECT_EQ(step_and_get_liquid(stepper, 2), step_and_get_liquid(reference, 2));
  EXPECT_THROW(stepper.step(-1), gnnengine::Failure);
}

TEST(Api, StepAndFieldExchangeDoNotAllocate) {
  for (const int thread_count : {1, 2}) {
    gnnengine::Stepper stepper = create_nozzle_stepper(gnnengine::Model(kNozzleModelPath), 1, thread_count);
    std::vector<double> velocity(2 * stepper.node_count());
    EXPECT_GT(allocation_count, 0);
    stepper.step();
    const int before = allocation_count;
    const size_t bytes = mallinfo2().uordblks;
    stepper.get_field("u", velocity);
    stepper.set_field("u", velocity);
    stepper.step(2);
    EXPECT_EQ(allocation_count, before);
    EXPECT_EQ(mallinfo2().uordblks, bytes);
  }
}

TEST(Api, ReportsAFailedHostAllocationAsOutOfMemoryAndRemainsUsable) {
  const gnnengine::Model model(kSmallModelPath);
  gnnengine::Stepper stepper = create_nozzle_stepper(model);
  const std::vector<float> expected = step_and_get_liquid(stepper, 1);
  // Containers use operator new, and tensors use aligned_alloc.
  for (bool* allocation_fails : {&operator_new_fails, &aligned_alloc_fails}) {
    gnnengine_stepper* created = nullptr;
    *allocation_fails = true;
    const int create_status = gnnengine_stepper_create(model.get(), "cpu", 1, &created);
    const int bind_status = gnnengine_bind_design(stepper.get());
    *allocation_fails = false;
    EXPECT_EQ(create_status, GNNENGINE_OUT_OF_MEMORY);
    EXPECT_EQ(created, nullptr);
    EXPECT_EQ(bind_status, GNNENGINE_OUT_OF_MEMORY);
    EXPECT_THAT(gnnengine_last_error(), HasSubstr("out of memory"));
    stepper.bind_design();
    EXPECT_EQ(step_and_get_liquid(stepper, 1), expected);
  }
}

TEST(Api, ResultsAndErrorsAreIsolatedPerThread) {
  const gnnengine::Model shared_model(kSmallModelPath);
  std::array<std::vector<float>, 4> results;
  const auto run_stepper = [&](int index) {
    const gnnengine::Model private_model(kSmallModelPath);
    gnnengine::Stepper stepper =
        create_nozzle_stepper(index % 2 == 0 ? shared_model : private_model, 0.6 + 0.2 * index, 2);
    gnnengine_step(stepper.get(), -1 - index);
    std::vector<float> liquid = step_and_get_liquid(stepper, 5);
    EXPECT_EQ(gnnengine_last_error(), "gnnengine_step: steps must be >= 0, got " + std::to_string(-1 - index));
    return liquid;
  };
  {
    std::array<std::jthread, 4> threads;
    for (int index = 0; index < 4; ++index)
      threads[index] = std::jthread([&, index] { results[index] = run_stepper(index); });
  }
  for (int index = 0; index < 4; ++index) EXPECT_EQ(results[index], run_stepper(index));
}

TEST(Api, DoesNotLeakMemoryIn1000Cycles) {
  const auto run_cycle = [](int index) {
    const gnnengine::Model model(GNNENGINE_SOURCE_DIR "/tests/data/model-v1.h5");
    gnnengine::Stepper stepper = index % 20 == 0 ? create_nozzle_stepper(model) : gnnengine::Stepper(model, "cpu");
    EXPECT_EQ(gnnengine_step(stepper.get(), 1) == GNNENGINE_OK, index % 20 == 0);
  };
  // Freed blocks in a thread's cache count as used until the thread ends.
  const auto measure_heap_bytes = [&](int cycle_count) {
    std::jthread([&] {
      for (int index = 0; index < cycle_count; ++index) run_cycle(index);
    }).join();
    return mallinfo2().uordblks;
  };
  const size_t bytes = measure_heap_bytes(21);
  // The smallest leak in each cycle would be 32 bytes.
  EXPECT_LT(measure_heap_bytes(1000), bytes + 16'000);
}

}  // namespace

// These replacements also intercept the library's allocations.
void* operator new(size_t bytes) {
  ++allocation_count;
  void* memory = operator_new_fails ? nullptr : std::malloc(bytes);
  if (memory == nullptr) throw std::bad_alloc();
  return memory;
}
// NOLINTNEXTLINE(readability-inconsistent-declaration-parameter-name): glibc's names are reserved.
extern "C" [[gnu::visibility("default")]] void* aligned_alloc(size_t alignment, size_t bytes) noexcept {
  void* memory = nullptr;
  return !aligned_alloc_fails && posix_memalign(&memory, alignment, bytes) == 0 ? memory : nullptr;
}
void* operator new(size_t bytes, const std::nothrow_t& /*tag*/) noexcept { return std::malloc(bytes); }
[[gnu::noinline]] void operator delete(void* memory) noexcept { std::free(memory); }
[[gnu::noinline]] void operator delete(void* memory, size_t /*bytes*/) noexcept { std::free(memory); }
