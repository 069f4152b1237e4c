#pragma once

#include <atomic>
#include <mutex>
#include <optional>
#include <vector>

#include "hardware/fabric/ofi/native_endpoint.hpp"
#include "hardware/fabric/ofi/progress.hpp"

/// Include this, and downcast, to reach the native handles.
namespace hetbench::fabric::ofi {

class OfiEndpoint;
class OfiFabric;

inline constexpr std::uint64_t kLocalRights = FI_SEND | FI_RECV | FI_READ | FI_WRITE;

/// The key of a LocalBuffer in it is its address.
class OfiRegion final : public Region {
 public:
  OfiRegion(OfiFabric& fabric, const ExternalMemory& memory, Owned<fid_mr> registration,
            RemoteRegion remote);
  ~OfiRegion() override;

  void revoke() override;
  /// Null once revoked.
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

/// One domain.
class OfiFabric final : public Fabric, private Polled {
 public:
  OfiFabric(const Provider& provider, Owned<fi_info> info, Options options);
  ~OfiFabric() override;

  [[nodiscard]] Pages reserve(std::size_t bytes, bool huge) const override {
    return Pages(bytes, {.huge = huge});
  }

  [[nodiscard]] fi_info& info() const { return *info_; }
  [[nodiscard]] fid_fabric* native() const { return fabric_.get(); }
  [[nodiscard]] fid_domain* domain() const { return domain_.get(); }
  [[nodiscard]] const Options& options() const { return options_; }
  [[nodiscard]] bool has_mode(int bit) const { return (info_->domain_attr->mr_mode & bit) != 0; }
  /// With FI_MR_ENDPOINT a key is good at one endpoint only, so peers reach all regions through
  /// this one. Null otherwise.
  [[nodiscard]] const NativeEndpoint* memory_endpoint() const { return memory_endpoint_.get(); }

  /// `user` is the endpoint to bind it to, should the provider want one.
  Owned<fid_mr> register_bytes(std::span<std::byte> bytes, bool on_gpu, std::uint64_t rights,
                               const NativeEndpoint* user);

  void enrol(OfiEndpoint& endpoint);
  void dismiss(OfiEndpoint& endpoint);
  /// Takes the region away from every endpoint.
  void withdraw(const OfiRegion& region);

 private:
  std::unique_ptr<Region> register_memory(const ExternalMemory& memory, Access access) override;
  std::unique_ptr<Endpoint> make_endpoint(const EndpointOptions& options) override;
  void stand_in() override;
  [[nodiscard]] bool has_atomics() const;
  std::uint64_t fresh_key();

  Options options_;
  Owned<fi_info> info_;
  Owned<fid_fabric> fabric_;
  Owned<fid_domain> domain_;
  std::unique_ptr<NativeEndpoint> memory_endpoint_;
  std::atomic<std::uint64_t> next_key_;
  std::mutex endpoints_mutex_;
  std::vector<OfiEndpoint*> endpoints_;
  ProgressThread progress_;
};

}  // namespace hetbench::fabric::ofi
