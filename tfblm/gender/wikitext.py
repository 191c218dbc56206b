"""The prose of a page of MediaWiki markup."""

import html
import re

import mwparserfromhell
from mwparserfromhell.nodes import ExternalLink, Heading, HTMLEntity, Node, Tag, Text, Wikilink
from mwparserfromhell.wikicode import Wikicode

_NO_PROSE = (
    "ref|references|math|chem|ce|score|timeline|graph|hiero|imagemap|mapframe|maplink|inputbox|"
    "categorytree|indicator|includeonly|templatedata|syntaxhighlight|source|pre|style|script"
)
# As in MediaWiki, these are settled before any other markup, and hide whatever is inside them.
_OPAQUE = re.compile(
    rf"<!--.*?(?:-->|\Z)|<({_NO_PROSE}|nowiki|gallery)(?=[\s/>])[^<>]*?"
    r"(?:/>|>((?:[^<]++|<\1[^<>]*/>|<(?!/?\1[\s/>]))*+)</\1\s*>)",
    re.DOTALL | re.IGNORECASE,
)
# These are most of a page's markup, and the parser would take three times as long over them.
_FLAT_TEMPLATE = re.compile(r"\{\{(?!\{)[^{}]*+\}\}")
_PLAIN_LINK = re.compile(r"\[\[(?:[^\[\]{}<>|:\n]*+\|)?+([^\[\]{}<>|:\n]*+)\]\]")
_EMPHASIS = re.compile("''+")
# The parser misses a table that is indented, or that a template opens or closes.
_TABLE_LINE = re.compile(r"^[: ]*+(?:\{\||\|-).*", re.MULTILINE)
_CELL_STYLE = re.compile(
    r"""([|!]\+?) *+(?:[a-zA-Z-]++ *+= *+(?:"[^"\n]*+"|[^\s|]++);? *+)++\|(?!\|)"""
)
# HTML tags need not pair up, and the parser would search the whole page for each one's partner.
_TAG = re.compile(r"<(?:/?([a-zA-Z]\w*+)[^<>]*+>)?")
_UNSEEN = re.compile(r"__\w{2,60}?__|https?://\S+")
_NAMESPACE = re.compile(r"[^\W\d]{2}[\w-]*:\S")
_MEDIA = re.compile(r":.*\.(jpe?g|png|gif|svg|tiff?|web[mp]|og[agv]|wav|mp3|pdf|djvu)$", re.I)
_FILE_OPTION = re.compile(r"[\w ]{1,20}=|[\dx]+ ?\w{1,4}$|\w+ [\d.]+$(?<!\d{3})")
_WITHIN_WORDS = re.compile(
    "[abiqsu]|abbr|bd[io]|big|cite|code|del|dfn|em|font|ins|kbd|mark|noinclude|onlyinclude|samp|"
    "small|span|strike|strong|su[bp]|time|tt|var|wbr",
    re.IGNORECASE,
)


def prose(markup: str, file: str = "File", category: str = "Category") -> str:
    """What a reader sees, less templates, footnotes, formulas and addresses.

    `file` and `category` are the wiki's own names for those namespaces.
    """

    def text(code: Wikicode | None) -> str:
        return "".join(map(shown, code.nodes)) if code else ""

    def shown(node: Node) -> str:
        match node:
            case Text():
                return node.value
            case HTMLEntity():
                return node.normalize()
            case Wikilink():
                return link(text(node.title).strip(), text(node.text))
            case ExternalLink() | Heading():
                return f" {text(node.title)} "
            case Tag():  # A table, one of its rows or cells, or a list's bullet.
                return f"\n{text(node.contents)}\n"
        return " "

    def link(title: str, label: str) -> str:
        space = title.partition(":")[0].strip().lower() if ":" in title else ""
        if space in (file.lower(), "file", "image") or _MEDIA.search(title):
            return f"\n{_caption(label)}\n"
        if space in (category.lower(), "category"):
            return ""
        # Without a label, one with a prefix leads to another language or a page about the wiki.
        return label or ("" if _NAMESPACE.match(title.lstrip(":")) else title)

    markup = _OPAQUE.sub(_settled, markup)
    markup = _FLAT_TEMPLATE.sub(" ", _FLAT_TEMPLATE.sub(" ", markup))
    markup = _TAG.sub(lambda tag: "" if _WITHIN_WORDS.fullmatch(tag[1] or "") else " ", markup)
    markup = "\n".join(map(_unemphasised, _PLAIN_LINK.sub(r"\1", markup).split("\n")))
    plain = text(mwparserfromhell.parse(markup, skip_style_tags=True))
    return _UNSEEN.sub(" ", _CELL_STYLE.sub(r"\1", _TABLE_LINE.sub("", plain)))


def _settled(found: re.Match[str]) -> str:
    name, content = (found[1] or "").lower(), found[2] or ""
    if name == "nowiki":
        return re.sub(r"[^\w\s]", lambda sign: f"&#{ord(sign[0])};", html.unescape(content))
    if name == "gallery":
        lines = _OPAQUE.sub(_settled, content).splitlines()
        return "".join(f"[[File:x|{line.partition('|')[2]} ]]" for line in lines)
    return " " if name else ""


def _unemphasised(line: str) -> str:
    """Two apostrophes are italics and three bold. One left over is text, as in l'''eau''."""
    if not (runs := list(map(len, _EMPHASIS.findall(line)))):
        return line
    if sum(n == 2 or n > 4 for n in runs) % 2 and sum(n > 2 for n in runs) % 2:
        line = re.sub(r"(?<=\w)'''(?=\w)", "’", line, count=1)
    return _EMPHASIS.sub(lambda run: "’" * (len(run[0]) == 4), line)


def _caption(label: str) -> str:
    """Each language has its own words for options such as thumb, but they are single and small."""
    parts = (part.strip() for part in reversed(label.split("|")))
    texts = (part for part in parts if " " in part or part[:1].isupper())
    return next((part for part in texts if not _FILE_OPTION.match(part)), "")
