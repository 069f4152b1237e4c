#include <fcntl.h>
#include <unistd.h>

#include <cstdlib>
#include <cstring>

#include <hetbench/fabric.hpp>

#include "tests/octopus/support.hpp"

namespace hetbench::octopus::test {
namespace {

/// Two halves of one test, between which the machine is killed. The file is a ring of numbered
/// records, which grows with each write of the first lap.
class LabOctopus : public ::testing::Test {
 protected:
  static constexpr std::size_t kRecord = 5000;
  static constexpr std::size_t kRing = 2048;

  void SetUp() override {
    const char* device = std::getenv("LAB_DEVDAX");
    if (device == nullptr) GTEST_SKIP() << "only the lab has a DAX device to overwrite";
    const char* progress = std::getenv("LAB_PROGRESS");
    ASSERT_NE(progress, nullptr) << "LAB_PROGRESS must name a directory that outlives the guest";
    const char* backend = std::getenv("HETBENCH_TEST_FABRIC");
    where_ = {.path = device, .size = 16 * kMiB, .overwrite = true, .slot = 0};
    progress_ = std::string(progress) + "/octopus";
    fabric_ = fabric::open({.backend = backend != nullptr ? backend : "verbs"});
  }

  static Content record(std::uint64_t number) {
    Content content = patterned(kRecord, number);
    std::memcpy(content.data(), &number, sizeof number);
    return content;
  }

  pmem::PoolOptions where_;
  std::string progress_;
  std::unique_ptr<fabric::Fabric> fabric_;
};

TEST_F(LabOctopus, WritesUntilKilled) {
  const FileDescriptor progress(
      ::open(progress_.c_str(), O_WRONLY | O_CREAT | O_TRUNC | O_CLOEXEC, 0644));
  ASSERT_TRUE(progress) << progress_ << ": " << last_error();
  const auto pool = pmem::Pool::create(where_);
  format(*pool, {.files = 16, .overwrite = true});
  Server server(*fabric_, *pool);
  const auto user = user_of(*fabric_, server);
  const File file = user->client.create("/ring");
  const Deadline deadline = Deadline::after(600);
  for (std::uint64_t number = 0; !deadline.expired(); ++number) {
    user->write(file, number % kRing * kRecord, record(number));
    const std::string count = fmt::format("{:020}\n", number + 1);
    ASSERT_EQ(pwrite(progress.get(), count.data(), count.size(), 0), std::ssize(count));
  }
  FAIL() << "nobody killed it";
}

TEST_F(LabOctopus, FindsAllAfterRestart) {
  const std::uint64_t acknowledged = std::strtoull(read_setting(progress_).c_str(), nullptr, 10);
  ASSERT_GT(acknowledged, 0) << progress_ << " shows no write";
  const auto pool = pmem::Pool::open(where_);
  Server server(*fabric_, *pool);
  const auto user = user_of(*fabric_, server);
  const File file = user->client.open("/ring");

  std::vector<std::optional<std::uint64_t>> intact(user->client.grow(file, 0) / kRecord);
  std::uint64_t written = 0;
  for (std::size_t place = 0; place < intact.size(); ++place) {
    const Content found = user->read(file, place * kRecord, kRecord);
    std::uint64_t number = 0;
    std::memcpy(&number, found.data(), sizeof number);
    if (found != record(number)) continue;
    intact[place] = number;
    written = std::max(written, number + 1);
  }
  ASSERT_GE(written, acknowledged);
  // The write that was under way may have torn the oldest record.
  for (std::uint64_t number = written - std::min(written, kRing - 1); number < written; ++number) {
    ASSERT_EQ(intact.at(number % kRing), number);
  }
}

}  // namespace
}  // namespace hetbench::octopus::test
