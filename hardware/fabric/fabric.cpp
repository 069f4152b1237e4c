#include <atomic>
#include <bit>

#include <hetbench/fabric.hpp>

#include "hardware/fabric/endpoint_group.hpp"
#include "hardware/fabric/preferred_node.hpp"

namespace hetbench::fabric {
namespace {

std::string_view name_in_messages(const Identity& identity) {
  return identity.backend == "verbs" ? identity.adapter : identity.backend;
}

void require_settings(const Fabric& fabric, const EndpointOptions& options) {
  const Capabilities& has = fabric.capabilities();
  const std::string_view name = name_in_messages(fabric.identity());
  const bool datagrams = options.transport == Transport::kUd;
  if (datagrams && !has.datagrams) {
    throw Unavailable("the {} fabric has no datagrams; use verbs, or transport rc", name);
  }
  const auto require = [&](std::string_view setting, std::optional<std::size_t> value,
                           std::size_t least, std::size_t most) {
    if (!value) return;
    if (datagrams && setting != "mtu") {
      throw Unavailable("{} is a setting of reliable connections, not of datagrams", setting);
    }
    if (!datagrams && !has.connection_settings) {
      throw Unavailable("a connection of the {} fabric has no {}; that takes verbs", name, setting);
    }
    if (*value < least || *value > most) {
      throw Unavailable("{} allows {} from {} to {}, not {}", name, setting, least, most, *value);
    }
  };
  if (options.mtu && !std::has_single_bit(*options.mtu)) {
    throw Error("an MTU is 256, 512, 1024, 2048 or 4096 bytes, not {}", *options.mtu);
  }
  require("mtu", options.mtu, 256, has.max_mtu);
  require("outstanding_reads", options.outstanding_reads, 1, has.max_outstanding_reads);
  require("ack_timeout", options.ack_timeout, 1, 31);
  require("retry_count", options.retry_count, 0, has.max_retry_count);
}

void require_depth(const Fabric& fabric, std::size_t depth) {
  if (depth == 0) throw Error("an endpoint's queues need a depth of at least 1");
  if (depth > fabric.capabilities().max_depth) {
    throw Unavailable("this needs queues of {} requests and {} allows {}; lower the depth", depth,
                      fabric.identity().backend, fabric.capabilities().max_depth);
  }
}

}  // namespace

Pages Fabric::reserve_on_node(std::size_t bytes, PageSize size, std::optional<int> node) const {
  const PreferredNode preferred(identity_, node);
  return reserve(bytes, size);
}

std::unique_ptr<Region> Fabric::allocate(std::size_t bytes, Access access,
                                         std::optional<int> node) {
  Pages pages = reserve_on_node(bytes, PageSize::kHuge, node);
  std::unique_ptr<Region> region = wrap({.bytes = pages.bytes(), .fd = pages.fd()}, access);
  region->pages_ = std::move(pages);
  return region;
}

std::unique_ptr<Region> Fabric::wrap(const ExternalMemory& memory, Access access) {
  if (memory.bytes.empty()) throw Error("a region needs at least one byte");
  if (memory.on_gpu && !capabilities_.device_memory) {
    throw Unavailable("the {} fabric cannot reach GPU memory here; that takes an RDMA adapter",
                      identity_.backend);
  }
  return register_memory(memory, access);
}

ThreadDomain::ThreadDomain() {
  static std::atomic<std::uint64_t> made = 0;
  number_ = made.fetch_add(1, std::memory_order_relaxed);
}

std::unique_ptr<Endpoint> Fabric::create_endpoint(const EndpointOptions& options) {
  require_depth(*this, options.send_depth);
  require_depth(*this, options.receive_depth);
  const EndpointOptions settled = with_default_settings(options);
  require_settings(*this, settled);
  const PreferredNode preferred(identity_);
  return make_endpoint(settled);
}

void Fabric::set_default_settings(const EndpointOptions& settings) {
  // A fabric may have an MTU for its datagrams alone. A connection refuses that when it is made.
  EndpointOptions of_connections = settings;
  if (capabilities_.datagrams && !capabilities_.connection_settings) {
    require_settings(*this, {.transport = Transport::kUd, .mtu = settings.mtu});
    of_connections.mtu.reset();
  }
  require_settings(*this, of_connections);
  default_settings_ = settings;
}

EndpointOptions Fabric::with_default_settings(EndpointOptions options) const {
  for (const auto setting : {&EndpointOptions::mtu, &EndpointOptions::outstanding_reads,
                             &EndpointOptions::ack_timeout, &EndpointOptions::retry_count}) {
    if (!(options.*setting)) options.*setting = default_settings_.*setting;
  }
  return options;
}

std::unique_ptr<EndpointGroup> Fabric::create_group(const GroupOptions& options) {
  if (options.endpoints == 0) throw Error("a group needs at least one endpoint");
  require_depth(*this, options.each.send_depth);
  if (options.shared_receives == 0) require_depth(*this, options.each.receive_depth);
  const GroupOptions settled{options.endpoints, with_default_settings(options.each),
                             options.shared_receives};
  require_settings(*this, settled.each);
  if (options.shared_receives > capabilities_.max_shared_receives) {
    const std::string_view name = name_in_messages(identity_);
    if (capabilities_.max_shared_receives == 0) {
      throw Unavailable("the {} fabric has no shared receive queue", name);
    }
    throw Unavailable("this needs a shared receive queue of {} and {} allows {}; lower its depth",
                      options.shared_receives, name, capabilities_.max_shared_receives);
  }
  const PreferredNode preferred(identity_);
  return make_group(settled);
}

std::unique_ptr<EndpointGroup> Fabric::make_group(const GroupOptions& options) {
  auto group = std::make_unique<PolledGroup>(options);
  while (group->size() < options.endpoints) group->adopt(make_endpoint(options.each));
  return group;
}

}  // namespace hetbench::fabric
