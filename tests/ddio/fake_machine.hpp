#pragma once

#include <filesystem>
#include <string>

#include <hetbench/detail/posix.hpp>

#include "tests/support/scratch.hpp"

namespace hetbench::test {

/// The sysfs of a Skylake server with DDIO on. mlx5_0 is on a link of 8 GT/s x16, with MPS 256 and
/// MRRS 512.
class FakeMachine : public Scratch {
 public:
  static constexpr const char* kPort = "sys/devices/pci0000:3a/0000:3a:00.0";
  static constexpr const char* kAdapter = "sys/devices/pci0000:3a/0000:3a:00.0/0000:3b:00.0";

  FakeMachine() {
    set_port("vendor", "0x8086\n");
    set_port("device", "0x2030\n");
    set_port("class", "0x060400\n");
    set_registers(0x91, 0x40);
    add_adapter("mlx5_0", kAdapter);
  }

  void set_port(const std::string& file, const std::string& text) const {
    write(std::string(kPort) + "/" + file, text);
  }
  void set_adapter(const std::string& file, const std::string& text) const {
    write(std::string(kAdapter) + "/" + file, text);
  }
  /// The bytes at 0x180 and 0x185, among others that no switch may change.
  void set_registers(int flow, int hints) const {
    std::string config(4096, '\x5a');
    config[0x180] = static_cast<char>(flow);
    config[0x185] = static_cast<char>(hints);
    set_port("config", config);
  }
  [[nodiscard]] std::string config_path() const { return path() + "/" + kPort + "/config"; }
  [[nodiscard]] std::string config() const { return read_file(config_path()).value(); }

  void set_lanes(const std::string& function, const std::string& which, const std::string& speed,
                 const std::string& width) const {
    write(function + "/" + which + "_link_speed", speed + "\n");
    write(function + "/" + which + "_link_width", width + "\n");
  }

  void add_adapter(const std::string& name, const std::string& function) const {
    set_lanes(function, "current", "8.0 GT/s PCIe", "16");
    set_lanes(function, "max", "8.0 GT/s PCIe", "16");
    write(function + "/numa_node", "1\n");
    // Power management at 0x40, which leads to PCI Express at 0x60.
    std::string config(256, '\0');
    config[0x34] = 0x40;
    config.replace(0x40, 2, "\x01\x60");
    config[0x60] = 0x10;
    config.replace(0x68, 2, "\x3f\x29");
    write(function + "/config", config);
    link("sys/class/infiniband/" + name + "/device", function);
  }

  void link(const std::string& from, const std::string& to) const {
    const std::filesystem::path name = path() + "/" + from;
    std::filesystem::create_directories(name.parent_path());
    std::filesystem::create_directory_symlink(path() + "/" + to, name);
  }
};

}  // namespace hetbench::test
