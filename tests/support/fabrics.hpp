#pragma once

#include <gtest/gtest.h>

#include <algorithm>
#include <atomic>
#include <cstdlib>

#include <hetbench/fabric.hpp>

#include "core/pattern.hpp"
#include "hardware/fabric/adapters.hpp"
#include "hardware/fabric/ofi/ofi.hpp"
#include "tests/support/errors.hpp"
#include "tests/support/other_process.hpp"

namespace hetbench::test {

using namespace fabric;

inline Deadline soon() { return Deadline::after(30); }

inline std::uint64_t word_in(const Region& region, std::size_t offset) {
  return std::atomic_ref(*reinterpret_cast<std::uint64_t*>(region.data() + offset)).load();
}

inline void set_word(const Region& region, std::size_t offset, std::uint64_t value) {
  std::atomic_ref(*reinterpret_cast<std::uint64_t*>(region.data() + offset)).store(value);
}

inline void connect_both(Endpoint& near, Endpoint& far) {
  near.connect(far.address(), "far");
  far.connect(near.address(), "near");
}

inline std::vector<Completion> completions(Endpoint& endpoint, std::size_t count) {
  std::vector<Completion> all(count);
  std::size_t have = 0;
  Waiter(soon(), "completions from", endpoint.peer()).until([&] {
    have += endpoint.poll(std::span(all).subspan(have));
    return have == count;
  });
  return all;
}

inline std::vector<Completion> arrivals(Endpoint& endpoint, std::size_t count) {
  std::vector<Completion> all(count);
  std::size_t have = 0;
  Waiter(soon(), "messages from", endpoint.peer()).until([&] {
    have += endpoint.poll_receives(std::span(all).subspan(have));
    return have == count;
  });
  return all;
}

inline Status status_of(Endpoint& endpoint, const Request& request) {
  endpoint.post(request);
  return completions(endpoint, 1)[0].status;
}

/// Two fabrics, each with a region and an endpoint, connected.
struct Link {
  static constexpr std::size_t kBytes = std::size_t{256} * 1024;

  explicit Link(const Options& options, const EndpointOptions& queues = {})
      : near_fabric(fabric::open(options)),
        far_fabric(fabric::open(options)),
        local(near_fabric->allocate(kBytes)),
        remote(far_fabric->allocate(kBytes)),
        near(near_fabric->create_endpoint(queues)),
        far(far_fabric->create_endpoint(queues)) {
    connect_both(*near, *far);
  }

  void reconnect() const {
    near->reset();
    far->reset();
    connect_both(*near, *far);
  }

  [[nodiscard]] Request request(Opcode opcode, std::size_t local_offset, std::size_t remote_offset,
                                std::size_t length) const {
    return {opcode, local->slice(local_offset, length), remote->remote().at(remote_offset)};
  }

  std::unique_ptr<Fabric> near_fabric;
  std::unique_ptr<Fabric> far_fabric;
  std::unique_ptr<Region> local;
  std::unique_ptr<Region> remote;
  std::unique_ptr<Endpoint> near;
  std::unique_ptr<Endpoint> far;
};

/// Connects an endpoint to the other process's, and swaps regions with it.
inline RemoteRegion meet(const Line& line, Endpoint& endpoint, const Region& region) {
  line.say(endpoint.address());
  line.say_value(region.remote());
  endpoint.connect(line.hear(), "the other process");
  const auto theirs = line.hear_value<RemoteRegion>();
  line.say("connected");
  line.hear();
  return theirs;
}

/// In the lab, a missing adapter is a failure and not a skip.
inline bool lacks_verbs() {
  const auto usable = [](const Port& port) { return port.unusable.empty(); };
  return std::getenv("LAB_IP") == nullptr && std::ranges::none_of(usable_ports(), usable);
}

#ifdef HETBENCH_HAS_OFI
inline constexpr bool kBuiltWithOfi = true;
#else
inline constexpr bool kBuiltWithOfi = false;
#endif

/// HETBENCH_TEST_PROVIDER puts another provider to the test, such as a cluster's own.
inline Options ofi_options() {
  const char* provider = std::getenv("HETBENCH_TEST_PROVIDER");
  return {.backend = "ofi", .provider = provider != nullptr ? provider : "tcp", .peer_timeout = 2};
}

/// The base of every suite that runs on all back ends.
class OnEveryFabric : public ::testing::TestWithParam<std::string> {
 protected:
  void SetUp() override {
    if (GetParam() == "verbs" && lacks_verbs()) GTEST_SKIP() << "no RDMA adapter; the lab has one";
    if (GetParam() == "ofi" && !kBuiltWithOfi) GTEST_SKIP() << ofi::explain_no_providers();
  }

  static Options options() {
    if (GetParam() == "modelled") return {.link_latency = 2e-6, .link_bandwidth = 1e10};
    if (GetParam() == "ofi") return ofi_options();
    return {.backend = GetParam()};
  }
  /// Only a libfabric provider may. In a child, because some tests have yet to fork.
  static bool lacks_atomics() {
    if (GetParam() != "ofi" || ofi_options().provider == "tcp") return false;
    const OtherProcess asker([](const Line& line) {
      line.say_value(fabric::open(options())->capabilities().atomicity);
    });
    return asker.hear_value<Atomicity>() == Atomicity::kNone;
  }
  /// Soft-RoCE under emulation is a thousand times slower than shm, and TCP a hundred.
  static std::size_t scaled(std::size_t count) {
    return GetParam() == "verbs" || GetParam() == "ofi" ? count / 10 : count;
  }
};

#define HETBENCH_ON_EVERY_FABRIC(suite)                                                     \
  INSTANTIATE_TEST_SUITE_P(On, suite,                                                       \
                           ::testing::Values("shm", "modelled", "hostile", "verbs", "ofi"), \
                           [](const auto& fabric) { return fabric.param; })

}  // namespace hetbench::test
