// An index of one's own under XStore's YCSB driver, checks and figures; see docs/systems/xstore.md.
//   example_own_index run xstore/ycsb --set index=map,learned
#include <algorithm>
#include <map>
#include <mutex>
#include <shared_mutex>

#include <hetbench/command_line.hpp>
#include <hetbench/xstore.hpp>

using namespace hetbench;
using namespace hetbench::xstore;

namespace {

/// Every leaf's lowest key in a std::map.
class MapIndex final : public Index {
 public:
  [[nodiscard]] std::optional<LeafId> predict(Key key) const override {
    const std::shared_lock lock(mutex_);
    return std::prev(leaves_.upper_bound(key))->second;
  }

  // Runs at the start, and again whenever a guess has been wrong.
  Task<bool> refresh(Remote& remote) override {
    const auto* in_buffer = remote.read<std::uint64_t>(Layout::kLeafCountAt);
    co_await remote.arrival();
    const std::size_t missing = *in_buffer - known_;
    if (missing == 0) co_return false;

    const std::size_t count = std::min(missing, Remote::kLeafRoom / sizeof(Key));
    const auto* lows =
        reinterpret_cast<const Key*>(remote.read(Layout::low_key_at(known_), count * sizeof(Key)));
    co_await remote.arrival();
    const std::scoped_lock lock(mutex_);
    for (const Key low : std::span(lows, count)) leaves_[low] = known_++;
    co_return count < missing;
  }

  [[nodiscard]] std::size_t cache_bytes() const override {
    constexpr std::size_t kNodeOfMap = 48;
    const std::shared_lock lock(mutex_);
    return leaves_.size() * kNodeOfMap;
  }

 private:
  mutable std::shared_mutex mutex_;
  std::map<Key, LeafId> leaves_ = {{0, 0}};
  LeafId known_ = 1;
};

}  // namespace

int main(int argc, char** argv) {
  const auto make = [](const Layout& /*layout*/, Epochs& /*epochs*/) {
    return std::make_unique<MapIndex>();
  };
  Catalog catalog;
  catalog.add(ycsb_benchmark({{"map", make}}));
  return harness::run_command_line(argc, argv, catalog);
}
