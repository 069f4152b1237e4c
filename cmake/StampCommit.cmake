# Writes the commit of the folder SOURCE to OUTPUT as a C string, touching it only if that changes.
cmake_minimum_required(VERSION 3.22)
set(commit "")
# A project that was only unpacked inside another's checkout does not have that one's commit.
execute_process(COMMAND git -C "${SOURCE}" ls-files --error-unmatch CMakeLists.txt
                RESULT_VARIABLE untracked OUTPUT_QUIET ERROR_QUIET)
if(untracked STREQUAL "0")
  execute_process(COMMAND git -C "${SOURCE}" describe --always --dirty --abbrev=12 --exclude=*
                  OUTPUT_VARIABLE commit OUTPUT_STRIP_TRAILING_WHITESPACE ERROR_QUIET)
endif()
if(commit STREQUAL "")
  set(commit unknown)
endif()
file(CONFIGURE OUTPUT "${OUTPUT}" CONTENT "\"@commit@\"\n" @ONLY)
