// No-wait two-phase locking under TPC-C and SmallBank; see docs/guides/own-protocol.md.
//   example_own_protocol run drtm/tpcc --set protocol=drtm,two_phase_locking --set ranks=2
#include <algorithm>
#include <atomic>
#include <deque>
#include <mutex>
#include <random>
#include <set>

#include <hetbench/command_line.hpp>
#include <hetbench/rpc.hpp>
#include <hetbench/setup.hpp>
#include <hetbench/txn.hpp>

using namespace hetbench;
using txn::Key, txn::TableId, txn::Verdict;
using Intent = txn::Transaction::Intent;

namespace {

constexpr param::Time kBackoff{.name = "backoff",
                               .fallback = "10us",
                               .min = 1e-6,
                               .max = 1,
                               .help = "Each abort adds this to the longest pause before a retry"};

enum class Kind : std::uint8_t { kLockAndRead, kWrite, kUnlockAll, kRefused };
/// A request to the node that has a row, or that node's reply.
struct Message {
  struct Header {
    Kind kind = Kind::kLockAndRead;
    Intent intent = Intent::kRead;
    TableId table = 0;
    Key key = 0;  // kLockAndRead asks for the first row from `key` to `last`.
    Key last = 0;
    std::uint64_t owner = 0;  // A thread has one transaction at a time, so this names the thread.
    std::uint64_t version = 0;
  };

  static Message decode(rpc::Bytes bytes) {
    Message message{.row = {bytes.begin() + sizeof(Header), bytes.end()}};
    std::memcpy(&message.head, bytes.data(), sizeof(Header));
    return message;
  }
  [[nodiscard]] rpc::Bytes encode(std::span<std::byte> room) const {
    std::memcpy(room.data(), &head, sizeof head);
    std::copy(row.begin(), row.end(), room.begin() + sizeof head);
    return room.first(sizeof head + row.size());
  }

  Header head;
  std::vector<std::byte> row;  // This is empty if the row is absent.
  bool existed = !row.empty();
};
constexpr rpc::Options kRpc{.max_message = sizeof(Message::Header) + txn::kMaxRow};

/// One node's rows and locks, which all its threads share.
struct Node {
  Message answer(Message::Header head, rpc::Bytes row) {
    if (head.kind == Kind::kWrite) {
      tables.put(head.table, head.key, row);
    } else if (head.kind == Kind::kUnlockAll) {
      const std::scoped_lock guard(mutex);
      std::erase_if(locks, [&](const auto& lock) { return lock.owner == head.owner; });
    } else if (try_lock(head)) {
      head.key = std::min(tables.lower_bound(head.table, head.key).value_or(head.last), head.last);
      txn::PlainTables::Value value = tables.get(head.table, head.key);
      head.version = value.version;
      return {head, std::move(value.bytes)};
    } else {
      head.kind = Kind::kRefused;
    }
    return {head};
  }

  /// A hashed table is locked by key. An ordered one is locked by partition, which stops phantoms.
  bool try_lock(Message::Header wanted) {
    const txn::Table& table = schema.tables[wanted.table];
    if (table.read_only) return true;
    if (table.kind == txn::Table::Kind::kOrdered) {
      wanted.key = table.partition_of(wanted.key);
      wanted.last = table.partition_of(wanted.last);
    }
    const auto conflicts = [&](const Message::Header& held) {
      return held.owner != wanted.owner && held.table == wanted.table && held.key <= wanted.last &&
             wanted.key <= held.last && std::max(held.intent, wanted.intent) == Intent::kModify;
    };
    const std::scoped_lock guard(mutex);
    if (std::ranges::any_of(locks, conflicts)) return false;  // No-wait: the caller aborts.
    locks.push_back(wanted);
    return true;
  }

  const txn::Schema& schema;
  txn::PlainTables tables{schema};
  std::mutex mutex;
  std::vector<Message::Header> locks;  // A lock is the request that it was granted to.
};

/// One thread of a node. It calls, and serves, its counterpart on every other node.
struct Thread {
  Message ask(std::size_t target, Message::Header head, rpc::Bytes row = {}) {
    head.owner = id;
    if (target == rank.index()) return node.answer(head, row);
    std::array<std::byte, kRpc.max_message> room;
    rpc::Client& client = clients.at(target);
    client.start(0, Message{head, {row.begin(), row.end()}}.encode(room), 0);
    client.flush(rank.deadline);
    Message reply;
    const auto take = [&](const rpc::Reply& arrived) {
      if (arrived.failed) throw Error("{} could not serve a request", rank.name_of(target));
      reply = Message::decode(arrived.payload);
    };
    serve_until([&] { return client.poll(take) > 0; });
    return reply;
  }
  /// The other node may be waiting for this one, so every wait serves.
  void serve_until(const std::function<bool()>& condition) {
    Waiter(rank.deadline, "a reply or a lock from", "another thread").until([&] {
      server.poll();
      return condition();
    });
  }

