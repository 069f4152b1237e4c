#include "harness/import/csv_places.hpp"

#include "harness/import/declarations.hpp"
#include "harness/import/reading.hpp"

namespace hetbench::harness::import {

std::map<std::string, std::string> places_of_columns(
    const std::map<std::string, std::size_t>& columns) {
  // The surest names come first. A server is the host unless another column is, such as its client.
  static const std::vector<std::pair<std::string, std::vector<std::string>>> names = {
      {"host",
       {"hostname", "host_name", "nodename", "node_name", "machine", "client", "node", "server"}},
      {"peer", {"peer_host", "remote_host", "server"}},
      {"adapter", {"hca", "nic", "ib_device", "ib_dev", "rdma_device", "device"}},
      {"gpu", {"gpu_id", "gpu_index", "device"}}};
  std::map<std::string, std::string> spelled, places;
  for (const auto& column : columns) spelled.emplace(identifier_from(column.first), column.first);
  // By itself, a client is more often a library than a host.
  if (!spelled.contains("server")) spelled.erase("client");
  for (const auto& [place, others] : names) {
    if (columns.contains(place)) continue;
    for (const std::string& name : others) {
      const auto column = spelled.find(name);
      if (column == spelled.end() ||
          (place == "peer" && name == "server" && !places.contains("client")))
        continue;
      if (places.emplace(column->second, place).second) break;
    }
  }
  return places;
}

std::string place_of_cell(const std::string& column, const std::string& place,
                          std::string_view cell) {
  if (column == "node" && is_digits(cell)) return "";
  if (column != "device") return place;
  const std::string name = lower_case(cell);
  const auto starts = [&](const char* start) { return name.starts_with(start); };
  if (std::ranges::any_of(std::array{"mlx", "ib", "roce", "rdma", "hfi", "irdma", "erdma",
                                     "bnxt_re", "efa", "ionic", "cxi", "rxe", "siw"},
                          starts) &&
      name.find_first_of("0123456789") != name.npos)
    return place == "adapter" ? place : "";
  const bool is_gpu = std::ranges::any_of(std::array{"gpu", "cuda:"}, [&](const char* start) {
    return starts(start) && is_digits(text_after(name, start));
  });
  return is_gpu ? "gpu" : "";
}

bool is_place(std::string_view key) { return is_one_of(key, {"host", "peer", "adapter", "gpu"}); }

bool names_total(std::string_view cell) {
  return is_one_of(identifier_from(cell), {"total", "totals", "subtotal", "grand_total", "sum",
                                           "average", "avg", "mean", "median", "overall"});
}

}  // namespace hetbench::harness::import
