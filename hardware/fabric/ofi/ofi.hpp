#pragma once

#include <memory>
#include <optional>
#include <span>
#include <string>
#include <vector>

#include <hetbench/fabric.hpp>

/// The libfabric back end, for code that must build without libfabric's headers.
namespace hetbench::fabric::ofi {

/// Where memory that is to be registered lies.
enum class MemoryKind { kHost, kGpu };

/// One domain of one provider, which has all that this back end needs.
struct Provider {
  std::string name;    ///< This is a value for `provider`, such as "tcp".
  std::string stack;   ///< This includes the layers over it, as in "tcp;ofi_rxm".
  std::string domain;  ///< This is a value for `adapter`: an interface or a device.
  std::string network;
  bool hardware = false;
  bool atomics = false;
  bool one_host = false;    ///< This is true for the loopback interface.
  bool management = false;  ///< This is true if it carries the default route.
  std::optional<int> numa;
};

/// Returns the usable domains in libfabric's order. The first call loads the library, which can
/// take hundreds of milliseconds.
std::vector<Provider> list_providers();
/// Returns why list_providers() is empty, and what to do. It loads the library too.
std::string explain_no_providers();

/// Returns the active adapters under `root`/sys that only libfabric can serve: Slingshot, EFA and
/// iWARP. It loads nothing, so call it first to learn whether list_providers() is worth its time.
std::vector<std::string> devices_for_libfabric(const std::string& root = "");

/// Returns the positions of the domains that `options` ask for, for a thread on NUMA node `node`.
/// Throws Unavailable.
std::vector<std::size_t> choose_domains(std::span<const Provider> providers, const Options& options,
                                        std::optional<int> node);

std::vector<std::unique_ptr<Fabric>> open(const Options& options);

}  // namespace hetbench::fabric::ofi
