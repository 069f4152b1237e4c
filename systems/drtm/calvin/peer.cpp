#include "systems/drtm/calvin/peer.hpp"

#include <algorithm>
#include <cstring>

namespace hetbench::drtm::calvin {

Words Ledger::owe(Words writes) {
  owed.insert(owed.end(), {1 + writes.size(), ++sent});
  owed.insert(owed.end(), writes.begin(), writes.end());
  return Words(owed).last(1 + writes.size());
}

void Ledger::confirm(std::uint64_t number) {
  Words rest = owed;
  while (!rest.empty() && rest[1] <= number) rest = rest.subspan(1 + rest[0]);
  owed.erase(owed.begin(), owed.end() - std::ssize(rest));
}

void Peer::begin_frame(Frame type, std::initializer_list<std::uint64_t> words) {
  frame_start_ = outbox.size();
  const std::array<std::uint64_t, 2> header = {static_cast<std::uint64_t>(type), 0};
  const rpc::Bytes bytes = std::as_bytes(std::span(header));
  outbox.insert(outbox.end(), bytes.begin(), bytes.end());
  extend_frame(words);
}

void Peer::extend_frame(Words words) {
  const rpc::Bytes bytes = std::as_bytes(words);
  outbox.insert(outbox.end(), bytes.begin(), bytes.end());
  const std::uint64_t length = (outbox.size() - frame_start_) / 8 - 2;
  std::memcpy(&outbox[frame_start_ + 8], &length, sizeof length);
}

void Peer::greet(const Ledger& ledger, std::uint64_t own_closed) {
  is_greeted = true;
  for (Words rest = ledger.owed; !rest.empty(); rest = rest.subspan(1 + rest[0])) {
    begin_frame(Frame::kWrites, {});
    extend_frame(rest.subspan(1, rest[0]));
  }
  begin_frame(Frame::kHello, {own_closed, ledger.sent});
}

void Peer::receive(rpc::Bytes bytes) {
  inbox_.resize(inbox_.size() + bytes.size() / 8);
  std::ranges::copy(bytes, std::as_writable_bytes(std::span(inbox_)).last(bytes.size()).begin());
  silent_since.reset();
}

void Peer::forget_greetings() {
  is_greeted = is_heard = false;
  closed = confirmed = 0;
  silent_since.reset();
}

void Peer::replace_connection(std::uint64_t number) {
  connection = number;
  awaits_reset = false;
  outbox.clear();
  inbox_.clear();
}

}  // namespace hetbench::drtm::calvin
