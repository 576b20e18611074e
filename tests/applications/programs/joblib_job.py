"""Runs the tasks on joblib, with the backend that the argument names."""

import sys

from joblib import Parallel, delayed
from tasks import fetch, score


def main():
    with Parallel(n_jobs=4, backend=sys.argv[1]) as parallel:
        keys = parallel(delayed(fetch)(key) for key in range(4))
        print(sum(parallel(delayed(score)(key) for key in keys[1:3])))


if __name__ == "__main__":
    main()
