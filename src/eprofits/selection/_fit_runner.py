"""Runs fits on the workers, and keeps their predictions in the store."""

from collections.abc import Callable, Iterable
from dataclasses import dataclass, field

from eprofits import _progress
from eprofits._arrays import Floats
from eprofits._text import counted
from eprofits.diagnostics import InputError
from eprofits.selection._fit_cache import FitCache
from eprofits.selection._fitting import Fit, FitResult, TrainingData
from eprofits.selection._workers import Workers


@dataclass(frozen=True)
class FitRunner:
    workers: Workers
    store: FitCache
    seconds: dict[str, dict[str, float]] = field(default_factory=dict)  # by family

    def spent(self, family: str, work: str, seconds: float) -> None:
        self.seconds.setdefault(family, {"fitting": 0.0, "scoring": 0.0})[work] += seconds

    def run(
        self,
        fits: dict[str, Callable[[], Fit]],
        data: TrainingData,
        what: str,
        reuse: Iterable[str],
    ) -> dict[str, FitResult]:
        """Run the fits, but for stored ones in ``reuse``. Return failures and kept models."""
        stored = {key for key in reuse if self.store.read(key) is not None}
        if stored:
            _progress.say(f"{what}: reusing {len(stored):,} of {counted(len(fits), 'fit')}.")
        if len(stored) == len(fits):
            return {}
        outcomes = self.workers(((key, fits[key]()) for key in fits if key not in stored), data)
        special = {}
        for key, outcome in _progress.track(outcomes, len(fits) - len(stored), what):
            if outcome.error is None:
                self.store.write(key, outcome)
            if outcome.error is not None or outcome.model is not None:
                special[key] = outcome
        return special

    def stored(self, key: str) -> tuple[Floats, float]:
        outcome = self.store.read(key)
        if outcome is None or outcome.scores is None:
            raise InputError(
                "The saved fits in the run folder were changed or removed while this run was using "
                "them. Check that no other run writes to that folder, and run again."
            )
        return outcome.scores, outcome.seconds
