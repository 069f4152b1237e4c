#pragma once

#include <algorithm>
#include <cstring>
#include <deque>
#include <functional>
#include <map>
#include <random>
#include <vector>

#include <hetbench/durable.hpp>
#include <hetbench/pmem.hpp>
#include <hetbench/units.hpp>

/// Power cuts, simulated. Killing a process loses no cached store, so only this can reveal a
/// missing flush. Everything here runs on one thread.
namespace hetbench::test {

/// Persistent memory with ADR, beside an image of what is sure to survive.
class ShadowMemory final : public pmem::Memory {
 public:
  using Words = std::vector<std::uint64_t>;

  explicit ShadowMemory(std::size_t size, std::string name = "shadow")
      : ShadowMemory(Words(size / 8), std::move(name)) {}
  ShadowMemory(Words content, std::string name) : visible_(std::move(content)), durable_(visible_) {
    bytes_ = std::as_writable_bytes(std::span(visible_));
    medium_ = {.kind = pmem::Kind::kDeviceDax, .domain = pmem::Domain::kMemoryController};
    name_ = std::move(name);
  }

  void flush(std::span<const std::byte> range) override {
    if (range.empty()) return;
    const std::size_t start = range.data() - data();
    const std::size_t end =
        std::min(round_up(start + range.size(), kCacheLine) / 8, visible_.size());
    for (std::size_t word = start / kCacheLine * 8; word < end; ++word) {
      flushed_.emplace_back(word, visible_[word]);
    }
  }
  void copy(std::byte* to, std::span<const std::byte> from) override {
    std::ranges::copy(from, to);
    flush({to, from.size()});
  }
  void drain() override {
    if (at_ordering_point) at_ordering_point();
    for (const auto& [word, value] : std::exchange(flushed_, {})) durable_[word] = value;
    if (at_ordering_point) at_ordering_point();
  }

  /// A device's write has reached the persistence domain.
  void settle(std::span<const std::byte> range) {
    std::memcpy(reinterpret_cast<std::byte*>(durable_.data()) + (range.data() - data()),
                range.data(), range.size());
  }
  /// A process has died between its flush and its drain.
  void forget_flushes() { flushed_.clear(); }

  /// What a cut now would leave: each word that is not durable has its old or its new value.
  [[nodiscard]] std::unique_ptr<ShadowMemory> after_power_cut(std::mt19937_64& random) const {
    constexpr std::array<unsigned, 5> kKeptOf32 = {0, 1, 16, 31, 32};
    const unsigned kept = kKeptOf32.at(random() % kKeptOf32.size());
    // Whole lines at times, which leaves intact records beyond a torn one.
    const std::size_t together = random() % 2 == 0 ? 1 : 16;
    Words image = durable_;
    for (std::size_t word = 0; word < image.size(); word += together) {
      const std::size_t bytes = 8 * std::min(together, image.size() - word);
      if (std::memcmp(&image[word], &visible_[word], bytes) != 0 && random() % 32 < kept) {
        std::memcpy(&image[word], &visible_[word], bytes);
      }
    }
    return std::make_unique<ShadowMemory>(std::move(image), name_);
  }

  /// Called just before and just after each drain.
  std::function<void()> at_ordering_point;

 private:
  Words visible_;
  Words durable_;
  std::vector<std::pair<std::size_t, std::uint64_t>> flushed_;
};

/// One fabric for both ends, which performs each request as it is posted. A write is visible at
/// once, and durable only when the platform says so: after a read or a message behind it, if
/// `platform` has DDIO off or eADR, and otherwise when the target flushes.
class SimulatedFabric final : public fabric::Fabric {
 public:
  static constexpr durable::Platform kDdioOn{pmem::Domain::kMemoryController,
                                             pmem::Survives::kPowerLoss, durable::Landing::kCache};
  static constexpr durable::Platform kDdioOff{pmem::Domain::kMemoryController,
                                              pmem::Survives::kPowerLoss,
                                              durable::Landing::kMemoryController};
  static constexpr durable::Platform kEadr{pmem::Domain::kCpuCache, pmem::Survives::kPowerLoss,
                                           durable::Landing::kCache};

  explicit SimulatedFabric(const durable::Platform& true_platform) : platform(true_platform) {
    identity_ = {.backend = "simulated", .fidelity = Fidelity::kModelled};
    capabilities_ = {.max_message = kGiB, .max_depth = 65536};
  }

  [[nodiscard]] Pages reserve(std::size_t bytes, fabric::PageSize /*size*/) const override {
    return Pages(bytes, {.huge = false});
  }

  durable::Platform platform;           ///< Give it to durable::Target too.
  std::vector<ShadowMemory*> memories;  ///< Those that regions will wrap.
  std::function<void()> serve;          ///< Called when an endpoint is polled, to run the servers.
  std::function<void()> at_ordering_point;  ///< Called after each request.

 private:
  class Window final : public fabric::Region {
   public:
    Window(SimulatedFabric& owner, std::span<std::byte> bytes, std::uint64_t key)
        : Region(bytes, key, {0, bytes.size(), key}), owner_(owner) {
      owner.windows_[key] = bytes;
    }
    ~Window() override { revoke(); }
    void revoke() override { owner_.windows_.erase(remote().key); }

