#include "hardware/fabric/ofi/native_endpoint.hpp"

#include <rdma/fi_cm.h>

namespace hetbench::fabric::ofi {

NativeEndpoint::NativeEndpoint(fid_fabric* fabric, fid_domain* domain, fi_info& info)
    : info_(info) {
  fi_cq_attr queue{.size = info.tx_attr->size + info.rx_attr->size,
                   .format = FI_CQ_FORMAT_TAGGED,
                   .wait_obj = FI_WAIT_NONE};
  completions_ = make_owned<fid_cq>("open a completion queue", info, [&](fid_cq** made) {
    return fi_cq_open(domain, &queue, made, nullptr);
  });
  fi_av_attr table{.type = FI_AV_TABLE, .count = 2};
  addresses_ = make_owned<fid_av>("open an address vector", info, [&](fid_av** made) {
    return fi_av_open(domain, &table, made, nullptr);
  });
  endpoint_ = make_owned<fid_ep>("open an endpoint", info, [&](fid_ep** made) {
    return fi_endpoint(domain, &info, made, nullptr);
  });
  require(fi_ep_bind(get(), &addresses_->fid, 0), "bind an address vector", info);
  require(fi_ep_bind(get(), &completions_->fid, FI_TRANSMIT | FI_RECV), "bind a queue", info);
  // Without an event queue to report it in, EFA aborts the process when it refuses a peer's access.
  if (std::string_view(info.fabric_attr->prov_name) == "efa") {
    fi_eq_attr events{.size = 1024, .wait_obj = FI_WAIT_NONE};
    events_ = make_owned<fid_eq>("open an event queue", info, [&](fid_eq** made) {
      return fi_eq_open(fabric, &events, made, nullptr);
    });
    require(fi_ep_bind(get(), &events_->fid, 0), "bind an event queue", info);
  }
  require(fi_enable(get()), "enable an endpoint", info);
  std::size_t length = name_.size();
  require(fi_getname(&endpoint_->fid, name_.data(), &length), "name an endpoint", info);
}

fi_addr_t NativeEndpoint::insert(const NativeName& name, std::string_view peer) const {
  fi_addr_t address = FI_ADDR_NOTAVAIL;
  const int inserted = fi_av_insert(addresses_.get(), name.data(), 1, &address, 0, nullptr);
  require(inserted == 0 ? -FI_EADDRNOTAVAIL : inserted, fmt::format("find a path to {}", peer),
          info_);
  return address;
}

}  // namespace hetbench::fabric::ofi
