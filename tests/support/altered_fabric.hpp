#pragma once

#include <functional>

#include <hetbench/fabric.hpp>

namespace hetbench::test {

/// A fabric that passes everything on to a real one, but may claim other capabilities.
class AlteredFabric final : public fabric::Fabric {
 public:
  explicit AlteredFabric(const fabric::Options& options) : real_(fabric::open(options)) {
    identity_ = real_->identity();
    capabilities_ = real_->capabilities();
  }

  [[nodiscard]] fabric::Capabilities& claims() { return capabilities_; }
  [[nodiscard]] Pages reserve(std::size_t bytes, fabric::PageSize size) const override {
    if (on_reserve) on_reserve();
    return real_->reserve(bytes, size);
  }

  std::function<void()> on_reserve;

 private:
  std::unique_ptr<fabric::Region> register_memory(const fabric::ExternalMemory& memory,
                                                  fabric::Access access) override {
    return real_->wrap(memory, access);
  }
  std::unique_ptr<fabric::Endpoint> make_endpoint(const fabric::EndpointOptions& options) override {
    return real_->create_endpoint(options);
  }

  std::unique_ptr<fabric::Fabric> real_;
};

}  // namespace hetbench::test
