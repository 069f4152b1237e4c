#include <gmock/gmock.h>

#include <hetbench/setup.hpp>

#include "tests/sdk/ranks.hpp"
#include "tests/support/errors.hpp"

namespace hetbench::test {
namespace {

/// An end that notes what it was connected to.
struct NamedEnd {
  [[nodiscard]] fabric::Address address() const { return own; }
  void connect(const fabric::Address& address, const std::string& name) {
    joined = address + " of " + name;
  }
  fabric::Address accept(const fabric::Address& address, const std::string& name) {
    connect(address, name);
    return own + " for " + address;
  }

  std::string own;
  std::string joined;
};

TEST(ConnectAll, EveryRankReachesTheMemoryOfEveryRankAndItsOwn) {
  on_ranks(3, 1, [](Rank& rank) {
    const auto fabric = fabric::open({.backend = "hostile", .seed = rank.index()});
    const auto region = fabric->allocate(8);
    *region->data() = static_cast<std::byte>(10 + rank.index());
    const std::vector<Peer> peers = connect_all(rank, *fabric, *region);
    EXPECT_EQ(peers.size(), 3U);
    for (std::size_t other = 0; other < peers.size(); ++other) {
      peers[other].endpoint->execute(
          {.local = region->slice(4, 1), .remote = peers[other].region.at(0)}, rank.deadline);
      EXPECT_EQ(region->data()[4], static_cast<std::byte>(10 + other));
    }
    rank.group.barrier();
  });
}

TEST(ConnectAll, JoinsLinksInTheOrderListedAndLetsAServerAnswer) {
  on_ranks(3, 1, [](Rank& rank) {
    NamedEnd first{fmt::format("{}a", rank.index())};
    NamedEnd second{fmt::format("{}b", rank.index())};
    if (rank.index() == 0) {
      connect_all(rank, std::array{link_from(2, first), link_to(2, second)});
      EXPECT_EQ(first.joined, "2a of rank 2");
      EXPECT_EQ(second.joined, "2b of rank 2");
    } else if (rank.index() == 1) {
      connect_all(rank, {});
    } else {
      connect_all(rank, std::array{link_to(0, first), link_to(0, second)});
      EXPECT_EQ(first.joined, "0a for 2a of rank 0");
      EXPECT_EQ(second.joined, "0b of rank 0");
    }
  });
}

TEST(OpenFabric, SaysHowToDeclareItsParameters) {
  on_ranks(1, 1, [](Rank& rank) {
    EXPECT_ERROR(open_fabric(rank, {}), Error, "with_fabric_parameters()");
  });
}

TEST(ConnectAll, SaysWhenTheRanksListsDoNotFit) {
  on_ranks(2, 1, [](Rank& rank) {
    NamedEnd end{"end"};
    const std::size_t other = 1 - rank.index();
    const std::vector<Link> uneven(rank.index() + 1, link_to(other, end));
    EXPECT_ERROR(connect_all(rank, uneven), Error, "list the same number on both");
    EXPECT_ERROR(connect_all(rank, std::array{link_from(other, end)}), Error, "neither end");
    EXPECT_ERROR(connect_all(rank, std::array{link_to(2, end)}), Error, "there are 2 ranks");
  });
}

}  // namespace
}  // namespace hetbench::test
