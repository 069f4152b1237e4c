# This runs during an installation. The manual's links are written for the source tree, where the
# examples, results and headers are beside it.

# Rewrites the installed pages, with relative links so that the installation can be moved. The
# folders are those of GNUInstallDirs. A link to a file that is not installed becomes that file's
# path in the source tree, as text.
function(hetbench_relink_manual source_tree doc_folder data_folder include_folder)
  get_filename_component(prefix "${CMAKE_INSTALL_PREFIX}/" ABSOLUTE)
  foreach(folder doc_folder data_folder include_folder)
    cmake_path(ABSOLUTE_PATH ${folder} BASE_DIRECTORY "${prefix}" NORMALIZE)
  endforeach()
  set(not_installed "cmake|core|hardware|harness|microbench|plots|runtime|scripts|sdk|systems")
  string(APPEND not_installed "|tests|workloads")

  file(GLOB_RECURSE pages RELATIVE "${source_tree}" "${source_tree}/docs/*.md")
  foreach(page README.md CHANGELOG.md ${pages})
    set(installed "${doc_folder}/${page}")
    cmake_path(GET installed PARENT_PATH here)
    file(RELATIVE_PATH to_data "${here}" "${data_folder}/hetbench")
    file(RELATIVE_PATH to_headers "${here}" "${include_folder}/hetbench")
    string(REGEX REPLACE "[^/]+$" "" to_root "${page}")
    string(REGEX REPLACE "[^/]+" ".." to_root "${to_root}")
    string(REPLACE "." "\\." to_root_pattern "${to_root}")

    file(READ "${source_tree}/${page}" text)
    string(REGEX REPLACE "\\[`[^`]*`\\]\\(${to_root_pattern}((${not_installed})/[^)]*)\\)" "`\\1`"
           text "${text}")
    string(REPLACE "](${to_root}examples" "](${to_data}/examples" text "${text}")
    string(REPLACE "](${to_root}results/" "](${to_data}/" text "${text}")
    string(REPLACE "](${to_root}include/hetbench" "](${to_headers}" text "${text}")
    file(WRITE "$ENV{DESTDIR}${installed}" "${text}")
  endforeach()
endfunction()
