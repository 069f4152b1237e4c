#include <gmock/gmock.h>

#include <deque>

#include <hetbench/txn.hpp>

#include "tests/support/errors.hpp"
#include "tests/support/in_threads.hpp"
#include "workloads/increments/increments.hpp"

namespace hetbench::test {
namespace {

using namespace std::string_literals;
using testing::Contains;
using testing::HasSubstr;
using Intent = txn::Transaction::Intent;

enum class Mistake : std::uint8_t {
  kNone,
  kSkipsLocks,
  kLosesAWrite,
  kKeepsALock,
  kRecordsNothing,
  kFinishesTwice,
  kDropsACall,
  kGivesUp,
};

/// A transaction that works on copies of its rows. The workload of counters needs no more.
struct Copies final : txn::Transaction {
  explicit Copies(const txn::PlainTables& from) : tables(from) {}
  const void* read_row(txn::TableId table, txn::Key key, std::size_t /*bytes*/) override {
    return modify_row(table, key);
  }
  void* modify_row(txn::TableId table, txn::Key key) override {
    return rows.try_emplace(key, tables.get(table, key)).first->second.bytes.data();
  }
  void* insert_row(txn::TableId /*table*/, txn::Key /*key*/) override { throw Error("an insert"); }
  bool erase(txn::TableId /*table*/, txn::Key /*key*/) override { throw Error("an erasure"); }
  std::span<txn::Row> scan(txn::TableId /*table*/, txn::Key /*first*/, txn::Key /*last*/,
                           std::span<txn::Row> /*rows*/, Intent /*intent*/) override {
    throw Error("a scan");
  }
  void prefetch(txn::TableId /*table*/, std::span<const txn::Key> /*keys*/,
                std::size_t /*bytes*/) override {}

  const txn::PlainTables& tables;
  std::map<txn::Key, txn::PlainTables::Value> rows;
};

/// An outsider's protocol for one thread. Its only lock is that it runs one call at a time.
class OneAtATime final : public txn::Protocol {
 public:
  OneAtATime(const txn::ProtocolSetup& setup, Mistake mistake)
      : schema_(setup.schema), mistake_(mistake), tables_(setup.schema) {
    setup.load(tables_.loader());
  }

  void poll(std::size_t /*thread*/, txn::Client& client) override {
    std::deque<std::pair<txn::Client::Request, Copies>> running;
    // It relies on the client to end this loop.
    while (const txn::Client::Request* request = client.next()) {
      auto& [own, copies] = running.emplace_back(*request, tables_);
      schema_.procedures[own.call.procedure].run(copies, own.call);
      if (mistake_ != Mistake::kSkipsLocks || running.size() == 2) commit(running, client);
    }
    commit(running, client);
  }
  void end_warm_up(double /*scale*/) override { commits_at_start_ = commits_; }
  void report(const txn::Totals& totals, Outcome& outcome) override {
    outcome.checks["counted"] = totals.committed == commits_ - commits_at_start_;
  }
  [[nodiscard]] txn::Inspector inspector() const override { return tables_.inspector(); }
  [[nodiscard]] std::size_t locks_held() const override {
    return mistake_ == Mistake::kKeepsALock ? 1 : 0;
  }
  [[nodiscard]] const txn::History& history(std::size_t /*thread*/) const override {
    return recorder_.history();
  }

 private:
  void commit(std::deque<std::pair<txn::Client::Request, Copies>>& running, txn::Client& client) {
    for (; !running.empty(); running.pop_front()) {
      const auto& [request, copies] = running.front();
      const bool is_third = ++commits_ == 3;
      recorder_.begin_transaction();
      for (const auto& [key, value] : copies.rows) {
        if (!is_third || mistake_ != Mistake::kLosesAWrite) tables_.put(0, key, value.bytes);
        if (mistake_ != Mistake::kRecordsNothing)
          recorder_.add(0, key, value.version, Intent::kModify);
      }
      const auto verdict =
          mistake_ == Mistake::kGivesUp ? txn::Verdict::kMissing : txn::Verdict::kCommitted;
      if (!is_third || mistake_ != Mistake::kDropsACall)
        client.finish(request.call, request.tag, verdict, txn::Scope::kLocal);
      if (mistake_ == Mistake::kFinishesTwice)
        client.finish(request.call, request.tag, verdict, txn::Scope::kLocal);
    }
  }

