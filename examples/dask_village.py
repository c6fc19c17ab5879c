"""A Dask cluster plans for the village. Needs the extra `dask`. For other machines, give `Client` an address."""

from functools import partial

import trio
from distributed import Client, LocalCluster

from retinue.scenarios import play
from retinue.scenarios.village import Village

if __name__ == "__main__":
    village = partial(play, Village, npcs=60, ticks=100)
    with (
        LocalCluster(n_workers=2, threads_per_worker=1, host="127.0.0.1", dashboard_address=None) as cluster,
        Client(cluster) as client,
    ):
        summary = trio.run(partial(village, workers=client.get_executor(pure=False)))  # as open_runtime(workers=...)
    print(
        f"{summary.plans} plans; the same digest as inline: {summary == trio.run(partial(village, workers='inline'))}"
    )
