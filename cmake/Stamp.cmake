# Gives each program that has hetbench's command line its own commit and flags to record.
include_guard(GLOBAL)

# Defines SYMBOL in TARGET: its name, commit, compiler, build type and flags, as invocation.cpp
# reads them. The commit is taken at every build, so that a record never names an older one.
function(hetbench_stamp target symbol)
  get_target_property(source ${target} SOURCE_DIR)
  set(folder "${CMAKE_BINARY_DIR}/hetbench_stamps/${target}")
  add_custom_target(${target}_commit
    COMMAND "${CMAKE_COMMAND}" "-DSOURCE=${source}" "-DOUTPUT=${folder}/commit.inc"
            -P "${CMAKE_CURRENT_FUNCTION_LIST_DIR}/StampCommit.cmake"
    BYPRODUCTS "${folder}/commit.inc"
    VERBATIM)
  add_dependencies(${target} ${target}_commit)

  get_directory_property(flags DIRECTORY "${source}" DEFINITION CMAKE_CXX_FLAGS)
  set(types ${CMAKE_BUILD_TYPE} ${CMAKE_CONFIGURATION_TYPES})
  list(REMOVE_DUPLICATES types)
  foreach(type IN LISTS types)
    string(TOUPPER ${type} upper)
    get_directory_property(of_type DIRECTORY "${source}" DEFINITION CMAKE_CXX_FLAGS_${upper})
    string(APPEND flags "$<$<CONFIG:${type}>: ${of_type}>")
  endforeach()
  # Warnings change no figure.
  string(APPEND flags " $<JOIN:$<FILTER:$<TARGET_PROPERTY:${target},COMPILE_OPTIONS>,EXCLUDE,^-W>, >")
  get_directory_property(compiler DIRECTORY "${source}" DEFINITION CMAKE_CXX_COMPILER_ID)
  get_directory_property(version DIRECTORY "${source}" DEFINITION CMAKE_CXX_COMPILER_VERSION)

  file(GENERATE OUTPUT "${folder}/stamp$<CONFIG>.cpp" CONTENT "// NOLINTBEGIN
extern \"C\" const char* const ${symbol}[] = {\"${target}\",
#include \"commit.inc\"
, \"${compiler} ${version}\", \"$<CONFIG>\", R\"flags(${flags})flags\"};
// NOLINTEND
" CONDITION "$<COMPILE_LANGUAGE:CXX>" TARGET ${target})
  target_sources(${target} PRIVATE "${folder}/stamp$<CONFIG>.cpp")
  # Or each commit would compile the whole target again.
  foreach(type IN ITEMS "" ${types})
    set_source_files_properties("${folder}/stamp${type}.cpp" TARGET_DIRECTORY ${target}
                                PROPERTIES SKIP_UNITY_BUILD_INCLUSION ON)
  endforeach()
endfunction()

function(hetbench_has_command_line target result)
  set(pending ${target})
  set(seen "")
  while(pending)
    list(POP_FRONT pending library)
    if(library MATCHES "hetbench(::|_)(cli|builtin)>?$")
      set(${result} TRUE PARENT_SCOPE)
      return()
    endif()
    if(TARGET "${library}" AND NOT library IN_LIST seen)
      list(APPEND seen ${library})
      foreach(property IN ITEMS LINK_LIBRARIES INTERFACE_LINK_LIBRARIES)
        get_property(linked TARGET ${library} PROPERTY ${property})
        list(APPEND pending ${linked})
      endforeach()
    endif()
  endwhile()
  set(${result} FALSE PARENT_SCOPE)
endfunction()

function(hetbench_stamp_programs directory)
  get_directory_property(targets DIRECTORY "${directory}" BUILDSYSTEM_TARGETS)
  foreach(target IN LISTS targets)
    get_target_property(type ${target} TYPE)
    if(type STREQUAL "EXECUTABLE")
      hetbench_has_command_line(${target} has_it)
      if(has_it)
        hetbench_stamp(${target} hetbench_program_stamp)
      endif()
    endif()
  endforeach()
  get_directory_property(below DIRECTORY "${directory}" SUBDIRECTORIES)
  foreach(subdirectory IN LISTS below)
    hetbench_stamp_programs("${subdirectory}")
  endforeach()
endfunction()

# At the end, when every program and all that it links are known.
cmake_language(DEFER DIRECTORY "${CMAKE_SOURCE_DIR}"
               CALL hetbench_stamp_programs "${CMAKE_SOURCE_DIR}")
