#include "harness/output/profile_table.hpp"

#include "core/names.hpp"
#include "harness/output/case_names.hpp"

namespace hetbench::harness::output {

TextTable profile_table(const store::RunSummary& summary) {
  if (!summary.manifest.plan.profile) return {};
  CaseNames names;
  for (const plan::Case& planned : summary.manifest.plan.cases)
    names.add_case(summary.manifest.declaration(planned.benchmark), planned);
  TextTable table{.title = "Profiles",
                  .subtitle = "of the first repetition; the other repetitions' lie beside them",
                  .columns = {{.name = "case", .role = TextTable::Role::kKey},
                              {.name = "ranks", .numeric = true},
                              {.name = "first rank's file"}}};
  for (const auto& entries : summary.by_benchmark()) {
    for (const store::RunSummary::Entry* entry : entries) {
      for (const store::Measured& measured : entry->second.measured) {
        if (measured.profiles.empty()) continue;
        const std::string& file = measured.profiles.front();
        table.rows.push_back(
            {names.name(entry->first), std::to_string(measured.profiles.size()), file});
        if (table.command.empty())
          table.command = "To read one: perf report -i " + shell_quoted(summary.path / file);
      }
    }
  }
  return table;
}

}  // namespace hetbench::harness::output
