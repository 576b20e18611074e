"""OTF2 archives, read by otf2-print, the otf2 module and ViTE; and TAU's profiles."""

import collections
import json
import os
import re

import pytest

from support import ROOT, VIEWER, compile_c, need, pytrace, run, sample_traces
from support.synthetic import Image
from support.synthetic_calls import Call, record

both = pytest.mark.parametrize("output", [("-o", "out.otf2"), ("-o", "out", "-f", "tau")])


def otf2_print(path):
    done = run(need("otf2-print"), "-Werror", "-A", path)
    assert done.stderr == ""
    assert "INVALID" not in done.stdout
    return done.stdout


def read_otf2(path):
    """Stretches and self time, by host, group, location and region."""
    otf2 = pytest.importorskip("otf2")
    found, stacks = collections.defaultdict(lambda: [0, 0]), collections.defaultdict(list)
    with otf2.reader.open(str(path)) as archive:
        assert archive.timer_resolution == 10**9
        for location, event in archive.events:
            stack, group = stacks[location], location.group
            if isinstance(event, otf2.events.Enter):
                stack.append([event.region, event.time, 0])
                continue
            region, start, callees = stack.pop()
            assert region is event.region
            figures = found[group.system_tree_parent.name, group.name, location.name, region.name]
            figures[0] += 1
            figures[1] += event.time - start - callees
            if stack:
                stack[-1][2] += event.time - start
    assert not any(stacks.values())
    return found


def read_tau(path):
    """Calls, subcalls, and self and total microseconds, by timer."""
    count, heading, *lines, last = path.read_text().split("\n")[:-1]
    assert (count, last) == (f"{len(lines)} templated_functions_MULTI_TIME", "0 aggregates")
    assert heading.startswith("# Name Calls Subrs Excl Incl ProfileCalls # <metadata>")
    rows = (re.fullmatch(r'"([^"]+)" (\d+) (\d+) (\d+) (\d+) 0 GROUP="\w+" ', x) for x in lines)
    return {row[1]: tuple(map(int, row.groups()[1:])) for row in rows}


def limited(limits, *args, **options):
    return run("bash", "-c", f'{limits}; exec "$@"', "-", VIEWER, *args, **options)


@pytest.mark.full
def test_otf2_has_a_group_for_each_rank_and_equals_the_summary(tmp_path):
    directory = sample_traces.job(tmp_path / "t", ranks=(0, 1, 5))
    pytrace("convert", directory, "-o", tmp_path / "out.otf2")
    otf2_print(tmp_path / "out.otf2")
    hosts = {0: "host0", 1: "host1", 5: "host0"}
    assert read_otf2(tmp_path / "out.otf2") == {
        (hosts[row["rank"]], f"rank {row['rank']}", row["thread"], row["name"]): [
            row["calls"],
            row["self_ns"],
        ]
        for row in sample_traces.rows(directory, "--by", "thread")
    }


@pytest.mark.full
def test_vite_draws_a_real_program(one_python, trace, tmp_path):
    result, archive = trace(one_python, sample_traces.PROGRAM), tmp_path / "out.otf2"
    pytrace("convert", result.dir, "-o", archive)
    otf2_print(archive)
    calls = sum(count for key, (count, _) in read_otf2(archive).items() if key[3] == "fib")
    assert calls == result.rows()["fib"]["calls"]
    env = {"QT_QPA_PLATFORM": "offscreen", "HOME": tmp_path, "XDG_RUNTIME_DIR": tmp_path}
    run(need("vite"), "-f", archive, "-e", tmp_path / "out.svg", env=env, cwd=tmp_path)
    drawing = (tmp_path / "out.svg").read_text()
    assert "worker 2" in drawing
    assert drawing.count("<rect") > 10


@pytest.mark.full
def test_otf2_takes_odd_names_empty_threads_and_many_chunks(tmp_path):
    sample_traces.hostile(tmp_path / "t")
    image = Image(pid=200)
    image.thread("idle").line(0, 1)
    record(image, [Call("x" * 60_000, 0, 1)])
    record(image, [Call("f", 2 * n, 2 * n + 1) for n in range(100_000)])
    image.write(tmp_path / "t")
    pytrace("convert", tmp_path / "t", "-o", tmp_path / "out.otf2")
    text = otf2_print(tmp_path / "out.otf2")
    assert text.count("\nENTER ") == text.count("\nLEAVE ") == 100_007
    assert r'"new\nline\x1b[31m"' in text


@pytest.mark.full
def test_otf2_has_every_thread_of_several_batches(tmp_path):
    image = Image()
    for number in range(1100):
        record(image, [Call("f", 0, number + 1)], image.thread(f"t{number}"))
    pytrace("convert", image.write(tmp_path / "t"), "-o", tmp_path / "out.otf2")
    # otf2-print holds a descriptor and a chunk for each location that it reads.
    for number in (0, 511, 512, 1023, 1024, 1099):
        text = run(need("otf2-print"), "-Werror", "-L", number, tmp_path / "out.otf2").stdout
        assert re.findall(r"^LEAVE +(\d+) +(\d+) ", text, re.MULTILINE) == [
            (str(number), str(number + 1))
        ]
    assert len(os.listdir(tmp_path / "out")) == 2 * 1100


