#include <numeric>

#include <hetbench/rpc.hpp>

namespace hetbench::rpc {

Client::Client(fabric::Fabric& fabric, const Options& options, fabric::ThreadDomain domain)
    : channel_(fabric, options, domain), tags_(options.slots) {
  free_all_slots();
}

fabric::Address Client::address() const {
  return fabric::Address(reinterpret_cast<const char*>(&channel_.options()), sizeof(Options)) +
         endpoint().address();
}

void Client::connect(const fabric::Address& server, std::string name) {
  channel_.endpoint().connect(server, std::move(name));
}

void Client::reset() {
  channel_.say_goodbye();
  channel_.reset();
  free_all_slots();
}

void Client::free_all_slots() {
  free_slots_.resize(tags_.size());
  std::iota(free_slots_.rbegin(), free_slots_.rend(), std::uint16_t{0});
}

Bytes Client::call(Method method, Bytes request, Deadline deadline) {
  if (in_flight() > 0) {
    throw Error("a call to {} is still in flight; poll() for it, or reset()", endpoint().peer());
  }
  start(method, request, 0);
  flush(deadline);
  Reply reply;
  Waiter(deadline, "a reply from", endpoint().peer()).until([&] {
    return poll([&](const Reply& arrived) { reply = arrived; }) > 0;
  });
  if (reply.failed) {
    throw RemoteError("method {} failed at {}: {}", method, endpoint().peer(),
                      std::string_view(reinterpret_cast<const char*>(reply.payload.data()),
                                       reply.payload.size()));
  }
  return reply.payload;
}

void Client::refuse(Bytes request) const {
  if (free_slots_.empty()) {
    throw Error("all {} slots to {} are in use; poll() for replies first", tags_.size(),
                endpoint().peer());
  }
  throw Error("a request of {} bytes exceeds the connection's max_message of {}", request.size(),
              channel_.options().max_message);
}

}  // namespace hetbench::rpc
