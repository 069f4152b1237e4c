#pragma once

#include <atomic>
#include <mutex>
#include <optional>
#include <vector>

#include "hardware/fabric/ofi/ofi_domain.hpp"
#include "hardware/fabric/ofi/progress.hpp"

/// Include this, and downcast, to reach the native handles.
namespace hetbench::fabric::ofi {

class OfiEndpoint;
class OfiFabric;

/// A registered region. The key of each LocalBuffer in it is the address of this object.
class OfiRegion final : public Region {
 public:
  OfiRegion(OfiFabric& fabric, const ExternalMemory& memory, Owned<fid_mr> registration,
            RemoteRegion remote);
  ~OfiRegion() override;

  void revoke() override;
  /// Returns null once the region has been revoked.
  [[nodiscard]] fid_mr* native() const { return registration_.get(); }

  [[nodiscard]] bool revoked() const { return revoked_.load(std::memory_order_relaxed); }
  [[nodiscard]] bool on_gpu() const { return on_gpu_; }
  [[nodiscard]] void* descriptor() const { return descriptor_; }

 private:
  OfiFabric& fabric_;
  Owned<fid_mr> registration_;
  void* descriptor_;
  bool on_gpu_;
  std::atomic<bool> revoked_ = false;
};

class OfiFabric final : public Fabric, public OfiDomain, private Polled {
 public:
  OfiFabric(const Provider& provider, Owned<fi_info> offer, Options requested);
  ~OfiFabric() override;

  [[nodiscard]] Pages reserve(std::size_t bytes, PageSize size) const override {
    return Pages(bytes, {.huge = size == PageSize::kHuge});
  }

  /// With FI_MR_ENDPOINT, a key is valid at one endpoint only, so peers reach all regions through
  /// this endpoint. Without that mode, it returns null.
  [[nodiscard]] const NativeEndpoint* memory_endpoint() const { return memory_endpoint_.get(); }

  void enrol(OfiEndpoint& endpoint);
  void dismiss(OfiEndpoint& endpoint);
  /// Takes the region away from every endpoint.
  void withdraw(const OfiRegion& region);

 private:
  std::unique_ptr<Region> register_memory(const ExternalMemory& memory, Access access) override;
  std::unique_ptr<Endpoint> make_endpoint(const EndpointOptions& options) override;
  void stand_in() override;
  [[nodiscard]] bool has_atomics() const;

  std::unique_ptr<NativeEndpoint> memory_endpoint_;
  std::mutex endpoints_mutex_;
  std::vector<OfiEndpoint*> endpoints_;
  ProgressThread progress_;
};

}  // namespace hetbench::fabric::ofi
