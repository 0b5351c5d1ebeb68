"""How a table is read, and what looks wrong, before anything is trained."""

from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from sklearn.base import clone

from eprofits._inputs import InputError
from eprofits.api._job import FilePath, Job, Outcome, names
from eprofits.io._sources import read_table
from eprofits.report._checking import check_brief, settings_file
from eprofits.study.judging._results import capped
from eprofits.study.storage import _folder as folder
from eprofits.study.training._train import screen_columns
from eprofits.tables._customers import prepare
from eprofits.tables._tenure import Dates
from eprofits.value._economics import Economics


@dataclass(frozen=True, repr=False)
class Check(Outcome):
    """The result of :func:`check`."""

    _settings: str

    def to_toml(self) -> str:
        """Return a commented settings file, for the commands' ``--config``."""
        return self._settings

    def save(self, out: FilePath, *, force: bool = False) -> None:
        """Write the settings to a ``.toml`` file."""
        if (path := Path(out)).suffix.lower() != ".toml":
            raise InputError(f"Settings are saved as TOML, so end `out=` in .toml: {path.name!r}.")
        folder.check_files([path], force)
        folder.write_files(path.parent, {path.name: folder.text(self._settings)})


def check(
    customers: Any,
    *,
    label: str | None = None,
    churned: object = None,
    id: str | None = None,
    start: str | None = None,
    end: str | None = None,
    as_of: Any = None,
    date_order: str | None = None,
    economics: Economics | None = None,
    drop: str | Sequence[str] = (),
    keep: str | Sequence[str] = (),
    group: str | None = None,
    time: str | None = None,
    encoding: str = "utf-8",
    decimal: str | None = None,
    sheet: str | None = None,
    out: FilePath | None = None,
    force: bool = False,
) -> Check:
    """Show each column's role, the columns that would be left out, and what looks wrong.

    The parameters are those of :func:`compare`, but ``out`` is a settings file to write.
    """
    file = {"encoding": encoding, "decimal": decimal, "sheet": sheet}
    table = read_table(customers, unused=names(drop, id, group), **file)
    roles: dict[str, Any] = {"label": label, "id": id, "group": group, "time": time}
    dates = Dates(start, end, as_of, date_order)
    known = prepare(table, economics or Economics(), churned=churned, dates=dates, **roles)
    screening = screen_columns(known, slice(None), names(drop), names(keep))
    fitted = clone(known.economics).fit(known.frame, known.y)
    value, at_cap = fitted._payoffs(known.frame, warn=False).clv, fitted._at_cap(known.frame)
    share = None if at_cap is None else float(at_cap.mean())
    job = Job(progress=False)
    job.warn(*known.warnings, *screening.warnings, *capped(share))
    found = {
        "customers": known.size,
        "churners": known.churners,
        "roles": known.roles,
        "units": {
            role: fitted._unit(f"{role}_unit")
            for role in ("tenure", "revenue")
            if role in known.roles
        },
        "features": screening.features,
        "excluded": screening.excluded,
        "mean_clv": float(value.mean()),
        "share_at_retention_cap": share,
    }
    given = file | {"drop": names(drop), "keep": names(keep)}
    brief = check_brief(known, screening, found, tuple(job.warnings))
    result = Check(found, brief, settings_file(known, screening, given))
    if out is not None:
        result.save(out, force=force)
    return result
