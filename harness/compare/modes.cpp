#include "harness/compare/modes.hpp"

#include "harness/output/case_names.hpp"

namespace hetbench::harness::compare {
namespace {

/// Importers set these only where the tool's output shows that they were in use.
Params modes_of_tool(std::string_view benchmark) {
  if (benchmark.starts_with("rdma/")) {
    return {{"adapter_memory", false},  {"buffers", "host"},
            {"connection", "rc"},       {"dual_port", false},
            {"events", false},          {"gpu_memory", false},
            {"immediate", false},       {"multicast", false},
            {"peer_gpu_memory", false}, {"shared_receive_queue", false},
            {"transport", "rc"}};
  }
  if (benchmark.starts_with("osu/")) {
    return {{"buffers", "host"},
            {"datatype", "mpi_char"},
            {"receive_buffer", "host"},
            {"send_buffer", "host"}};
  }
  if (benchmark == "nccl/collective") return {{"groups", std::int64_t{1}}};
  if (benchmark.starts_with("gbench/")) {
    return {{"use_manual_time", false}, {"use_process_time", false}, {"use_real_time", false}};
  }
  return {};
}

}  // namespace

Params default_modes(const store::Manifest& manifest, const std::string& benchmark) {
  return output::with_defaults(output::implied_defaults(manifest.declaration(benchmark)),
                               modes_of_tool(benchmark));
}

}  // namespace hetbench::harness::compare
