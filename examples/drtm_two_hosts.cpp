// Two logged DrTM nodes in two processes, on one host or two. See docs/systems/drtm.md.
//   example_drtm_two_hosts NODE MEETING DATA FABRIC
// Each node has one account, and pays the other a cent at a time until SIGINT or SIGTERM. Kill
// either and run its command again: it recovers, and the other node stays up meanwhile.
#include <csignal>
#include <cstdio>
#include <filesystem>
#include <fstream>
#include <iterator>
#include <random>

#include <hetbench/clock.hpp>
#include <hetbench/drtm.hpp>

using namespace hetbench;
namespace fs = std::filesystem;

namespace {

struct Account {
  static constexpr txn::TableId kTable = 0;
  std::int64_t cents;
  std::int64_t payments;
};

struct Payment {
  txn::Key from = 0;
  txn::Key to = 0;
};

struct Receipt {
  std::int64_t number = 0;
  std::int64_t cents_in_both = 0;
};

void declare(const txn::Call& call, std::vector<txn::RemoteUse>& uses) {
  uses.push_back({Account::kTable, call.input<Payment>().to, true});
}

txn::Verdict pay(txn::Transaction& tx, txn::Call& call) {
  auto* from = tx.modify<Account>(call.input<Payment>().from);
  auto* to = tx.modify<Account>(call.input<Payment>().to);
  if (from == nullptr || to == nullptr) return txn::Verdict::kMissing;
  --from->cents;
  ++to->cents;
  call.set_output(Receipt{++from->payments, from->cents + to->cents});
  return txn::Verdict::kCommitted;
}

/// The nodes talk through files in a directory that both can reach. Addresses are plain bytes, so
/// a socket or MPI would do as well. Each process draws a name, by which the other sees a restart.
class Meeting {
 public:
  Meeting(fs::path directory, std::size_t self) : directory_(std::move(directory)), self_(self) {
    write(fmt::format("node-{}", self), own_name_);
  }

  [[nodiscard]] bool has_new_peer() const { return current_peer() != peer_name_; }
  void greet_peer() {
    Waiter(Deadline::after(60), "the start of", "the other node").until([&] {
      peer_name_ = current_peer();
      return !peer_name_.empty();
    });
  }
  /// Returns what the other node gives in the same step, or nothing if it has restarted meanwhile.
  std::optional<std::string> exchange(std::string_view step, std::string_view bytes = {}) {
    write(fmt::format("{}-{}-{}", step, own_name_, peer_name_), bytes);
    const fs::path answer = directory_ / fmt::format("{}-{}-{}", step, peer_name_, own_name_);
    Waiter(Deadline::after(60), step, "at the other node").until([&] {
      return fs::exists(answer) || has_new_peer();
    });
    return has_new_peer() ? std::nullopt : std::optional(read(answer));
  }

 private:
  static std::string read(const fs::path& file) {
    std::ifstream in(file, std::ios::binary);
    return {std::istreambuf_iterator<char>(in), {}};
  }
  void write(const std::string& name, std::string_view bytes) const {
    const fs::path draft = directory_ / (name + ".draft");
    if (!(std::ofstream(draft, std::ios::binary) << bytes << std::flush))
      throw Error("cannot write {}", draft.string());
    fs::rename(draft, directory_ / name);  // The reader must never see half of it.
  }
  [[nodiscard]] std::string current_peer() const {
    return read(directory_ / fmt::format("node-{}", 1 - self_));
  }

  fs::path directory_;
  std::size_t self_;
  std::string own_name_ = std::to_string(std::random_device()());
  std::string peer_name_;
};

/// A node, and the files that hold its tables and its one worker's log.
struct Bank {
  Bank(fabric::Fabric& fabric, std::size_t self, const fs::path& data) {
    const drtm::Options options{.node = self, .nodes = 2, .depth = 1};
    const bool recovers = fs::exists(data / "tables");
    const auto open = recovers ? pmem::Pool::open : pmem::Pool::create;
    tables = open({.path = data / "tables", .size = drtm::Node::memory_size(schema, options)});
    log = open({.path = data / "log-0", .size = drtm::kLeastLog});
    drtm::Durability durability{.memory = tables.get()};
    durability.logs.push_back(wal::local_copy(*log));
    const auto populate = [self](const txn::Loader& add) {
      const Account account{.cents = 1'000'000, .payments = 0};
      add(Account::kTable, txn::key_on(self, 1), &account);
    };
    node = recovers ? drtm::Node::recover(fabric, schema, options, std::move(durability))
                    : drtm::Node::create(fabric, schema, options, populate, std::move(durability));
    node->worker(0).connect(self, node->worker(0).address(self), "this node");
  }

