#include "tests/xstore/soak/board.hpp"

namespace hetbench::test::xstore_soak {
namespace {

constexpr double kPauseSeconds = 1e-3;
/// Under a sanitizer, checking a history would otherwise take longer than making it.
constexpr double kUserPauseSeconds = kSanitized ? 1e-2 : kPauseSeconds;

/// A client that finds its servers, and finds them again.
class Roamer {
 public:
  Roamer(const Stage& stage, Fabric& fabric, xstore::Cache& cache, double timeout)
      : client(fabric, cache, {.depth = 4, .timeout = timeout}), stage_(stage) {}

  /// Returns whether it is connected afterwards.
  bool connect(std::size_t server) {
    try {
      const Line line = Door::knock(stage_.door_of_server(server));
      lives_[server] = line.hear_value<std::uint64_t>();
      client.reset(server, line.hear_value<xstore::Layout>());
      line.say(client.address(server));
      client.connect(server, line.hear(), fmt::format("server {}", server));
    } catch (const Error&) {
      if (!is_doomed(server)) throw;
    }
    return client.is_connected(server);
  }
  [[nodiscard]] bool is_outdated() const { return lives_[0] < stage_.board.serving_life; }
  /// Whether the test has given the server that it last met a reason to fail.
  [[nodiscard]] bool is_doomed(std::size_t server) const {
    return server == 0 && lives_[0] <= stage_.board.doomed_life;
  }

  xstore::Client client;

 private:
  const Stage& stage_;
  std::array<std::uint64_t, kServers> lives_{};
};

/// How a user treats the servers.
struct Habits {
  bool writes = true;
  /// It moves to a new server at once. The others stay with the old one for as long as it answers.
  bool is_eager = false;
  /// It times out soon, and often leaves for a new client, with operations in flight.
  bool is_restless = false;
};
constexpr std::array<Habits, kUsers> kHabits = {
    Habits{.is_eager = true}, {.writes = false}, {}, {.is_restless = true}};

/// Works on the hot keys, and notes each operation in its ledger.
class HotUser {
 public:
  HotUser(const Stage& stage, Fabric& fabric, xstore::Cache& cache, std::size_t number)
      : stage_(stage),
        fabric_(fabric),
        cache_(cache),
        habits_(kHabits[number]),
        own_(stage.board.users[number]),
        random_(mix(stage.seed, stage.board.round * kUsers + number)) {}

  [[noreturn]] void run() {
    for (;; sleep_seconds(kUserPauseSeconds)) {
      if (!roamer_ || (habits_.is_restless && random_() % 200 == 0)) {
        roamer_.emplace(stage_, fabric_, cache_, habits_.is_restless ? 0.02 : 50);
        started_.clear();
      }
      xstore::Client& client = roamer_->client;
      if (habits_.is_eager && client.is_connected(0) && roamer_->is_outdated()) {
        roamer_->connect(0);
        // What that has failed must be heard of as the old life's doing.
        poll(Excuse::kOldLife);
      }
      for (std::size_t server = 0; server < kServers; ++server) {
        if (!client.is_connected(server)) roamer_->connect(server);
      }
      if (const std::uint64_t round = stage_.board.round; round != own_.round) {
        if (client.in_flight() == 0) own_.round = round;
        unanswered_writes_ = 0;
      } else {
        for (std::size_t turns = client.room(); turns > 0; --turns) start_one();
      }
      for (int turn = 0; turn < 8 && client.in_flight() > 0; ++turn) poll(Excuse::kNone);
    }
  }

 private:
  enum class Excuse { kNone, kOldLife };
  struct Started {
    std::size_t server = 0;
    Ledger::Entry* write = nullptr;
    std::optional<Key> get;  ///< A scan has neither this nor `write`.
  };

  Ledger& ledger() { return own_.ledgers[own_.round % 2]; }

  Ledger::Entry& note(Key key, const Observed& observed, bool is_answered) {
    Ledger::Entry& entry = ledger().entries[ledger().size];
    entry.key = key;
    entry.observed = observed;
    entry.is_answered = is_answered;
    ++ledger().size;
    return entry;
  }

