// What every back end must do with requests that succeed.
#include <fcntl.h>
#include <sys/mman.h>

#include <random>
#include <set>
#include <thread>

#include <hetbench/fabric.hpp>

#include "tests/support/fabrics.hpp"

namespace hetbench::test {
namespace {

class DataContract : public OnEveryFabric {};

TEST_P(DataContract, ReadsAndWritesMoveExactlyTheirBytes) {
  const Link link(options());
  for (const std::size_t length : {1, 7, 8, 9, 63, 64, 65, 4096, 4097, 100000}) {
    for (const std::size_t offset : {8, 11}) {
      SCOPED_TRACE(fmt::format("{} bytes at {}", length, offset));
      std::fill_n(link.remote->data(), length + 32, std::byte{0});
      fill_pattern(link.local->bytes().subspan(3, length), length);
      link.near->execute(link.request(Opcode::kWrite, 3, offset, length), soon());
      std::fill_n(link.local->data(), length + 32, std::byte{0xee});
      link.near->execute(link.request(Opcode::kRead, 0, offset - 1, length + 2), soon());
      EXPECT_TRUE(holds_pattern(link.local->bytes().subspan(1, length), length));
      EXPECT_EQ(link.local->data()[0], std::byte{0});
      EXPECT_EQ(link.local->data()[length + 1], std::byte{0});
      EXPECT_EQ(link.local->data()[length + 2], std::byte{0xee});
    }
  }
}

TEST_P(DataContract, RandomBatchesAgreeWithAPlainArray) {
  if (lacks_atomics()) GTEST_SKIP() << "the provider has no atomics";
  const Link link(options());
  constexpr std::size_t kArea = 512;
  std::mt19937_64 random(1);
  std::vector<std::byte> model(kArea);
  for (std::size_t round = 0; round < scaled(300); ++round) {
    std::vector<Request> batch;
    std::vector<std::vector<std::byte>> expected;
    for (std::size_t i = 0, count = 1 + random() % 8; i < count; ++i) {
      const Opcode opcode =
          std::array{Opcode::kRead, Opcode::kWrite, Opcode::kFetchAdd}[random() % 3];
      const std::size_t length = is_atomic(opcode) ? 8 : 1 + random() % 100;
      const std::size_t offset =
          is_atomic(opcode) ? random() % 64 * 8 : random() % (kArea - length);
      Request& request = batch.emplace_back(link.request(opcode, i * 128, offset, length));
      request.fence = true;
      request.signalled = i + 1 == count;
      request.operand = random();
      fill_pattern({request.local.data, length}, random());
      if (opcode == Opcode::kWrite) std::memcpy(&model[offset], request.local.data, length);
      expected.emplace_back(&model[offset], &model[offset] + length);
      if (opcode != Opcode::kFetchAdd) continue;
      std::uint64_t word = 0;
      std::memcpy(&word, &model[offset], 8);
      word += request.operand;
      std::memcpy(&model[offset], &word, 8);
    }
    link.near->execute(batch, soon());
    for (std::size_t i = 0; i < batch.size(); ++i) {
      ASSERT_TRUE(std::equal(expected[i].begin(), expected[i].end(), batch[i].local.data))
          << "round " << round << ", request " << i;
    }
  }
}

TEST_P(DataContract, CompareAndSwapChangesOnlyTheExpectedValue) {
  if (lacks_atomics()) GTEST_SKIP() << "the provider has no atomics";
  const Link link(options());
  set_word(*link.remote, 16, 0x0102030405060708);
  Request swap = link.request(Opcode::kCompareSwap, 0, 16, 8);
  swap.operand = 99;
  swap.expected = 1;
  link.near->execute(swap, soon());
  EXPECT_EQ(word_in(*link.local, 0), 0x0102030405060708U);
  EXPECT_EQ(word_in(*link.remote, 16), 0x0102030405060708U);
  swap.expected = 0x0102030405060708;
  link.near->execute(swap, soon());
  EXPECT_EQ(word_in(*link.remote, 16), 99U);
}

TEST_P(DataContract, ConcurrentFetchAndAddsEachSeeADifferentValue) {
  if (lacks_atomics()) GTEST_SKIP() << "the provider has no atomics";
  const Link link(options());
  const std::size_t each = scaled(2000);
  std::array<std::vector<std::uint64_t>, 3> seen;
  {
    std::vector<std::jthread> threads;
    threads.reserve(seen.size());
    for (std::size_t thread = 0; thread < seen.size(); ++thread) {
      threads.emplace_back([&, thread] {
        const auto near = link.near_fabric->create_endpoint();
        const auto far = link.far_fabric->create_endpoint();
        connect_both(*near, *far);
        Request add = link.request(Opcode::kFetchAdd, thread * 64, 0, 8);
        add.operand = 1;
        for (std::size_t i = 0; i < each; ++i) {
          near->execute(add, soon());
          seen[thread].push_back(word_in(*link.local, thread * 64));
        }
      });
    }
  }
  std::set<std::uint64_t> distinct;
  for (const auto& values : seen) distinct.insert(values.begin(), values.end());
  EXPECT_EQ(distinct.size(), 3 * each);
  EXPECT_EQ(word_in(*link.remote, 0), 3 * each);
}

TEST_P(DataContract, SendsFillReceivesInOrder) {
  const Link link(options());
  const std::vector<std::size_t> lengths = {0, 1, 48, 49, 5000};
  for (std::size_t i = 0; i < lengths.size(); ++i) {
    link.far->post_receive({link.remote->slice(i * 8192, 8192), 100 + i});
    fill_pattern(link.local->bytes().subspan(i * 8192, lengths[i]), i);
    link.near->post(link.request(Opcode::kSend, i * 8192, 0, lengths[i]));
  }
  completions(*link.near, lengths.size());
  const std::vector<Completion> arrived = arrivals(*link.far, lengths.size());
  for (std::size_t i = 0; i < lengths.size(); ++i) {
    EXPECT_EQ(arrived[i].status, Status::kOk);
    EXPECT_EQ(arrived[i].id, 100 + i);
    EXPECT_EQ(arrived[i].length, lengths[i]);
    EXPECT_FALSE(arrived[i].has_immediate);
    EXPECT_TRUE(holds_pattern(link.remote->bytes().subspan(i * 8192, lengths[i]), i));
  }
}

TEST_P(DataContract, ASendWaitsForItsReceiveAndInlineDataIsAlreadyCopied) {
  const Link link(options());
  ASSERT_GE(link.near->inline_limit(), 8U);
  set_word(*link.local, 0, 1234);
  link.near->post(link.request(Opcode::kSend, 0, 0, 8));
  set_word(*link.local, 0, 5678);
  link.near->post(link.request(Opcode::kWrite, 0, 64, 8));
  set_word(*link.local, 0, 0);
  Completion early;
  const bool waits = link.near_fabric->capabilities().send_waits_for_receive;
  std::size_t completed = 0;
  for (const Deadline pause = Deadline::after(0.02); !pause.expired();) {
    completed += link.near->poll({&early, 1});
    ASSERT_TRUE(completed == 0 || (!waits && early.status == Status::kOk));
  }
  link.far->post_receive({link.remote->slice(0, 8)});
  completions(*link.near, 2 - completed);
  arrivals(*link.far, 1);
  EXPECT_EQ(word_in(*link.remote, 0), 1234U);
  EXPECT_EQ(word_in(*link.remote, 64), 5678U);
}

TEST_P(DataContract, AWriteWithImmediateIsInPlaceWhenItsReceiveCompletes) {
  const Link link(options());
  link.far->post_receive({{}, 7});
  fill_pattern(link.local->bytes().first(3000), 5);
  Request write = link.request(Opcode::kWriteImmediate, 0, 128, 3000);
  write.immediate = 0xdeadbe01;
  link.near->execute(write, soon());
  const Completion arrival = arrivals(*link.far, 1)[0];
  EXPECT_EQ(arrival.id, 7U);
  EXPECT_TRUE(arrival.has_immediate);
  EXPECT_EQ(arrival.immediate, 0xdeadbe01);
  EXPECT_EQ(arrival.length, 3000U);
  EXPECT_TRUE(holds_pattern(link.remote->bytes().subspan(128, 3000), 5));
}

TEST_P(DataContract, AStreamBetweenThreadsArrivesWholeThroughSmallQueues) {
  const Link link(options(), {.send_depth = 6, .receive_depth = 5, .inline_limit = 0});
  const std::size_t count = scaled(3000);
  const auto length_of = [](std::size_t message) { return 1 + mix(message) % 200; };
  for (std::size_t slot = 0; slot < 5; ++slot) {
    link.far->post_receive({link.remote->slice(slot * 256, 256), slot});
  }
  const std::jthread sender([&] {
    Poster poster(*link.near);
    for (std::size_t message = 0; message < count; ++message) {
      Request send = link.request(Opcode::kSend, message % 8 * 256, 0, length_of(message));
      fill_pattern({send.local.data, send.local.length}, message);
      poster.post(send, soon());
    }
    poster.drain(soon());
  });
  for (std::size_t message = 0; message < count; ++message) {
    const Completion arrival = arrivals(*link.far, 1)[0];
    const LocalBuffer buffer = link.remote->slice(arrival.id * 256, 256);
    EXPECT_EQ(arrival.length, length_of(message));
    EXPECT_TRUE(holds_pattern({buffer.data, arrival.length}, message)) << message;
    link.far->post_receive({buffer, arrival.id});
  }
}

TEST_P(DataContract, UnsignalledRequestsHoldTheirSlotsUntilALaterCompletion) {
  const Link link(options(), {.send_depth = 4});
  std::vector<Request> batch(4, link.request(Opcode::kWrite, 0, 0, 8));
  for (std::size_t i = 0; i < batch.size(); ++i) {
    batch[i].id = 10 + i;
    batch[i].signalled = i % 2 == 1;
  }
  link.near->post(batch);
  EXPECT_ERROR(link.near->post(batch[0]), Error, "do not fit the send queue to far");
  EXPECT_EQ(completions(*link.near, 1)[0].id, 11U);
  EXPECT_EQ(link.near->room(), 2U);
  EXPECT_EQ(completions(*link.near, 1)[0].id, 13U);
  EXPECT_EQ(link.near->room(), 4U);
}

TEST_P(DataContract, AFenceKeepsAWriteBehindARead) {
  const Link link(options());
  for (std::uint64_t round = 1; round <= scaled(500); ++round) {
    set_word(*link.local, 8, round);
    std::array batch = {link.request(Opcode::kRead, 0, 0, 8),
                        link.request(Opcode::kWrite, 8, 0, 8)};
    batch[1].fence = true;
    link.near->execute(batch, soon());
    ASSERT_EQ(word_in(*link.local, 0), round - 1);
  }
}

TEST_P(DataContract, AnEndpointConnectsToItself) {
  if (lacks_atomics()) GTEST_SKIP() << "the provider has no atomics";
  const auto fabric = fabric::open(options());
  const auto region = fabric->allocate(4096);
  const auto endpoint = fabric->create_endpoint();
  endpoint->connect(endpoint->address(), "itself");
  endpoint->execute({Opcode::kFetchAdd, region->slice(8, 8), region->remote().at(0), 0, 5}, soon());
  endpoint->post_receive({region->slice(64, 8)});
  endpoint->execute({Opcode::kSend, region->slice(0, 8)}, soon());
  arrivals(*endpoint, 1);
  EXPECT_EQ(word_in(*region, 64), 5U);
}

TEST_P(DataContract, CountsRequestsRoundTripsAndBytes) {
  if (lacks_atomics()) GTEST_SKIP() << "the provider has no atomics";
  const Link link(options());
  link.far->post_receive({link.remote->slice(1024, 64)});
  std::array batch = {link.request(Opcode::kRead, 0, 0, 100),
                      link.request(Opcode::kWrite, 0, 0, 30),
                      link.request(Opcode::kSend, 0, 0, 20)};
  batch[1].fence = true;
  link.near->execute(batch, soon());
  link.near->execute(link.request(Opcode::kFetchAdd, 0, 0, 8), soon());
  arrivals(*link.far, 1);
  const Counters& counted = link.near->counters();
  EXPECT_EQ(counted.requests, 4U);
  EXPECT_EQ(counted.round_trips, 3U);
  EXPECT_EQ(counted.bytes_in, 108U);
  EXPECT_EQ(counted.bytes_out, 50U);
  EXPECT_EQ(link.far->counters().bytes_in, 20U);
}

TEST_P(DataContract, OneSidedRequestsNeedNothingFromTheTargetProcess) {
  OtherProcess target([](const Line& line) {
    const auto fabric = fabric::open(options());
    const auto region = fabric->allocate(4096);
    const auto endpoint = fabric->create_endpoint();
    set_word(*region, 0, 77);
    meet(line, *endpoint, *region);
    line.hear();
    line.say_value(word_in(*region, 8));
  });
  const auto fabric = fabric::open(options());
  const auto region = fabric->allocate(4096);
  const auto endpoint = fabric->create_endpoint();
  const RemoteRegion theirs = meet(target, *endpoint, *region);
  // Where its CPU must take part, its own code still does nothing but sleep.
  if (fabric->capabilities().passive_target) target.stop();
  endpoint->execute({Opcode::kRead, region->slice(0, 8), theirs.at(0)}, soon());
  endpoint->execute({Opcode::kWrite, region->slice(0, 8), theirs.at(8)}, soon());
  target.resume();
  target.say("look");
  EXPECT_EQ(target.hear_value<std::uint64_t>(), 77U);
}

TEST_P(DataContract, ARegionWrapsPartOfTheCallersFile) {
  const Link link(options());
  const FileDescriptor file(::open("/dev/shm", O_TMPFILE | O_RDWR, 0600));
  ASSERT_EQ(ftruncate(file.get(), 3 * kHugePage), 0);
  const Pages mapping = Pages::map_file(file.get(), kHugePage, 2 * kHugePage);
  constexpr std::size_t kStart = kHugePage - 100;
  const auto region = link.far_fabric->wrap({.bytes = mapping.bytes().subspan(kStart, 200),
                                             .fd = file.get(),
                                             .offset = kHugePage + kStart});
  fill_pattern(link.local->bytes().first(200), 3);
  link.near->execute({Opcode::kWrite, link.local->slice(0, 200), region->remote().at(0)}, soon());
  std::array<std::byte, 200> stored{};
  ASSERT_EQ(pread(file.get(), stored.data(), stored.size(), kHugePage + kStart), 200);
  EXPECT_TRUE(holds_pattern(stored, 3));
  EXPECT_EQ(
      status_of(*link.near, {Opcode::kWrite, link.local->slice(0, 8), region->remote().at(196)}),
      Status::kRemoteAccess);
}

TEST_P(DataContract, ARegionWrapsDeviceDax) {
  const char* device = std::getenv("LAB_DEVDAX");
  if (device == nullptr) GTEST_SKIP() << "only the lab has a DAX device that may be overwritten";
  const Link link(options());
  const FileDescriptor file(::open(device, O_RDWR));
  const Pages mapping = Pages::map_file(file.get(), kHugePage, kHugePage);
  const auto region = link.far_fabric->wrap(
      {.bytes = mapping.bytes().subspan(4096, 4096), .fd = file.get(), .offset = kHugePage + 4096});
  const std::uint64_t seed = Clock::get().now();
  fill_pattern(link.local->bytes().first(4096), seed);
  link.near->execute({Opcode::kWrite, link.local->slice(0, 4096), region->remote().at(0)}, soon());
  EXPECT_TRUE(holds_pattern(region->bytes(), seed));
}

HETBENCH_ON_EVERY_FABRIC(DataContract);

}  // namespace
}  // namespace hetbench::test
