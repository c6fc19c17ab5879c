"""Retinue's log follows the conventions of structlog and of the standard library."""

import asyncio
import logging

import pytest
import structlog
import trio
from structlog.contextvars import bound_contextvars, get_contextvars, merge_contextvars

from retinue import Action, After, DefinitionError, Every, Machine, Mode, Outcome, open_runtime
from retinue.state.entries.modes import Entered
from retinue.state.entries.steps import Started

smith = Machine(Mode("forge", do=[Action("hammer")], loop=True))


@pytest.fixture
def capture():
    yield structlog.testing.LogCapture()
    structlog.reset_defaults()


@pytest.mark.parametrize("loop", ["plain", "trio", "asyncio"])
def test_each_ticks_events_and_hooks_see_the_variables_that_are_bound_then(loop, capture):
    structlog.configure(processors=[merge_contextvars, capture])
    seen = []
    watcher = Machine(Mode("watch", on=[Every(1, do=lambda _: seen.append(get_contextvars().get("frame")))]))

    def frames(ai):
        ai.spawn("smith", smith), ai.spawn("watcher", watcher)
        for frame in (1, 2, 3):
            with bound_contextvars(frame=frame):
                yield

    async def play():
        async with open_runtime(workers="inline") as ai:
            for _ in frames(ai):
                ai.report(*await ai.tick(), Outcome.SUCCEEDED)

    if loop == "plain":
        with open_runtime(workers="inline") as ai:
            for _ in frames(ai):
                ai.report(*ai.tick(), Outcome.SUCCEEDED)
    else:
        trio.run(play) if loop == "trio" else asyncio.run(play())
    assert {(event["tick"], event.get("frame")) for event in capture.entries} == {(1, 1), (2, 2), (3, 3)}
    assert seen == [2, 3]


def standard_logger(level):
    logger = logging.Logger("game.ai", level)
    logger.addHandler(logging.NullHandler())
    return logger


Sink, filtering = structlog.ReturnLogger, structlog.make_filtering_bound_logger
LOGGERS = {
    "standard": standard_logger,
    "adapter": lambda level: logging.LoggerAdapter(standard_logger(level), {"area": "smithy"}),
    "configured": lambda level: structlog.configure(wrapper_class=filtering(level), logger_factory=lambda _: Sink()),
    "lazy": lambda level: structlog.wrap_logger(Sink(), wrapper_class=filtering(level)),
    "bound": lambda level: LOGGERS["lazy"](level).bind(area="smithy"),
    "over a standard one": lambda level: structlog.wrap_logger(standard_logger(level)),
    "stdlib class": lambda level: structlog.wrap_logger(standard_logger(level), None, structlog.stdlib.BoundLogger),
}


@pytest.mark.parametrize("kind", LOGGERS)
@pytest.mark.parametrize(
    ("level", "worded"), [(logging.DEBUG, [Entered, Started]), (logging.INFO, [Entered]), (logging.WARNING, [])]
)
def test_an_entry_of_a_filtered_level_is_never_put_into_words(kind, level, worded, monkeypatch, capture):
    found = []
    for entry in (Entered, Started):
        monkeypatch.setattr(entry, "__str__", lambda self: found.append(type(self)) or "")
    with open_runtime(workers="inline", logger=LOGGERS[kind](level)) as ai:
        ai.spawn("smith", smith)
        ai.tick()
    assert found == worded


@pytest.mark.parametrize("wrapper", [structlog.BoundLogger, structlog.stdlib.BoundLogger])
def test_a_logger_with_no_level_gets_everything_and_nothing_else(wrapper, capture):
    with open_runtime(workers="inline", logger=structlog.wrap_logger(Sink(), [capture], wrapper)) as ai:
        ai.spawn("smith", smith)
        ai.tick()
        assert [event["event"] for event in capture.entries] == [entry.kind for entry in ai.decided[0].entries]


def test_structlog_may_be_configured_while_the_runtime_is_open(capture):
    with open_runtime(workers="inline") as ai:
        ai.spawn("smith", smith)
        ai.report(*ai.tick(), Outcome.SUCCEEDED)
        structlog.configure(processors=[capture])
        ai.tick()
    assert {event["tick"] for event in capture.entries} == {2}


@pytest.mark.parametrize(("logger", "name"), [(logging.getLogger("game.ai"), "game.ai"), (logging, "root")])
def test_a_standard_logger_gets_sentences_with_the_fields_as_attributes(logger, name, caplog):
    guard = Machine(Mode("watch", on=[After(1, "oops")]), Mode("oops", manual=True, on_enter=lambda _: 1 / 0))
    with open_runtime(workers="inline", logger=logger) as ai:
        ai.spawn("ada", guard)
        ai.tick(), ai.tick()
    [record] = caplog.records
    assert (record.name, record.levelname, record.npc, record.tick) == (name, "ERROR", "ada", 2)
    assert record.message.startswith("ada, tick 2: ")
    assert "ZeroDivisionError" in record.message


def test_what_is_no_logger_is_refused_before_a_journal_is_made(tmp_path):
    with pytest.raises(DefinitionError, match=r"logging\.Logger, not 'game'"):
        open_runtime(tmp_path / "a.db", logger="game").open()
    assert list(tmp_path.iterdir()) == []
