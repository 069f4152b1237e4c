#pragma once

#include <gtest/gtest.h>

#include <hetbench/gpu.hpp>

#include "hardware/injected_faults.hpp"

namespace hetbench::test {

inline Deadline in_time() { return Deadline::after(120); }

/// Runs a test on each kind of device. `gpu` skips where there is none.
class OnEachDevice : public ::testing::TestWithParam<std::string> {
 public:
  static auto all() { return ::testing::Values("host", "reverse", "gpu"); }
  static std::string name(const ::testing::TestParamInfo<std::string>& info) { return info.param; }

 protected:
  void SetUp() override {
    if (GetParam() == "gpu") {
      const gpu::Survey survey = gpu::survey_gpus();
      if (survey.gpus.empty()) GTEST_SKIP() << survey.obstacle;
      device = gpu::open_gpu(0);
    } else if (GetParam() == "host") {
      device = gpu::open_host({.threads = 3, .queue_capacity = 16});
    } else {
      device = gpu::open_host({.units = 7, .resident = 3, .reverse = true});
    }
    stream = device->create_stream();
  }

  std::unique_ptr<gpu::Device> device;
  std::unique_ptr<gpu::Stream> stream;
};

/// Makes the host device leave out the first block of a kernel, or the copies.
inline auto losing(const std::string& name) {
  return [name](gpu::HostOptions& /*options*/) {
    injected_faults().next_device_loses = [name](std::string_view own, unsigned block) {
      return own == name && block == 0;
    };
  };
}

}  // namespace hetbench::test
