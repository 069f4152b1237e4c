// Prints the gets a second of a local absl::btree_map, one at a time, on the keys and requests of
// xstore/ycsb with workload=c and distribution=uniform.
//   peer_btree RECORDS
#include <absl/container/btree_map.h>

#include <memory_resource>

#include <hetbench/clock.hpp>
#include <hetbench/detail/pages.hpp>
#include <hetbench/error.hpp>
#include <hetbench/ycsb.hpp>

using namespace hetbench;

namespace {

/// The tree has full nodes, since it is loaded in order, and is on huge pages, as the store is.
template <class Compare>
double gets_a_second(const keys::KeySet& keys) {
  const Pages pages(24 * keys.size() + kHugePage);
  std::pmr::monotonic_buffer_resource arena(pages.data(), pages.bytes().size());
  using Pair = std::pair<const std::uint64_t, std::uint64_t>;
  absl::btree_map<std::uint64_t, std::uint64_t, Compare, std::pmr::polymorphic_allocator<Pair>>
      tree(&arena);
  for (const std::uint64_t key : keys.sorted()) tree.emplace_hint(tree.end(), key, ~key);

  ycsb::Generator requests({.proportions = {.read = 1}}, keys.size(), 0, 1, 1);
  constexpr int kGets = 1'000'000;
  double rate = 0;
  for (int round = 0; round < 2; ++round) {
    const double start = monotonic_seconds();
    for (int get = 0; get < kGets; ++get) {
      const std::uint64_t key = keys.key_of(requests.next().record);
      if (tree.find(key)->second != ~key) throw Error("the tree returned a wrong value");
    }
    rate = kGets / (monotonic_seconds() - start);
  }
  return rate;
}

}  // namespace

int main(int argc, char** argv) {
  if (argc != 2) return 2;
  const keys::KeySet keys("uniform", std::stoull(argv[1]));
  // Abseil searches a node linearly with its default comparison of integers, and by bisection with
  // any other. The tree gets whichever is faster here.
  using Default = absl::btree_map<std::uint64_t, std::uint64_t>::key_compare;
  fmt::print("{}\n", std::max(gets_a_second<Default>(keys), gets_a_second<std::less<>>(keys)));
}
