#include "hardware/fabric/ofi/ofi_domain.hpp"

#include <algorithm>
#include <random>

#include <hetbench/units.hpp>

#include "core/pattern.hpp"

namespace hetbench::fabric::ofi {

OfiDomain::OfiDomain(Owned<fi_info> info, Options options)
    : options_(std::move(options)),
      info_(std::move(info)),
      next_key_(mix(std::random_device()(), Clock::get().now())) {
  fabric_ = make_owned<fid_fabric>("open the fabric", *info_, [&](fid_fabric** made) {
    return Library::get().open_fabric(info_->fabric_attr, made, nullptr);
  });
  domain_ = make_owned<fid_domain>("open the domain", *info_, [&](fid_domain** made) {
    return fi_domain(native(), info_.get(), made, nullptr);
  });
}

/// Returns a new key. Keys are scattered, so that a stale or damaged one names no other region.
std::uint64_t OfiDomain::fresh_key() {
  const std::size_t bytes = std::clamp<std::size_t>(info_->domain_attr->mr_key_size, 1, 8);
  return mix(next_key_++) >> (65 - 8 * bytes);
}

Owned<fid_mr> OfiDomain::register_bytes(std::span<std::byte> bytes, MemoryKind kind,
                                        std::uint64_t rights, const NativeEndpoint* user) {
  const iovec piece{bytes.data(), bytes.size()};
  fi_mr_attr attributes{.mr_iov = &piece, .iov_count = 1, .access = rights};
  if (kind == MemoryKind::kGpu) {
    attributes.iface = options_.gpu->is_amd ? FI_HMEM_ROCR : FI_HMEM_CUDA;
    attributes.device.cuda = options_.gpu->index;
  }
  fid_mr* made = nullptr;
  int result = -FI_ENOKEY;
  for (int tries = 0; tries < 16 && result == -FI_ENOKEY; ++tries) {
    if (!has_mode(FI_MR_PROV_KEY)) attributes.requested_key = fresh_key();
    result = fi_mr_regattr(domain(), &attributes, 0, &made);
  }
  if (result != 0) {
    require(result, "register " + format_measured(static_cast<double>(bytes.size()), Unit::kBytes),
            *info_);
  }
  Owned<fid_mr> registration(made);
  if (has_mode(FI_MR_ENDPOINT)) {
    require(fi_mr_bind(made, &user->get()->fid, 0), "bind a region", *info_);
    require(fi_mr_enable(made), "enable a region", *info_);
  }
  return registration;
}

Identity identity_of(const Provider& provider) {
  return {.backend = "ofi",
          .fidelity = provider.hardware ? Fidelity::kHardware : Fidelity::kSoftware,
          .adapter = provider.domain,
          .numa = provider.numa,
          .provider = provider.stack};
}

}  // namespace hetbench::fabric::ofi
