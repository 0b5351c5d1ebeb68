"""A comparison's results, with everything else that its JSON and its report show."""

from collections.abc import Sequence
from functools import cached_property

from eprofits.evaluation._churn_drivers import ChurnDrivers, find_churn_drivers
from eprofits.evaluation._results import Results
from eprofits.evaluation._segments import BY_TENURE, BY_VALUE
from eprofits.evaluation._sensitivity import Lifetime, SensitivityRow, lifetimes, sensitivity
from eprofits.evaluation._statistics import compute_statistics


class Analysis:
    """``repeats`` has the results of each split, of which all but the first only count wins.

    The parts that take time are worked out when they are first asked for.
    """

    def __init__(self, repeats: list[Results], segment_by: Sequence[str]) -> None:
        self.results = repeats[0]
        self.statistics = compute_statistics(repeats)
        usual_segments = [BY_VALUE]
        if self.results.setup.economics.curve_ is not None:
            usual_segments.append(BY_TENURE)
        self.segments = {by: self.results.segments(by) for by in (*usual_segments, *segment_by)}

    @cached_property
    def sensitivity(self) -> list[SensitivityRow]:
        return sensitivity(self.results, {})

    @cached_property
    def lifetimes(self) -> list[Lifetime]:
        frame, counts = self.results.evaluator.value_inputs()
        return lifetimes(self.results.setup.pricing, frame, counts)

    @cached_property
    def churn_drivers(self) -> ChurnDrivers | None:
        return find_churn_drivers(self.results)
