#include <hetbench/units.hpp>

#include "systems/drtm/engine/handshake.hpp"
#include "tests/drtm/support.hpp"
#include "tests/support/sanitized.hpp"

namespace hetbench::test {
namespace {

/// An adapter that performs one of a trial's two requests in each poll, after a delay.
class SteppingAdapter final : public fabric::Fabric {
 public:
  SteppingAdapter() { capabilities_ = {.max_message = kGiB, .max_depth = 65536}; }
  [[nodiscard]] Pages reserve(std::size_t bytes, fabric::PageSize /*size*/) const override {
    return Pages(bytes, {.huge = false});
  }

  double seconds_per_request = 0;
  std::size_t read_passes_in_trial = 0;  ///< Counted from 1.
  std::size_t trials = 0;

 private:
  class Words final : public fabric::Region {
   public:
    explicit Words(std::span<std::byte> memory) : Region(memory, 0, {0, memory.size(), 0}) {}
    void revoke() override {}
  };

  class Loop final : public fabric::Endpoint {
   public:
    Loop(SteppingAdapter& adapter, const fabric::EndpointOptions& wanted)
        : Endpoint(wanted, kGiB), adapter_(adapter) {}
    [[nodiscard]] fabric::Address address() const override { return "itself"; }

   private:
    void establish(const fabric::Address& /*address*/) override {}
    void renew() override {}
    void submit(std::span<const fabric::Request> batch, std::uint64_t first) override {
      left_.assign(batch.rbegin(), batch.rend());
      if (++adapter_.trials == adapter_.read_passes_in_trial) std::ranges::reverse(left_);
      last_ = first + batch.size() - 1;
      due_ = Deadline::after(adapter_.seconds_per_request);
    }
    std::size_t reap(std::span<fabric::Completion> out) override {
      if (left_.empty() || !due_.expired()) return 0;
      const fabric::Request& request = left_.back();
      std::byte* const word = adapter_.memory_ + request.remote.address;
      std::memcpy(request.local.data, word, 8);
      if (request.opcode == fabric::Opcode::kCompareSwap) std::memcpy(word, &request.operand, 8);
      left_.pop_back();
      due_ = Deadline::after(adapter_.seconds_per_request);
      out.front() = {.id = last_};
      return left_.empty() ? 1 : 0;
    }
    void submit_receives(std::span<const fabric::Receive> /*batch*/) override {}
    std::size_t reap_receives(std::span<fabric::Completion> /*out*/) override { return 0; }

    SteppingAdapter& adapter_;
    std::vector<fabric::Request> left_;
    std::uint64_t last_ = 0;
    Deadline due_ = Deadline::after(0);
  };

  std::unique_ptr<fabric::Region> register_memory(const fabric::ExternalMemory& memory,
                                                  fabric::Access /*access*/) override {
    memory_ = memory.bytes.data();
    return std::make_unique<Words>(memory.bytes);
  }
  std::unique_ptr<fabric::Endpoint> make_endpoint(const fabric::EndpointOptions& options) override {
    return std::make_unique<Loop>(*this, options);
  }

  std::byte* memory_ = nullptr;
};

TEST(DrtmHandshake, ItsLitmusTestTakesFewTrialsOnASlowLink) {
  SteppingAdapter adapter;
  adapter.seconds_per_request = 0.01;
  drtm::require_handshake_works(adapter, 60);
  EXPECT_EQ(adapter.trials, 8);
}

TEST(DrtmHandshake, ASingleReadThatPassesItsAtomicIsCaughtOnAnyLink) {
  for (const double seconds : {0.0, 0.01}) {
    SteppingAdapter adapter;
    adapter.seconds_per_request = seconds;
    adapter.read_passes_in_trial = 7;
    EXPECT_ERROR(drtm::require_handshake_works(adapter, 60), Unavailable, "locking=loopback");
    EXPECT_EQ(adapter.trials, 7);
  }
}

/// Inserts `other` unless `key` is there, and gives whether it did.
Verdict insert_unless_rival_has(txn::Transaction& tx, Call& call) {
  const auto keys = call.input<Toy::Input>();
  const bool is_first = tx.read_row(0, keys.key, 8) == nullptr;
  if (is_first) tx.insert_row(0, keys.other);
  call.set_output(is_first);
  return Verdict::kCommitted;
}

// Two workers insert into different trees, each having seen the other's key absent. They meet just
// before they commit, so that each one's store to its leaf can still be in the CPU's store buffer
// when the other validates.
TEST(DrtmOrdering, OfTwoInsertsThatExcludeEachOtherOnlyOneCommits) {
  constexpr std::uint64_t kRounds = kSanitized ? 200 : 50'000;
  constexpr int kShift = 32;
  const txn::Schema schema{{{"rivals", txn::Table::Kind::kOrdered, 8, 4 * kRounds, 2, kShift}},
                           {{"insert", {{insert_unless_rival_has}}}}};
  std::atomic<std::uint64_t> arrivals = 0;
  const auto meet = [&] {
    const std::uint64_t ticket = arrivals++;
    const std::uint64_t both = (ticket / 2 + 1) * 2;
    Waiter(soon(), "the arrival of", "the other worker").until([&] { return arrivals >= both; });
    // The last to arrive leaves first, so random delays must bring the two level.
    for (std::uint64_t delay = mix(ticket) % 128; delay > 0; --delay)
      static_cast<void>(arrivals.load());
  };
  std::array<std::atomic<bool>, 2> has_met{};
  const drtm::Options options{.workers = 2, .depth = 1, .timeout = 60};
  const Sabotage sabotage({.at_step = [&](std::size_t /*node*/, std::size_t worker, Step step) {
    if (step == Step::kExecuted && !has_met.at(worker).exchange(true)) meet();
  }});
  const auto shm = fabric::open({.backend = "shm"});
  const auto node = drtm::Node::create(*shm, schema, options, [](const txn::Loader& /*add*/) {});

  // On a busy machine each meeting can take a time slice, so the rounds are limited by time too.
  const Deadline enough = Deadline::after(2);
  std::atomic<std::uint64_t> rounds = kRounds;
  std::atomic<std::uint64_t> inserts = 0;
  const auto work = [&](std::size_t worker) {
    for (std::uint64_t round = 0; round < rounds; ++round) {
      if (worker == 0 && enough.expired()) rounds = round + 1;
      Call call;
      call.set_input(Toy::Input{(1 - worker) << kShift | round, worker << kShift | round});
      has_met.at(worker) = false;
      inserts += node->worker(worker).run(call).call.output<bool>() ? 1 : 0;
    }
  };
  {
    const std::jthread rival(work, 1);
    work(0);
  }
  EXPECT_EQ(inserts, rounds);
}

}  // namespace
}  // namespace hetbench::test
