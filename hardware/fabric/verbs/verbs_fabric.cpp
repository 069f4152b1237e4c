#include "hardware/fabric/verbs/verbs_fabric.hpp"

#include <dlfcn.h>
#include <infiniband/mlx5dv.h>
#include <unistd.h>

#include <algorithm>
#include <cerrno>

#include <hetbench/units.hpp>

#include "hardware/fabric/endpoint_group.hpp"
#include "hardware/fabric/verbs/mlx5_library.hpp"
#include "hardware/fabric/verbs/verbs_endpoint.hpp"
#include "hardware/topology/settings.hpp"

namespace hetbench::fabric::verbs {
namespace {

class VerbsGroup final : public EndpointGroup {
 public:
  VerbsGroup(const VerbsFabric& fabric, const GroupOptions& options)
      : EndpointGroup(options), queues_(std::make_shared<Queues>(fabric, options)) {
    for (std::uint32_t index = 0; index < options.endpoints; ++index) {
      adopt(std::make_unique<VerbsEndpoint>(fabric, member_options(options), queues_, index));
    }
  }

  [[nodiscard]] bool has_thread_domain() const override { return queues_->has_thread_domain(); }
  std::size_t poll(std::span<Completion> out) override { return queues_->poll(out); }

 private:
  void submit_receives(std::span<const Receive> batch) override {
    queues_->post_receives(nullptr, batch);
  }
  std::size_t reap_receives(std::span<Completion> out) override {
    return queues_->poll_receives(out);
  }

