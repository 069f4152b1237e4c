#include "microbench/pcie/limit.hpp"

#include "hardware/pcie/model.hpp"
#include "microbench/pcie/parameters.hpp"

namespace hetbench::microbench {

void add_link_limit(Outcome& outcome, const pcie::Link& link, const Params& params) {
  outcome.details["iommu"] = link.iommu;
  if (link.numa) outcome.details["adapter_numa"] = std::to_string(*link.numa);
  if (!link.narrowest) {
    outcome.notes.insert("There is no link_limit: the kernel gives no speed for the PCIe link.");
    return;
  }
  outcome.details["pcie"] = link.narrowest->describe();
  std::optional<unsigned> max_payload = link.max_payload;
  if (const auto given = params[kMaxPayloadSize]; given && !max_payload) {
    max_payload = static_cast<unsigned>(*given);
  }
  if (!max_payload) {
    outcome.notes.insert(
        "There is no link_limit: only root may read the payload size. Set max_payload to the "
        "MaxPayload under DevCtl in `sudo lspci -vv`.");
    return;
  }
  outcome.details["max_payload"] = std::to_string(*max_payload);
  if (link.max_read_request) {
    outcome.details["max_read_request"] = std::to_string(*link.max_read_request);
  }
  // Any read request size from the payload size up gives the same limit.
  const auto model =
      pcie::Model::of(*link.narrowest, *max_payload, link.max_read_request.value_or(*max_payload));
  if (!model) {
    outcome.notes.insert("There is no link_limit: its model ends at 32 GT/s.");
    return;
  }
  const std::size_t size = params[kTransferSize];
  outcome.metrics["link_limit"] =
      params[kTransferVerb] == "write" ? model->write_bandwidth(size) : model->read_bandwidth(size);
  outcome.notes.insert("link_limit is computed from the target's PCIe link, not measured.");
}

}  // namespace hetbench::microbench
