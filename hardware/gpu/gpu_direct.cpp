#include "hardware/gpu/gpu_direct.hpp"

namespace hetbench::gpu {

GpuDirect::GpuDirect(Device& device, const Buffer& buffer, fabric::Fabric& fabric) {
  try {
    exported_ = device.export_memory(buffer);
  } catch (const Error& error) {
    throw Unavailable("GPUDirect failed at preparing the GPU's memory: {}", error.what());
  }
  memory_ = {.bytes = {buffer.data(), buffer.size()},
             .fd = exported_.file.get(),
             .on_gpu = device.properties().is_gpu()};
  if (!memory_.on_gpu) return;
  std::string first_fault = exported_.obstacle;
  try {
    if (exported_.file && fabric.wrap(memory_)) return;
  } catch (const Error& error) {
    first_fault = error.what();
  }
  memory_.fd = -1;
  try {
    fabric.wrap(memory_);
  } catch (const Error& error) {
    throw Unavailable(
        "GPUDirect failed at registering the GPU's memory. As a dma-buf: {}. By address: {}",
        first_fault, error.what());
  }
}

}  // namespace hetbench::gpu
