// How a writer goes on without some of its copies.
#include <algorithm>

#include <hetbench/log.hpp>

#include "core/log.hpp"
#include "runtime/log/format.hpp"

namespace hetbench::wal {

bool Writer::may_go_on_with(std::size_t copies) const {
  // The others can then never be recovered by themselves, so there is never a second writer.
  return log_->rule == Rule::kMajority ? 2 * copies > log_->configuration.size : copies > 0;
}

void Writer::remove_copy(std::size_t copy) {
  dropped_.push_back(copies_[copy]->name());
  copies_.erase(copies_.begin() + static_cast<std::ptrdiff_t>(copy));
  members_.erase(members_.begin() + static_cast<std::ptrdiff_t>(copy));
  troubled_ = std::ranges::any_of(members_, &Member::has_failed);
}

void Writer::change_epoch(Deadline deadline) {
  establishing_ = true;
  commit_group(deadline);
  promise_epoch(deadline);
  establish_epoch(deadline);
}

void Writer::drop(std::size_t copy, Deadline deadline) {
  if (fenced_) require_healthy();
  if (copy >= copies_.size() || !may_go_on_with(copies_.size() - 1)) {
    throw Error("cannot drop copy {} of {}: {} must remain", copy, copies_.size(),
                log_->rule == Rule::kMajority ? "a majority" : "one");
  }
  remove_copy(copy);
  change_epoch(deadline);
}

void Writer::drop_failed_copies() {
  while (troubled_) {
    const auto sound = copies_.size() - std::ranges::count_if(members_, &Member::has_failed);
    if (fenced_ || sound == 0) require_healthy();
    if (!may_go_on_with(sound)) {
      const auto failed = std::ranges::find_if(members_, &Member::has_failed);
      throw CopyFailed(
          failed - members_.begin(),
          fmt::format("{}; {} of {} copies are no majority, so recover the log. To go on with "
                      "fewer, set failover.configuration_directory",
                      failed->failure, sound, log_->configuration.size));
    }
    for (std::size_t copy = copies_.size(); copy-- > 0;) {
      if (!members_[copy].has_failed()) continue;
      warn("the log drops its copy in {}: {}", copies_[copy]->name(), members_[copy].failure);
      remove_copy(copy);
    }
    try {
      change_epoch(Deadline::once_waiting(options_.copy_timeout));
    } catch (const CopyFailed&) {
      continue;  // One more has failed meanwhile.
    }
  }
}

}  // namespace hetbench::wal
