#include <hetbench/fabric.hpp>

namespace hetbench::fabric {

std::unique_ptr<Region> Fabric::allocate(std::size_t bytes, Access access) {
  Pages pages = reserve(bytes, PageSize::kHuge);
  std::unique_ptr<Region> region = wrap({.bytes = pages.bytes(), .fd = pages.fd()}, access);
  region->pages_ = std::move(pages);
  return region;
}

std::unique_ptr<Region> Fabric::wrap(const ExternalMemory& memory, Access access) {
  if (memory.bytes.empty()) throw Error("a region needs at least one byte");
  if (memory.on_gpu && !capabilities_.device_memory) {
    throw Unavailable("the {} fabric cannot reach GPU memory here; that takes an RDMA adapter",
                      identity_.backend);
  }
  return register_memory(memory, access);
}

std::unique_ptr<Endpoint> Fabric::create_endpoint(const EndpointOptions& options) {
  const std::size_t depth = std::max(options.send_depth, options.receive_depth);
  if (depth > capabilities_.max_depth) {
    throw Unavailable("this needs queues of {} requests and {} allows {}; lower the depth", depth,
                      identity_.backend, capabilities_.max_depth);
  }
  return make_endpoint(options);
}

}  // namespace hetbench::fabric
