#include "hardware/fabric/verbs/thread_domains.hpp"

namespace hetbench::fabric::verbs {

std::shared_ptr<ibv_pd> ThreadDomains::parent_of(const ThreadDomain& named, ibv_pd* protection) {
  const std::scoped_lock lock(mutex_);
  std::erase_if(parents_, [](const auto& entry) { return entry.second.expired(); });
  std::weak_ptr<ibv_pd>& known = parents_[named.number()];
  if (std::shared_ptr<ibv_pd> parent = known.lock()) return parent;

  ibv_td_init_attr of_thread{};
  ibv_td* thread = ibv_alloc_td(protection->context, &of_thread);
  if (thread == nullptr) return nullptr;
  ibv_parent_domain_init_attr of_parent{.pd = protection, .td = thread};
  ibv_pd* made = ibv_alloc_parent_domain(protection->context, &of_parent);
  if (made == nullptr) {
    ibv_dealloc_td(thread);
    return nullptr;
  }
  std::shared_ptr<ibv_pd> parent(made, [thread](ibv_pd* domain) {
    ibv_dealloc_pd(domain);
    ibv_dealloc_td(thread);
  });
  known = parent;
  return parent;
}

}  // namespace hetbench::fabric::verbs
