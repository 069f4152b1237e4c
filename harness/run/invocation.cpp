#include "harness/run/invocation.hpp"

#include <fmt/format.h>
#include <nlohmann/json.hpp>

#include <cerrno>

#include "core/names.hpp"
#include "harness/probe/fingerprint.hpp"
#include "harness/store/record.hpp"

// cmake/Stamp.cmake defines these. A program that CMake did not link lacks the second.
// NOLINTBEGIN(modernize-avoid-c-arrays)
extern "C" const char* const hetbench_library_stamp[];
extern "C" [[gnu::weak]] const char* const hetbench_program_stamp[];
// NOLINTEND(modernize-avoid-c-arrays)

namespace hetbench::harness::run {
namespace {

store::BuildInfo build_from_stamp(const char* const* stamp) {
  std::vector<std::string> flags = split(stamp[4], ' ');
  std::erase(flags, "");
  return {HETBENCH_VERSION, stamp[1], stamp[2], stamp[3], join(flags, " "), stamp[0]};
}

/// Leaves out the fingerprint, for which the whole program must be read.
store::BuildInfo stamped_build() {
  const char* const* const stamp = hetbench_program_stamp;
  const std::array<const char*, 5> unstamped = {program_invocation_short_name, "unknown", "unknown",
                                                "unknown", "unknown"};
  store::BuildInfo build = build_from_stamp(stamp != nullptr ? stamp : unstamped.data());
  if (build.program != "hetbench") {
    const store::BuildInfo library = build_from_stamp(hetbench_library_stamp);
    build.library_commit = library.commit;
    build.library_flags = library.flags;
  }
  return build;
}

}  // namespace

const store::BuildInfo& this_build() {
  static const store::BuildInfo build = [] {
    store::BuildInfo stamped = stamped_build();
    stamped.fingerprint = probe::own_fingerprint();
    return stamped;
  }();
  return build;
}

store::Invocation this_invocation(std::vector<std::string> command,
                                  const std::vector<store::HostProbe>& hosts) {
  std::error_code deleted;
  return {.command = std::move(command),
          .started = store::utc_now(),
          .build = this_build(),
          .hosts = std::make_shared<const Json>(store::probes_to_json(hosts)),
          .directory = std::filesystem::current_path(deleted)};
}

std::string version_text() {
  const store::BuildInfo build = stamped_build();
  if (build.library_commit.empty())
    return fmt::format("hetbench {} ({})", build.version, build.commit);
  return fmt::format("hetbench {} ({}) in {} ({})", build.version, build.library_commit,
                     build.program, build.commit);
}

}  // namespace hetbench::harness::run
