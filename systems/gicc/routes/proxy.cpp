#include "systems/gicc/routes/command_ring.hpp"
#include "systems/gicc/routes/route.hpp"

namespace hetbench::gicc::routes {
namespace {

/// Mode proxy: a thread of the host posts what the kernel writes to the command ring.
class Proxy final : public Route {
 public:
  Proxy(const RankState& state, std::unique_ptr<Carrier> carrier)
      : ring_(state), carrier_(std::move(carrier)) {}

  bool serve() override {
    const std::uint64_t before = ring_.taken() + completed_;
    for (const Operation* operation = ring_.next();
         operation != nullptr && carrier_->try_post(*operation); operation = ring_.next()) {
      ring_.advance();
    }
    if (const std::uint64_t completed = carrier_->progress(); completed != completed_) {
      ring_.complete(completed_ = completed);
    }
    return ring_.taken() + completed_ != before;
  }

 private:
  CommandRing ring_;
  std::unique_ptr<Carrier> carrier_;
  std::uint64_t completed_ = 0;
};

}  // namespace

std::unique_ptr<Route> open_proxy(RankState& state, std::unique_ptr<Carrier> carrier) {
  return std::make_unique<Proxy>(state, std::move(carrier));
}

}  // namespace hetbench::gicc::routes
