#pragma once

#include <hetbench/gpu.hpp>
#include <hetbench/group.hpp>

#include "systems/gicc/device/steps.hpp"
#include "systems/gicc/options.hpp"
#include "systems/gicc/plan.hpp"

/// Kernels that drive their own communication. docs/systems/gicc.md is the manual.
namespace hetbench::gicc {

/// In seconds, from the moment at which all ranks have begun.
struct Timing {
  double elapsed = 0;
  double computing = 0;  ///< Only of a program with kComputes.
  double awaiting_staging = 0;
};

struct Extent {
  std::uint64_t steps = 1;
  unsigned blocks = 1;
};

/// One rank of a job, for one thread at a time. After a failure it can only be destroyed.
class Runtime {
 public:
  /// Collective. Throws InputError for a bad plan, and Unavailable for one that cannot be served.
  Runtime(Group& group, gpu::Device& device, const Plan& plan, const Options& options = {});
  Runtime(const Runtime&) = delete;
  Runtime& operator=(const Runtime&) = delete;
  ~Runtime();

  /// In device memory. Between runs the host may copy to it and from it, through stream().
  template <class T = std::byte>
  [[nodiscard]] T* at(Offset offset) const {
    return reinterpret_cast<T*>(window() + offset);
  }
  [[nodiscard]] gpu::Stream& stream() const;

  /// The most that a program may have, since its blocks wait for each other.
  template <class P>
  [[nodiscard]] unsigned most_blocks() const {
    return resident_blocks(gpu::Entries<Steps<P>>::kernel());
  }

  /// Collective, though ranks may run different programs. Returns once every rank's transfers are
  /// complete. Throws Timeout, or Error with what made the kernel give up.
  template <class P>
  Timing run(const typename P::Arguments& own, Extent extent, Deadline deadline) {
    using Arguments = typename Steps<P>::Arguments;
    const auto launch = [&] {
      const auto arguments = std::make_shared<Arguments>(Arguments{{}, own});
      return Pass{{&gpu::Entries<Steps<P>>::kernel(), extent.blocks, arguments},
                  &arguments->stretch};
    };
    return run_passes(launch(), P::kHasEdges ? launch() : Pass{}, extent.steps, deadline);
  }

  /// Collective, for modes host and mpi. `work` gives commands from the host, with no kernel.
  using Commander = std::function<void(const Move&)>;
  void command(const std::function<void(const Commander&)>& work, Deadline deadline);

  /// Ends the run under way, from any thread.
  void abort();

  [[nodiscard]] const Routing& routing() const;
  [[nodiscard]] Usage usage() const;
  /// Of the clock that kernels read.
  [[nodiscard]] double ticks_per_second() const;

 private:
  struct Pass {
    gpu::Launch launch;
    Stretch* stretch = nullptr;
  };
  class Inner;

  [[nodiscard]] std::byte* window() const;
  [[nodiscard]] unsigned resident_blocks(const gpu::Kernel& kernel) const;
  Timing run_passes(const Pass& whole, const Pass& edges, std::uint64_t steps, Deadline deadline);

  std::unique_ptr<Inner> inner_;
};

}  // namespace hetbench::gicc
