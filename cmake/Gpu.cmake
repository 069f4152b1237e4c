# Chooses the GPU vendor, and builds kernels with its compiler. CMake's own CUDA and HIP languages
# would each need the source under another name, and 3.25's HIP fails on Debian.

if(NOT DEFINED HETBENCH_GPU)
  set(HETBENCH_GPU auto CACHE STRING "The GPU back end: auto, cuda, hip or none")
endif()
set(HETBENCH_GPU_ARCHITECTURES "" CACHE STRING
    "Such as sm_80;sm_90 or gfx90a;gfx942. By default sm_90 or gfx90a")
option(HETBENCH_FAIL_ON_SPILLS "Fail if a kernel spills registers" OFF)

find_program(NVCC nvcc HINTS ENV CUDA_HOME ENV CUDA_PATH PATHS /usr/local/cuda PATH_SUFFIXES bin)
find_program(HIPCC hipcc HINTS ENV ROCM_PATH PATHS /opt/rocm PATH_SUFFIXES bin)

set(GPU_VENDOR ${HETBENCH_GPU})
if(GPU_VENDOR STREQUAL "auto")
  if(NVCC AND NOT (HIPCC AND EXISTS /dev/kfd))
    set(GPU_VENDOR cuda)
  elseif(HIPCC)
    set(GPU_VENDOR hip)
  else()
    set(GPU_VENDOR none)
  endif()
endif()

set(architectures ${HETBENCH_GPU_ARCHITECTURES})
if(NOT TARGET hetbench::gpu_runtime)
  add_library(hetbench::gpu_runtime INTERFACE IMPORTED)
endif()
if(GPU_VENDOR STREQUAL "cuda" AND NVCC)
  get_filename_component(prefix "${NVCC}" REALPATH)
  cmake_path(SET prefix NORMALIZE "${prefix}/../..")
  file(GLOB prefixes "${prefix}/targets/*")
  # NVIDIA's HPC SDK keeps the compiler apart from the toolkit.
  list(PREPEND prefixes "${prefix}")
  list(APPEND prefixes "${prefix}/../cuda")
  find_path(CUDA_INCLUDE cuda_runtime_api.h HINTS ${prefixes} PATH_SUFFIXES include REQUIRED)
  # Static, so that the program starts where there is no CUDA at all.
  find_library(CUDA_RUNTIME cudart_static HINTS ${prefixes} PATH_SUFFIXES lib64 lib REQUIRED)
  target_include_directories(hetbench::gpu_runtime SYSTEM INTERFACE "${CUDA_INCLUDE}")
  target_link_libraries(hetbench::gpu_runtime INTERFACE "${CUDA_RUNTIME}" ${CMAKE_DL_LIBS} rt)

  if(NOT architectures)
    set(architectures sm_90)
  endif()
  # One pass, for the oldest GPU. Its PTX stays in, so the driver can compile for any not named.
  set(oldest 75)
  foreach(architecture IN LISTS architectures)
    if(NOT architecture MATCHES "^sm_([0-9]+)$")
      message(FATAL_ERROR "HETBENCH_GPU_ARCHITECTURES has '${architecture}'; CUDA's look like sm_90")
    elseif(CMAKE_MATCH_1 LESS oldest)
      set(oldest ${CMAKE_MATCH_1})
    endif()
  endforeach()
  set(GPU_COMPILE "${NVCC}" -x cu -Xptxas=-v -Xcompiler=-fPIC)
  foreach(code IN LISTS architectures ITEMS compute_${oldest})
    list(APPEND GPU_COMPILE -gencode=arch=compute_${oldest},code=${code})
  endforeach()
  if(CMAKE_CXX_COMPILER_ID STREQUAL "GNU")
    list(APPEND GPU_COMPILE "-ccbin=${CMAKE_CXX_COMPILER}")
  endif()
