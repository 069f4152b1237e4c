#include "systems/gicc/routes/carrier.hpp"
#include "systems/gicc/routes/mesh.hpp"

namespace hetbench::gicc::routes {
namespace {

class FabricCarrier final : public Carrier {
 public:
  FabricCarrier(RankState& state, std::unique_ptr<fabric::Fabric> opened)
      : state_(state),
        done_(state.options.queue_depth),
        mesh_(state, std::move(opened), 2 * done_.size()),
        values_(
            mesh_.fabric->allocate(done_.size() * sizeof(std::uint64_t), fabric::kNoRemoteAccess)),
        serves_peers_(!mesh_.fabric->capabilities().passive_target) {
    for (const auto& endpoint : mesh_.endpoints) {
      if (endpoint && serves_peers_) polled_.push_back(endpoint.get());
    }
  }

  /// The endpoints go first, since they may still be reading the signals' values.
  ~FabricCarrier() override { mesh_.endpoints.clear(); }

  bool try_post(const Operation& operation) override {
    if (posted_ - completed_ == done_.size()) return false;
    const std::uint64_t slot = posted_++ & (done_.size() - 1);
    const Mesh::Regions& theirs = mesh_.regions[operation.peer];
    std::array<fabric::Request, 2> requests;
    std::size_t count = 0;
    if (operation.bytes > 0) {
      requests[count++] = {
          .opcode = operation.verb == Verb::kGet ? fabric::Opcode::kRead : fabric::Opcode::kWrite,
          .local = mesh_.window->slice(operation.local, operation.bytes),
          .remote = theirs.window.at(operation.remote),
          .id = slot,
          .signalled = !operation.signal.exists()};
    }
    if (operation.signal.exists()) {
      const fabric::LocalBuffer value =
          values_->slice(slot * sizeof operation.value, sizeof operation.value);
      std::memcpy(value.data, &operation.value, sizeof operation.value);
      requests[count++] = {.opcode = fabric::Opcode::kWrite,
                           .local = value,
                           .remote = theirs.signals.at(state_.offset_of(operation.signal)),
                           .id = slot};
    }
    done_[slot] = count == 0;
    if (count == 0) return true;
    fabric::Endpoint& endpoint = *mesh_.endpoints[operation.peer];
    if (endpoint.outstanding() == 0 && !serves_peers_) polled_.push_back(&endpoint);
    endpoint.post(std::span(requests).first(count));
    return true;
  }

  std::uint64_t progress() override {
    for (fabric::Endpoint* endpoint : polled_) {
      for (const auto& completion : std::span(completions_).first(endpoint->poll(completions_))) {
        endpoint->require_ok(completion);
        done_[completion.id] = true;
      }
    }
    std::erase_if(polled_, [&](const fabric::Endpoint* one) {
      return one->outstanding() == 0 && !serves_peers_;
    });
    while (completed_ < posted_ && done_[completed_ & (done_.size() - 1)]) ++completed_;
    return completed_;
  }

 private:
  const RankState& state_;
  std::vector<bool> done_;
  Mesh mesh_;
  std::unique_ptr<fabric::Region> values_;
  /// If this is true, peers' requests take effect only while this side polls.
  bool serves_peers_;
  std::vector<fabric::Endpoint*> polled_;
  std::array<fabric::Completion, 16> completions_;
  std::uint64_t posted_ = 0;
  std::uint64_t completed_ = 0;
};

}  // namespace

std::unique_ptr<Carrier> carry_by_fabric(RankState& state, std::unique_ptr<fabric::Fabric> fabric) {
  state.routing.routes.emplace_back("fabric");
  return std::make_unique<FabricCarrier>(state, std::move(fabric));
}

}  // namespace hetbench::gicc::routes
