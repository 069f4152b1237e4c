"""Writes the API reference: a Markdown page for each public header, and an index.

libclang finds the declarations. Each is shown as the header has it, without its body, beside its
`///` comment. The status is 1 if a public header, type, function or field has no comment.

usage: api_reference.py [--check] INCLUDE_DIRECTORY OUTPUT_DIRECTORY

With --check nothing is written, and the status is also 1 if a page is not current.
"""

import re
import sys
import textwrap
from collections.abc import Iterator
from dataclasses import dataclass, field
from pathlib import Path

from clang.cindex import AccessSpecifier, Cursor, CursorKind, Diagnostic, Index, TranslationUnit

_CLASSES = (CursorKind.CLASS_DECL, CursorKind.STRUCT_DECL, CursorKind.UNION_DECL)
_TYPES = (*_CLASSES, CursorKind.CLASS_TEMPLATE, CursorKind.ENUM_DECL)
_FUNCTIONS = (
    *(CursorKind.FUNCTION_DECL, CursorKind.FUNCTION_TEMPLATE, CursorKind.CXX_METHOD),
    *(CursorKind.CONSTRUCTOR, CursorKind.DESTRUCTOR, CursorKind.CONVERSION_FUNCTION),
)
_ALIASES = (CursorKind.TYPE_ALIAS_DECL, CursorKind.TYPE_ALIAS_TEMPLATE_DECL)
_FIELDS = (CursorKind.FIELD_DECL, CursorKind.ENUM_CONSTANT_DECL)
_ONE_LINERS = (CursorKind.VAR_DECL, CursorKind.USING_DECLARATION)
_OTHERS = (*_ONE_LINERS, CursorKind.CONCEPT_DECL, CursorKind.MACRO_DEFINITION)
_NEED_COMMENTS = (*_TYPES, *_ALIASES, *_FUNCTIONS, CursorKind.FIELD_DECL)
_USUAL_MEANING = re.compile(
    r"""= \s (default|delete); | \boverride\b | \boperator(==|<=>)
      | ~\w+\( | (?P<class>\w+) (\( | & \s operator=\() (?P=class)&&  # A destructor or a move.
      | \bawait_(ready|suspend|resume)\( | \bpromise_type \s =        # What coroutines need.
    """,
    re.VERBOSE,
)
_GENERATED = "<!-- scripts/reference writes this page from the headers. Edit those. -->"


@dataclass(eq=False)
class Declaration:
    """A public declaration. A type has its public members, and the code of its head alone."""

    cursor: Cursor
    name: str
    code: str
    comment: str
    members: list["Declaration"] = field(default_factory=list)

    def speaks_for_itself(self) -> bool:
        """Whether this has no comment and needs none: the language or a base class defines it."""
        can_be_usual = self.cursor.kind in (*_FUNCTIONS, *_ALIASES)
        return can_be_usual and not self.comment and bool(_USUAL_MEANING.search(self.code))


