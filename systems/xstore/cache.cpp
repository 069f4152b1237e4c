#include <cstring>

#include <hetbench/xstore.hpp>

namespace hetbench::xstore {

Cache::Cache(const std::vector<Layout>& servers, const IndexFactory& make_index)
    : make_index_(make_index) {
  bool covered =
      !servers.empty() && servers.front().first_key == 0 && servers.back().last_key == kMaxKey;
  for (std::size_t server = 1; server < servers.size(); ++server) {
    const Key last = servers[server - 1].last_key;
    covered &= last != kMaxKey && servers[server].first_key == last + 1;
  }
  if (!covered)
    throw InputError("the servers' ranges must follow each other, from key 0 to the largest");
  for (const Layout& layout : servers) {
    last_keys_.push_back(layout.last_key);
    cached_.push_back(make_cached(layout));
  }
}

std::shared_ptr<const detail::CachedServer> Cache::make_cached(const Layout& layout) {
  const auto cached = std::make_shared<detail::CachedServer>();
  cached->layout = layout;
  cached->index = make_index_(cached->layout, epochs_);
  return cached;
}

std::shared_ptr<const detail::CachedServer> Cache::current(std::size_t server) const {
  const std::scoped_lock lock(mutex_);
  return cached_.at(server);
}

std::shared_ptr<const detail::CachedServer> Cache::renew(std::size_t server, const Layout& layout) {
  const std::scoped_lock lock(mutex_);
  const Layout& old = cached_.at(server)->layout;
  if (layout.first_key != old.first_key || layout.last_key != old.last_key) {
    throw InputError("server {} has the keys {} to {}, and that layout is for {} to {}", server,
                     old.first_key, old.last_key, layout.first_key, layout.last_key);
  }
  if (std::memcmp(&old, &layout, sizeof layout) != 0) cached_[server] = make_cached(layout);
  return cached_[server];
}

std::size_t Cache::bytes() {
  Epochs::Reader reader(epochs_);
  const Epochs::Section section(reader);
  std::size_t bytes = 0;
  for (std::size_t server = 0; server < servers(); ++server)
    bytes += current(server)->index->cache_bytes();
  return bytes;
}

}  // namespace hetbench::xstore
