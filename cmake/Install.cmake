include(CMakePackageConfigHelpers)

set(package_folder ${CMAKE_INSTALL_LIBDIR}/cmake/hetbench)

install(TARGETS hetbench)
install(DIRECTORY include/hetbench TYPE INCLUDE)
# The program has its own copy. This one is for users' Python.
install(DIRECTORY plots DESTINATION ${CMAKE_INSTALL_DATADIR}/hetbench/python
        PATTERN __pycache__ EXCLUDE)
install(DIRECTORY examples results/reference results/schema
        DESTINATION ${CMAKE_INSTALL_DATADIR}/hetbench REGEX "/examples/CMakeLists.txt$" EXCLUDE)
install(FILES README.md CHANGELOG.md LICENSE TYPE DOC)
install(DIRECTORY docs TYPE DOC)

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
set(CPACK_DEBIAN_PACKAGE_DEPENDS python3-matplotlib)
# Loaded or started only when a case needs them.
set(CPACK_DEBIAN_PACKAGE_RECOMMENDS "ibverbs-providers, libfabric1, openmpi-bin")
include(CPack)