class Header:
    """The text of a public header, and the declarations that libclang found in it."""

    def __init__(self, path: Path, cursors: list[Cursor]) -> None:
        self.path = path
        self.text = path.read_bytes()
        self.lines = self.text.decode().splitlines()
        # A namespace that only names types of other headers may come before the header's own.
        namespaces = [cursor for cursor in cursors if cursor.kind == CursorKind.NAMESPACE]
        self.comment = next(filter(None, map(self._comment, namespaces)), "")
        self.declarations = list(self._declarations(cursors, ""))

    def _declarations(self, cursors: list[Cursor], scope: str) -> Iterator[Declaration]:
        for cursor in cursors:
            name = scope + cursor.spelling
            if self._is_hidden(cursor):
                continue
            if cursor.kind == CursorKind.NAMESPACE:
                if (comment := self._comment(cursor)) not in ("", self.comment):
                    yield Declaration(cursor, name, f"namespace {cursor.spelling}", comment)
                inner = "" if name == "hetbench" else f"{name}::"
                yield from self._declarations(list(cursor.get_children()), inner)
            elif cursor.kind == CursorKind.FRIEND_DECL:
                friends = [c for c in cursor.get_children() if c.kind in _FUNCTIONS]
                yield from self._declarations(friends, scope)
            elif cursor.lexical_parent and cursor.lexical_parent != cursor.semantic_parent:
                continue  # This defines a member that its class has declared.
            elif cursor.kind in _TYPES and cursor.is_definition():
                children = list(cursor.get_children())
                # Only the compiler calls the members of a coroutine's promise.
                is_promise = any(child.spelling == "get_return_object" for child in children)
                members = [] if is_promise else list(self._declarations(children, f"{name}::"))
                head = self._source(cursor).partition("{")[0].strip()
                yield Declaration(cursor, name, head, self._comment(cursor), members)
            elif cursor.kind == CursorKind.MACRO_DEFINITION and not self._comment(cursor):
                continue  # This only serves another macro.
            elif cursor.kind in (*_FUNCTIONS, *_ALIASES, *_FIELDS, *_OTHERS):
                yield Declaration(cursor, name, self._code(cursor), self._comment(cursor))

    def _is_hidden(self, cursor: Cursor) -> bool:
        """Protected members without a comment are hidden too: they serve our own back ends."""
        if cursor.access_specifier == AccessSpecifier.PROTECTED:
            return not self._comment(cursor)
        return bool(
            cursor.access_specifier == AccessSpecifier.PRIVATE or cursor.spelling == "detail"
        )

    def _source(self, cursor: Cursor, end: int | None = None) -> str:
        """The text of a declaration, with any attribute or macro before it on its first line."""
        start = cursor.extent.start.offset
        line = self.text.rfind(b"\n", 0, start) + 1
        if cursor.kind != CursorKind.ENUM_CONSTANT_DECL and b"{" not in self.text[line:start]:
            start = line
        return textwrap.dedent(self.text[start : end or cursor.extent.end.offset].decode())

    def _code(self, cursor: Cursor) -> str:
        if cursor.kind == CursorKind.MACRO_DEFINITION:
            return re.sub(r"(#define \w+(\([^)]*\))?).*", r"\1", self._source(cursor), flags=re.S)
        if cursor.kind in _FIELDS:
            return " ".join(self._source(cursor).split())
        bodies = [c for c in cursor.get_children() if c.kind == CursorKind.COMPOUND_STMT]
        if not bodies or cursor.is_default_method():
            return f"{self._source(cursor)};"
        head = self._source(cursor, bodies[0].extent.start.offset)
        # A constructor's initializers are part of its body.
        return re.split(r"\s+:\s", head)[0].rstrip() + ";"

    def _comment(self, cursor: Cursor) -> str:
        """The `///` lines above a declaration, or the `///<` after it.

        clang's own choice will not do, since it gives a namespace the comment of another header.
        """
        above: list[str] = []
        if cursor.kind != CursorKind.ENUM_CONSTANT_DECL or self._starts_line(cursor):
            for line in reversed(self.lines[: cursor.extent.start.line - 1]):
                if found := re.fullmatch(r"\s*///(?!<) ?(.*)", line):
                    above.insert(0, found[1])
                elif not re.match(r"\s*// NOLINT", line):
                    break
        if above or cursor.kind == CursorKind.NAMESPACE:
            return "\n".join(above)
        rest = self.text[cursor.extent.end.offset :].decode()
        after = re.match(r"[;,]? *///< (.*(\n *///< .*)*)", rest)
        return re.sub(r"\n *///<", "", after[1]) if after else ""

    def _starts_line(self, cursor: Cursor) -> bool:
        start = cursor.extent.start
        return not self.lines[start.line - 1][: start.column - 1].strip()


def read_headers(include: Path) -> list[Header]:
    """Parses all public headers as one unit, so that the standard library is parsed once."""
    paths = sorted((include / "hetbench").glob("*.hpp"))
    unit = Index.create().parse(
        "all.cpp",
        ["-std=c++20", f"-I{include}"],
        [("all.cpp", "".join(f"#include <hetbench/{path.name}>\n" for path in paths))],
        TranslationUnit.PARSE_DETAILED_PROCESSING_RECORD,
    )
    if errors := [str(each) for each in unit.diagnostics if each.severity >= Diagnostic.Error]:
        sys.exit("\n".join(["the public headers do not compile:", *errors]))
    cursors: dict[str, list[Cursor]] = {str(path): [] for path in paths}
    for cursor in unit.cursor.get_children():
        cursors.get(str(cursor.location.file), []).append(cursor)
    return [
        Header(path, sorted(cursors[str(path)], key=lambda cursor: cursor.location.offset))
        for path in paths
    ]


def markdown_of(comment: str) -> str:
    """Comments are Markdown, but outside code a `<` is text, as in Task<T>."""
    return re.sub(r"(^    .*|`[^`]*`)|<", lambda found: found[1] or r"\<", comment, flags=re.M)


def row(*cells: str) -> str:
    return "| " + " | ".join(" ".join(cell.split()).replace("|", r"\|") for cell in cells) + " |"


