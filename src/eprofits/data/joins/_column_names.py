"""Name the columns of a joined table, so that none takes the place of a column that is there."""

from collections.abc import Collection, Sequence

from eprofits._text import words
from eprofits.data._headers import looks_like_label, role_candidates, same_header

# In each group, a joined column could take a role from a column of the main table.
_RIVAL_ROLES = [
    ("revenue", "amount", "clv"),
    ("label",),
    ("tenure", "start"),
    ("end",),
    ("active",),
    ("snapshot",),
    ("period",),
    ("arm",),
    ("id",),
]


def name_column(header: str, table: str, taken: Sequence[str], trained: Collection[str]) -> str:
    """Its own header if that is free, or else one with the table's name in front.

    ``trained`` are the names that this table's columns had in the run, which they keep.
    """
    prefixed = f"{table}.{header}"
    # With a table's name in front, 'status' may become a usual header again: 'customer.status'.
    inert = f"{prefixed} (joined)"
    for name in (header, prefixed, inert):
        if same_header(name, trained) and not same_header(name, taken):
            return name
    if not same_header(header, taken) and not _is_rival(header, taken):
        return header
    if not same_header(prefixed, taken) and not _takes_a_role(prefixed, taken):
        return prefixed
    return inert


def _is_rival(header: str, taken: Sequence[str]) -> bool:
    if words(header) == "id":
        return True
    # A main table may need another's ids, its label beside a mere status, or a period's count.
    if role_candidates("id", [header]) or role_candidates("period", [header]):
        return False
    if looks_like_label(header):
        return any(map(looks_like_label, taken))
    is_status = role_candidates("label", [header]) or role_candidates("active", [header])
    dates_say_who_left = role_candidates("end", taken) or role_candidates("snapshot", taken)
    if is_status and dates_say_who_left:
        return True
    return _takes_a_role(header, taken)


def _takes_a_role(name: str, taken: Sequence[str]) -> bool:
    for roles in _RIVAL_ROLES:
        is_filled = any(role_candidates(role, taken) for role in roles)
        if is_filled and any(name in role_candidates(role, [*taken, name]) for role in roles):
            return True
    return False
