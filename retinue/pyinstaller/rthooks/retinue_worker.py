"""Runs before a built game's own script. The game's file is the only Python there, so workers start from it too."""

import sys

vars(sys)["_retinue_worker_flag"] = "--retinue-worker"  # which tells the launcher that this hook is here

if sys.argv[1:2] == [vars(sys)["_retinue_worker_flag"]]:
    from retinue.runtime.workers.child import main

    main(*sys.argv[2:])  # type: ignore[arg-type]
    sys.exit()
