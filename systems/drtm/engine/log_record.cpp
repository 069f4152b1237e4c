#include "systems/drtm/engine/log_record.hpp"

#include <cstring>

namespace hetbench::drtm {
namespace {

class Encoder {
 public:
  Encoder(LogRecordHeader header, std::span<std::byte> room) : header_(header), room_(room) {}

  void add(const void* data, std::size_t bytes) {
    if (length_ + bytes <= room_.size()) std::memcpy(room_.data() + length_, data, bytes);
    length_ += bytes;
  }
  void add_row(std::size_t node, TableId table, EntryId entry) {
    const LogRecordRow row{static_cast<std::uint16_t>(node), table, entry};
    add(&row, sizeof row);
    ++header_.rows;
  }
  std::size_t finish() {
    std::memcpy(room_.data(), &header_, sizeof header_);
    return length_ <= room_.size() ? length_ : 0;
  }

 private:
  LogRecordHeader header_;
  std::span<std::byte> room_;
  std::size_t length_ = sizeof(LogRecordHeader);
};

[[noreturn]] void refuse_log() {
  throw InputError("a log does not belong to these tables; give those of this node");
}

void decode(std::span<const std::byte>& record, void* into, std::size_t bytes) {
  if (record.size() < bytes) refuse_log();
  std::memcpy(into, record.data(), bytes);
  record = record.subspan(bytes);
}

LogRecordHeader decode_header(std::span<const std::byte>& record) {
  LogRecordHeader header;
  decode(record, &header, sizeof header);
  if (header.format != LogRecordHeader().format)
    throw InputError("a log has format {}; name a worker's own, or use a later hetbench",
                     header.format);
  return header;
}

}  // namespace

std::size_t encode_lock_ahead(const Context& context, std::span<std::byte> room) {
  Encoder encoder({.lock = context.lock}, room);
  for (const RemoteRow& row : context.remote_rows)
    encoder.add_row(row.node(), row.table, row.entry);
  return encoder.finish();
}

std::size_t encode_write_ahead(const Context& context, const Layout& layout, std::size_t node,
                               const txn::Call* rest, std::span<std::byte> room) {
  Encoder encoder({.type = LogRecordHeader::Type::kWriteAhead,
                   .has_call = rest != nullptr,
                   .lock = context.lock},
                  room);
  if (rest != nullptr) encoder.add(rest, sizeof *rest);
  for (const LocalRow& row : context.write_set) {
    encoder.add_row(node, row.table_id, row.id);
    encoder.add(row.image, row.table->layout.image_size());
  }
  for (const RemoteRow& row : context.remote_rows) {
    if (!row.dirty) continue;
    encoder.add_row(row.node(), row.table, row.entry);
    encoder.add(&row.image(), layout.tables[row.table].image_size());
  }
  return encoder.finish();
}

std::size_t encode_kept(const LoggedTransaction& kept, std::span<std::byte> room) {
  using enum LogRecordHeader::Type;
  const auto type = kept.rest                       ? kWriteAhead
                    : kept.rows.at(0).image.empty() ? kUnsettledLocks
                                                    : kUnsettledWrites;
  Encoder encoder({.type = type, .has_call = kept.rest.has_value(), .lock = kept.lock}, room);
  if (kept.rest) encoder.add(&*kept.rest, sizeof(txn::Call));
  for (const LoggedTransaction::Row& row : kept.rows) {
    encoder.add_row(row.node, row.table, row.entry);
    if (!row.image.empty()) encoder.add(row.image.data(), 8 * row.image.size());
  }
  return encoder.finish();
}

LoggedTransaction decode_record(const Layout& layout, std::span<const std::byte> record) {
  const LogRecordHeader header = decode_header(record);
  LoggedTransaction one{header.lock};
  if (header.has_call != 0) decode(record, &one.rest.emplace(), sizeof(txn::Call));
  while (one.rows.size() < header.rows) {
    LoggedTransaction::Row& row = one.rows.emplace_back();
    decode(record, static_cast<LogRecordRow*>(&row), sizeof(LogRecordRow));
    if (row.table >= layout.tables.size() || row.entry > layout.tables[row.table].capacity)
      refuse_log();
    if (header.type == LogRecordHeader::Type::kLockAhead ||
        header.type == LogRecordHeader::Type::kUnsettledLocks)
      continue;
    row.image.resize(layout.tables[row.table].image_size() / 8);
    decode(record, row.image.data(), 8 * row.image.size());
  }
  if (!record.empty()) refuse_log();
  return one;
}

void Replay::add(std::span<const std::byte> record) {
  std::span<const std::byte> rest = record;
  const LogRecordHeader header = decode_header(rest);
  const bool is_unsettled = header.type >= LogRecordHeader::Type::kUnsettledLocks;
  LogRecordRow first;
  if (is_unsettled) decode(rest, &first, sizeof first);
  last_[{header.type, is_unsettled ? header.lock : state::slot_of(header.lock), first.node}].assign(
      record.begin(), record.end());
  last_sequence = std::max(last_sequence, state::sequence_of(header.lock));
}

std::vector<LoggedTransaction> Replay::unfinished() const {
  std::vector<LoggedTransaction> all;
  all.reserve(last_.size());
  for (const auto& [which, bytes] : last_) all.push_back(decode_record(layout_, bytes));
  return all;
}

}  // namespace hetbench::drtm
