include(CMakePackageConfigHelpers)

set(package_folder ${CMAKE_INSTALL_LIBDIR}/cmake/hetbench)

# What another project may link, as hetbench::NAME. docs/start/install.md describes each.
set(public_libraries
    builtin cli rank gpu_setup pmem_setup kv txn txn_bench serving serving_bench keys ycsb
    xstore xstore_bench drtm reef gicc octopus engine log
    core fabric gpu pmem group rpc tasks durable)

# The libraries are static, so whatever they link must be installed too. It is exported as
# hetbench::detail_NAME, so that no project comes to depend on a name that may change.
set(pending ${public_libraries})
set(installed "")
while(pending)
  list(POP_FRONT pending name)
  if(name IN_LIST installed OR NOT TARGET hetbench_${name})
    continue()
  endif()
  list(APPEND installed ${name})
  if(name IN_LIST public_libraries)
    set_target_properties(hetbench_${name} PROPERTIES EXPORT_NAME ${name})
  else()
    set_target_properties(hetbench_${name} PROPERTIES EXPORT_NAME detail_${name})
  endif()
  install(TARGETS hetbench_${name} EXPORT hetbench
          ARCHIVE DESTINATION ${CMAKE_INSTALL_LIBDIR}/hetbench)
  get_property(linked TARGET hetbench_${name} PROPERTY INTERFACE_LINK_LIBRARIES)
  string(REGEX MATCHALL "hetbench::[a-z0-9_]+" linked "${linked}")
  list(TRANSFORM linked REPLACE "^hetbench::" "")
  list(APPEND pending ${linked})
endwhile()

install(TARGETS hetbench)
install(PROGRAMS harness/slurm/hetbench-slurm-check TYPE BIN)
install(DIRECTORY include/hetbench TYPE INCLUDE)
# The program has its own copy. This one is for users' Python.
install(DIRECTORY plots DESTINATION ${CMAKE_INSTALL_DATADIR}/hetbench/python
        PATTERN __pycache__ EXCLUDE)
install(DIRECTORY examples results/claims results/papers results/reference results/schema
        DESTINATION ${CMAKE_INSTALL_DATADIR}/hetbench)
install(FILES README.md CHANGELOG.md LICENSE TYPE DOC)
install(DIRECTORY docs TYPE DOC)
install(SCRIPT cmake/RelinkManual.cmake)
install(CODE "hetbench_relink_manual([[${PROJECT_SOURCE_DIR}]] [[${CMAKE_INSTALL_DOCDIR}]]
                [[${CMAKE_INSTALL_DATADIR}]] [[${CMAKE_INSTALL_INCLUDEDIR}]])")

file(RELATIVE_PATH to_headers "${CMAKE_INSTALL_FULL_LIBDIR}/cmake/hetbench"
     "${CMAKE_INSTALL_FULL_INCLUDEDIR}")
configure_file(cmake/hetbenchConfig.cmake.in hetbenchConfig.cmake @ONLY)
write_basic_package_version_file(hetbenchConfigVersion.cmake COMPATIBILITY SameMinorVersion)
install(EXPORT hetbench NAMESPACE hetbench:: FILE hetbenchTargets.cmake
        DESTINATION ${package_folder})
install(FILES "${PROJECT_BINARY_DIR}/hetbenchConfig.cmake"
              "${PROJECT_BINARY_DIR}/hetbenchConfigVersion.cmake"
              cmake/CompileKernels.cmake cmake/Conda.cmake cmake/Dependencies.cmake cmake/Gpu.cmake
              cmake/Stamp.cmake cmake/StampCommit.cmake
        DESTINATION ${package_folder})

set(CPACK_GENERATOR TGZ DEB)
set(CPACK_PACKAGE_DIRECTORY "${PROJECT_BINARY_DIR}/packages")
set(CPACK_PACKAGE_VENDOR hetbench)
set(CPACK_PACKAGE_CONTACT "The hetbench project")
set(CPACK_PACKAGE_DESCRIPTION_SUMMARY "Benchmarks of RDMA, persistent memory, HTM and GPUs")
set(CPACK_PACKAGE_DESCRIPTION "Characterizes a cluster, runs XStore, DrTM, REEF and GICC on it, \
compares the results with baselines and draws figures.")
set(CPACK_DEBIAN_FILE_NAME DEB-DEFAULT)
set(CPACK_DEBIAN_PACKAGE_SECTION science)
set(CPACK_DEBIAN_PACKAGE_SHLIBDEPS ON)
set(CPACK_DEBIAN_PACKAGE_DEPENDS "python3-matplotlib, python3-jinja2")
# Loaded or started only when a case needs them.
set(CPACK_DEBIAN_PACKAGE_RECOMMENDS "ibverbs-providers, libfabric1, openmpi-bin")
include(CPack)