  void start_one() {
    xstore::Client& client = roamer_->client;
    const std::size_t server = random_() % kServers;
    const bool has_room = ledger().size + 8 * kHotKeys < ledger().entries.size();
    if (!client.is_connected(server)) return;
    const Key key = hot_key(server, own_.round, random_() % kHotKeys);
    const std::uint64_t start = ++stage_.board.clock;
    const std::uint64_t choice = random_() % 32;
    Started& started = started_[start] = {server};
    // Each write that is never answered doubles the histories that its key may have had.
    if (choice >= 16 && habits_.writes && unanswered_writes_ < 8 && has_room) {
      const auto method = static_cast<xstore::Method>(choice % 3);
      constexpr std::array kKinds = {Observed::Kind::kInsert, Observed::Kind::kUpdate,
                                     Observed::Kind::kErase};
      started.write =
          &note(key, {.kind = kKinds.at(method), .value = start, .start = start}, false);
      client.start_write(method, key, numbered_value(start), start);
    } else if (choice == 0) {
      client.start_scan(hot_key(server, own_.round, 0), kHotKeys, start);
    } else {
      started.get = key;
      client.start_get(key, start);
    }
  }

  void finish(const xstore::Result& result) {
    const Started started = started_.extract(result.tag).mapped();
    const std::uint64_t end = ++stage_.board.clock;
    if (result.status == Answer::kFull) throw Error("server {} is full", started.server);
    ++own_.successes[started.server];
    if (started.write != nullptr) {
      started.write->observed.succeeded = result.status == Answer::kOk;
      started.write->observed.end = end;
      started.write->is_answered = true;
      return;
    }
    const auto note_read = [&](Key key, std::uint64_t value) {
      if (ledger().size < ledger().entries.size())
        note(key, {.value = value, .start = result.tag, .end = end}, true);
    };
    if (started.get)
      return note_read(*started.get, result.status == Answer::kOk ? number_in(result.value) : 0);
    if (std::ranges::adjacent_find(result.pairs, std::greater_equal(), &xstore::Pair::key) !=
        result.pairs.end())
      throw Error("a scan is out of order");
    for (std::size_t index = 0; index < kHotKeys; ++index) {
      const Key key = hot_key(started.server, own_.round, index);
      const auto pair = std::ranges::find(result.pairs, key, &xstore::Pair::key);
      note_read(key, pair == result.pairs.end() ? 0 : number_in(pair->value));
    }
  }

  void poll(Excuse excuse) {
    const auto fail = [&](std::uint64_t tag, const std::exception_ptr& error) {
      const Started started = started_.extract(tag).mapped();
      unanswered_writes_ += started.write != nullptr ? 1 : 0;
      if (roamer_->is_doomed(started.server) || (excuse == Excuse::kOldLife && started.server == 0))
        return;
      try {
        std::rethrow_exception(error);
      } catch (const Timeout&) {
        if (!habits_.is_restless) throw;
      }
    };
    roamer_->client.poll([&](const xstore::Result& result) { finish(result); }, fail);
  }

  const Stage& stage_;
  Fabric& fabric_;
  xstore::Cache& cache_;
  Habits habits_;
  Board::User& own_;
  std::mt19937_64 random_;
  std::optional<Roamer> roamer_;
  std::map<std::uint64_t, Started> started_;  ///< An operation's tag is the time of its start.
  std::size_t unanswered_writes_ = 0;
};

/// Runs a queue on each server, erases the hot keys of past rounds, and checks that the loaded keys
/// and the queues are exactly as they were acknowledged.
class Steward {
 public:
  Steward(const Stage& stage, Fabric& fabric, xstore::Cache& cache)
      : stage_(stage), roamer_(stage, fabric, cache, 50) {}