  Rank& rank;
  Node& node;
  std::uint64_t id;  // No other thread of any rank has this number.
  rpc::Server server;
  std::map<std::size_t, rpc::Client> clients;
  std::mt19937_64 random{id};
  txn::HistoryRecorder recorder;
};

/// Thrown through a body to end its attempt. Without a verdict, it met a lock and is tried again.
struct Abort {
  std::optional<Verdict> verdict;
};

/// One attempt at a transaction. It locks each row as the body first uses it, and works on a copy.
struct Attempt final : txn::Transaction {
  explicit Attempt(Thread& own) : thread(own) {}
  const void* read_row(TableId table, Key key, std::size_t /*bytes*/) override {
    return use(lock(table, key, key, Intent::kRead), Intent::kRead);
  }
  void* modify_row(TableId table, Key key) override {
    return use(lock(table, key, key, Intent::kModify), Intent::kModify);
  }
  void* insert_row(TableId table, Key key) override {
    Message& copy = lock(table, key, key, Intent::kModify);
    if (!copy.row.empty()) throw Abort{Verdict::kExists};
    copy.row.resize(thread.node.schema.tables[table].row_size);
    return use(copy, Intent::kModify);
  }
  bool erase(TableId table, Key key) override {
    if (modify_row(table, key) == nullptr) return false;
    copies.at({table, key}).row.clear();
    return true;
  }
  std::span<txn::Row> scan(TableId table, Key first, Key last, std::span<txn::Row> rows,
                           Intent intent) override {
    std::size_t found = 0;
    for (Key next = first; found < rows.size() && next <= last;) {
      Message& copy = lock(table, next, last, intent);
      if (void* row = use(copy, intent)) rows[found++] = {copy.head.key, row};
      next = copy.head.key + 1;
    }
    txn::list_gaps({table, first, last}, rows.first(found), rows.size(), gaps);
    return rows.first(found);
  }
  void prefetch(TableId /*table*/, std::span<const Key> /*keys*/, std::size_t /*bytes*/) override {}

  /// Locks a range, and returns this attempt's copy of the first row in it.
  Message& lock(TableId table, Key first, Key last, Intent intent) {
    nodes.insert(txn::node_of(first));
    auto reply = thread.ask(txn::node_of(first), {Kind::kLockAndRead, intent, table, first, last});
    if (reply.head.kind == Kind::kRefused) throw Abort{};
    return copies.try_emplace({table, reply.head.key}, std::move(reply)).first->second;
  }
  /// Returns a copy's bytes. A copy that may be modified becomes the request that will write it.
  static void* use(Message& copy, Intent intent) {
    if (copy.row.empty()) return nullptr;
    if (intent == Intent::kModify) copy.head.kind = Kind::kWrite;
    return copy.row.data();
  }

  Thread& thread;
  std::map<std::pair<TableId, Key>, Message> copies;  // These are the read set and the write set.
  std::set<std::size_t> nodes;                        // These nodes may have locks to release.
  std::vector<txn::Gap> gaps;                         // With these, the history shows phantoms.
};

class TwoPhaseLocking final : public txn::Protocol {
 public:
  explicit TwoPhaseLocking(const txn::ProtocolSetup& setup) : setup_(setup), node_{setup.schema} {
    Rank& rank = setup.rank;
    setup.load(node_.tables.loader());
    std::vector<Link> links;
    while (threads_.size() < rank.cpus.size()) {
      const std::uint64_t id = rank.index() * rank.cpus.size() + threads_.size();
      Thread& thread = threads_.emplace_back(Thread{rank, node_, id, rpc::Server(setup.fabric)});
      thread.server.handle(0, [this](rpc::Bytes bytes, std::span<std::byte> reply) {
        const Message request = Message::decode(bytes);
        return node_.answer(request.head, request.row).encode(reply).size();
      });
      for (std::size_t other = 0; other < rank.group.size(); ++other) {
        if (other == rank.index()) continue;
        auto& client = thread.clients.try_emplace(other, setup.fabric, kRpc).first->second;
        // Links are joined in order, so the lower rank lists its client first and the higher last.
        links.insert(links.end(), {link_to(other, client), link_from(other, thread.server)});
        if (other < rank.index()) std::swap(links.end()[-2], links.back());
      }
    }
    connect_all(rank, links);
  }

