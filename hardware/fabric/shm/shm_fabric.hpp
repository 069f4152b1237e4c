#pragma once

#include <memory>
#include <mutex>
#include <set>
#include <string>
#include <vector>

#include <hetbench/fabric.hpp>

#include "hardware/fabric/shm/layout.hpp"
#include "hardware/fabric/shm/wire.hpp"

namespace hetbench::fabric::shm {

/// A peer's way into this process's memory. It outlives its endpoint if the peer is stuck in it.
struct Gate {
  explicit Gate(std::size_t slots) : mailbox(Mailbox::bytes(slots)) {}

  /// Returns true if the peer is in the middle of an access. A dead peer never is.
  [[nodiscard]] bool is_occupied() const;
  /// Waits for the access in progress, if any. Throws Timeout.
  void await_exit(double seconds) const;

  Owned<Mailbox> mailbox;
  std::shared_ptr<Pages> peer_directory;
  std::string peer;
};

class ShmFabric final : public Fabric {
 public:
  static constexpr std::size_t kMaxInline = 256;

  explicit ShmFabric(const Options& options);

  [[nodiscard]] Pages reserve(std::size_t bytes, PageSize size) const override {
    return Pages(bytes, {.huge = size == PageSize::kHuge, .shareable = true});
  }

  /// Only this fabric's regions and endpoints call the functions from here on.
  void revoke(std::uint64_t key);
  /// Lets no new access begin, and does not wait for those in progress.
  void withdraw(std::uint64_t key);
  void open_gate(std::shared_ptr<const Gate> gate);
  /// Shuts the peer out and waits for it to leave.
  void close_gate(const std::shared_ptr<const Gate>& gate);
  [[nodiscard]] ShmAddress new_address(const Gate& gate, std::size_t slots);
  /// Returns null if requests are to take effect at once.
  std::unique_ptr<Wire> make_wire();

 private:
  std::unique_ptr<Region> register_memory(const ExternalMemory& memory, Access access) override;
  std::unique_ptr<Endpoint> make_endpoint(const EndpointOptions& options) override;
  std::unique_ptr<EndpointGroup> make_group(const GroupOptions& options) override;

  Options options_;
  bool corrupts_ = false;
  Owned<Directory> directory_;
  LifeKeeper keeper_;
  std::uint64_t process_namespace_ = process_namespace();
  std::atomic<std::uint64_t> serial_{0};

  std::mutex mutex_;
  std::size_t slots_used_ = 0;
  std::vector<std::size_t> free_slots_;
  std::set<std::shared_ptr<const Gate>> gates_;
};

}  // namespace hetbench::fabric::shm
