"""Reads the HTML report as a tree, and as the words that a reader sees."""

from html.parser import HTMLParser
from xml.etree.ElementTree import TreeBuilder

from plots.report.overview.screen import overview_of
from plots.report.templating import fill

VOID = ("meta", "img")
INLINE = ("a", "b", "code", "small", "span", "strong")
UNSEEN = ("head", "script", "svg")


class _Parser(HTMLParser):
    """Refuses a tag that closes another than the one that is open."""

    def __init__(self):
        super().__init__()
        self.tree = TreeBuilder()

    def handle_starttag(self, tag, attrs):
        self.tree.start(tag, {name: value or "" for name, value in attrs})
        if tag in VOID:
            self.tree.end(tag)

    def handle_endtag(self, tag):
        assert self.tree.end(tag).tag == tag

    def handle_data(self, data):
        self.tree.data(data)


def parsed(markup):
    parser = _Parser()
    parser.feed(f"<page>{markup}</page>")
    return parser.tree.close()


def words(element):
    """Returns the text, whether folded or not, with one space between words and between cells."""

    def raw(node):
        inner = (node.text or "") + "".join(raw(child) + (child.tail or "") for child in node)
        return "" if node.tag in UNSEEN else inner if node.tag in INLINE else f" {inner} "

    return " ".join(raw(element).split())


def part(page, anchor):
    [found] = page.findall(f".//*[@id='{anchor}']")
    return found


def rows(element):
    """Returns the first table within, with its headings as the first row."""
    return [[words(cell) for cell in row] for row in element.find(".//table").iter("tr")]


def overview_page(results):
    """Returns the first screen alone, which takes no drawing."""
    return parsed(fill("overview.html", overview=overview_of(results)))
