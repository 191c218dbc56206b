"""One spelling for text that reads the same."""

import re
import unicodedata

# mBERT has no token for the typographic apostrophe, and would read it as [UNK].
APOSTROPHES = re.compile("[\u2018\u2019\u02bc]")
INVISIBLE = re.compile("[\ufeff\u200b\u00ad]")


def normalise(text: str) -> str:
    """Composed accents, plain apostrophes, single spaces and no invisible characters."""
    if not text.isascii():
        text = unicodedata.normalize("NFC", APOSTROPHES.sub("'", INVISIBLE.sub("", text)))
    return " ".join(text.split())


def folded(name: str) -> str:
    """What a name has in common with itself in other capitals, at full width or before a stop."""
    name = unicodedata.normalize("NFKC", name).casefold()
    return name.removesuffix(".") if name[-2:-1].isalnum() else name
