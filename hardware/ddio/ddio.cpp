#include "hardware/ddio/ddio.hpp"

#include <fcntl.h>

#include <algorithm>
#include <cstdlib>
#include <fstream>

#include <hetbench/detail/posix.hpp>

#include "core/words.hpp"
#include "hardware/ddio/registers.hpp"
#include "hardware/pcie/device.hpp"

namespace hetbench::ddio {
namespace {

constexpr unsigned long kIntel = 0x8086;
constexpr unsigned long kAmd = 0x1022;

struct PortIds {
  [[nodiscard]] bool has(unsigned long id) const { return first <= id && id <= last; }

  unsigned long first;
  unsigned long last;
};

/// These are the root ports of Xeons from Sandy Bridge to Cascade Lake. On any other port, the same
/// offsets hold something else.
constexpr std::array<PortIds, 5> kPortsWithControl = {
    {{0x3c02, 0x3c0b}, {0x0e02, 0x0e0b}, {0x2f02, 0x2f0b}, {0x6f02, 0x6f0b}, {0x2030, 0x2033}}};
constexpr PortIds kIceLakePorts = {0x347a, 0x347d};

unsigned long hex_setting(const std::string& path) {
  return std::strtoul(read_setting(path).c_str(), nullptr, 16);
}

bool under_hypervisor(const std::string& root) {
  // The first processor will do, and the rest are slow to list.
  std::ifstream processors(root + "/proc/cpuinfo");
  for (std::string line; std::getline(processors, line);) {
    if (line.starts_with("flags")) return mentions(line, " hypervisor");
  }
  return false;
}

/// Returns why the port has no DDIO registers, or nothing if it has them.
std::string why_no_control(const std::string& port, const std::string& root) {
  const unsigned long vendor = hex_setting(port + "/vendor");
  const unsigned long id = hex_setting(port + "/device");
  if (under_hypervisor(root)) return "a guest cannot see its host's root port";
  if (hex_setting(port + "/class") >> 8U != 0x0604) return "no root port is above the adapter";
  if (vendor == kIntel && kIceLakePorts.has(id)) {
    return "on Ice Lake only the firmware's setup shows and switches it";
  }
  if (vendor == kIntel &&
      std::ranges::any_of(kPortsWithControl, [&](PortIds ids) { return ids.has(id); })) {
    return {};
  }
  return fmt::format("no control is known for root ports of type {:04x}:{:04x}", vendor, id);
}

}  // namespace

State Bits::state() const {
  if (no_snoop) return State::kUnknown;
  if (allocating) return State::kOn;
  return hints_off ? State::kOff : State::kUnknown;
}

std::string Bits::describe() const {
  return fmt::format("Use_Allocating_Flow_Wr={:d} NoSnoopOpWrEn={:d} TPHDIS={:d} (bit 8: {:d})",
                     allocating, no_snoop, hints_off, bit_8);
}

Reading read_for_adapter(const std::string& adapter, const std::string& root) {
  const std::vector<std::filesystem::path> route = pcie::route_to(adapter, root);
  if (route.empty()) return {State::kNotApplicable, "the adapter is no PCI device"};
  if (route.size() == 1) return {State::kUnknown, "no root port is above the adapter"};
  const std::string port = route.front();
  if (hex_setting(port + "/vendor") == kAmd) {
    return {State::kNotApplicable, "the root port is AMD's, and DDIO is Intel's", port};
  }
  if (const std::string reason = why_no_control(port, root); !reason.empty()) {
    return {State::kUnknown, reason, port};
  }
  const FileDescriptor config(open((port + "/config").c_str(), O_RDONLY | O_CLOEXEC));
  const std::optional<Bits> bits = read_bits(config.get());
  if (!bits) return {State::kUnknown, "the root port's registers can be read only by root", port};
  Reading reading{bits->state(), "", port, bits};
  if (reading.state == State::kUnknown) {
    reading.reason = bits->no_snoop ? "NoSnoopOpWrEn lets the adapter choose where a write goes"
                                    : "writes do not allocate, but hints may still cache them";
  }
  return reading;
}

}  // namespace hetbench::ddio
