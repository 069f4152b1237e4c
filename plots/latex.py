"""Users' text as LaTeX that prints it, and never runs it, under any engine and with no package."""

import re
import unicodedata
from collections.abc import Sequence

# TeX has no name for a Greek letter that looks like a Latin one.
_GREEK = {
    letter: name.replace("amda", "ambda")
    for letter in "αβγδεζηθικλμνξπρστυφχψωΓΔΘΛΞΠΣΥΦΨΩ"
    for word in unicodedata.name(letter).split()[-1:]
    for name in [word.title() if letter.isupper() else word.lower()]
}
_MATH = {"µ": r"\mu", "×": r"\times", "÷": r"\div", "±": r"\pm", "−": "-", "·": r"\cdot"}
_MATH |= {"≤": r"\leq", "≥": r"\geq", "≈": r"\approx", "≠": r"\neq", "∞": r"\infty"}
_MATH |= {"→": r"\rightarrow", "←": r"\leftarrow", "↑": r"\uparrow", "↓": r"\downarrow"}
_SPELLINGS = {
    **{character: "\\" + character for character in "#%&_{}"},
    **{character: rf"\ensuremath{{{command}}}" for character, command in _MATH.items()},
    "\\": r"\textbackslash{}",
    "$": r"\ensuremath{\$}",  # The text's own sign may come from a bitmap font.
    "~": r"\textasciitilde{}",
    "^": r"\textasciicircum{}",
    "<": r"\textless{}",
    ">": r"\textgreater{}",
    "|": r"\textbar{}",
    "`": r"\`{}",
    '"': r"{\ttfamily\char34}",
    # At the start of a row, these would be read as part of the line break before it.
    "[": "{[}",
    "*": "{*}",
    "–": r"\textendash{}",
    "—": r"\textemdash{}",
    "…": r"\dots{}",
}
# LaTeX knows these, but its default font encoding, OT1, has no glyph for them.
_ONLY_IN_T1 = "ĄąĘęĮįŲųǪǫÐðÞþĐđŊŋ«»‹›„‚˛"  # noqa: RUF001
_KNOWN_TO_LATEX = re.compile(r"(?![ĦħĸĿŀŉŦŧ])[ -~¡-ž‘’“”]")  # noqa: RUF001
_LONGEST_WORD = 16  # A longer one may be broken across lines.
_PIECE = 6

# XeLaTeX and LuaLaTeX take any character. pdfLaTeX takes those that the paper's packages have
# declared, and would stop at any other, so it is then given the second argument.
_CHARACTER_MACRO = (
    r"\providecommand{\hetbenchchar}[2]{\ifdefined\Umathchar#1\else"
    r"\ifcsname u8:\detokenize{#1}\endcsname#1\else#2\fi\fi}%"
)


def latex_text(text: str) -> str:
    """Gives one line, for a file that `latex_file` makes."""
    words = (r"\allowbreak{}".join(map(_escaped, pieces)) for pieces in breakable_words(text))
    return " ".join(words)


def latex_file(body: str) -> bytes:
    """Puts before `body` the definition that its text may need."""
    needed = f"{_CHARACTER_MACRO}\n" if r"\hetbenchchar{" in body else ""
    return (needed + body).encode()


def latex_comment(text: str) -> str:
    return "% " + one_line(text)


def one_line(text: str) -> str:
    """Control characters count as white space, since no format can show them."""
    composed = unicodedata.normalize("NFC", text)
    return " ".join(re.sub(r"[\x00-\x1f\x7f-\x9f]", " ", composed).split())


def breakable_words(text: str) -> list[list[str]]:
    """Each word, in the pieces between which a line may end."""

    def pieces(word: str, marks: Sequence[str]) -> list[str]:
        if len(word) <= _LONGEST_WORD:
            return [word]
        if not marks:
            return [word[start : start + _PIECE] for start in range(0, len(word), _PIECE)]
        parts = re.split(f"(?<=[{marks[0]}])(?=.)", word)
        return [piece for part in parts for piece in pieces(part, marks[1:])]

    # A long word is most likely a path or a setting, which is best broken at its punctuation.
    return [pieces(word, ("/=", "_")) for word in one_line(text).split()]


def beyond_pdflatex(text: str) -> list[str]:
    """The characters that pdfLaTeX may print as code points, unless a package declares them."""
    return [
        c
        for c in text
        if not (_KNOWN_TO_LATEX.match(c) or c in _SPELLINGS or c in _GREEK or c in _ONLY_IN_T1)
    ]


def _escaped(piece: str) -> str:
    # Empty braces keep two hyphens, quotes or commas from becoming one glyph.
    return re.sub(r"([-',])(?=\1)", r"\1{}", "".join(map(_character, piece)))


def _character(character: str) -> str:
    if character in _SPELLINGS:
        return _SPELLINGS[character]
    if character in _ONLY_IN_T1:
        return rf"{{\ifdefined\Umathchar\else\fontencoding{{T1}}\selectfont\fi {character}}}"
    if character in _GREEK:
        return rf"\hetbenchchar{{{character}}}{{\ensuremath{{\{_GREEK[character]}}}}}"
    if _KNOWN_TO_LATEX.match(character):
        return character
    return rf"\hetbenchchar{{{character}}}{{\allowbreak[U+{ord(character):04X}]\allowbreak}}"