elseif(GPU_VENDOR STREQUAL "hip" AND HIPCC)
  cmake_path(SET prefix NORMALIZE "${HIPCC}/../..")
  find_path(HIP_INCLUDE hip/hip_runtime_api.h HINTS "${prefix}/include" REQUIRED)
  find_library(HIP_RUNTIME amdhip64 HINTS "${prefix}/lib" REQUIRED)
  target_include_directories(hetbench::gpu_runtime SYSTEM INTERFACE "${HIP_INCLUDE}")
  target_compile_definitions(hetbench::gpu_runtime INTERFACE __HIP_PLATFORM_AMD__)
  target_link_libraries(hetbench::gpu_runtime INTERFACE "${HIP_RUNTIME}")

  if(NOT architectures)
    set(architectures gfx90a)
  endif()
  list(TRANSFORM architectures PREPEND --offload-arch=)
  # Beside nvcc, hipcc would otherwise hand the work to that.
  set(GPU_COMPILE "${CMAKE_COMMAND}" -E env HIP_PLATFORM=amd "${HIPCC}" -x hip ${architectures}
                  -fPIC -Rpass-analysis=kernel-resource-usage)
elseif(NOT GPU_VENDOR STREQUAL "none")
  message(FATAL_ERROR "HETBENCH_GPU is '${HETBENCH_GPU}'. It must be auto or none, "
                      "or cuda with nvcc on PATH, or hip with hipcc on PATH.")
endif()
message(STATUS "GPU back end: ${GPU_VENDOR}")

# hetbench_vector_sources(TARGET FILE): adds a file whose loops the compiler is to vectorize. It is
# optimized under a sanitizer too, where loops over threads would otherwise take minutes.
function(hetbench_vector_sources target file)
  target_sources(${target} PRIVATE ${file})
  set_source_files_properties(${file} PROPERTIES SKIP_UNITY_BUILD_INCLUSION ON)
  set(level -O3)
  if(HETBENCH_SANITIZE)
    set(level -O1)
  endif()
  set_property(SOURCE ${file} PROPERTY COMPILE_OPTIONS
               ${level} -ffp-contract=fast -fno-math-errno -fno-trapping-math)
endfunction()

# hetbench_kernels(TARGET FILE [UNFUSED]): adds a file of HETBENCH_DEFINE_KERNEL, for the host and
# the GPU. With UNFUSED no compiler fuses a product with a sum, so all copies of a body round alike.
function(hetbench_kernels target file)
  cmake_parse_arguments(PARSE_ARGV 2 ARG "UNFUSED" "" "")
  hetbench_vector_sources(${target} ${file})
  if(ARG_UNFUSED)
    set_property(SOURCE ${file} APPEND PROPERTY COMPILE_OPTIONS -ffp-contract=off)
    list(APPEND GPU_COMPILE $<IF:$<STREQUAL:${GPU_VENDOR},cuda>,-fmad=false,-ffp-contract=off>)
  endif()
  if(GPU_VENDOR STREQUAL "none")
    return()
  endif()
  set_property(SOURCE ${file} PROPERTY COMPILE_DEFINITIONS HETBENCH_HAS_VENDOR)
  get_filename_component(source ${file} ABSOLUTE)
  string(MAKE_C_IDENTIFIER ${file} name)
  set(object "${CMAKE_CURRENT_BINARY_DIR}/${name}.${GPU_VENDOR}.o")
  list(TRANSFORM HETBENCH_INCLUDE_DIRS PREPEND -I OUTPUT_VARIABLE includes)
  set(command ${GPU_COMPILE} -std=c++20 -O3 ${includes} -MD -MF "${object}.d"
              -c "${source}" -o "${object}")
  set(script "${CMAKE_CURRENT_FUNCTION_LIST_DIR}/CompileKernels.cmake")
  add_custom_command(OUTPUT "${object}"
    COMMAND "${CMAKE_COMMAND}" "-DCOMMAND=${command}" "-DOBJECT=${object}"
            -DSTRICT=${HETBENCH_FAIL_ON_SPILLS} -P "${script}"
    DEPENDS "${source}" "${script}" DEPFILE "${object}.d"
    COMMENT "Building ${file} for ${GPU_VENDOR}" VERBATIM)
  target_sources(${target} PRIVATE "${object}")
  target_link_libraries(${target} PRIVATE $<LINK_ONLY:hetbench::gpu_runtime>)
endfunction()
