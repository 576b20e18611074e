"""An MPI job in which the last rank has the most to do, and the others wait for it.

mpirun -n 4 pytrace run -- python examples/mpi_imbalance.py
pytrace summary --by rank --include @app
"""

from mpi4py import MPI

STEPS = 5
CELLS_PER_SHARE = 20_000


def relax(cell: int) -> float:
    return 1 / (cell + 1)


def compute(cells: int) -> float:
    return sum(map(relax, range(cells)))


def exchange(residual: float) -> float:
    return float(MPI.COMM_WORLD.allreduce(residual))


def main() -> None:
    rank = MPI.COMM_WORLD.rank
    for step in range(STEPS):
        residual = exchange(compute(CELLS_PER_SHARE * (rank + 1)))
        if rank == 0:
            print(f"step {step}: {residual:.3f}")


if __name__ == "__main__":
    main()