  const txn::Schema schema{
      .tables = {{.name = "accounts", .row_size = sizeof(Account), .capacity = 100}},
      .procedures = {{.name = "pay", .pieces = {{pay, declare}}}}};
  std::unique_ptr<pmem::Pool> tables;
  std::unique_ptr<pmem::Pool> log;
  std::unique_ptr<drtm::Node> node;  // It comes last, so that it is destroyed first.
};

volatile std::sig_atomic_t stopping = 0;

void run(fabric::Fabric& fabric, std::size_t self, Meeting meeting, const fs::path& data) {
  const std::size_t peer = 1 - self;
  std::optional<Bank> bank;
  // Both nodes do this whenever either has started. It fails if the other restarts meanwhile.
  const auto try_to_join = [&] {
    meeting.greet_peer();
    // A survivor disconnects from the old process's memory before the new process recovers it.
    // That process has ended, so no fence is needed, which some fabrics could not give.
    if (bank) bank->node->worker(0).disconnect(peer, fabric::Fencing::kWaived);
    if (!meeting.exchange("disconnection")) return false;
    if (!bank) bank.emplace(fabric, self, data);
    drtm::Worker& worker = bank->node->worker(0);
    const std::optional<std::string> address = meeting.exchange("address", worker.address(peer));
    if (address) worker.connect(peer, *address, "the other node");
    return address && meeting.exchange("connection");
  };

  txn::Call call;
  call.set_input(Payment{txn::key_on(self, 1), txn::key_on(peer, 1)});
  for (bool is_joined = false; stopping == 0; is_joined = is_joined && !meeting.has_new_peer()) {
    is_joined = is_joined || try_to_join();
    if (!is_joined) continue;
    drtm::Worker& worker = bank->node->worker(0);
    // A recovered worker has no room until polling has finished what the crash cut short.
    if (worker.room() > 0 && worker.trouble_with(peer).empty()) worker.start(call, 0);
    for (const drtm::Result& result : worker.poll()) {
      if (result.verdict == txn::Verdict::kUnavailable) continue;  // It has had no effect.
      if (result.verdict != txn::Verdict::kCommitted) throw Error("{}", to_string(result.verdict));
      const auto receipt = result.call.output<Receipt>();
      fmt::print("payment {}; the accounts hold {}\n", receipt.number, receipt.cents_in_both);
      std::fflush(stdout);
    }
  }
  if (bank) bank->node->close();
}

}  // namespace

int main(int argc, char** argv) try {
  const std::vector<std::string> words(argv + 1, argv + argc);
  if (words.size() != 4 || (words[0] != "0" && words[0] != "1")) {
    throw InputError(
        "usage: NODE MEETING DATA FABRIC\n"
        "NODE is 0 or 1, MEETING a directory that both nodes can reach, and DATA one of this "
        "node's\n"
        "FABRIC is verbs or ofi between two hosts, and shm or loopback (TCP) on one");
  }
  const auto fabric =
      fabric::open(words[3] == "loopback"
                       ? fabric::Options{.backend = "ofi", .provider = "tcp"}
                       : fabric::Options{.backend = words[3], .across_hosts = words[3] != "shm"});
  std::signal(SIGINT, [](int /*signal*/) { stopping = 1; });
  std::signal(SIGTERM, [](int /*signal*/) { stopping = 1; });
  const std::size_t self = std::stoul(words[0]);
  run(*fabric, self, Meeting(words[1], self), words[2]);
  return 0;
} catch (const std::exception& error) {
  fmt::print(stderr, "{}\n", error.what());
  return 1;
}
