#pragma once

#include <map>

#include "systems/gicc/agreement.hpp"
#include "systems/gicc/options.hpp"
#include "systems/gicc/segment.hpp"

namespace hetbench::gicc {

/// What all routes build on: one rank's window, and the memory that its kernels work through.
class Site {
 public:
  /// Collective.
  Site(Group& ranks, gpu::Device& own_device, const Plan& plan, Options wishes);

  /// Device memory with these values, for as long as the site lives.
  template <class T>
  T* upload(const std::vector<T>& values) {
    T* const data =
        buffers_.emplace_back(device.allocate(values.size() * sizeof(T))).template data<T>();
    if (!values.empty()) stream->upload<T>(data, values, set_up_deadline());
    return data;
  }
  /// Zeroed host memory that kernels see.
  gpu::Buffer allocate_mapped(std::size_t bytes);
  /// For kernels, memory or registers that a driver owns.
  [[nodiscard]] gpu::Buffer reach(std::span<std::byte> bytes, bool is_register) const;

  /// Collective. From then on kernels store to the windows of this host's ranks themselves.
  void map_neighbours();
  /// Whether transfers with that rank need a route.
  [[nodiscard]] bool is_remote(std::size_t rank) const {
    return agreed.talks_to[rank] && mapped[rank] == nullptr;
  }
  [[nodiscard]] bool is_one_host() const { return neighbours == group.size(); }

  /// The segment that holds the signals, and where in it one is.
  [[nodiscard]] Segment& signals() { return host_signals ? *host_signals : window; }
  [[nodiscard]] Offset offset_of(const Signal& signal) const {
    return host_signals ? sizeof(std::uint64_t) * kSignalWords * signal.index : signal.offset;
  }
  /// Only where the kernel is not resident.
  [[nodiscard]] std::atomic_ref<std::uint64_t> host_word(const Signal& signal) const {
    return std::atomic_ref(
        *reinterpret_cast<std::uint64_t*>(&host_signals->bytes()[offset_of(signal)]));
  }
  /// "signal 3, which rank 1 raises"
  [[nodiscard]] std::string describe_signal(std::uint64_t index) const;

  /// The options, for this device and these ranks.
  [[nodiscard]] fabric::Options fabric_options() const;
  /// Collective. Throws Unavailable unless kernels can rely on what an adapter writes.
  [[nodiscard]] std::unique_ptr<fabric::Fabric> open_fabric() const;
  void require_ordered_writes() const;
  [[nodiscard]] Deadline set_up_deadline() const {
    return Deadline::after(std::max(options.patience, 60.0));
  }

  /// Gives kernels the batches and mappings, and completes `routing`, once the route is open.
  void publish();

  Group& group;
  gpu::Device& device;
  const Options options;
  const Agreement agreed;
  const Offset finished_offset;  ///< Of Context::finished in the window.
  Segment window;
  std::optional<Segment> host_signals;

  std::vector<bool> is_neighbour;  ///< By rank: whether it is on this host.
  std::size_t neighbours = 0;
  unsigned device_sharers = 0;  ///< The ranks whose kernels must be resident on this device.
  bool copies_beside_kernels = false;
  std::vector<std::byte*> mapped;
  std::vector<BatchState> batches;
  Mailbox* mailbox = nullptr;  ///< These two as the host addresses them.
  Command* ring = nullptr;
  Context context{};
  Routing routing;

 private:
  void survey_ranks();
  void name_shared_device();
  void start_signals();

  std::vector<gpu::Buffer> buffers_;

 public:
  /// Last, so that its kernels end before their memory does.
  const std::unique_ptr<gpu::Stream> stream;
};

}  // namespace hetbench::gicc
