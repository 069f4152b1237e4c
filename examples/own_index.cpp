// An index of one's own under XStore's YCSB driver, checks and figures; see docs/systems/xstore.md.
//   example_own_index run xstore/ycsb --set index=map,learned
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
    const FenceReader::News news = co_await reader_.read(remote);
    const std::scoped_lock lock(mutex_);
    if (news.replaces_all) leaves_.clear();
    for (const Fence& fence : news.fences) {
      leaves_.erase(fence.low);
      if (fence.leaf != kNoLeaf) leaves_.emplace(fence.low, fence.leaf);
    }
    co_return false;
  }

  [[nodiscard]] std::size_t cache_bytes() const override {
    constexpr std::size_t kNodeOfMap = 48;
    const std::shared_lock lock(mutex_);
    return leaves_.size() * kNodeOfMap;
  }

 private:
  mutable std::shared_mutex mutex_;
  std::map<Key, LeafId> leaves_ = {{0, 0}};
  FenceReader reader_;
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
