#pragma once

#include <hetbench/detail/gicc_context.hpp>
#include <hetbench/detail/ordering.hpp>

/// The one way in which a thread of a kernel waits, with a deadline, and reports a fault.
namespace hetbench::gicc::detail {

using gpu::Scope;

struct FaultReport {
  Fault fault;
  std::uint64_t subject = 0;
  std::uint64_t detail = 0;
};

/// Tells the host of this rank's first fault, and ends all of the rank's waits. It always returns
/// false, so that a caller can return its result.
HETBENCH_CALLED_ON_CPU bool report_fault(const Context& context, const FaultReport& report) {
  Mailbox& mailbox = *context.mailbox;
  if (gpu::fetch_add(&context.state->faults, 1) == 0) {
    mailbox.fault = report.fault;
    mailbox.subject = report.subject;
    mailbox.detail = report.detail;
    gpu::store_release<Scope::kSystem>(&mailbox.abort, std::uint64_t{1});
  }
  return false;
}

/// Polls until the condition holds. Returns false after an abort, or after reporting a timeout.
template <class Block, class Condition>
HETBENCH_KERNEL_CODE bool await(const Context& context, const FaultReport& report,
                                Condition condition) {
  // Reading the abort word crosses PCIe, and reading the clock is not free either.
  constexpr unsigned kPollsBetweenChecks = 256;
  std::uint64_t start = 0;
  for (unsigned polls = 1; !condition(); ++polls) {
    gpu::pause();
    const bool gave_way = start != 0 && gpu::give_way();
    if (!gave_way && polls % kPollsBetweenChecks != 0) continue;
    if (gpu::load_relaxed(&context.mailbox->abort) != 0) return false;
    const std::uint64_t now = Block::ticks() | 1;
    if (start == 0) start = now;
    // A wait for other blocks lasts twice as long, so that the block with the real cause reports
    // first.
    const std::uint64_t limit = context.patience << (report.fault == Fault::kBlocksTimeout ? 1 : 0);
    if (has_reached(now, start + limit)) return report_fault(context, report);
  }
  return true;
}

}  // namespace hetbench::gicc::detail
