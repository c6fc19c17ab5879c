"""The life of the py_trees behaviour that performs one command."""

from contextlib import ExitStack

from py_trees.behaviour import Behaviour
from py_trees.blackboard import Blackboard
from py_trees.common import Status

from retinue.model.commands import Command


class Subtree:
    def __init__(self, command: Command, root: Behaviour) -> None:
        self.command, self.root = command, root
        self._endings = ExitStack()
        """Each runs even if another raises."""

    def set_up(self) -> None:
        nodes = list(self.root.iterate())
        self._endings.callback(_unregister_clients, nodes)
        for node in nodes:
            node.setup()
            self._endings.callback(node.shutdown)

    def shut_down(self, stopping: bool) -> None:
        with self._endings:
            if stopping:
                self.root.stop(Status.INVALID)


def _unregister_clients(nodes: list[Behaviour]) -> None:
    """The blackboard's variables stay, for the next subtree to read."""
    for client in (client for node in nodes for client in node.blackboards):
        if client.id() in Blackboard.clients:
            for key in client.read | client.write | client.exclusive:  # `unregister` fails on a key with two accesses
                client.unregister_key(key, clear=False)
            client.unregister(clear=False)
