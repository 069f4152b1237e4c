#pragma once

#include <infiniband/verbs.h>

#include <atomic>
#include <memory>
#include <mutex>

#include "hardware/fabric/verbs/paging.hpp"
#include "hardware/fabric/verbs/thread_domains.hpp"
#include "hardware/fabric/verbs/verbs.hpp"

struct mlx5dv_qp_init_attr;  // NOLINT(readability-identifier-naming): it is libmlx5's

/// Include this, and downcast, to reach the native handles.
namespace hetbench::fabric::verbs {

template <auto kRelease>
struct Releaser {
  template <class T>
  void operator()(T* handle) const {
    kRelease(handle);
  }
};
template <class T, auto kRelease>
using Handle = std::unique_ptr<T, Releaser<kRelease>>;

/// Returns the cause of a failed allocation from errno, with the remedy if it is the locked-memory
/// limit.
std::string explain_allocation_failure();

/// The functions that only a newer libibverbs has, or only libmlx5. They are looked up when a
/// fabric is opened, so that the program builds and starts without them. One that is missing is
/// null.
struct OptionalCalls {
  static OptionalCalls find();

  /// This is ibv_reg_dmabuf_mr(), of rdma-core 34.
  ibv_mr* (*register_dmabuf)(ibv_pd*, std::uint64_t offset, std::size_t length, std::uint64_t iova,
                             int fd, int access) = nullptr;
  /// This is ibv_query_qp_data_in_order(), of rdma-core 36.
  int (*query_data_in_order)(ibv_qp*, ibv_wr_opcode, std::uint32_t flags) = nullptr;
  /// This is mlx5dv_is_supported().
  bool (*is_mlx5)(ibv_device*) = nullptr;
  /// This is mlx5dv_create_qp().
  ibv_qp* (*create_mlx5_queue_pair)(ibv_context*, ibv_qp_init_attr_ex*,
                                    mlx5dv_qp_init_attr*) = nullptr;
};

/// The key of a LocalBuffer in GPU memory has this bit above the lkey.
inline constexpr std::uint64_t kOnGpu = std::uint64_t{1} << 32;

class VerbsRegion final : public Region {
 public:
  VerbsRegion(const ExternalMemory& memory, ibv_mr* registration);

  void revoke() override;
  /// Returns null once the region has been revoked.
  [[nodiscard]] ibv_mr* native() const { return registration_.get(); }

 private:
  Handle<ibv_mr, ibv_dereg_mr> registration_;
};

class VerbsFabric final : public Fabric {
 public:
  VerbsFabric(const Adapter& adapter, const Options& options,
              const OptionalCalls& calls = OptionalCalls::find());

  [[nodiscard]] Pages reserve(std::size_t bytes, PageSize size) const override {
    return Pages(bytes, {.huge = size == PageSize::kHuge});
  }

  [[nodiscard]] ibv_context* context() const { return context_.get(); }
  [[nodiscard]] ibv_pd* protection_domain() const { return domain_.get(); }
  [[nodiscard]] ThreadDomains& thread_domains() const { return thread_domains_; }
  [[nodiscard]] const ibv_device_attr& device() const { return device_; }
  [[nodiscard]] const ibv_port_attr& port() const { return port_; }
  [[nodiscard]] const Adapter& adapter() const { return adapter_; }
  [[nodiscard]] const Options& options() const { return options_; }
  [[nodiscard]] const OptionalCalls& calls() const { return calls_; }
  [[nodiscard]] bool is_mlx5() const { return is_mlx5_; }
  /// Returns true if the options name a GPU, or memory of one has been registered.
  [[nodiscard]] bool expects_gpu_memory() const { return expects_gpu_memory_; }
  [[noreturn]] void fail_to_poll() const;
  /// Returns the access flags for ibv_reg_mr and for a queue pair, without those that the device
  /// lacks.
  [[nodiscard]] unsigned remote_flags(Access access) const;
  void observe_paging(PagingObserver observer);

 private:
  std::unique_ptr<Region> register_memory(const ExternalMemory& memory, Access access) override;
  std::unique_ptr<Endpoint> make_endpoint(const EndpointOptions& options) override;
  std::unique_ptr<EndpointGroup> make_group(const GroupOptions& options) override;
  [[nodiscard]] EndpointOptions with_granted_inline(EndpointOptions options) const;
  void probe_queue_pair();

  Adapter adapter_;
  Options options_;
  OptionalCalls calls_;
  bool is_mlx5_ = false;
  std::atomic<bool> expects_gpu_memory_;
  Handle<ibv_context, ibv_close_device> context_;
  Handle<ibv_pd, ibv_dealloc_pd> domain_;
  mutable ThreadDomains thread_domains_;
  ibv_device_attr device_{};
  ibv_port_attr port_{};
  std::mutex paging_mutex_;
  PagingObserver paging_observer_;
};

}  // namespace hetbench::fabric::verbs
