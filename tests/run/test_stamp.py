"""cmake/Stamp.cmake, in a project that has a stand-in for hetbench's libraries."""

from tests.support.program import ROOT, call

PROJECT = f"""
cmake_minimum_required(VERSION 3.22)
project(mine LANGUAGES CXX)
include("{ROOT}/cmake/Stamp.cmake")
add_library(hetbench::cli INTERFACE IMPORTED)
add_subdirectory(tool)
"""
TOOL = """
add_library(between INTERFACE)
target_link_libraries(between INTERFACE hetbench::cli)
add_executable(mine main.cpp)
target_link_libraries(mine PRIVATE between)
target_compile_options(mine PRIVATE -Wall -fno-inline "$<$<COMPILE_LANGUAGE:CXX>:-DA=b,c>")
"""
MAIN = """
extern "C" int puts(const char*);
extern "C" const char* const hetbench_program_stamp[];
int main() { for (int i = 0; i < 5; ++i) puts(hetbench_program_stamp[i]); }
"""


def test_a_program_gets_its_own_commit_and_flags_at_every_build(tmp_path):
    source, build = tmp_path / "my project", tmp_path / "build"
    (source / "tool").mkdir(parents=True)
    (source / "CMakeLists.txt").write_text(PROJECT)
    (source / "tool/CMakeLists.txt").write_text(TOOL)
    (source / "tool/main.cpp").write_text(MAIN)
    call("cmake", "-GNinja", "-S", source, "-B", build, "-DCMAKE_BUILD_TYPE=Release")

    def stamp():
        call("cmake", "--build", build)
        return call(build / "tool/mine").stdout.splitlines()

    def git(*arguments):
        author = ["-c", "user.name=test", "-c", "user.email=test@example.org"]
        return call("git", "-C", source, *author, *arguments).stdout.strip()

    name, commit, _, kind, flags = stamp()
    assert (name, commit, kind) == ("mine", "unknown", "Release")
    assert flags.split()[-4:] == ["-O3", "-DNDEBUG", "-fno-inline", "-DA=b,c"]
    git("init")
    git("add", ".")
    git("commit", "--message=Begin")
    assert stamp()[1] == git("rev-parse", "--short=12", "HEAD")
