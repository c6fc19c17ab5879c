"""The planners of `frames.py`."""

import time

from retinue import Step
from retinue.planners import Plan


class Burner:
    def __init__(self, seconds):
        self.seconds = seconds

    def plan(self, query):
        until = time.thread_time() + self.seconds
        while time.thread_time() < until:
            sum(range(1000))
        return Plan([Step("act")])


class Hiker:
    def __init__(self, steps):
        self.steps = steps

    def plan(self, query):
        return Plan([Step("walk", (at,)) for at in range(self.steps)])