  std::shared_ptr<Queues> queues_;
};

template <class Function>
void look_up(Function*& function, const char* name) {
  function = reinterpret_cast<Function*>(dlsym(RTLD_DEFAULT, name));
}

std::size_t bytes_of(ibv_mtu mtu) { return std::size_t{128} << mtu; }

/// Returns null if libibverbs does not know the device. The result is valid for as long as the list
/// is.
ibv_device* find_device(const Handle<ibv_device*, ibv_free_device_list>& list,
                        const std::string& name) {
  for (ibv_device** device = list.get(); device != nullptr && *device != nullptr; ++device) {
    if (name == ibv_get_device_name(*device)) return *device;
  }
  return nullptr;
}

Handle<ibv_context, ibv_close_device> open_device(const std::string& name) {
  const Handle<ibv_device*, ibv_free_device_list> list(ibv_get_device_list(nullptr));
  ibv_device* device = find_device(list, name);
  if (device == nullptr) errno = ENODEV;
  return Handle<ibv_context, ibv_close_device>(device != nullptr ? ibv_open_device(device)
                                                                 : nullptr);
}

Atomicity atomicity_of(ibv_atomic_cap level) {
  if (level == IBV_ATOMIC_GLOB) return Atomicity::kGlobal;
  return level == IBV_ATOMIC_HCA ? Atomicity::kAdapter : Atomicity::kNone;
}

std::string explain_registration_failure(const ExternalMemory& memory, const OptionalCalls& calls) {
  if (memory.on_gpu && errno != ENOMEM && memory.fd >= 0 && calls.register_dmabuf == nullptr) {
    return last_error() + "; dma-buf needs rdma-core 34, so upgrade that or load nvidia-peermem";
  }
  if (memory.on_gpu && errno != ENOMEM) {
    return last_error() + (memory.fd >= 0
                               ? "; dma-buf needs Linux 5.12 and a driver that has it"
                               : "; that takes nvidia-peermem, or amdgpu with PeerDirect");
  }
  if (errno == EOPNOTSUPP && memory.fd >= 0) {
    return last_error() +
           "; a file on a DAX file system cannot be pinned, so use device DAX or DRAM";
  }
  if (errno == EFAULT && memory.fd >= 0) {
    return last_error() + "; the kernel pins no file on disk, so use tmpfs or device DAX";
  }
  return explain_allocation_failure();
}

/// Gives the adapter the writable translation of every page before it returns. Otherwise the first
/// access to each page would fault, inside whatever is being timed. Returns why it could not.
std::string prefetch_for_writing(const ibv_mr& registration, std::span<std::byte> bytes) {
  // The length in an SGE has only 32 bits.
  constexpr std::size_t kPiece = kGiB;
  for (std::size_t done = 0; done < bytes.size(); done += kPiece) {
    ibv_sge piece{reinterpret_cast<std::uintptr_t>(bytes.data()) + done,
                  static_cast<std::uint32_t>(std::min(kPiece, bytes.size() - done)),
                  registration.lkey};
    const int error = ibv_advise_mr(registration.pd, IBV_ADVISE_MR_ADVICE_PREFETCH_WRITE,
                                    IBV_ADVISE_MR_FLAG_FLUSH, &piece, 1);
    if (error == 0) continue;
    errno = error;
    return last_error();
  }
  return {};
}

}  // namespace

std::string explain_allocation_failure() {
  const bool may_be_limit = errno == ENOMEM || errno == EPERM;
  std::string cause = last_error();
  if (const auto limit = locked_memory_limit(); limit && may_be_limit) {
    cause += fmt::format(
        "; the locked-memory limit here is {}, so raise it with `ulimit -l unlimited` or as "
        "memlock in /etc/security/limits.conf",
        format_exact(*limit, Unit::kBytes));
  }
  return cause;
}

OptionalCalls OptionalCalls::find() {
  OptionalCalls calls{
      .is_mlx5 = mlx5_function<decltype(mlx5dv_is_supported)>("mlx5dv_is_supported"),
      .create_mlx5_queue_pair = mlx5_function<decltype(mlx5dv_create_qp)>("mlx5dv_create_qp")};
  look_up(calls.register_dmabuf, "ibv_reg_dmabuf_mr");
  look_up(calls.query_data_in_order, "ibv_query_qp_data_in_order");
  return calls;
}

VerbsRegion::VerbsRegion(const ExternalMemory& memory, ibv_mr* registration)
    : Region(memory.bytes, registration->lkey | (memory.on_gpu ? kOnGpu : 0),
             {reinterpret_cast<std::uintptr_t>(memory.bytes.data()), memory.bytes.size(),
              registration->rkey}),
      registration_(registration) {}

void VerbsRegion::revoke() {
  if (!registration_) return;
  ibv_mr* registration = registration_.release();
  if (const int error = ibv_dereg_mr(registration); error != 0) {
    registration_.reset(registration);
    errno = error;
    throw Error("cannot revoke a region: {}", last_error());
  }
}

VerbsFabric::VerbsFabric(const Adapter& adapter, const Options& options, const OptionalCalls& calls)
    : adapter_(adapter),
      options_(options),
      calls_(calls),
      expects_gpu_memory_(options.gpu.has_value()),
      context_(open_device(adapter.port.device)) {
  if (!context_) throw Unavailable("cannot open {}: {}", adapter.port.device, last_error());
  domain_.reset(ibv_alloc_pd(context()));
  if (!domain_ || ibv_query_device(context(), &device_) != 0 ||
      ibv_query_port(context(), static_cast<std::uint8_t>(adapter.port.number), &port_) != 0) {
    throw Error("cannot set up {}: {}", adapter.name(), last_error());
  }
  identity_ = {.backend = "verbs",
               .fidelity = adapter.port.software ? Fidelity::kSoftware : Fidelity::kHardware,
               .adapter = adapter.name(),
               .numa = adapter.port.numa};
  capabilities_ = {
      .atomicity = atomicity_of(device_.atomic_cap),
      .device_memory = !adapter.port.software,
      .max_message = port_.max_msg_sz,
      .max_depth = static_cast<std::size_t>(std::min(device_.max_qp_wr, device_.max_cqe)),
      .datagrams = true,
      .shared_completions = true,
      .max_shared_receives = static_cast<std::size_t>(
          device_.max_srq > 0 ? std::min(device_.max_srq_wr, device_.max_cqe) : 0),
      .connection_settings = true,
      .max_mtu = bytes_of(port_.active_mtu),
      .max_outstanding_reads = static_cast<std::size_t>(std::min(device_.max_qp_init_rd_atom, 255)),
      // Soft-RoCE takes a retry count of 7 as no limit, and then never finds a peer dead.
      .max_retry_count = adapter.port.software ? 6U : 7U};
  is_mlx5_ = calls.is_mlx5 != nullptr && calls.create_mlx5_queue_pair != nullptr &&
             calls.is_mlx5(context_->device);
  probe_queue_pair();
}

/// Neither the inline limit nor the order of placement can be asked of the device, only of a
/// queue pair.
void VerbsFabric::probe_queue_pair() {
  VerbsEndpoint probe(*this, {.send_depth = 1, .receive_depth = 1, .inline_limit = 512});
  capabilities_.max_inline = probe.inline_limit();
  if (calls_.query_data_in_order == nullptr) return;
  try {
    // mlx5 promises no order for a queue pair that is not ready to send.
    probe.connect(probe.address(), "itself");
  } catch (const Error&) {
    // A port that cannot reach itself may still reach others, or else their connect() will say why.
    return;
  }
  capabilities_.last_byte_lands_last =
      calls_.query_data_in_order(probe.queue_pair(), IBV_WR_RDMA_WRITE, 0) == 1;
}

void VerbsFabric::fail_to_poll() const {
  throw Error("a completion queue of {} has failed; see the kernel log", identity_.adapter);
}

unsigned VerbsFabric::remote_flags(Access access) const {
  const bool atomic = access.atomic && capabilities_.atomicity != Atomicity::kNone;
  return (access.read ? IBV_ACCESS_REMOTE_READ : 0) | (access.write ? IBV_ACCESS_REMOTE_WRITE : 0) |
         (atomic ? IBV_ACCESS_REMOTE_ATOMIC : 0);
}

std::unique_ptr<Region> VerbsFabric::register_memory(const ExternalMemory& memory, Access access) {
  const unsigned flags = IBV_ACCESS_LOCAL_WRITE | remote_flags(access) |
                         (access.relaxed_ordering ? IBV_ACCESS_RELAXED_ORDERING : 0);
  const std::span<std::byte> bytes = memory.bytes;
  if (memory.on_gpu) expects_gpu_memory_ = true;
  // Without the call for a dma-buf, the address alone still serves where there is peer memory.
  const bool by_dmabuf = memory.on_gpu && memory.fd >= 0 && calls_.register_dmabuf != nullptr;
  ibv_mr* registration =
      by_dmabuf ? calls_.register_dmabuf(protection_domain(), memory.offset, bytes.size(),
                                         reinterpret_cast<std::uintptr_t>(bytes.data()), memory.fd,
                                         static_cast<int>(flags))
                : ibv_reg_mr(protection_domain(), bytes.data(), bytes.size(), flags);
  // The kernel pins no file of a DAX file system, but some adapters can page it in on demand.
  const bool unpinnable = registration == nullptr && !memory.on_gpu && memory.fd >= 0 &&
                          (errno == EOPNOTSUPP || errno == EFAULT);
  const std::string cause =
      registration == nullptr ? explain_registration_failure(memory, calls_) : "";
  if (unpinnable) {
    registration =
        ibv_reg_mr(protection_domain(), bytes.data(), bytes.size(), flags | IBV_ACCESS_ON_DEMAND);
  }
  if (registration == nullptr && unpinnable) {
    throw Unavailable("{} cannot register this file, and has no on-demand paging: {}",
                      adapter_.name(), cause);
  }
  if (registration == nullptr) {
    throw Error("cannot register {} with {}: {}",
                format_measured(static_cast<double>(bytes.size()), Unit::kBytes), adapter_.name(),
                cause);
  }
  auto region = std::make_unique<VerbsRegion>(memory, registration);
  if (unpinnable) {
    // The region works without the prefetch, only more slowly at first.
    const std::string failure = prefetch_for_writing(*registration, bytes);
    const std::scoped_lock lock(paging_mutex_);
    if (paging_observer_) paging_observer_(failure);
  }
  return region;
}

void VerbsFabric::observe_paging(PagingObserver observer) {
  const std::scoped_lock lock(paging_mutex_);
  paging_observer_ = std::move(observer);
}

void observe_on_demand_paging(Fabric& fabric, PagingObserver observer) {
  if (auto* own = dynamic_cast<VerbsFabric*>(&fabric)) own->observe_paging(std::move(observer));
}

EndpointOptions VerbsFabric::with_granted_inline(EndpointOptions options) const {
  options.inline_limit = std::min(options.inline_limit, capabilities_.max_inline);
  return options;
}

std::unique_ptr<Endpoint> VerbsFabric::make_endpoint(const EndpointOptions& options) {
  return std::make_unique<VerbsEndpoint>(*this, with_granted_inline(options));
}

std::unique_ptr<EndpointGroup> VerbsFabric::make_group(const GroupOptions& options) {
  const std::size_t most = std::min(static_cast<std::size_t>(device_.max_qp), kMostSharers);
  if (options.endpoints > most) {
    throw Unavailable("this needs {} queue pairs and {} has {}", options.endpoints,
                      identity_.adapter, most);
  }
  EndpointOptions each = with_granted_inline(options.each);
  if (!each.thread_domain) each.thread_domain.emplace();
  return std::make_unique<VerbsGroup>(
      *this, GroupOptions{options.endpoints, each, options.shared_receives});
}

std::unique_ptr<Fabric> open(const Adapter& adapter, const Options& options) {
  return std::make_unique<VerbsFabric>(adapter, options);
}

std::string why_closed(const std::string& device) {
  const Handle<ibv_device*, ibv_free_device_list> list(ibv_get_device_list(nullptr));
  const ibv_device* found = find_device(list, device);
  if (found == nullptr) {
    return "libibverbs does not list it; install ibverbs-providers, load ib_uverbs, and pass "
           "/dev/infiniband to a container";
  }
  const std::string node = fmt::format("/dev/infiniband/{}", found->dev_name);
  if (access(node.c_str(), R_OK | W_OK) == 0) return {};
  return fmt::format("{} cannot be opened ({}); ask for access to it", node, last_error());
}

int active_mtu(const Port& port) {
  const auto context = open_device(port.device);
  ibv_port_attr attributes{};
  if (!context ||
      ibv_query_port(context.get(), static_cast<std::uint8_t>(port.number), &attributes) != 0) {
    return 0;
  }
  return static_cast<int>(bytes_of(attributes.active_mtu));
}

}  // namespace hetbench::fabric::verbs