  void poll(std::size_t number, txn::Client& client) override {
    Thread& thread = threads_[number];
    thread.server.poll();
    txn::Client::Request* request = client.next();
    if (request == nullptr) return;
    txn::Call& call = request->call;
    txn::Scope scope = txn::Scope::kLocal;
    Verdict verdict = Verdict::kCommitted;
    // This protocol can scan any node, so it need not ship the prelude to `prelude_node`.
    if (call.prelude != txn::Call::kNoPrelude) verdict = run(thread, call.prelude, call, scope);
    if (verdict == Verdict::kCommitted) verdict = run(thread, call.procedure, call, scope);
    client.finish(call, request->tag, verdict, scope);
  }

  void end_warm_up(double /*scale*/) override { attempts_ = aborts_ = 0; }
  void report(const txn::Totals& /*totals*/, Outcome& outcome) override {
    outcome.metrics["abort_rate"] = static_cast<double>(aborts_) / static_cast<double>(attempts_);
    outcome.notes.insert("This example is written to be read: its rate says little of 2PL.");
  }
  [[nodiscard]] txn::Inspector inspector() const override { return node_.tables.inspector(); }
  [[nodiscard]] std::size_t locks_held() const override { return node_.locks.size(); }
  [[nodiscard]] const txn::History& history(std::size_t thread) const override {
    return threads_[thread].recorder.history();
  }

 private:
  /// Runs a procedure as one transaction, and tries again until it meets no other's lock.
  Verdict run(Thread& thread, std::uint8_t procedure, txn::Call& call, txn::Scope& scope) {
    const txn::Call original = call;
    for (int aborts = 1;; ++aborts, ++aborts_, call = original) {
      ++attempts_;
      Attempt attempt(thread);
      std::optional<Verdict> verdict;
      try {
        verdict = setup_.schema.procedures[procedure].run(attempt, call);  // The growing phase.
      } catch (const Abort& abort) {
        verdict = abort.verdict;
      }
      if (verdict == Verdict::kCommitted) commit(thread, attempt);
      for (const std::size_t node : attempt.nodes) {  // The shrinking phase.
        thread.ask(node, {Kind::kUnlockAll});
        if (node != setup_.rank.index()) scope = txn::Scope::kDistributed;
      }
      if (verdict) return *verdict;
      std::uniform_real_distribution pause(0.0, aborts * setup_.params[kBackoff]);
      const Deadline retry = Deadline::after(pause(thread.random));
      thread.serve_until([&] { return retry.expired(); });
    }
  }

  /// Writes while all locks are held. No node can refuse, and none may fail, so there is no vote.
  void commit(Thread& thread, const Attempt& attempt) const {
    thread.recorder.begin_transaction();
    for (const auto& [name, copy] : attempt.copies) {
      const Message::Header& head = copy.head;
      const Intent use = head.kind == Kind::kWrite ? Intent::kModify : Intent::kRead;
      if (use == Intent::kModify) thread.ask(txn::node_of(head.key), head, copy.row);
      if (!setup_.records_history) continue;
      thread.recorder.add(head.table, head.key, head.version, use);
      if (!copy.existed && !copy.row.empty()) thread.recorder.mark_insert(head.table, head.key);
      if (copy.existed && copy.row.empty()) thread.recorder.mark_erase(head.table, head.key);
    }
    if (!setup_.records_history) return;
    for (const txn::Gap& gap : attempt.gaps) thread.recorder.add_gap(gap);
  }

  const txn::ProtocolSetup& setup_;
  Node node_;
  std::deque<Thread> threads_;
  std::atomic<std::uint64_t> attempts_ = 0, aborts_ = 0;
};

}  // namespace

int main(int argc, char** argv) {
  const auto make = [](const auto& setup) { return std::make_unique<TwoPhaseLocking>(setup); };
  Catalog catalog = builtin_benchmarks();
  txn::add_protocol(catalog, {.name = "two_phase_locking",
                              .summary = "the example's no-wait 2PL",
                              .parameters = {kBackoff},
                              .make = make});
  return harness::run_command_line(argc, argv, catalog);
}
