#include "systems/drtm/calvin/journal.hpp"

#include <algorithm>
#include <bit>
#include <cstring>

#include "runtime/log/scan.hpp"

namespace hetbench::drtm::calvin {
namespace {

/// The first word of each record.
struct InputHeader {
  enum class Type : std::uint8_t { kCall, kWrites, kConfirmation };

  std::uint8_t format = 1;
  Type type = Type::kCall;
  std::uint8_t procedure = 0;
  std::uint8_t input_words = 0;
  std::uint8_t output_words = 0;
  std::uint8_t unused = 0;
  std::uint16_t node = 0;
};

std::uint64_t header_for(InputHeader::Type type, std::size_t node) {
  return std::bit_cast<std::uint64_t>(
      InputHeader{.type = type, .node = static_cast<std::uint16_t>(node)});
}

Words without_trailing_zeros(Words words) {
  while (!words.empty() && words.back() == 0) words = words.first(words.size() - 1);
  return words;
}

std::uint64_t digest_of_names(std::span<const txn::Procedure> procedures) {
  std::uint64_t digest = 0;
  for (const txn::Procedure& procedure : procedures) {
    for (const char letter : procedure.name)
      digest = mix(digest, static_cast<unsigned char>(letter));
    digest = mix(digest);
  }
  return digest;
}

}  // namespace

Journal::Journal(NodeState& node_state, Durability durability)
    : node_(node_state),
      name_(durability.memory->name()),
      checkpoints_(node_state, *durability.memory),
      copies_(std::move(durability.logs.front())),
      failover_(std::move(durability.failover)) {
  node_.survives = std::min(durability.memory->medium().survives(), wal::survives(copies_));
}

wal::Options Journal::writer_options() const {
  // A silent copy is dropped before the other nodes give this one up.
  wal::Options chosen{.max_payload = 256 * kKiB,
                      .overwrite = node_.options.overwrite,
                      .failover = failover_,
                      .copy_timeout = node_.options.timeout / 4};
  if (node_.options.serve) chosen.while_waiting = [this] { node_.options.serve(0); };
  return chosen;
}

Checkpoints::Owner Journal::owner() const {
  return {writer_->id(), writer_->epoch(), digest_of_names(node_.schema.procedures)};
}

void Journal::create(const Node::Population& populate, std::span<const Ledger> ledgers) {
  checkpoints_.require_blank();
  writer_ = wal::Writer::create(std::move(copies_), writer_options(), deadline());
  node_.store.populate(populate);
  checkpoints_.create(owner(), writer_->tail(), ledgers);
  is_open_ = true;
}

void Journal::require_own_log() {
  const Checkpoints::Owner stored = checkpoints_.stored_owner();
  const wal::Lsn start = checkpoints_.position().lsn;
  wal::Scan scan(copies_, {.overwrite = node_.options.overwrite, .failover = failover_},
                 deadline());
  if (scan.log.log_id != stored.log_id)
    throw InputError("the tables in {} were created with another log; give that one", name_);
  bool has_calls = false;
  scan.run([&](const wal::Record& record) { has_calls |= record.start.lsn >= start; });
  if (scan.log.head_lsn > start || scan.end.lsn < start || scan.log.epoch < stored.log_epoch) {
    throw TornTables(
        "{} is an older copy than {}; restore both from copies that were made together",
        scan.log.head_lsn > start ? name_ : copies_.front()->name(),
        scan.log.head_lsn > start ? copies_.front()->name() : name_);
  }
  if (has_calls && stored.procedures != digest_of_names(node_.schema.procedures)) {
    throw InputError(
        "the log of {} has calls of other procedures than these; recover and close it with those "
        "first",
        name_);
  }
}

void Journal::recover(std::span<Ledger> ledgers, const Replay& replay) {
  require_own_log();
  checkpoints_.load(ledgers);
  const wal::Lsn start = checkpoints_.position().lsn;
  writer_ = wal::Writer::recover(
      std::move(copies_), writer_options(),
      [&](const wal::Record& record) {
        if (record.start.lsn >= start) replay_record(record.payload, ledgers, replay);
      },
      deadline());
  checkpoints_.open(owner());
  is_open_ = true;
}

void Journal::replay_record(std::span<const std::byte> payload, std::span<Ledger> ledgers,
                            const Replay& replay) {
  record_.assign(payload.size() / 8 + 1, 0);
  std::memcpy(record_.data(), payload.data(), payload.size());
  const auto header = std::bit_cast<InputHeader>(record_[0]);
  const Words words =
      Words(record_).subspan(1, record_.size() - std::min<std::size_t>(record_.size(), 2));
  txn::Call input{.procedure = header.procedure};
  const bool is_call = header.type == InputHeader::Type::kCall;
  if (header.format != 1 || header.type > InputHeader::Type::kConfirmation ||
      header.node >= ledgers.size() || header.procedure >= node_.schema.procedures.size() ||
      header.input_words > input.input_words.size() ||
      header.output_words > input.output_words.size() ||
      words.size() < (is_call ? header.input_words + std::size_t{header.output_words} : 1))
    throw InputError("the log of {} has a record of a later hetbench, or of another program",
                     name_);
  if (header.type == InputHeader::Type::kWrites) return replay.writes(header.node, words);
  if (!is_call) return ledgers[header.node].confirm(words[0]);
  std::ranges::copy(words.first(header.input_words), input.input_words.begin());
  std::ranges::copy(words.subspan(header.input_words, header.output_words),
                    input.output_words.begin());
  replay.call(input, words.subspan(header.input_words + std::size_t{header.output_words}));
}

void Journal::append(Words head, Words rest) {
  const std::size_t bytes = head.size_bytes() + rest.size_bytes();
  needs_checkpoint_ =
      needs_checkpoint_ || bytes > writer_->max_payload() || !writer_->has_room(bytes);
  if (needs_checkpoint_) return;
  writer_->append(std::as_bytes(head), std::as_bytes(rest), deadline());
  logged_bytes_ += bytes;
  has_uncommitted_ = true;
}

void Journal::log_call(const txn::Call& input, Words rows) {
  const Words arguments = without_trailing_zeros(input.input_words);
  const Words findings = without_trailing_zeros(input.output_words);
  record_.assign(1, std::bit_cast<std::uint64_t>(
                        InputHeader{.procedure = input.procedure,
                                    .input_words = static_cast<std::uint8_t>(arguments.size()),
                                    .output_words = static_cast<std::uint8_t>(findings.size())}));
  record_.insert(record_.end(), arguments.begin(), arguments.end());
  record_.insert(record_.end(), findings.begin(), findings.end());
  append(record_, rows);
}

void Journal::log_writes(std::size_t node, Words numbered_writes) {
  append(std::array{header_for(InputHeader::Type::kWrites, node)}, numbered_writes);
}

void Journal::log_confirmation(std::size_t node, std::uint64_t number) {
  append(std::array{header_for(InputHeader::Type::kConfirmation, node), number}, {});
}

void Journal::commit() {
  if (std::exchange(has_uncommitted_, false)) writer_->commit(deadline());
}

void Journal::checkpoint(std::span<const Ledger> ledgers) {
  commit();
  const wal::Position end = writer_->tail();
  checkpoints_.write(end, ledgers);
  writer_->truncate(end, deadline());
  needs_checkpoint_ = false;
  ++written_checkpoints_;
}

void Journal::move_counts_to(Stats& stats) {
  stats.logged_bytes += std::exchange(logged_bytes_, 0);
  stats.checkpoints += std::exchange(written_checkpoints_, 0);
}

}  // namespace hetbench::drtm::calvin
