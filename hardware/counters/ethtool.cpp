#include "hardware/counters/ethtool.hpp"

#include <linux/ethtool.h>
#include <linux/sockios.h>
#include <net/if.h>
#include <sys/ioctl.h>
#include <sys/socket.h>

#include <cstddef>
#include <cstring>
#include <vector>

#include <hetbench/detail/posix.hpp>

namespace hetbench::counters {

std::map<std::string, std::uint64_t> interface_statistics(const std::string& interface) {
  const FileDescriptor handle(socket(AF_INET, SOCK_DGRAM | SOCK_CLOEXEC, 0));
  const auto ask = [&](void* command) {
    ifreq request{};
    interface.copy(request.ifr_name, IFNAMSIZ - 1);
    request.ifr_data = static_cast<char*>(command);
    return ioctl(handle.get(), SIOCETHTOOL, &request) == 0;
  };
  ethtool_drvinfo driver{.cmd = ETHTOOL_GDRVINFO};
  if (!ask(&driver) || driver.n_stats == 0) return {};

  // The kernel writes however many statistics there are by then, and a change of queues adds some.
  const std::size_t room = 2 * std::size_t{driver.n_stats} + 4096;
  // Each buffer starts with its command. In the buffer for names, the string set and the count
  // follow.
  std::vector<std::uint32_t> names = {ETHTOOL_GSTRINGS, ETH_SS_STATS, driver.n_stats};
  names.resize((sizeof(ethtool_gstrings) + room * ETH_GSTRING_LEN) / sizeof names[0]);
  std::vector<std::uint32_t> values = {ETHTOOL_GSTATS, driver.n_stats};
  values.resize((sizeof(ethtool_stats) + room * sizeof(std::uint64_t)) / sizeof values[0]);
  if (!ask(names.data()) || !ask(values.data()) || names[2] != values[1]) return {};

  std::map<std::string, std::uint64_t> statistics;
  for (std::size_t i = 0; i < values[1]; ++i) {
    const char* name = reinterpret_cast<const char*>(&names[3]) + i * ETH_GSTRING_LEN;
    std::uint64_t& value = statistics[std::string(name, strnlen(name, ETH_GSTRING_LEN))];
    std::memcpy(&value, &values[2 + 2 * i], sizeof value);
  }
  return statistics;
}

}  // namespace hetbench::counters
