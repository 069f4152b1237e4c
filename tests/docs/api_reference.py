"""The generator of the API reference, on made-up headers. `scripts/test --only lint` runs it."""

import pytest

from tests.support.program import ROOT, call

HEADER = """#pragma once

namespace hetbench::other {
class Declared;
}

/// Counts things. Link `hetbench::tally`.
///
/// A second paragraph.
namespace hetbench::tally {

using other::Declared;

/// What to count.
enum class Kind { kHits, kMisses };

/// A count of Item<T>.
template <class T>
class Tally {
 public:
  /// Starts at `first`.
  explicit Tally(int first) : hidden_(first) {}
  Tally(Tally&& other) noexcept;
  Tally(const Tally&) = delete;
  ~Tally();

  /// Returns the total.
  [[nodiscard]] int total() const { return hidden_; }
  [[nodiscard]] int total(Kind kind) const;

  int mask = 1 | 2;  ///< The kinds that count.

 protected:
  void helper();

 private:
  /// Has a comment.
  int hidden_;
};

template <class T>
int Tally<T>::total(Kind) const {
  return hidden_;
}

/// What a tally may be given.
namespace settings {}

/// A coroutine's promise.
struct Promise {
  int get_return_object();
};

namespace detail {
void helper();
}

// MORE

}
"""


@pytest.fixture
def project(tmp_path):
    (tmp_path / "include/hetbench").mkdir(parents=True)
    (tmp_path / "scripts").symlink_to(ROOT / "scripts")
    (tmp_path / "include/hetbench/tally.hpp").write_text(HEADER)
    return tmp_path


def generate(project, option="", status=0):
    command = f"source scripts/lib/lint.sh && api_reference {option}"
    return call("bash", "-c", command, cwd=project, status=status).stderr


def test_a_page_has_what_is_public_and_nothing_else(project):
    generate(project)
    page = (project / "docs/reference/api/tally.md").read_text()
    for expected in (
        "A second paragraph.",
        "using other::Declared;",
        "```cpp\nnamespace settings\n```\n\nWhat a tally may be given.",
        "```cpp\ntemplate <class T>\nclass Tally\n```\n\nA count of Item\\<T>.",
        "```cpp\nexplicit Tally(int first);\n```\n\nStarts at `first`.",
        "[[nodiscard]] int total() const;\n[[nodiscard]] int total(Kind kind) const;\n```\n\nRet",
        "| `int mask = 1 \\| 2` | The kinds that count. |",
        "Its values are `kHits`, `kMisses`.",
        "Tally(const Tally&) = delete;",
    ):
        assert expected in page
    assert "hidden_" not in page
    assert "helper" not in page
    index = (project / "docs/reference/api/README.md").read_text()
    assert "(tally.md) | Counts things. Link `hetbench::tally`. |" in index


@pytest.mark.parametrize(
    ("code", "name"),
    [
        ("void bare();", "bare"),
        ("// Not for users.\nvoid bare();", "bare"),
        ("/// Has one.\nvoid other();\nvoid bare();", "bare"),
        ("struct Bare {};", "Bare"),
        ("enum class Bare {};", "Bare"),
        ("using Bare = int;", "Bare"),
        ("template <class T>\nT bare(T);", "bare"),
        ("/// Has one.\nstruct Outer {\n  void bare();\n};", "Outer::bare"),
        ("/// Has one.\nstruct Outer {\n  Outer(int);\n};", "Outer::Outer"),
        ("/// Has one.\nstruct Outer {\n  int a;  ///< Has one.\n  int bare;\n};", "Outer::bare"),
    ],
)
def test_what_has_no_comment_is_named(project, code, name):
    (project / "include/hetbench/tally.hpp").write_text(HEADER.replace("// MORE", code))
    (fault,) = generate(project, status=1).splitlines()
    assert fault.endswith(f"tally::{name} has no /// comment")


def test_a_header_does_not_borrow_the_comment_of_another(project):
    text = "#include <hetbench/tally.hpp>\nnamespace hetbench::tally {}\n"
    (project / "include/hetbench/total.hpp").write_text(text)
    assert "total.hpp: its namespace has no /// comment" in generate(project, status=1)


def test_a_header_that_does_not_compile_is_an_error(project):
    (project / "include/hetbench/tally.hpp").write_text(HEADER.replace("// MORE", "Unknown x;"))
    assert "do not compile" in generate(project, status=1)


def test_a_changed_header_and_a_leftover_page_are_found_and_mended(project):
    generate(project)
    generate(project, "--check")
    (project / "include/hetbench/tally.hpp").write_text(HEADER.replace("the total", "the sum"))
    (project / "docs/reference/api/gone.md").touch()
    for _ in range(2):
        faults = generate(project, "--check", status=1)
        assert "tally.md is not current" in faults
        assert "gone.md is not current" in faults
    generate(project)
    generate(project, "--check")
