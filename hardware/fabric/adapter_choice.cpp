#include "hardware/fabric/adapter_choice.hpp"

#include <algorithm>
#include <charconv>
#include <filesystem>
#include <tuple>

#include <hetbench/detail/posix.hpp>
#include <hetbench/error.hpp>

#include "core/names.hpp"

namespace hetbench::fabric {
namespace {

InputError malformed_wish(const std::string& text) {
  return InputError(
      "'{}' is not an adapter: write NAME[:PORT[:GID]], such as mlx5_0:1:3, and "
      "join several with +",
      text);
}

std::optional<int> wish_number(const std::vector<std::string>& parts, std::size_t position,
                               const std::string& text) {
  if (position >= parts.size() || parts[position] == "auto") return std::nullopt;
  const std::string& part = parts[position];
  std::uint8_t number = 0;  // Verbs carries both port and GID index in one byte.
  const auto [rest, error] = std::from_chars(part.data(), part.data() + part.size(), number);
  if (error != std::errc{} || *rest != '\0') throw malformed_wish(text);
  return number;
}

/// Ranks an adapter by its kind of network. A lower class is better.
auto network_class(const Adapter& adapter) {
  return std::tuple(adapter.port.software, adapter.gid.management,
                    adapter.gid.type != GidType::kInfiniBand, adapter.gid.is_link_local());
}

std::vector<Adapter> candidates_for(const AdapterWish& wish, std::span<const Port> ports) {
  const bool any_device = wish.device == "auto" || wish.device == "all";
  std::vector<Adapter> candidates;
  std::vector<std::string> devices;
  std::vector<std::string> refusals;
  for (const Port& port : ports) {
    if (devices.empty() || devices.back() != port.device) devices.push_back(port.device);
    if (!any_device && port.device != wish.device) continue;
    const auto refuse = [&](const std::string& why) {
      refusals.push_back(fmt::format("{} port {}: {}", port.device, port.number, why));
    };
    const auto gid = std::ranges::find(port.gids, wish.gid.value_or(-1), &Gid::index);
    if (wish.port && port.number != *wish.port) {
      refuse(fmt::format("it is not port {}", *wish.port));
    } else if (!port.unusable.empty()) {
      refuse(port.unusable);
    } else if (wish.gid && gid == port.gids.end()) {
      refuse(fmt::format("it has no GID {}; `hetbench probe` lists them", *wish.gid));
    } else {
      candidates.push_back({port, wish.gid ? *gid : best_gid(port)});
    }
  }
  if (!candidates.empty()) return candidates;
  if (refusals.empty()) throw Unavailable("{}", unknown_name("adapter", wish.device, devices));
  throw Unavailable("no RDMA port can be used. {}", join(refusals, ". "));
}

}  // namespace

std::vector<AdapterWish> AdapterWish::parse_all(const std::string& text) {
  std::vector<AdapterWish> wishes;
  for (const std::string& piece : split(text, '+')) {
    const std::vector<std::string> parts = split(piece, ':');
    if (parts.size() > 3 || parts[0].empty()) throw malformed_wish(text);
    wishes.push_back({parts[0], wish_number(parts, 1, text), wish_number(parts, 2, text)});
  }
  return wishes;
}

std::string Adapter::name() const {
  return fmt::format("{}:{}:{}", port.device, port.number, gid.index);
}

const Gid& best_gid(const Port& port) {
  return *std::ranges::min_element(port.gids, {}, [](const Gid& gid) {
    return std::tuple(gid.is_link_local(), gid.management, gid.type != GidType::kRoceV2,
                      !gid.is_ipv4());
  });
}

std::vector<Adapter> choose_adapters(const std::string& text, std::span<const Port> ports,
                                     std::optional<int> node) {
  if (ports.empty()) throw Unavailable("no RDMA adapter was found: {}", explain_no_ports());
  std::vector<Adapter> chosen;
  for (const AdapterWish& wish : AdapterWish::parse_all(text)) {
    std::vector<Adapter> candidates = candidates_for(wish, ports);
    const bool all = wish.device == "all";
    std::ranges::stable_sort(candidates, {}, [&](const Adapter& adapter) {
      const bool taken = std::ranges::any_of(
          chosen, [&](const Adapter& other) { return other.name() == adapter.name(); });
      // `all` keeps the order of names, so that rails pair up across hosts.
      const bool far = !all && node && adapter.port.numa != node;
      return std::tuple(network_class(adapter), taken, far, all ? 0 : -adapter.port.rate);
    });
    for (const Adapter& adapter : candidates) {
      if (network_class(adapter) == network_class(candidates.front())) chosen.push_back(adapter);
      if (!all) break;
    }
  }
  return chosen;
}

std::string explain_no_ports(const std::string& root) {
  std::error_code absent;
  for (const auto& device :
       std::filesystem::directory_iterator(root + "/sys/bus/pci/devices", absent)) {
    const std::string kind = read_setting(device.path() / "class");
    const bool mellanox = read_setting(device.path() / "vendor") == "0x15b3";
    if (kind.starts_with("0x0207") || kind.starts_with("0x0c06") ||
        (mellanox && kind.starts_with("0x02"))) {
      return fmt::format(
          "PCI device {} looks like one, but has no RDMA driver; install rdma-core and load the "
          "driver, as with `modprobe mlx5_ib`",
          device.path().filename().string());
    }
  }
  return "use fabric=shm or fabric=ofi, or try verbs on Soft-RoCE after `rdma link add rxe0 type "
         "rxe netdev "
         "INTERFACE`";
}

}  // namespace hetbench::fabric
