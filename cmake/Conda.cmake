# conda's compiler and linker see nothing of the system. The libraries of the network must still be
# the site's: they fit its drivers, and a process can load only one rdma-core.
cmake_path(SET conda "$ENV{CONDA_PREFIX}")
cmake_path(IS_PREFIX conda "${CMAKE_CXX_COMPILER}" has_condas_compiler)
if(NOT conda OR NOT has_condas_compiler)
  return()
endif()

# What both have comes from the environment, when building and when running.
list(APPEND CMAKE_PREFIX_PATH "${conda}")
string(APPEND CMAKE_EXE_LINKER_FLAGS " \"-Wl,-rpath,${conda}/lib\"")

set(system_libraries /usr/lib64 /usr/lib/${CMAKE_SYSTEM_PROCESSOR}-linux-gnu)
list(APPEND CMAKE_CXX_IMPLICIT_LINK_DIRECTORIES ${system_libraries})
list(JOIN system_libraries "/pkgconfig:" system_packages)
set(ENV{PKG_CONFIG_LIBDIR} "${system_packages}/pkgconfig:/usr/share/pkgconfig")
string(APPEND CMAKE_CXX_FLAGS " -idirafter /usr/include")
# The loader finds what the site's libraries depend on, though the linker does not.
string(APPEND CMAKE_EXE_LINKER_FLAGS " -Wl,--allow-shlib-undefined")