   private:
    SimulatedFabric& owner_;
  };

  class End final : public fabric::Endpoint {
   public:
    End(SimulatedFabric& owner, const fabric::EndpointOptions& options)
        : Endpoint(options, kGiB), owner_(owner) {
      renew();
    }
    ~End() override { owner_.ends_.erase(address_); }
    [[nodiscard]] fabric::Address address() const override { return address_; }

   private:
    void establish(const fabric::Address& address) override { far_ = address; }
    void renew() override {
      owner_.ends_.erase(std::exchange(address_, std::to_string(++owner_.serial_)));
      owner_.ends_[address_] = this;
      done_.clear();
      arrived_.clear();
      receives_.clear();
      broken_ = false;
    }
    void submit(std::span<const fabric::Request> batch, std::uint64_t number) override {
      for (const fabric::Request& request : batch) {
        const fabric::Status status = broken_ ? fabric::Status::kFlushed : perform(request);
        broken_ = status != fabric::Status::kOk;
        if (request.signalled || broken_) done_.push_back({.id = number, .status = status});
        ++number;
        if (owner_.at_ordering_point) owner_.at_ordering_point();
      }
    }
    fabric::Status perform(const fabric::Request& request) {
      const auto far = owner_.ends_.find(far_);
      if (far == owner_.ends_.end()) return fabric::Status::kUnreachable;
      const std::span<std::byte> local(request.local.data, request.local.length);
      // An empty read only shows that the peer is there. It needs no key, and flushes nothing.
      if (request.opcode == fabric::Opcode::kRead && local.empty()) return fabric::Status::kOk;
      if (request.opcode != fabric::Opcode::kWrite) owner_.land(std::exchange(in_transit_, {}));
      if (request.opcode == fabric::Opcode::kSend) return far->second->take(local);
      const auto window = owner_.windows_.find(request.remote.key);
      if (window == owner_.windows_.end() ||
          request.remote.address + local.size() > window->second.size()) {
        return fabric::Status::kRemoteAccess;
      }
      const std::span<std::byte> remote =
          window->second.subspan(request.remote.address, local.size());
      if (request.opcode == fabric::Opcode::kRead) {
        std::ranges::copy(remote, local.begin());
      } else if (request.opcode == fabric::Opcode::kWrite) {
        std::ranges::copy(local, remote.begin());
        in_transit_.push_back(remote);
      } else {
        throw Error("the simulated fabric has only read, write and send");
      }
      return fabric::Status::kOk;
    }
    fabric::Status take(std::span<const std::byte> message) {
      if (receives_.empty() || receives_.front().local.length < message.size())
        return fabric::Status::kInvalidRequest;
      std::ranges::copy(message, receives_.front().local.data);
      arrived_.push_back(
          {.id = receives_.front().id, .length = static_cast<std::uint32_t>(message.size())});
      receives_.pop_front();
      return fabric::Status::kOk;
    }
    std::size_t hand_out(std::deque<fabric::Completion>& queue, std::span<fabric::Completion> out) {
      if (owner_.serve && !std::exchange(owner_.serving_, true)) {
        owner_.serve();
        owner_.serving_ = false;
      }
      std::size_t count = 0;
      for (; count < out.size() && !queue.empty(); queue.pop_front()) out[count++] = queue.front();
      return count;
    }
    std::size_t reap(std::span<fabric::Completion> out) override { return hand_out(done_, out); }
    std::size_t reap_receives(std::span<fabric::Completion> out) override {
      return hand_out(arrived_, out);
    }
    void submit_receives(std::span<const fabric::Receive> batch) override {
      receives_.insert(receives_.end(), batch.begin(), batch.end());
    }

    SimulatedFabric& owner_;
    fabric::Address address_;
    fabric::Address far_;
    bool broken_ = false;
    std::deque<fabric::Completion> done_;
    std::deque<fabric::Completion> arrived_;
    std::deque<fabric::Receive> receives_;
    std::vector<std::span<std::byte>> in_transit_;
  };

  void land(const std::vector<std::span<std::byte>>& writes) const {
    if (platform.domain != pmem::Domain::kCpuCache &&
        platform.landing != durable::Landing::kMemoryController)
      return;
    for (const std::span<std::byte> write : writes) {
      for (ShadowMemory* memory : memories) {
        const auto offset = reinterpret_cast<std::uintptr_t>(write.data()) -
                            reinterpret_cast<std::uintptr_t>(memory->data());
        if (offset < memory->bytes().size()) memory->settle(write);
      }
    }
  }
  std::unique_ptr<fabric::Region> register_memory(const fabric::ExternalMemory& memory,
                                                  fabric::Access /*access*/) override {
    return std::make_unique<Window>(*this, memory.bytes, ++serial_);
  }
  std::unique_ptr<fabric::Endpoint> make_endpoint(const fabric::EndpointOptions& options) override {
    return std::make_unique<End>(*this, options);
  }

  std::uint64_t serial_ = 0;
  bool serving_ = false;
  std::map<std::uint64_t, std::span<std::byte>> windows_;
  std::map<fabric::Address, End*> ends_;
};

}  // namespace hetbench::test
