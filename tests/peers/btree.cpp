// Prints the operations a second of a local absl::btree_map, one at a time, on the keys and
// requests of xstore/ycsb with distribution=uniform and one kind of operation.
//   peer_btree read|scan|update|insert KEYS [RECORDS]
#include <absl/container/btree_map.h>

#include <memory_resource>

#include <hetbench/clock.hpp>
#include <hetbench/detail/pages.hpp>
#include <hetbench/error.hpp>
#include <hetbench/ycsb.hpp>

using namespace hetbench;

namespace {

struct Request {
  std::uint64_t key = 0;
  std::uint32_t scan_length = 0;
};

constexpr std::size_t kRequests = 1'000'000;
/// The first of the requests only warm the caches up.
constexpr std::size_t kWarmUp = kRequests / 5;

/// Returns whether the tree gave the right answer.
template <ycsb::Kind kKind, class Tree>
bool perform(Tree& tree, Request request) {
  const std::uint64_t key = request.key;
  if constexpr (kKind == ycsb::Kind::kInsert) return tree.try_emplace(key, ~key).second;
  auto pair = tree.lower_bound(key);
  if constexpr (kKind == ycsb::Kind::kUpdate) {
    pair->second = key;
    return pair->first == key;
  }
  if constexpr (kKind == ycsb::Kind::kRead) return pair->second == ~key;
  bool is_right = true;
  for (std::uint32_t left = request.scan_length; left > 0 && pair != tree.end(); --left, ++pair)
    is_right &= pair->second == ~pair->first;
  return is_right;
}

/// The tree has full nodes, since it is loaded in order, and is on huge pages, as the store is.
template <ycsb::Kind kKind, class Compare>
double rate_with(std::span<const std::uint64_t> keys, std::span<const Request> requests) {
  // At worst each insert splits a node.
  const Pages pages(24 * keys.size() + (kKind == ycsb::Kind::kInsert ? 300 * kRequests : 0) +
                    kHugePage);
  std::pmr::monotonic_buffer_resource arena(pages.data(), pages.bytes().size());
  using Pair = std::pair<const std::uint64_t, std::uint64_t>;
  absl::btree_map<std::uint64_t, std::uint64_t, Compare, std::pmr::polymorphic_allocator<Pair>>
      tree(&arena);
  for (const std::uint64_t key : keys) tree.emplace_hint(tree.end(), key, ~key);

  double seconds = 0;
  for (const auto part : {requests.first(kWarmUp), requests.subspan(kWarmUp)}) {
    const double start = monotonic_seconds();
    for (const Request request : part) {
      if (!perform<kKind>(tree, request)) throw Error("the tree gave a wrong answer");
    }
    seconds = monotonic_seconds() - start;
  }
  return static_cast<double>(kRequests - kWarmUp) / seconds;
}

template <ycsb::Kind kKind>
double rate_of(const keys::KeySet& keys, const ycsb::Proportions& proportions) {
  // The requests are drawn beforehand, so that the tree's time is its own.
  ycsb::Workload workload{.proportions = proportions};
  workload.scan_length.max = 100;
  ycsb::Generator generator(workload, keys.size(), 0, 1, 1);
  std::vector<Request> requests(kRequests);
  for (Request& request : requests) {
    const ycsb::Operation operation = generator.next();
    request = {keys.key_of(operation.record), operation.scan_length};
  }
  // Abseil searches a node linearly with its default comparison of integers, and by bisection with
  // any other. The tree gets whichever is faster here.
  using Default = absl::btree_map<std::uint64_t, std::uint64_t>::key_compare;
  const std::vector<std::uint64_t> sorted = keys.sorted();
  return std::max(rate_with<kKind, Default>(sorted, requests),
                  rate_with<kKind, std::less<>>(sorted, requests));
}

}  // namespace

int main(int argc, char** argv) {
  if (argc != 3 && argc != 4) return 2;
  const std::string_view kind = argv[1];
  const keys::KeySet keys(argv[2], argc == 4 ? std::optional(std::stoull(argv[3])) : std::nullopt);
  double rate = 0;
  if (kind == "read") rate = rate_of<ycsb::Kind::kRead>(keys, {.read = 1});
  if (kind == "scan") rate = rate_of<ycsb::Kind::kScan>(keys, {.scan = 1});
  if (kind == "update") rate = rate_of<ycsb::Kind::kUpdate>(keys, {.update = 1});
  if (kind == "insert") rate = rate_of<ycsb::Kind::kInsert>(keys, {.insert = 1});
  if (rate == 0) return 2;
  fmt::print("{}\n", rate);
}
