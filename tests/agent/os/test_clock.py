"""Times are right with either clock, and across gaps that the short time field can't hold."""

from pathlib import Path

import pytest

from support import AGENT, compile_c, decoder

SECOND = 10**9
SOURCE = Path("/sys/devices/system/clocksource/clocksource0/current_clocksource")


@pytest.fixture(params=["counter", "clock_gettime"])
def clock_env(request, tmp_path):
    source = Path(__file__).with_name("moved_clock.c")
    shim = compile_c(source, tmp_path / "clock.so", "-shared", "-fPIC", "-D_GNU_SOURCE", "-ldl")
    hidden = {"HIDE_COUNTER": "1"} if request.param == "clock_gettime" else {}
    return {"LD_PRELOAD": f"{shim} {AGENT}", **hidden}


def test_the_counter_is_used_where_the_kernel_trusts_it(one_python, trace, clock_env):
    trusted = SOURCE.exists() and SOURCE.read_text().strip() in ("tsc", "arch_sys_counter")
    expected = "counter" if trusted and "HIDE_COUNTER" not in clock_env else "clock_gettime"
    assert trace(one_python, "", env=clock_env).info()["settings"]["clock"] == expected


def test_each_call_lies_around_the_programs_own_reading(main_pythons, trace, clock_env):
    result = trace(
        main_pythons,
        """
        from time import monotonic_ns
        def tiny(): pass
        def read(): return monotonic_ns()
        for _ in range(300):
            for _ in range(500): tiny()
            print(read())
        """,
        env=clock_env,
    )
    (image,) = decoder.read_directory(result.dir)
    calls = [call for call in image.calls if call.symbol.name == "read"]
    assert len(calls) == 300
    drift = 20_000  # the kernel may slew its clock by 500 ppm within a 10 ms window
    for call, reading in zip(calls, map(int, result.stdout.split())):
        assert call.start - drift <= reading <= call.end + drift


@pytest.mark.parametrize("seconds", [20, 35, 460, 30 * 86400])
def test_a_long_gap(main_pythons, trace, clock_env, seconds):
    result = trace(
        main_pythons,
        f"""
        import os, select, time
        # time.sleep would wait for a deadline on the clock that has not moved.
        sleep = lambda seconds: select.select([], [], [], seconds)
        def wait():
            os.putenv("SKIPPED_SECONDS", "{seconds}")
            sleep(0.02)
        def afterwards(): sleep(0.005)
        start = time.monotonic_ns()
        wait()
        middle = time.monotonic_ns()
        afterwards()
        print(middle - start, time.monotonic_ns() - middle)
        """,
        env=clock_env,
    )
    waited, rest = map(int, result.stdout.split())
    rows = result.rows()
    assert seconds * SECOND < rows["wait"]["total_ns"] <= waited + 20_000
    assert 4_900_000 < rows["afterwards"]["total_ns"] <= rest + 20_000


@pytest.mark.full
def test_a_real_gap_longer_than_the_time_field(one_python, trace):
    """2**32 units of 8 ns are 34.4 s."""
    result = trace(
        one_python,
        """
        import time
        def wait(): time.sleep(35)
        start = time.monotonic_ns()
        wait()
        print(time.monotonic_ns() - start)
        """,
    )
    assert 35 * SECOND - 20_000 <= result.rows()["wait"]["total_ns"] <= int(result.stdout) + 20_000
