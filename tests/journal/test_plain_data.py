"""Whatever a call accepts comes back from a save and from a journal as it went in."""

import tempfile
from pathlib import Path

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from retinue import DefinitionError, Fact, Machine, Mode, On, Settings, Step, UsageError, open_runtime, read_log


class Key(dict):
    def __hash__(self):
        return len(self)


atoms = st.none() | st.booleans() | st.integers() | st.floats() | st.text(st.characters()) | st.binary(max_size=1)
keys = st.recursive(
    atoms,
    lambda inner: st.tuples(inner, inner) | st.frozensets(inner, max_size=2) | st.dictionaries(inner, inner).map(Key),
    max_leaves=4,
)
data = st.recursive(keys, lambda inner: st.lists(inner) | st.dictionaries(keys, inner), max_leaves=8)

thing, memory = Fact("thing", None), Fact("memory", None, owned=True)
echo = On("say", do=lambda context: [memory.set(context.event.data), Step("say", (context.event.data,))])
machine = Machine(Mode("idle", on=[echo]), facts=[thing, memory])


@settings(max_examples=120, derandomize=True, database=None, deadline=None)
@given(data)
def test_plain_data_is_refused_at_the_call_or_comes_back(value):
    with tempfile.TemporaryDirectory() as folder:
        file = Path(folder, "a.db")
        with open_runtime(file, workers="inline", strict=True) as ai:
            npc = ai.spawn("ada", machine)
            try:
                npc.observe(thing=value)
            except UsageError:
                assert npc.facts["thing"] is None
                return
            npc.send("say", value)
            [command] = ai.tick()
            told, save = repr((npc.facts["thing"], npc.facts["memory"], command.args)), ai.save()
        for source in ({"save": save}, {"journal": file, "resume": True}):
            with open_runtime(workers="inline", **source) as ai:
                facts = ai.spawn("ada", machine).facts
                assert repr((facts["thing"], facts["memory"], ai.tick()[0].args)) == told
        assert next(read_log(file)).as_dict()["npc"] == "ada"


def test_a_setting_too_large_to_store_is_refused():
    with pytest.raises(DefinitionError, match="cooldown"):
        Settings(cooldown=2**64)
