// A benchmark with two ranks and a fabric: a client draws tickets from a counter in the server's
// memory, by one-sided fetch-and-add. See docs/guides/adding-a-benchmark.md.
#include <cstring>

#include <hetbench/command_line.hpp>
#include <hetbench/rank.hpp>
#include <hetbench/setup.hpp>

using namespace hetbench;

namespace {

constexpr param::Count kTickets{
    .name = "tickets", .fallback = "1", .min = 1, .max = 1024, .help = "Tickets in each draw"};

class TicketFixture final : public Fixture {
 public:
  TicketFixture(Rank& rank, const Params& params)
      : rank_(rank), fabric_(open_fabric(rank, params)) {}

  Outcome measure(const Params& params) override {
    // The server's word is the counter, and the client's receives the counter's old value.
    const auto word = fabric_->allocate(8);
    const auto load = [&] {
      std::uint64_t value = 0;
      std::memcpy(&value, word->data(), sizeof value);
      return value;
    };
    const std::vector<Peer> peers = connect_all(rank_, *fabric_, *word);
    TimedWindow window(rank_, params);
    Outcome outcome{.checks = {{"counted", true}}};
    std::uint64_t drawn = 0;
    if (rank_.index() == 0) {
      window.attend();  // One-sided operations need nothing of the server's CPU.
    } else {
      const fabric::Request draw{.opcode = fabric::Opcode::kFetchAdd,
                                 .local = word->slice(0, 8),
                                 .remote = peers[0].region.at(0),
                                 .operand = params[kTickets]};
      bool& in_order = outcome.checks["counted"];
      const double tickets = window.on_this_thread([&](const Pass& pass) {
        const std::uint64_t before = drawn;
        do {
          peers[0].endpoint->execute(draw, rank_.deadline);
          in_order &= load() == drawn;
          drawn += draw.operand;
        } while (!pass.is_over());
        return static_cast<double>(drawn - before);
      });
      window.report_rate(outcome, "throughput", tickets);
    }
    drawn = rank_.group.all_gather_values(drawn)[1];
    if (rank_.index() == 0) outcome.checks["counted"] = load() == drawn;
    return outcome;
  }

 private:
  Rank& rank_;
  std::unique_ptr<fabric::Fabric> fabric_;
};

Benchmark example_tickets() {
  return {.name = "example/tickets",
          .summary = "The rate at which a client draws tickets from a remote counter.",
          .parameters = with_fabric_parameters({kTickets}),
          .metrics = {{"throughput", Unit::kOpsPerSecond, Better::kHigher, Combine::kSum, "Drawn"}},
          .headline = {"throughput"},
          .checks = {{"counted", "Each draw got the next ticket, and the counter has them all"}},
          .demand = [](const Params&) { return Demand{.ranks = {{"server"}, {"client"}}}; },
          .set_up = set_up_with<TicketFixture>};
}

}  // namespace

int main(int argc, char** argv) {
  Catalog catalog;
  catalog.add(example_tickets());
  return harness::run_command_line(argc, argv, catalog);
}
