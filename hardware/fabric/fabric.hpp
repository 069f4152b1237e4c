#pragma once

#include <memory>
#include <span>
#include <string>

#include "core/fidelity.hpp"
#include "hardware/fabric/endpoint.hpp"
#include "hardware/memory/pages.hpp"

namespace hetbench::fabric {

enum class Atomicity {
  kNone,
  kAdapter,  ///< Atomic among remote atomics through one adapter, but not against the CPU.
  kGlobal,   ///< Atomic against the CPU's atomic instructions too.
};

struct Capabilities {
  Atomicity atomicity = Atomicity::kNone;
  bool last_byte_lands_last = false;  ///< Polling a write's last byte proves the rest is there.
  bool write_waits_for_read = false;  ///< A write never overtakes a read, even without a fence.
  bool device_memory = false;         ///< wrap() may be given GPU memory.
  std::size_t max_message = 0;
  std::size_t max_depth = 0;
  std::size_t max_inline = 0;

  // Promises of the contract that some libfabric providers cannot keep.
  bool passive_target = true;  ///< One-sided requests take nothing from the target's CPU.
  /// If not, the peer buffers an early message, and a send can succeed though its receive fails.
  bool send_waits_for_receive = true;
  bool revoke_fences = true;      ///< If not, an access under way at revoke() may finish.
  bool reset_fences = true;       ///< If not, the old peer's keys are good until revoke().
  bool pipelines_atomics = true;  ///< If not, ordered atomics go one at a time.
};

/// What peers may do to a region.
struct Access {
  bool read = true;
  bool write = true;
  bool atomic = true;
  /// PCIe may reorder the adapter's writes, which some hosts need for full bandwidth. Only a
  /// completion then shows that data has landed, never the data itself.
  bool relaxed_ordering = false;
};
inline constexpr Access kNoRemoteAccess{false, false, false};

/// Writable memory that the caller owns, and keeps mapped for the life of the region.
struct ExternalMemory {
  std::span<std::byte> bytes;
  /// The file or DAX device of which `bytes` is a shared mapping, or with `on_gpu` a dma-buf.
  /// shm needs one. The caller may close it after wrap().
  int fd = -1;
  std::uint64_t offset = 0;           ///< Of `bytes` in that file.
  std::size_t alignment = kHugePage;  ///< The file maps only in multiples of this.
  bool on_gpu = false;
};

/// Registered memory. Destroying it revokes it.
class Region {
 public:
  Region(const Region&) = delete;
  Region& operator=(const Region&) = delete;
  virtual ~Region() = default;

  /// Once this returns, no peer is touching the memory and none can. The memory stays mapped.
  virtual void revoke() = 0;

  [[nodiscard]] std::span<std::byte> bytes() const { return bytes_; }
  [[nodiscard]] std::byte* data() const { return bytes_.data(); }
  [[nodiscard]] const RemoteRegion& remote() const { return remote_; }
  /// Throws if that is not inside the region.
  [[nodiscard]] LocalBuffer slice(std::size_t offset, std::size_t length) const {
    if (offset > bytes_.size() || length > bytes_.size() - offset || length > UINT32_MAX)
        [[unlikely]] {
      throw Error("{} bytes at {} are outside a region of {}", length, offset, bytes_.size());
    }
    return {bytes_.data() + offset, static_cast<std::uint32_t>(length), local_key_};
  }
  /// Empty for a region that wraps the caller's memory.
  [[nodiscard]] const Pages& pages() const { return pages_; }

 protected:
  Region(std::span<std::byte> bytes, std::uint64_t local_key, RemoteRegion remote)
      : bytes_(bytes), local_key_(local_key), remote_(remote) {}

 private:
  friend class Fabric;

  std::span<std::byte> bytes_;
  std::uint64_t local_key_;
  RemoteRegion remote_;
  Pages pages_;
};

struct Identity {
  std::string backend;
  Fidelity fidelity = Fidelity::kSoftware;
  std::string adapter;  ///< NAME:PORT:GID, a libfabric domain, or empty.
  std::optional<int> numa;
  std::string provider;  ///< Of ofi, with the layers over it.
};

/// One adapter, or its stand-in. Any thread may use it. It must outlive its regions and endpoints.
class Fabric {
 public:
  Fabric(const Fabric&) = delete;
  Fabric& operator=(const Fabric&) = delete;
  virtual ~Fabric() = default;

  [[nodiscard]] const Identity& identity() const { return identity_; }
  [[nodiscard]] const Capabilities& capabilities() const { return capabilities_; }

  /// Zeroed and registered, on huge pages where there are any.
  std::unique_ptr<Region> allocate(std::size_t bytes, Access access = {});
  std::unique_ptr<Region> wrap(const ExternalMemory& memory, Access access = {});
  /// Unregistered memory of the kind that allocate() uses.
  [[nodiscard]] virtual Pages reserve(std::size_t bytes, bool huge) const = 0;

  std::unique_ptr<Endpoint> create_endpoint(const EndpointOptions& options = {});

 protected:
  Fabric() = default;

  Identity identity_;
  Capabilities capabilities_;

 private:
  virtual std::unique_ptr<Region> register_memory(const ExternalMemory& memory, Access access) = 0;
  virtual std::unique_ptr<Endpoint> make_endpoint(const EndpointOptions& options) = 0;
};

}  // namespace hetbench::fabric
