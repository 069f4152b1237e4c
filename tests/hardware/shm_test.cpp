#include <fcntl.h>
#include <sys/stat.h>

#include <thread>

#include <hetbench/units.hpp>

#include "tests/support/fabrics.hpp"

namespace hetbench::test {
namespace {

double seconds_of(const std::function<void()>& work) {
  const double start = monotonic_seconds();
  work();
  return monotonic_seconds() - start;
}

// Only lower bounds, which no load on the machine can break.
TEST(LinkModel, ARoundTripTakesTwiceTheLatencyAndAFenceAddsAnother) {
  const Link link({.link_latency = 5e-3});
  EXPECT_EQ(link.near_fabric->identity().fidelity, Fidelity::kModelled);
  std::array batch = {link.request(Opcode::kRead, 0, 0, 8), link.request(Opcode::kWrite, 0, 0, 8)};
  EXPECT_GE(seconds_of([&] { link.near->execute(batch, soon()); }), 9.9e-3);
  batch[1].fence = true;
  EXPECT_GE(seconds_of([&] { link.near->execute(batch, soon()); }), 19.9e-3);
}

TEST(LinkModel, AWriteIsNotSeenBeforeOneLatency) {
  const Link link({.link_latency = 5e-3});
  set_word(*link.local, 0, 1);
  EXPECT_GE(seconds_of([&] {
              link.near->post(link.request(Opcode::kWrite, 0, 0, 8));
              for (Completion done; word_in(*link.remote, 0) == 0;) link.near->poll({&done, 1});
            }),
            4.9e-3);
}

TEST(LinkModel, TheCauseCanBePolledOnceAReceiveIsFlushed) {
  const Link link({.link_latency = 5e-3});
  link.near->post_receive({link.local->slice(64, 8)});
  link.near->post(link.request(Opcode::kWrite, 0, Link::kBytes, 8));
  EXPECT_EQ(arrivals(*link.near, 1)[0].status, Status::kFlushed);
  Completion cause;
  ASSERT_EQ(link.near->poll({&cause, 1}), 1U);
  EXPECT_EQ(cause.status, Status::kRemoteAccess);
}

TEST(LinkModel, EndpointsShareTheBandwidth) {
  const Link link({.link_bandwidth = 1e7});
  const auto near = link.near_fabric->create_endpoint();
  const auto far = link.far_fabric->create_endpoint();
  connect_both(*near, *far);
  for (const Opcode opcode : {Opcode::kWrite, Opcode::kRead}) {
    EXPECT_GE(seconds_of([&] {
                link.near->post(link.request(opcode, 0, 0, 100000));
                near->execute(link.request(opcode, 0, 0, 100000), soon());
              }),
              19.9e-3);
    completions(*link.near, 1);
  }
}

TEST(LinkModel, SendersShareTheReceiversLink) {
  const Options options{.link_bandwidth = 1e7};
  const Link link(options);
  const auto third = fabric::open(options);
  const auto source = third->allocate(100000);
  const auto near = third->create_endpoint();
  const auto far = link.far_fabric->create_endpoint();
  connect_both(*near, *far);
  EXPECT_GE(seconds_of([&] {
              link.near->post(link.request(Opcode::kWrite, 0, 0, 100000));
              near->execute({Opcode::kWrite, source->slice(0, 100000), link.remote->remote().at(0)},
                            soon());
            }),
            19.9e-3);
}

TEST(Shm, TheLastByteOfAWriteLandsLast) {
  const Link link({.backend = "shm"});
  constexpr std::size_t kLength = 8192;
  constexpr std::uint64_t kRounds = 2000;
  std::atomic<std::uint64_t> checked = 0;
  const std::jthread writer([&] {
    for (std::uint64_t round = 1; round <= kRounds; ++round) {
      std::fill_n(reinterpret_cast<std::uint64_t*>(link.local->data()), kLength / 8, round);
      link.near->execute(link.request(Opcode::kWrite, 0, 0, kLength), soon());
      Waiter(soon(), "the check by", "the reader").until([&] { return checked == round; });
    }
  });
  for (std::uint64_t round = 1; round <= kRounds; checked = round++) {
    Waiter(soon(), "a write by", "the writer").until([&] {
      return word_in(*link.remote, kLength - 8) == round;
    });
    EXPECT_EQ(word_in(*link.remote, 0), round);
    EXPECT_EQ(word_in(*link.remote, kLength - 16), round);
  }
}

TEST(Shm, ItsMemoryIsNamelessAndClosedToOtherUsers) {
  const Link link({.backend = "shm"});
  struct stat status{};
  ASSERT_EQ(fstat(link.remote->pages().fd(), &status), 0);
  EXPECT_EQ(status.st_mode & 0777, 0600U);
  EXPECT_EQ(status.st_nlink, 0U);
}

TEST(Shm, AnotherUserCannotConnect) {
  if (geteuid() != 0) GTEST_SKIP() << "only root can start a process as another user";
  OtherProcess stranger([](const Line& line) {
    if (setuid(65534) != 0) return;
    prctl(PR_SET_DUMPABLE, 1);
    const auto fabric = fabric::open({.backend = "shm"});
    try {
      fabric->create_endpoint()->connect(line.hear(), "the owner");
      line.say("connected");
    } catch (const Error& error) {
      line.say(error.what());
    }
  });
  const auto fabric = fabric::open({.backend = "shm"});
  const auto endpoint = fabric->create_endpoint();
  stranger.say(endpoint->address());
  EXPECT_THAT(stranger.hear(), ::testing::HasSubstr("both ends to run as one user"));
}

TEST(Shm, RevokingWaitsForAStoppedWriterButNotForADeadOne) {
  constexpr std::size_t kLength = 4 * kMiB;
  OtherProcess writer([](const Line& line) {
    const auto fabric = fabric::open({.backend = "shm"});
    const auto region = fabric->allocate(kLength);
    const auto endpoint = fabric->create_endpoint();
    const RemoteRegion theirs = meet(line, *endpoint, *region);
    set_word(*region, 0, 1);
    while (true)
      endpoint->execute({Opcode::kWrite, region->slice(0, kLength), theirs.at(0)}, soon());
  });
  const auto fabric = fabric::open({.backend = "shm", .revoke_timeout = 0.05});
  const auto region = fabric->allocate(kLength);
  const auto endpoint = fabric->create_endpoint();
  meet(writer, *endpoint, *region);
  Waiter(soon(), "a write by", "the writer").until([&] { return word_in(*region, 0) == 1; });

  // It is nearly always stopped inside a write; revoking any region shows whether it was.
  std::unique_ptr<Region> other;
  std::string complaint;
  for (int attempt = 0; attempt < 100 && complaint.empty(); ++attempt) {
    writer.resume();
    other = fabric->allocate(4096);
    writer.stop();
    try {
      other->revoke();
    } catch (const Timeout& timeout) {
      complaint = timeout.what();
    }
  }
  EXPECT_THAT(complaint, ::testing::HasSubstr("stopped process of the other process"));
  writer.kill_and_wait();
  EXPECT_NO_THROW(other->revoke());
}

TEST(Shm, RefusesMemoryThatItCannotShare) {
  const auto fabric = fabric::open({.backend = "shm"});
  const Pages own(4096);
  const Pages shareable(4096, {.shareable = true});
  EXPECT_ERROR(fabric->wrap({own.bytes()}), Error, "shared mapping of a file");
  EXPECT_ERROR(fabric->wrap({shareable.bytes(), shareable.fd(), 8192}), Error, "extend the file");
  EXPECT_ERROR(fabric->wrap({.bytes = own.bytes(), .on_gpu = true}), Unavailable, "GPU memory");
}

TEST(Open, RefusesContradictions) {
  EXPECT_ERROR(fabric::open({.backend = "vrebs"}), InputError, "did you mean 'verbs'");
  EXPECT_ERROR(fabric::open({.backend = "verbs", .link_latency = 1e-6}), InputError,
               "use fabric=shm");
  EXPECT_ERROR(fabric::open({.backend = "shm", .adapter = "mlx5_0"}), InputError, "no adapter");
  EXPECT_THROW(fabric::open({.adapter = "no_such_adapter"}), Unavailable);
}

}  // namespace
}  // namespace hetbench::test
