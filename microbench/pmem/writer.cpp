#include "microbench/pmem/writer.hpp"

#include <hetbench/error.hpp>

#include "core/names.hpp"
#include "hardware/pmem/survey.hpp"

namespace hetbench::microbench {

PoolWriter::PoolWriter(pmem::Memory& memory, Store store, std::string_view flush)
    : memory_(memory), store_(store), pool_flushes_(flush == "auto") {
  if (store == Store::kAuto && !pool_flushes_) store_ = Store::kCached;
  if (store_ == Store::kLibpmem2) plain_ = pmem::map_again_plainly(memory);
  if (store_ == Store::kStreaming) {
    if (!pmem::cpu_has_streaming_stores()) {
      throw Unavailable("streaming stores take an x86 CPU; use store=auto");
    }
    // Such stores need no flush, but the page cache still needs msync.
    pool_flushes_ &= memory.medium().kind == pmem::Kind::kFile;
  }
  if (store_ != Store::kCached || flush == "auto" || flush == "none") return;
  instruction_ = enum_named<pmem::LineFlush>(pmem::kLineFlushNames, flush);
  if (!pmem::cpu_has(*instruction_)) throw Unavailable("this CPU has no {}; use flush=auto", flush);
}

void PoolWriter::store_and_flush(std::byte* to, std::span<const std::byte> from) const {
  if (store_ == Store::kStreaming) {
    pmem::copy_streaming(to, from.data(), from.size());
  } else {
    pmem::copy_cached(to, from.data(), from.size());
  }
  if (instruction_) pmem::flush_lines(*instruction_, {to, from.size()});
  if (!pool_flushes_ || store_ == Store::kStreaming) pmem::fence_stores();
  if (pool_flushes_) memory_.persist({to, from.size()});
}

pmem::Survives PoolWriter::survives() const {
  const pmem::Medium& medium = memory_.medium();
  const bool leaves_caches = instruction_ || store_ == Store::kStreaming;
  // The environment can tell libpmem2 to flush nothing, or only lines where msync is needed.
  const bool as_medium_needs =
      store_ == Store::kLibpmem2 ? !plain_.needs_no_flush && (medium.is_dax() || plain_.syncs_pages)
                                 : pool_flushes_ || (leaves_caches && medium.is_dax());
  return as_medium_needs || medium.domain == pmem::Domain::kCpuCache
             ? medium.survives()
             : pmem::Survives::kProcessCrash;
}

}  // namespace hetbench::microbench
