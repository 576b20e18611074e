"""The first call of a Numba function is slow. Which compiler passes take the time? Needs numba.

pytrace run -- python3 examples/numba_passes.py
pytrace numba --passes 5

Each signature is a compilation of its own. The program prints Numba's own lock timers, which the
report's agree with. The first compilation also sets Numba up, which is in none of its passes.
"""

import numba  # type: ignore[import-not-found]


def add(x: float, y: float) -> float:
    return x + y


def main() -> None:
    compiled = numba.njit(add)
    compiled(1, 2)
    compiled(1.5, 2.5)
    for signature in compiled.signatures:
        timers = compiled.get_metadata(signature)["timers"]
        compiler, llvm = timers["compiler_lock"] * 1e3, timers["llvm_lock"] * 1e3
        print(f"add{signature}: compiler lock {compiler:.3f} ms, LLVM lock {llvm:.3f} ms")


if __name__ == "__main__":
    main()
