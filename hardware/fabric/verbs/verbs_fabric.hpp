#pragma once

#include <infiniband/verbs.h>

#include <memory>
#include <mutex>

#include "hardware/fabric/verbs/paging.hpp"
#include "hardware/fabric/verbs/verbs.hpp"

/// Include this, and downcast, to reach the native handles.
namespace hetbench::fabric::verbs {

template <auto kRelease>
struct Releaser {
  template <class T>
  void operator()(T* handle) const {
    kRelease(handle);
  }
};
template <class T, auto kRelease>
using Handle = std::unique_ptr<T, Releaser<kRelease>>;

/// Returns the cause of a failed allocation from errno, with the remedy if it is the locked-memory
/// limit.
std::string explain_allocation_failure();

class VerbsRegion final : public Region {
 public:
  VerbsRegion(std::span<std::byte> bytes, ibv_mr* registration);

  void revoke() override;
  /// Returns null once the region has been revoked.
  [[nodiscard]] ibv_mr* native() const { return registration_.get(); }

 private:
  Handle<ibv_mr, ibv_dereg_mr> registration_;
};

class VerbsFabric final : public Fabric {
 public:
  VerbsFabric(const Adapter& adapter, const Options& options);

  [[nodiscard]] Pages reserve(std::size_t bytes, PageSize size) const override {
    return Pages(bytes, {.huge = size == PageSize::kHuge});
  }

  [[nodiscard]] ibv_context* context() const { return context_.get(); }
  [[nodiscard]] ibv_pd* protection_domain() const { return domain_.get(); }
  [[nodiscard]] const ibv_device_attr& device() const { return device_; }
  [[nodiscard]] const ibv_port_attr& port() const { return port_; }
  [[nodiscard]] const Adapter& adapter() const { return adapter_; }
  [[nodiscard]] const Options& options() const { return options_; }
  /// Returns the access flags for ibv_reg_mr and for a queue pair, without those that the device
  /// lacks.
  [[nodiscard]] unsigned remote_flags(Access access) const;
  void observe_paging(PagingObserver observer);

 private:
  std::unique_ptr<Region> register_memory(const ExternalMemory& memory, Access access) override;
  std::unique_ptr<Endpoint> make_endpoint(const EndpointOptions& options) override;
  void probe_queue_pair();

  Adapter adapter_;
  Options options_;
  Handle<ibv_context, ibv_close_device> context_;
  Handle<ibv_pd, ibv_dealloc_pd> domain_;
  ibv_device_attr device_{};
  ibv_port_attr port_{};
  std::mutex paging_mutex_;
  PagingObserver paging_observer_;
};

}  // namespace hetbench::fabric::verbs
