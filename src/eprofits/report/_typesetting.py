"""How wide a text is, where it wraps and which way it runs. The reader's browser draws it."""

import re
import textwrap
import unicodedata

_RIGHT_TO_LEFT = "[\u0590-\u08ff\ufb1d-\ufdff\ufe70-\ufefc]"  # Hebrew, Arabic and their kin
# A name in such a script, with the numbers and brackets that belong to it.
RIGHT_TO_LEFT_NAME = re.compile(
    rf"{_RIGHT_TO_LEFT}(?:[ _/\u200c-]*(?:{_RIGHT_TO_LEFT}|[0-9]%?|"
    rf"\((?:{_RIGHT_TO_LEFT}|[0-9 ])+\)))*"
)


def isolated(text: str) -> str:
    """Keep a right-to-left name from drawing in the numbers after it, which would split a range."""
    return RIGHT_TO_LEFT_NAME.sub(
        "\N{RIGHT-TO-LEFT ISOLATE}\\g<0>\N{POP DIRECTIONAL ISOLATE}", text
    )


def ems(text: str) -> float:
    """The width in units of the font's size, in the widest of the usual fonts."""
    return sum(map(_letter_ems, text))


def _letter_ems(letter: str) -> float:
    if letter in " .,:;'!|()-fijlrtI\N{NO-BREAK SPACE}":
        return 0.37
    if letter in "mwMW%@жмфшщыюЖМФШЩЫЮ" or unicodedata.east_asian_width(letter) in "WF":
        return 1.0
    if unicodedata.combining(letter):
        return 0.0
    return 0.76 if letter.isupper() else 0.64


def longest_word_ems(text: str) -> float:
    return max(map(ems, text.split(" ")))


def wrapped(text: str, room: float) -> list[str]:
    """Break a text into lines of at most so many ems, and leave nothing out."""
    lines = [text]
    letters = len(text)
    while letters > 1 and max(map(ems, lines), default=0) > room:
        letters -= 1
        lines = textwrap.wrap(text, letters, break_on_hyphens=False)
    return lines
