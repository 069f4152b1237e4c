#include "hardware/ddio/hold.hpp"

#include <fcntl.h>
#include <sys/file.h>

#include <filesystem>

#include "hardware/ddio/registers.hpp"

// Two file locks keep processes apart, and the kernel drops both when their holder dies. The lock
// on the port's `config` is shared by all who rely on the state, and is exclusive while the state
// is written. The lock on the port's directory is held from a switch until it is undone, so that
// nobody mistakes switched bits for the original ones.
namespace hetbench::ddio {
namespace {

std::string port_name(const std::string& port) { return std::filesystem::path(port).filename(); }

FileDescriptor open_to_lock(const std::string& path) {
  FileDescriptor file(open(path.c_str(), O_RDONLY | O_CLOEXEC));
  if (!file) throw Unavailable("cannot open {}: {}; use ddio=keep", path, last_error());
  return file;
}

bool try_lock(const FileDescriptor& file, int kind) {
  return flock(file.get(), kind | LOCK_NB) == 0;
}

void write_and_confirm(const std::string& port, Bits bits, State state) {
  bits.allocating = state == State::kOn;
  bits.no_snoop = false;
  bits.hints_off |= state == State::kOff;
  const FileDescriptor config(open((port + "/config").c_str(), O_RDWR | O_CLOEXEC));
  if (!config || !write_bits(config.get(), bits)) {
    throw Unavailable(
        "the kernel refuses to write to root port {}: {}; lift its lockdown, or switch DDIO in the "
        "firmware's setup",
        port_name(port), last_error());
  }
  if (read_bits(config.get()) != bits) {
    throw Unavailable("root port {} ignored the write; switch DDIO in the firmware's setup",
                      port_name(port));
  }
}

}  // namespace

Hold::Hold(const std::string& adapter, Request request, Deadline patience,
           const std::string& root) {
  const Reading reading = read_for_adapter(adapter, root);
  if (!reading.bits) {
    throw Unavailable(
        "DDIO cannot be held {} for {}: {}; run as root on a Xeon up to Cascade Lake, or use "
        "ddio=keep",
        to_string(request.state), adapter, reading.reason);
  }
  config_ = open_to_lock(reading.root_port + "/config");
  while (!join(request.state) && !try_switch(reading.root_port, request)) {
    if (patience.expired()) {
      throw Unavailable(
          "another process holds DDIO in another state under root port {}; let it end",
          port_name(reading.root_port));
    }
    std::this_thread::sleep_for(std::chrono::milliseconds(2));
  }
}

bool Hold::join(State state) {
  if (!try_lock(config_, LOCK_SH)) return false;
  if (read_bits(config_.get()).value_or(Bits{}).state() == state) return true;
  flock(config_.get(), LOCK_UN);
  return false;
}

bool Hold::try_switch(const std::string& port, Request request) {
  const FileDescriptor ownership = open_to_lock(port);
  if (!try_lock(ownership, LOCK_EX)) return false;
  const std::optional<Bits> found = read_bits(config_.get());
  if (!found) throw Unavailable("root port {} has stopped answering", port_name(port));
  if (found->state() == request.state) return join(request.state);
  if (!request.may_switch) {
    throw Unavailable(
        "DDIO is {} under root port {}; switch_ddio=true turns it {} for the case, for every "
        "device under that port",
        to_string(found->state()), port_name(port), to_string(request.state));
  }
  if (!try_lock(config_, LOCK_EX)) return false;
  guardian_.emplace(port, ownership);
  write_and_confirm(port, *found, request.state);
  switched_from_ = found;
  flock(config_.get(), LOCK_SH);
  return true;
}

}  // namespace hetbench::ddio
