#include <algorithm>

#include "hardware/fabric/shm/wire.hpp"

namespace hetbench::fabric::shm {
namespace {

/// Each fabric has a full-duplex link to one switch. Payloads queue for both links on their way.
class LinkWire final : public Wire {
 public:
  LinkWire(const Options& options, LinkLoad& load)
      : latency_(Clock::get().ticks(options.link_latency)),
        ticks_per_byte_(options.link_bandwidth > 0
                            ? static_cast<double>(Clock::get().ticks(1)) / options.link_bandwidth
                            : 0),
        load_(load) {}

  Timing schedule(const Request& request, Ticks now, Directory& target) override {
    if (request.fence) held_until_ = fetched_at_;
    const Ticks leaves = std::max(now, held_until_);
    if (fetches(request.opcode)) {
      arrived_at_ = std::max(arrived_at_, leaves + latency_);
      fetched_at_ = transmit(target.link, load_, arrived_at_, request.local.length) + latency_;
      return {arrived_at_, fetched_at_};
    }
    const Ticks sent = transmit(load_, target.link, leaves, request.local.length);
    arrived_at_ = std::max(arrived_at_, sent + latency_);
    return {arrived_at_, arrived_at_ + latency_};
  }

 private:
  /// Returns when the last byte has passed both the sender's link and the receiver's.
  Ticks transmit(LinkLoad& from, LinkLoad& to, Ticks ready, std::size_t bytes) {
    if (ticks_per_byte_ == 0) return ready;
    // Small messages take a fraction of a tick, which must not be rounded away each time.
    owed_ += static_cast<double>(bytes) * ticks_per_byte_;
    const auto length = static_cast<Ticks>(owed_);
    owed_ -= static_cast<double>(length);
    return occupy(to.inbound, occupy(from.outbound, ready, length), length) + length;
  }

  /// Returns when its turn starts.
  static Ticks occupy(std::atomic<Ticks>& free_at, Ticks ready, Ticks length) {
    Ticks seen = free_at.load(std::memory_order_relaxed);
    while (!free_at.compare_exchange_weak(seen, std::max(seen, ready) + length,
                                          std::memory_order_relaxed)) {
    }
    return std::max(seen, ready);
  }

  Ticks latency_;
  double ticks_per_byte_;
  LinkLoad& load_;
  double owed_ = 0;
  Ticks held_until_ = 0;
  Ticks arrived_at_ = 0;
  Ticks fetched_at_ = 0;
};

}  // namespace

std::unique_ptr<Wire> make_link_wire(const Options& options, LinkLoad& load) {
  return std::make_unique<LinkWire>(options, load);
}

}  // namespace hetbench::fabric::shm
