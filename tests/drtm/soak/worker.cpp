#include <map>
#include <thread>

#include "tests/drtm/soak/workload.hpp"

namespace hetbench::test::soak {
namespace {

using txn::Verdict;

/// Keeps a worker connected to one other node, as the manual says that a program should.
class Connection {
 public:
  Connection(Meeting& meeting, drtm::Worker& worker, std::size_t own, std::size_t other)
      : meeting_(meeting),
        own_offer_(meeting.offers[own < other ? 0 : 1]),
        other_offer_(meeting.offers[own < other ? 1 : 0]),
        worker_(worker),
        other_(other) {}

  void keep_up() {
    if (const std::uint64_t current = meeting_.generation; current != generation_) {
      make_offer(current);
    } else if (!has_tried_ && other_offer_.generation == generation_) {
      has_tried_ = true;
      take_offer();
    } else if (std::uint64_t broken = generation_; has_tried_ && !worker_.is_connected(other_)) {
      meeting_.generation.compare_exchange_strong(broken, broken + 1);
    }
  }

 private:
  void make_offer(std::uint64_t generation) {
    worker_.disconnect(other_);
    const fabric::Address address = worker_.address(other_);
    own_offer_.generation = 0;
    own_offer_.length = address.size();
    for (std::size_t i = 0; i < address.size(); ++i) own_offer_.address.at(i) = address[i];
    own_offer_.generation = generation_ = generation;
    has_tried_ = false;
  }
  void take_offer() {
    const fabric::Address address(other_offer_.address.begin(),
                                  other_offer_.address.begin() + other_offer_.length);
    try {
      if (other_offer_.generation == generation_)
        worker_.connect(other_, address, fmt::format("node {}", other_));
    } catch (const Error&) {
      return;  // The other node has died, or made a new offer.
    }
  }

  Meeting& meeting_;
  Meeting::Offer& own_offer_;
  Meeting::Offer& other_offer_;
  drtm::Worker& worker_;
  std::size_t other_;
  std::uint64_t generation_ = 0;
  bool has_tried_ = false;
};

/// Draws one worker's calls, and enters their results on the board.
class Caller {
 public:
  Caller(Board& board, drtm::Worker& worker, std::size_t node, std::size_t number,
         std::uint64_t seed)
      : board_(board),
        own_(board.nodes[node]),
        worker_(worker),
        node_(node),
        number_(number),
        random_(seed) {}

  void start_one() {
    if (worker_.room() == 0 || own_.transfers[number_].room() <= started_.size()) return;
    Started next;
    std::size_t home = node_;
    txn::Call call;
    if (const std::uint64_t kind = below(32); kind == 0 && below(4) == 0) {
      call.procedure = kAudit;
    } else if (kind < 6) {
      call.procedure = kAdvanceQueue;
      call.set_input(node_);
      next.tallies = {&own_.queue_end};
    } else if (kind < 9) {
      call.procedure = kSend;
      call.set_input(std::array<std::size_t, 2>{node_, below(kNodes)});
      next.tallies = {&own_.sent};
    } else {
      const Cells cells = kind < 16 ? private_cells() : common_cells();
      if (kind >= 29) home = below(kNodes);
      call.set_input(cells);
      next.tallies = {&board_.writes[cells[0]], &board_.writes[cells[1]]};
      for (std::size_t i = 0; i < cells.size(); ++i)
        next.least[i] = board_.acknowledged_version[cells[i]];
    }
    for (Tally* tally : next.tallies) ++tally->possible;
    started_[++tags_] = next;
    worker_.start(call, tags_, home);
  }

  void finish(const drtm::Result& result) {
    const Started started = started_.extract(result.tag).mapped();
    if (result.verdict == Verdict::kUnknown) return;
    if (result.verdict == Verdict::kUnavailable) {
      for (Tally* tally : started.tallies) --tally->possible;
      ++board_.unavailable;
      return;
    }
    if (result.verdict != Verdict::kCommitted)
      throw Error("a call of procedure {} ended: {}", result.call.procedure,
                  worker_.explain(result));
    for (Tally* tally : started.tallies) ++tally->acknowledged;
    if (result.call.procedure == kTransfer) finish_transfer(result.call, started.least);
    if (result.call.procedure != kAudit) return;
    if (const auto sum = result.call.output<std::int64_t>(); sum != 0)
      throw Error("an audit found the sum {}", sum);
    ++board_.audits;
  }

 private:
  struct Started {
    std::vector<Tally*> tallies;
    Versions least{};
  };

  std::size_t below(std::size_t bound) { return mix(++random_) % bound; }
  /// No third node locks these, so a transfer needs only the nodes that have them.
  Cells private_cells() {
    const std::size_t other = (node_ + 1 + below(kNodes - 1)) % kNodes;
    const std::size_t here = node_ * kCells + kCommonCells + node_;
    return {here, other * kCells + kCommonCells + node_, here};
  }
  Cells common_cells() {
    const auto draw = [&] { return below(kNodes) * kCells + below(kCommonCells); };
    Cells cells = {draw(), draw(), draw()};
    while (cells[1] == cells[0]) cells[1] = draw();
    return cells;
  }

  void finish_transfer(const txn::Call& call, const Versions& least) {
    const Transfer done{call.input<Cells>(), call.output<Versions>()};
    for (std::size_t i = 0; i < done.cells.size(); ++i) {
      if (done.seen[i] < least[i]) {
        throw Error("a call saw version {} of cell {}, though {} had been acknowledged before",
                    done.seen[i], done.cells[i], least[i]);
      }
      std::atomic<std::uint64_t>& known = board_.acknowledged_version[done.cells[i]];
      const std::uint64_t now = done.seen[i] + (i < 2 ? 1 : 0);
      for (std::uint64_t old = known; old < now && !known.compare_exchange_weak(old, now);) {
      }
    }
    own_.transfers[number_].push(done);
    if (done.cells[1] % kCells >= kCommonCells)
      ++own_.private_transfers[number_][done.cells[1] / kCells];
  }

  Board& board_;
  Board::Node& own_;
  drtm::Worker& worker_;
  std::size_t node_;
  std::size_t number_;
  std::uint64_t random_;
  std::uint64_t tags_ = 0;
  std::map<std::uint64_t, Started> started_;
};

}  // namespace

void run_worker(Board& board, drtm::Worker& worker, std::size_t node, std::size_t number,
                std::uint64_t seed) {
  worker.connect(node, worker.address(node), "this node");
  std::vector<Connection> connections;
  for (std::size_t other = 0; other < kNodes; ++other) {
    if (other != node)
      connections.emplace_back(board.meeting(number, node, other), worker, node, other);
  }
  Caller caller(board, worker, node, number, seed);
  for (std::size_t polls = 1;; ++polls) {
    for (Connection& connection : connections) connection.keep_up();
    caller.start_one();
    const std::span<const drtm::Result> results = worker.poll();
    for (const drtm::Result& result : results) caller.finish(result);
    if (const std::uint64_t leased = worker.take_stats().leased_reads) board.leased_reads += leased;
    // On a busy machine, a thread that yields gets its core back far later than one that sleeps.
    if (polls % 4 == 0) std::this_thread::sleep_for(std::chrono::microseconds(20));
  }
}

}  // namespace hetbench::test::soak
