"""Runs the tasks on a Dask cluster of two worker processes."""

from distributed import Client, LocalCluster
from tasks import fetch, score


def main():
    cluster = LocalCluster(
        n_workers=2,
        threads_per_worker=4,
        host="127.0.0.1",
        dashboard_address=None,
        scheduler_kwargs={"dashboard": False, "dashboard_address": "127.0.0.1:0"},
    )
    with cluster, Client(cluster) as client:
        keys = client.map(fetch, range(8))
        print(sum(client.gather(client.map(score, keys[1:3]))) + sum(client.gather(keys)))


if __name__ == "__main__":
    main()
