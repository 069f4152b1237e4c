#include "systems/drtm/engine/log_record.hpp"

namespace hetbench::drtm {

void refuse_foreign_log() {
  throw InputError("a log does not belong to these tables; give those of this node");
}

std::size_t encode_write_ahead(const Context& context, const Layout& layout, std::size_t node,
                               const txn::Call* rest, std::span<std::byte> room) {
  LogRecordHeader header{.type = LogRecordHeader::Type::kWriteAhead,
                         .has_call = rest != nullptr,
                         .lock = context.lock};
  std::size_t length = sizeof header;
  if (rest != nullptr) {
    std::memcpy(room.data() + length, rest, sizeof *rest);
    length += sizeof *rest;
  }
  const auto add = [&](const LogRecordRow& row, const Image& image, std::size_t bytes) {
    if (length + sizeof row + bytes <= room.size()) {
      std::memcpy(room.data() + length, &row, sizeof row);
      // Most rows have only a few words to log, for which a call of memcpy would take longer.
      std::byte* const to = room.data() + length + sizeof row;
      const auto* const from = reinterpret_cast<const std::byte*>(&image);
      for (std::size_t i = 0; i + 16 < bytes; i += 16) std::memcpy(to + i, from + i, 16);
      std::memcpy(to + bytes - 16, from + bytes - 16, 16);
    }
    length += sizeof row + bytes;
    ++header.rows;
  };
  for (const LocalRow& row : context.write_set) {
    add({static_cast<std::uint16_t>(node), row.table_id, row.id}, *row.image,
        row.table->layout.changed_size(row.image->version));
  }
  for (const RemoteRow& row : context.remote_rows) {
    if (!row.dirty) continue;
    add({static_cast<std::uint16_t>(row.node()), row.table, row.entry}, row.image(),
        layout.tables[row.table].image_size());
  }
  std::memcpy(room.data(), &header, sizeof header);
  return length <= room.size() ? length : 0;
}

void append_record(std::vector<std::byte>& bytes, const LoggedTransaction& logged) {
  const bool only_locks = !logged.rows.empty() && logged.rows.front().image.empty();
  append_bytes(bytes, LogRecordHeader{.type = only_locks ? LogRecordHeader::Type::kLockAhead
                                                         : LogRecordHeader::Type::kWriteAhead,
                                      .has_call = logged.rest.has_value(),
                                      .rows = static_cast<std::uint32_t>(logged.rows.size()),
                                      .lock = logged.lock});
  if (logged.rest) append_bytes(bytes, *logged.rest);
  for (const LoggedTransaction::Row& row : logged.rows) {
    append_bytes<LogRecordRow>(bytes, row);
    const std::span<const std::byte> image = std::as_bytes(std::span(row.image));
    bytes.insert(bytes.end(), image.begin(), image.end());
  }
}

std::size_t record_size(const LoggedTransaction& logged) {
  std::size_t size = sizeof(LogRecordHeader) + (logged.rest ? sizeof(txn::Call) : 0);
  for (const LoggedTransaction::Row& row : logged.rows)
    size += sizeof(LogRecordRow) + 8 * row.image.size();
  return size;
}

RecordReader::RecordReader(const Layout& layout, std::span<const std::byte> record)
    : layout_(layout), unread_(record) {
  using enum LogRecordHeader::Type;
  header = take<LogRecordHeader>();
  if (header.format != 1 && header.format != LogRecordHeader().format)
    throw InputError("a log has format {}; name a worker's own, or use a later hetbench",
                     header.format);
  if (header.type > (header.format == 1 ? kWriteAhead : kCheckpoint)) refuse_foreign_log();
  if (header.has_call != 0) rest = take<txn::Call>();
}

std::span<const std::byte> RecordReader::take(std::size_t bytes) {
  if (unread_.size() < bytes) refuse_foreign_log();
  return std::exchange(unread_, unread_.subspan(bytes)).first(bytes);
}

std::optional<RecordReader::Row> RecordReader::next_row() {
  if (rows_read_ == header.rows) return std::nullopt;
  ++rows_read_;
  Row row{take<LogRecordRow>(), {}};
  if (row.table >= layout_.tables.size() || row.entry > layout_.tables[row.table].capacity)
    refuse_foreign_log();
  if (header.type == LogRecordHeader::Type::kLockAhead) return row;
  const TableLayout& table = layout_.tables[row.table];
  const std::span<const std::byte> from_image = unread_;
  const Image start = take<Image>();
  const bool is_whole = header.format == 1 || row.node != state::node_of(header.lock);
  const std::size_t size = is_whole ? table.image_size() : table.changed_size(start.version);
  take(size - sizeof start);
  row.image = from_image.first(size);
  return row;
}

}  // namespace hetbench::drtm
