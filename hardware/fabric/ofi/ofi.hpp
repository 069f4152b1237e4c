#pragma once

#include <memory>
#include <optional>
#include <span>
#include <string>
#include <vector>

#include <hetbench/fabric.hpp>

/// The libfabric back end, for code that must build without libfabric's headers.
namespace hetbench::fabric::ofi {

/// One domain of one provider, which has all that this back end needs.
struct Provider {
  std::string name;    ///< As `provider` takes it: tcp.
  std::string stack;   ///< With the layers over it: tcp;ofi_rxm.
  std::string domain;  ///< As `adapter` takes it: an interface or a device.
  std::string network;
  bool hardware = false;
  bool atomics = false;
  bool one_host = false;    ///< It is the loopback interface.
  bool management = false;  ///< It carries the default route.
  std::optional<int> numa;
};

/// In libfabric's order. The first call loads the library, which can take hundreds of milliseconds.
std::vector<Provider> list_providers();
/// Why that list is empty, and what to do. It loads the library too.
std::string explain_no_providers();

/// Active adapters under `root`/sys that only libfabric can serve: Slingshot, EFA and iWARP. It
/// loads nothing, so ask it first whether list_providers() is worth its time.
std::vector<std::string> devices_for_libfabric(const std::string& root = "");

/// The positions of the domains that `options` ask for, for a thread on NUMA node `node`. Throws
/// Unavailable.
std::vector<std::size_t> choose_domains(std::span<const Provider> providers, const Options& options,
                                        std::optional<int> node);

std::vector<std::unique_ptr<Fabric>> open(const Options& options);

}  // namespace hetbench::fabric::ofi