  [[noreturn]] void run() {
    for (std::uint64_t tidied = 0;; sleep_seconds(kPauseSeconds)) {
      for (int step = 0; step < 4; ++step) {
        ++tail_;
        ++stage_.board.queued;
        for (std::size_t server = 0; server < kServers; ++server) {
          write(xstore::kInsert, queue_key(server, tail_), numbered_value(tail_), Answer::kOk);
          if (tail_ > kQueueLength)
            write(xstore::kErase, queue_key(server, tail_ - kQueueLength), {}, Answer::kOk);
        }
      }
      for (; tidied + 2 <= stage_.board.round; ++tidied) {
        for (std::size_t i = 0; i < kServers * kHotKeys; ++i)
          write(xstore::kErase, hot_key(i % kServers, tidied, i / kServers), {}, std::nullopt);
      }
      for (std::size_t server = 0; server < kServers; ++server) {
        audit(first_key_of(server), 1, kLoadedKeys);
        const std::uint64_t head = tail_ > kQueueLength ? tail_ - kQueueLength + 1 : 1;
        audit(queue_key(server, head), head, tail_ + 1 - head, queue_key(server, 0));
      }
      ++stage_.board.audits;
    }
  }

 private:
  static constexpr std::uint64_t kQueueLength = 150;

  /// Tries until the server of the key answers. It tells `operation` whether an earlier try failed.
  void insist(Key key, const std::function<void(bool)>& operation) {
    const std::size_t server = key >= first_key_of(1) ? 1 : 0;
    for (bool has_failed = false;; has_failed = true) {
      while (!roamer_.client.is_connected(server) && !roamer_.connect(server))
        sleep_seconds(kPauseSeconds);
      try {
        return operation(has_failed);
      } catch (const Error&) {
        if (roamer_.client.is_connected(server) || !roamer_.is_doomed(server)) throw;
      }
    }
  }

  void write(xstore::Method method, Key key, const Blob& value, std::optional<Answer> expected) {
    insist(key, [&](bool has_failed) {
      Answer answer = Answer::kFailed;
      roamer_.client.start_write(method, key, value, 0);
      while (roamer_.client.poll([&](const xstore::Result& end) { answer = end.status; }) == 0)
        sleep_seconds(kPauseSeconds / 10);
      const bool was_done = has_failed && (answer == Answer::kExists || answer == Answer::kAbsent);
      if (expected && answer != *expected && !was_done)
        throw Error("a write of key {:#x} gave '{}'", key, xstore::to_string(answer));
    });
  }

  /// A scan must start with `count` keys in a row from `first`, whose values count up from
  /// `number`.
  void audit(Key first, std::uint64_t number, std::size_t count, std::optional<Key> from = {}) {
    insist(first, [&](bool /*has_failed*/) {
      const std::span<const xstore::Pair> pairs = roamer_.client.scan(from.value_or(first), count);
      for (std::size_t i = 0; i < count; ++i) {
        if (i >= pairs.size() || pairs[i].key != first + i ||
            number_in(pairs[i].value) != number + i)
          throw Error("an acknowledged write near key {:#x} is lost", first + i);
      }
    });
  }

  const Stage& stage_;
  Roamer roamer_;
  std::uint64_t tail_ = 0;
};

}  // namespace

void run_clients(const Stage& stage, std::size_t process) {
  const auto fabric = fabric::open(stage.fabric);
  std::vector<xstore::Layout> layouts;
  for (std::size_t server = 0; server < kServers; ++server) {
    const Line line = Door::knock(stage.door_of_server(server));
    line.hear();
    layouts.push_back(line.hear_value<xstore::Layout>());
  }
  // The first process is never killed, and the second tries another index in each life.
  xstore::Cache cache(
      layouts,
      index_named(kIndexNames.at(process == 0 ? 0 : stage.board.round % kIndexNames.size())));
  std::vector<std::jthread> threads;
  for (const std::size_t user : {2 * process, 2 * process + 1}) {
    threads.emplace_back([&, user] {
      stage.children.guarded(fmt::format("user {}", user),
                             [&] { HotUser(stage, *fabric, cache, user).run(); });
    });
  }
  if (process == 0)
    stage.children.guarded("the steward", [&] { Steward(stage, *fabric, cache).run(); });
}

}  // namespace hetbench::test::xstore_soak
