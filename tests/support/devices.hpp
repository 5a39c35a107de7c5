// The devices that DeviceTest runs on. The real and the emulated test executable each define list_test_devices().
#pragma once

#include <gtest/gtest.h>

#include <functional>
#include <memory>
#include <string>
#include <vector>

#include "core/runtime/backend.hpp"

namespace gnnengine::test {

struct TestDevice {
  std::string name;
  /// Throws an Error with the reason if the device is unavailable.
  std::function<std::unique_ptr<Backend>()> open;
};

inline std::ostream& operator<<(std::ostream& out, const TestDevice& device) { return out << device.name; }

std::vector<TestDevice> list_test_devices();

class DeviceTest : public testing::TestWithParam<TestDevice> {
 protected:
  void SetUp() override;
  Backend& backend() { return *backend_; }

 private:
  std::unique_ptr<Backend> backend_;
};

}  // namespace gnnengine::test
