#include <unistd.h>

#include <cstdlib>

#include <hetbench/error.hpp>

#include "hardware/topology/affinity.hpp"
#include "harness/cluster/cluster.hpp"
#include "harness/command/places.hpp"
#include "harness/command/warden.hpp"
#include "harness/launch/command_job.hpp"
#include "harness/launch/marked_lines.hpp"
#include "harness/launch/mpi_job.hpp"
#include "harness/launch/worker.hpp"
#include "harness/probe/fingerprint.hpp"

namespace hetbench::harness::launch {
namespace {

/// These ranks cannot reach each other, so each takes the others to be like itself.
class UnjoinedGroup final : public Group {
 public:
  using Group::Group;

  std::vector<std::string> all_gather(std::string_view bytes) override {
    return {size(), std::string(bytes)};
  }
};

/// Slurm's variable comes last, since under mpirun it numbers the launcher's daemons.
std::optional<std::size_t> rank_from_launcher() {
  for (const char* name : {"OMPI_COMM_WORLD_RANK", "PMIX_RANK", "PMI_RANK", "SLURM_PROCID"}) {
    if (const char* value = std::getenv(name)) return std::strtoul(value, nullptr, 10);
  }
  return std::nullopt;
}

void tell_harness(const std::string& line) { say_line(STDOUT_FILENO, line); }

}  // namespace

int serve_as_program_rank(const Catalog& catalog, const std::string& fingerprint,
                          const std::string& order) {
  const auto refuse = [](const std::string& why) {
    tell_harness(marked_line(LineKind::kFatal, 0, why));
    return 1;
  };
  if (fingerprint != probe::own_fingerprint()) return refuse(complaint_of_other_version());
  const std::optional<std::size_t> rank = rank_from_launcher();
  if (!rank) return refuse("the launcher gives its processes no rank; use mpirun or srun");
  tell_harness(marked_line(LineKind::kHello, *rank, std::to_string(getpid())));

  unbind_this_thread();
  Order measure = decode_order(order);
  measure.cpus = discover_topology().allowed;
  for (const command::HostShare& host : command::decode_assignment(measure.command).hosts)
    measure.adapters.insert(measure.adapters.end(), host.ranks, host.adapter);
  ReportSender sender(STDOUT_FILENO, *rank);
  const auto tell = [&](const Report& report) { sender.send(*rank, encode(report)); };
  UnjoinedGroup group(*rank, measure.adapters.size());
  Worker worker(catalog, group, [&](const Report& report) {
    tell(report);
    // The harness ends the job. Exiting now would have the launcher do so, and blame this rank.
    sleep(10);
    _exit(1);
  });
  if (!measure.counter_tools.empty()) {
    Order start = measure;
    start.kind = Order::Kind::kStartCounting;
    worker.run(start);
  }
  command::Warden::pass_on_termination();
  const Report report = worker.run(measure);
  tell(report);
  tell_harness(marked_line(LineKind::kDone, *rank));
  // After a failure the launcher must end the other ranks, which may be waiting for this one.
  return command::decode_execution(report.execution).fault.empty() ? 0 : 1;
}

}  // namespace hetbench::harness::launch