def test_without_libotf2_the_error_says_so(tmp_path):
    program = compile_c(
        """
        #include "viewer/export/export.h"
        int main(void) { return !pt_otf2_format.write(&(struct pt_export){0}); }
        """,
        tmp_path / "without",
        *("-D_GNU_SOURCE", "-DPT_HAS_OTF2=0"),
        ROOT / "format/base/array.c",
        *(ROOT / "viewer" / f"{name}.c" for name in ("export/otf2", "export/otf2_archive")),
        *(
            ROOT / "viewer" / f"{name}.c"
            for name in ("output/message", "output/text", "base/memory")
        ),
    )
    assert "built without libotf2" in run(program, status=1).stderr


def test_tau_has_a_file_for_each_thread_and_equals_the_summary(tmp_path):
    directory = sample_traces.job(tmp_path / "t")
    assert pytrace("convert", directory, "-f", "tau", "-o", f"{tmp_path}/out/").stderr == ""
    expected = collections.defaultdict(dict)
    for row in sample_traces.rows(directory, "--by", "thread"):
        file = f"profile.{row['rank']}.0.{int(row['thread'] == 'worker')}"
        figures = (
            row["calls"],
            row["subcalls"],
            *map(sample_traces.microseconds, (row["self_ns"], row["total_ns"])),
        )
        expected[file][row["name"] + " [{/app/app.py} {1}]"] = figures
    found = {path.name: read_tau(path) for path in (tmp_path / "out").iterdir()}
    for timers in found.values():
        span = timers[".TAU application"][3]
        assert span == pytest.approx(sum(figures[2] for figures in timers.values()), abs=4)
        del timers[".TAU application"]
    assert found == expected


def test_tau_s_nodes_have_no_gaps(tmp_path):
    directory = sample_traces.job(tmp_path / "t", ranks=(3, 7, None))
    done = pytrace("convert", directory, "-f", "tau", "-o", tmp_path / "out", "--thread", "worker")
    assert "numbered anew" in done.stderr
    assert sorted(os.listdir(tmp_path / "out")) == [f"profile.{n}.0.0" for n in range(3)]


def test_a_rank_that_starts_after_the_window_leaves_no_gap(tmp_path):
    for pid, rank, start in ((100, None, 0), (101, 0, 0), (102, 1, 500)):
        sample_traces.write(tmp_path / "t", [Call("f", start, 1000)], pid=pid, rank=rank)
    pytrace("convert", "t", "-f", "tau", "-o", "out", "--to", "100ns", cwd=tmp_path)
    assert sorted(os.listdir(tmp_path / "out")) == ["profile.0.0.0", "profile.1.0.0"]


def test_tau_s_names_have_no_quote_newline_or_arrow(tmp_path):
    pytrace("convert", sample_traces.hostile(tmp_path / "t"), "-f", "tau", "-o", tmp_path / "out")
    assert {"a'b -> c", r"new\nline\x1b[31m"} < set(read_tau(tmp_path / "out/profile.0.0.0"))


@both
def test_an_earlier_export_is_replaced_whole(tmp_path, output):
    sample_traces.job(tmp_path / "t")
    pytrace("convert", "t", *output, cwd=tmp_path)
    before = len(os.listdir(tmp_path / "out"))
    pytrace("convert", "t", *output, "--rank", "0", cwd=tmp_path)
    assert len(os.listdir(tmp_path / "out")) == before / 3
    assert not list(tmp_path.glob(".*"))


@both
def test_a_directory_with_other_files_is_left_alone(tmp_path, output):
    sample_traces.write(tmp_path / "out", sample_traces.SMALL)
    before = sorted(tmp_path.rglob("*"))
    done = pytrace("convert", "out", *output, cwd=tmp_path, status=1)
    assert "choose another name" in done.stderr
    assert sorted(tmp_path.rglob("*")) == before


@both
@pytest.mark.parametrize(
    ("limits", "flags", "words"),
    [("ulimit -f 1", (), "cannot write"), (":", ("--pid", "7"), "nothing was written")],
)
def test_a_failure_leaves_nothing(tmp_path, output, limits, flags, words):
    sample_traces.write(tmp_path / "t", [Call(f"f{n}", n, n + 1) for n in range(2000)])
    done = limited(limits, "convert", "t", *output, *flags, cwd=tmp_path, status=1)
    assert words in done.stderr
    assert os.listdir(tmp_path) == ["t"]


@pytest.mark.parametrize(
    ("name", "words"),
    [("out", "must end in .otf2"), ("-", "standard output"), ("taken.otf2", "taken.def")],
)
def test_otf2_needs_its_names(tmp_path, name, words):
    sample_traces.write(tmp_path / "t", sample_traces.SMALL)
    (tmp_path / "taken.def").write_text("EXPORTS")
    assert words in pytrace("convert", "t", "-f", "otf2", "-o", name, cwd=tmp_path, status=1).stderr
    assert (tmp_path / "taken.def").read_text() == "EXPORTS"


@pytest.mark.unsanitized
def test_1024_ranks_need_few_descriptors_and_little_memory(tmp_path):
    for rank in range(1024):
        sample_traces.write(tmp_path / "t", sample_traces.SMALL, pid=100 + rank, rank=rank)
    limits = "ulimit -n 256 -v 500000"
    limited(limits, "convert", "t", "-j2", "-o", "out.otf2", cwd=tmp_path)
    assert len(list(tmp_path.glob("out/*.evt"))) == 1024
    limited(limits, "convert", "t", "-j2", "-o", "profiles", "-f", "tau", cwd=tmp_path)
    assert set(os.listdir(tmp_path / "profiles")) == {f"profile.{n}.0.0" for n in range(1024)}
    done = limited(limits, "summary", "t", "-j2", "--by", "rank", "-f", "json", cwd=tmp_path)
    assert len(json.loads(done.stdout)["functions"]) == 4 * 1024
