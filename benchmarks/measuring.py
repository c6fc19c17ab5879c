"""What every benchmark shares: a row of results, and ways to time things."""

import statistics
import time
from typing import NamedTuple


class Row(NamedTuple):
    """`ours` beside `other`, both measured in this run."""

    case: str
    unit: str
    ours: float
    other: float
    other_is: str
    more_is_better: bool = False

    @property
    def ratio(self):
        """Above 1 where ours is the better."""
        return self.ours / self.other if self.more_is_better else self.other / self.ours


def percentile(samples, share):
    return sorted(samples)[min(int(len(samples) * share), len(samples) - 1)]


def median_seconds(*functions, rounds=9, at_least=0.03):
    """The time of one call of each function. They take turns, so that a noisy moment hits them all."""
    samples = [[] for _ in functions]
    for _ in range(rounds):
        for function, times in zip(functions, samples, strict=True):
            calls, start = 0, time.perf_counter()
            while (elapsed := time.perf_counter() - start) < at_least:
                function()
                calls += 1
            times.append(elapsed / calls)
    return [statistics.median(times) for times in samples]
