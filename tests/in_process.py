"""The `retinue` command without the start of a process, for tests of what it says and not of how it runs."""

import sys
from contextlib import redirect_stderr, redirect_stdout
from io import StringIO
from subprocess import CompletedProcess
from unittest.mock import patch

import pytest

from retinue.cli import main


def retinue_in_process(*arguments):
    argv = ["retinue", *map(str, arguments)]
    with (
        patch.object(sys, "argv", argv),
        redirect_stdout(StringIO()) as stdout,
        redirect_stderr(StringIO()) as stderr,
        pytest.raises(SystemExit) as ending,
    ):
        main()
    return CompletedProcess(argv, ending.value.code or 0, stdout.getvalue(), stderr.getvalue())
