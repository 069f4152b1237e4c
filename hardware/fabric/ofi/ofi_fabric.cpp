#include "hardware/fabric/ofi/ofi_fabric.hpp"

#include <rdma/fi_atomic.h>

#include <algorithm>

#include "hardware/fabric/ofi/ofi_endpoint.hpp"
#include "hardware/fabric/ofi/ordering.hpp"
#include "hardware/topology/affinity.hpp"

namespace hetbench::fabric::ofi {
namespace {

/// This limit is not the provider's, since our own queues hand it only as much as it has room for.
constexpr std::size_t kDeepestQueue = 65536;
constexpr std::size_t kLongestInline = 512;

bool target_takes_part(const Provider& provider, const fi_info& info) {
  return !provider.hardware || info.domain_attr->data_progress != FI_PROGRESS_AUTO;
}

}  // namespace

OfiRegion::OfiRegion(OfiFabric& fabric, const ExternalMemory& memory, Owned<fid_mr> registration,
                     RemoteRegion remote)
    : Region(memory.bytes, reinterpret_cast<std::uintptr_t>(this), remote),
      fabric_(fabric),
      registration_(std::move(registration)),
      descriptor_(fi_mr_desc(registration_.get())),
      on_gpu_(memory.on_gpu) {}

OfiRegion::~OfiRegion() {
  if (!revoked_.exchange(true)) fabric_.withdraw(*this);
}

void OfiRegion::revoke() {
  if (!registration_) return;
  revoked_ = true;
  fabric_.withdraw(*this);
  require(fi_close(&registration_->fid), "revoke a region", fabric_.info());
  std::ignore = registration_.release();
}

OfiFabric::OfiFabric(const Provider& provider, Owned<fi_info> offer, Options requested)
    : OfiDomain(std::move(offer), std::move(requested)),
      progress_(target_takes_part(provider, info()) ? Polling::kSpin : Polling::kOccasional) {
  identity_ = identity_of(provider);
  capabilities_ = {
      .atomicity = has_atomics() ? Atomicity::kAdapter : Atomicity::kNone,
      .last_byte_lands_last = (info().rx_attr->comp_order & FI_ORDER_DATA) != 0,
      .device_memory = (info().caps & FI_HMEM) != 0 && options().gpu,
      .max_message = std::min<std::size_t>(info().ep_attr->max_msg_size, INT32_MAX),
      .max_depth = kDeepestQueue,
      .max_inline = std::min(info().tx_attr->inject_size, kLongestInline),
      .passive_target = !target_takes_part(provider, info()),
      .send_waits_for_receive = false,
      .revoke_fences = provider.hardware,
      .reset_fences = !has_mode(FI_MR_ENDPOINT),
      .pipelines_atomics = Ordering(info()).keeps(Opcode::kCompareSwap, Opcode::kCompareSwap, 8)};
  if (has_mode(FI_MR_ENDPOINT)) {
    memory_endpoint_ = std::make_unique<NativeEndpoint>(native(), domain(), info());
    progress_.add(*this);
  }
}

OfiFabric::~OfiFabric() { progress_.remove(*this); }

bool OfiFabric::has_atomics() const {
  fi_atomic_attr limits{};
  return (info().caps & FI_ATOMIC) != 0 &&
         fi_query_atomic(domain(), FI_UINT64, FI_SUM, &limits, FI_FETCH_ATOMIC) == 0 &&
         fi_query_atomic(domain(), FI_UINT64, FI_CSWAP, &limits, FI_COMPARE_ATOMIC) == 0;
}

void OfiFabric::stand_in() {
  [[maybe_unused]] const ProviderProgress progress;
  fi_cq_tagged_entry entry{};
  fi_cq_err_entry error{};
  fid_cq* queue = memory_endpoint_->completions();
  if (fi_cq_read(queue, &entry, 1) == -FI_EAVAIL) fi_cq_readerr(queue, &error, 0);
}

std::unique_ptr<Region> OfiFabric::register_memory(const ExternalMemory& memory, Access access) {
  // libfabric has no access right for atomics, which need both remote read and remote write.
  const std::uint64_t rights = (access.read || access.atomic ? FI_REMOTE_READ : 0) |
                               (access.write || access.atomic ? FI_REMOTE_WRITE : 0);
  Owned<fid_mr> registration =
      register_bytes(memory.bytes, memory.on_gpu ? MemoryKind::kGpu : MemoryKind::kHost,
                     kLocalRights | rights, memory_endpoint());
  // ofi_rxm lets peers read whatever is registered, so a private region's key is not given out.
  const RemoteRegion remote{
      has_mode(FI_MR_VIRT_ADDR) ? reinterpret_cast<std::uintptr_t>(memory.bytes.data()) : 0,
      memory.bytes.size(), rights != 0 ? fi_mr_key(registration.get()) : FI_KEY_NOTAVAIL};
  return std::make_unique<OfiRegion>(*this, memory, std::move(registration), remote);
}

std::unique_ptr<Endpoint> OfiFabric::make_endpoint(const EndpointOptions& options) {
  EndpointOptions granted = options;
  granted.inline_limit = std::min(options.inline_limit, capabilities_.max_inline);
  return std::make_unique<OfiEndpoint>(*this, granted);
}

void OfiFabric::enrol(OfiEndpoint& endpoint) {
  progress_.add(endpoint);
  const std::scoped_lock lock(endpoints_mutex_);
  endpoints_.push_back(&endpoint);
}

void OfiFabric::dismiss(OfiEndpoint& endpoint) {
  progress_.remove(endpoint);
  const std::scoped_lock lock(endpoints_mutex_);
  std::erase(endpoints_, &endpoint);
}

void OfiFabric::withdraw(const OfiRegion& region) {
  const std::scoped_lock lock(endpoints_mutex_);
  for (OfiEndpoint* endpoint : endpoints_) endpoint->withdraw(region);
}

std::vector<std::unique_ptr<Fabric>> open(const Options& options) {
  const Offers offers = find_offers(options.gpu ? MemoryKind::kGpu : MemoryKind::kHost);
  if (offers.providers.empty()) {
    throw Unavailable("{}", options.gpu ? "no libfabric provider here reaches GPU memory"
                                        : explain_no_providers());
  }
  std::vector<std::unique_ptr<Fabric>> fabrics;
  for (const std::size_t i : choose_domains(offers.providers, options, current_node())) {
    fabrics.push_back(
        std::make_unique<OfiFabric>(offers.providers[i], copy_of(*offers.infos[i]), options));
  }
  return fabrics;
}

}  // namespace hetbench::fabric::ofi
