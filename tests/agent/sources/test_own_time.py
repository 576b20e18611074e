"""The agent's own slow work lies outside the call that it comes with, and is marked as its own."""

from support import decoded

TRACER_PAUSE, COUNTER = 1, 5


def test_counters_are_read_before_a_call_that_ends_a_long_gap(python, trace):
    source = """
        import time
        def tiny(): pass
        def loop():
            for _ in range(10): time.sleep(0.012); tiny()
        loop()
        """
    image = decoded.image(trace(python, source))
    for kind in COUNTER, TRACER_PAUSE:
        places = [mark.stack[-1] for mark in decoded.marks(image, kind) if mark.stack]
        assert places.count("loop") >= 10
        assert "tiny" not in places


def test_naming_a_function_is_a_pause_in_its_caller(python, trace):
    source = """
        def caller():
            for number in range(50): eval(f"lambda: {number}")()
        caller()
        """
    image = decoded.image(trace(python, source, env={"events": "-counters"}))
    pauses = [mark for mark in decoded.marks(image, TRACER_PAUSE) if mark.stack[-1:] == ["caller"]]
    (call,) = (call for call in image.calls if call.symbol.name == "caller")
    assert len(pauses) == 100
    assert 0 < sum(pause.payload[0] for pause in pauses) < call.end - call.start
