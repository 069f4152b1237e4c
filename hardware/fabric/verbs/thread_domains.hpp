#pragma once

#include <infiniband/verbs.h>

#include <map>
#include <memory>
#include <mutex>

#include <hetbench/fabric.hpp>

namespace hetbench::fabric::verbs {

/// The thread domains of one adapter. On mlx5, each has its own doorbell register, and its queue
/// pairs take no locks. Any thread may use this.
class ThreadDomains {
 public:
  /// Returns the parent domain to make the queue pairs of `named` in, which is given back to the
  /// adapter when its last holder has gone. Returns null if the adapter has none to give, as with
  /// most other providers, whose queue pairs work without.
  std::shared_ptr<ibv_pd> parent_of(const ThreadDomain& named, ibv_pd* protection);

 private:
  std::mutex mutex_;
  std::map<std::uint64_t, std::weak_ptr<ibv_pd>> parents_;
};

}  // namespace hetbench::fabric::verbs