  const txn::Schema& schema_;
  Mistake mistake_;
  txn::PlainTables tables_;
  txn::HistoryRecorder recorder_;
  std::uint64_t commits_ = 0;
  std::uint64_t commits_at_start_ = 0;
};

constexpr param::Count kKnob{.name = "knob", .fallback = "1", .max = 9, .help = "Nothing"};

txn::ProtocolType outsider(const std::string& name, Mistake mistake = Mistake::kNone) {
  return {.name = name,
          .summary = "a test",
          .checks = {{"counted", "The totals are those of the timed part"}},
          .make = [mistake](const txn::ProtocolSetup& setup) {
            return std::make_unique<OneAtATime>(setup, mistake);
          }};
}

Catalog catalog_with(const txn::ProtocolType& added,
                     const txn::WorkloadType& workload = increments::workload_type()) {
  Catalog catalog;
  catalog.add(
      txn::benchmark_of_rivals({.name = "test/counters"}, workload, std::array{outsider("first")}));
  txn::add_protocol(catalog, added);
  return catalog;
}

Params default_case(const Benchmark& benchmark, const Params& settings) {
  Params params;
  for (const Parameter& parameter : benchmark.parameters)
    params.set(parameter.name, parameter.parse(parameter.fallback).front());
  for (const auto& [name, value] : settings) params.set(name, value);
  return params;
}

/// Every call increments the same counter. The one rank is the calling thread, so it can throw.
Outcome run_with(Mistake mistake, double timeout = 120,
                 const txn::WorkloadType& workload = increments::workload_type()) {
  const Catalog catalog = catalog_with(outsider("added", mistake), workload);
  const Benchmark& benchmark = *catalog.find("test/counters");
  const Params params = default_case(benchmark, {{"protocol", "added"s},
                                                 {"fabric", "shm"s},
                                                 {"history", true},
                                                 {"records", 1},
                                                 {"touched", 1},
                                                 {"reads", 0},
                                                 {"warmup", 0},
                                                 {"duration", 0.002}});
  SoleGroup group;
  Rank rank(group);
  rank.hosts = {"host"};
  rank.cpus = place(discover_topology().allowed, benchmark.demand(params).ranks, {}).cpus.front();
  rank.deadline = Deadline::after(timeout);
  return benchmark.make_fixture(rank, params)->measure(params);
}

TEST(OwnProtocol, ASoundOnePassesEveryCheck) {
  const Outcome outcome = run_with(Mistake::kNone);
  EXPECT_EQ(outcome.checks, (std::map<std::string, bool>{
                                {"consistent", true}, {"counted", true}, {"serializable", true}}));
  EXPECT_NEAR(outcome.metrics.at("throughput") * outcome.window->seconds(),
              static_cast<double>(outcome.distributions.at("latency").count()), 1e-3);
}

TEST(OwnProtocol, OneThatSkipsLocksOrLosesAWriteFailsBothChecks) {
  for (const Mistake mistake : {Mistake::kSkipsLocks, Mistake::kLosesAWrite}) {
    const Outcome outcome = run_with(mistake);
    EXPECT_FALSE(outcome.checks.at("consistent"));
    EXPECT_FALSE(outcome.checks.at("serializable"));
    EXPECT_THAT(outcome.notes, Contains(HasSubstr("each counter has its committed increments")));
    EXPECT_THAT(outcome.notes, Contains(HasSubstr("two transactions overwrote")));
  }
}

TEST(OwnProtocol, OneThatKeepsALockIsNotConsistent) {
  const Outcome outcome = run_with(Mistake::kKeepsALock);
  EXPECT_FALSE(outcome.checks.at("consistent"));
  EXPECT_THAT(outcome.notes, Contains(HasSubstr("no lock stays held")));
}

TEST(OwnProtocol, AnEmptyHistoryIsNoProof) {
  const Outcome outcome = run_with(Mistake::kRecordsNothing);
  EXPECT_TRUE(outcome.checks.at("consistent"));
  EXPECT_FALSE(outcome.checks.at("serializable"));
  EXPECT_THAT(outcome.notes, Contains(HasSubstr("recorded only 0 transactions")));
}

TEST(OwnProtocol, AHistoryWithoutGapsSaysThatPhantomsWereNotSought) {
  const auto admits = Contains(HasSubstr("could not look for phantoms"));
  txn::WorkloadType with_ordered_table = increments::workload_type();
  with_ordered_table.make = [make = with_ordered_table.make](const Params& params) {
    auto workload = make(params);
    workload->schema.tables.push_back({.name = "queue", .kind = txn::Table::Kind::kOrdered});
    return workload;
  };
  EXPECT_THAT(run_with(Mistake::kNone, 120, with_ordered_table).notes, admits);
  EXPECT_THAT(run_with(Mistake::kNone).notes, testing::Not(admits));
}

TEST(OwnProtocol, EachCallMustEndOnceAndWell) {
  EXPECT_ERROR(run_with(Mistake::kFinishesTwice), Error, "finish each call once");
  EXPECT_ERROR(run_with(Mistake::kGivesUp), Error, "could not commit: a row is missing");
  EXPECT_ERROR(run_with(Mistake::kDropsACall, 0.1), Timeout, "timed out waiting");
}

TEST(OwnProtocol, ItsParametersAreInItsOwnCasesOnly) {
  txn::ProtocolType added = outsider("added");
  added.parameters = {kKnob};
  const Catalog catalog = catalog_with(added);
  const Benchmark& benchmark = *catalog.find("test/counters");

  Params own = default_case(benchmark, {{"protocol", "added"s}, {"knob", 2}});
  EXPECT_EQ(benchmark.reconcile(own), std::nullopt);
  EXPECT_EQ(own[kKnob], 2);
  Params plain = default_case(benchmark, {});
  EXPECT_EQ(benchmark.reconcile(plain), std::nullopt);
  EXPECT_EQ(plain.text("protocol"), "first");
  EXPECT_EQ(plain.find("knob"), nullptr);
  Params swept = default_case(benchmark, {{"knob", 2}});
  EXPECT_EQ(benchmark.reconcile(swept), "protocol=first ignores knob");
  EXPECT_EQ(swept, plain);
}

TEST(OwnProtocol, ADeclarationThatContradictsTheOthersIsRefused) {
  txn::ProtocolType added = outsider("added");
  added.parameters = {kKnob};
  Catalog catalog = catalog_with(added);
  const auto add = [&](const std::string& name, const std::vector<Parameter>& parameters,
                       const std::vector<Metric>& metrics = {}) {
    txn::ProtocolType more = outsider(name);
    more.parameters = parameters;
    more.metrics = metrics;
    txn::add_protocol(catalog, more);
  };
  EXPECT_ERROR(add("first", {}), Error, "declared twice");
  EXPECT_ERROR(add("2PL,x", {}), Error, "lower-case letters");
  EXPECT_ERROR(add("more", {kKnob.with_default("2")}), Error, "parameter knob");
  EXPECT_ERROR(add("more", {param::kSeed}), Error, "parameter seed");
  EXPECT_ERROR(add("more", {}, {{"latency", Unit::kBytes}}), Error, "metric latency");
  EXPECT_ERROR(txn::add_protocol(catalog, {.name = "more", .summary = "a test"}), Error,
               "lacks make");
  add("more", {kKnob});
  EXPECT_THAT(catalog.find("test/counters")->find_parameter("protocol")->words,
              testing::ElementsAre("first", "added", "more"));

  Catalog empty;
  EXPECT_ERROR(txn::add_protocol(empty, added), Error, "builtin_benchmarks()");
}

TEST(OwnProtocol, AddingOneKeepsTheProbesParts) {
  Catalog catalog = catalog_with(outsider("added"));
  catalog.add(ProbePart{.name = "part"});
  txn::add_protocol(catalog, outsider("more"));
  EXPECT_EQ(catalog.probe_parts().size(), 1);
}

TEST(PlainTables, AVersionCountsEveryWriteAndOutlivesItsRow) {
  txn::PlainTables tables({.tables = {{.name = "cells", .row_size = 2}}});
  const std::vector row = {std::byte{1}, std::byte{2}};
  EXPECT_EQ(tables.get(0, 5).version, 0);
  tables.put(0, 5, row);
  tables.put(0, 9, row);
  EXPECT_EQ(tables.lower_bound(0, 5), 5);
  tables.put(0, 5, {});
  EXPECT_EQ(tables.lower_bound(0, 5), 9);
  EXPECT_EQ(tables.lower_bound(0, 10), std::nullopt);
  EXPECT_THAT(tables.get(0, 5).bytes, testing::IsEmpty());
  EXPECT_EQ(tables.get(0, 5).version, 2);
  tables.put(0, 5, row);
  EXPECT_EQ(tables.get(0, 5).bytes, row);
  EXPECT_EQ(tables.get(0, 5).version, 3);
  EXPECT_ERROR(tables.put(0, 5, std::span(row).first(1)), InputError,
               "a row of cells has 2 bytes, not 1");
}

}  // namespace
}  // namespace hetbench::test