def code_of(declarations: list[Declaration]) -> str:
    return "\n".join(["```cpp", *(each.code for each in declarations), "```"])


def shares_comment(previous: Declaration, following: Declaration) -> bool:
    """One comment may cover overloads, or constants or using-declarations on adjacent lines."""
    alike = previous.cursor.kind == following.cursor.kind and following.cursor.kind in _ONE_LINERS
    adjacent = following.cursor.extent.start.line == previous.cursor.extent.end.line + 1
    return not following.comment and (following.name == previous.name or (alike and adjacent))


def runs_of(declarations: list[Declaration]) -> list[list[Declaration]]:
    """Groups the declarations that share a comment, which the first of each group holds."""
    runs: list[list[Declaration]] = []
    for each in declarations:
        if not runs or not shares_comment(runs[-1][-1], each):
            runs.append([])
        runs[-1].append(each)
    return runs


def uncommented(declarations: list[Declaration]) -> Iterator[Declaration]:
    for first, *_ in runs_of([each for each in declarations if not each.speaks_for_itself()]):
        if not first.comment and first.cursor.kind in _NEED_COMMENTS:
            yield first
        yield from uncommented(first.members)


def sections_of(declarations: list[Declaration], level: int) -> Iterator[str]:
    for run in runs_of(declarations):
        members = run[0].members
        fields = [each for each in members if each.cursor.kind in _FIELDS]
        plain = [each for each in members if each.speaks_for_itself()]
        yield f"{'#' * level} " + ", ".join(dict.fromkeys(f"`{each.name}`" for each in run))
        yield code_of(run)
        yield markdown_of(run[0].comment)
        if fields and not any(each.comment for each in fields):
            yield "Its values are " + ", ".join(f"`{each.code}`" for each in fields) + "."
        elif fields:
            rows = [row(f"`{each.code}`", markdown_of(each.comment)) for each in fields]
            yield "\n".join([row("Member", "Meaning"), row("---", "---"), *rows])
        if plain:
            yield f"These members have their usual meaning:\n\n{code_of(plain)}"
        yield from sections_of([each for each in members if each not in fields + plain], level + 1)


def page_of(header: Header) -> str:
    types = [each.name for each in header.declarations if each.cursor.kind in _TYPES]
    links = ", ".join(f"[`{name}`](#{name.replace(':', '').lower()})" for name in types)
    blocks = [
        f"# `<hetbench/{header.path.name}>`",
        _GENERATED,
        markdown_of(header.comment),
        f"Types: {links}." if links else "",
        *sections_of(header.declarations, 2),
    ]
    return "\n\n".join(filter(None, blocks)) + "\n"


def index_of(headers: list[Header]) -> str:
    rows = [
        row(
            f"[`<hetbench/{header.path.name}>`]({header.path.stem}.md)",
            markdown_of(header.comment.partition("\n\n")[0]),
        )
        for header in headers
    ]
    introduction = (
        "These are the public headers. Every name is within the namespace `hetbench`. What is in\n"
        "`hetbench/detail/`, or in a namespace `detail`, may change in any release.\n"
        "[Installing](../../start/install.md#from-another-cmake-project) lists the CMake targets."
    )
    table = "\n".join([row("Header", "Holds"), row("---", "---"), *rows])
    return f"# API reference\n\n{_GENERATED}\n\n{introduction}\n\n{table}\n"


def main(include: Path, out: Path, check: bool) -> int:
    headers = read_headers(include)
    pages = {out / f"{header.path.stem}.md": page_of(header) for header in headers}
    pages[out / "README.md"] = index_of(headers)
    faults = [f"{h.path}: its namespace has no /// comment" for h in headers if not h.comment]
    faults += [
        f"{header.path}:{each.cursor.location.line}: {each.name} has no /// comment"
        for header in headers
        for each in uncommented(header.declarations)
    ]
    stored = {path: path.read_text() for path in out.glob("*.md")}
    for path in sorted(pages | stored):
        if pages.get(path) == stored.get(path):
            continue
        if check:
            faults.append(f"{path} is not current; run scripts/reference")
        elif path in pages:
            out.mkdir(parents=True, exist_ok=True)
            path.write_text(pages[path])
        else:
            path.unlink()
    for fault in faults:
        print(fault, file=sys.stderr)
    return 1 if faults else 0


if __name__ == "__main__":
    sys.exit(main(Path(sys.argv[-2]), Path(sys.argv[-1]), "--check" in sys.argv))
