hetbench_library(cli
  SOURCES cli.cpp comparing_commands.cpp drawing_commands.cpp export_options.cpp
          importing_commands.cpp measuring_commands.cpp reading_commands.cpp run_options.cpp
          check_command.cpp accept_command.cpp artifact_commands.cpp
  PUBLIC hetbench::benchmark
  PRIVATE hetbench::claims hetbench::compare hetbench::import hetbench::output hetbench::probe
          hetbench::run hetbench::accept_jobs hetbench::accepted_run hetbench::artifact
          CLI11::CLI11)

file(GLOB_RECURSE python_files CONFIGURE_DEPENDS RELATIVE "${PROJECT_SOURCE_DIR}"
     "${PROJECT_SOURCE_DIR}/plots/*.py" "${PROJECT_SOURCE_DIR}/plots/report/templates/*")
list(TRANSFORM python_files PREPEND "${PROJECT_SOURCE_DIR}/" OUTPUT_VARIABLE python_paths)
set(archive "${CMAKE_CURRENT_BINARY_DIR}/plots.zip")
add_custom_command(OUTPUT "${archive}"
  COMMAND "${CMAKE_COMMAND}" -E tar cf "${archive}" --format=zip ${python_files}
  WORKING_DIRECTORY "${PROJECT_SOURCE_DIR}" DEPENDS ${python_paths} VERBATIM)
target_sources(hetbench_cli PRIVATE plots_archive.cpp)
set_source_files_properties(plots_archive.cpp PROPERTIES SKIP_UNITY_BUILD_INCLUSION ON
  COMPILE_DEFINITIONS "HETBENCH_PLOTS_ARCHIVE=\"${archive}\"" OBJECT_DEPENDS "${archive}")
