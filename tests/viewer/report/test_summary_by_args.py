"""`summary --by args`, on real programs."""

import collections
import csv
import io
import json

import pytest

from support import pytrace
from support.api_programs import run_app


def rows(result, *flags):
    return result.summary("--by", "args", *flags)["functions"]


def counts(result, *keys, flags=()):
    found = [(json.dumps(row["args"]), *(row[key] for key in keys)) for row in rows(result, *flags)]
    return sorted(found)


def test_each_set_of_values_has_a_row(one_python, trace):
    source = """
        import time
        def f(x):
            time.sleep(0.03 if x == "slow" else 0)
        for x in (1, 1, 1.5, "1", None, "None", True, "slow", float("inf"), 2**70, [1], [2]):
            f(x)
    """
    result = trace(one_python, source, env={"args": "f"})
    found = rows(result)
    assert collections.Counter((row["args"]["x"], row["calls"]) for row in found) == {
        (1, 2): 1,
        ("None", 1): 2,
        ("<list len=1>", 2): 1,
        **{(x, 1): 1 for x in (1.5, "1", "True", "slow", "inf", str(2**70))},
    }
    (slow,) = [row for row in found if row["args"] == {"x": "slow"}]
    assert slow["total_ns"] >= 30_000_000 and slow["wait_ns"] >= 25_000_000
    for key in ("calls", "total_ns", "self_ns", "wait_ns", "corrected_total_ns"):
        assert sum(row[key] for row in found) == result.rows()["f"][key]
    text = pytrace("summary", result.dir, "--by", "args").stdout
    assert "x=None" in text and "x='None'" in text


def test_later_stretches_belong_to_the_first_ones_values(python, trace):
    source = """
        import asyncio
        async def fetch(pauses):
            for _ in range(pauses):
                await asyncio.sleep(0)
            return pauses % 2
        def count(n):
            yield from range(n)
            return "done"
        async def main():
            await asyncio.gather(*(fetch(n) for n in (3, 1, 3, 0)))
        asyncio.run(main())
        first, second, left = count(2), count(4), count(9)
        next(first), next(second), next(left), next(left), list(first), list(second)
        import os; os._exit(0)
    """
    result = trace(python, source, env={"args": "__main__.fetch:*+return,__main__.count:*+return"})
    assert counts(result, "calls", "resumes") == [
        ('{"n": 2, "return": "done"}', 1, 2),
        ('{"n": 4, "return": "done"}', 1, 4),
        ('{"n": 9}', 1, 1),
        ('{"pauses": 0, "return": 0}', 1, 0),
        ('{"pauses": 1, "return": 1}', 1, 1),
        ('{"pauses": 3, "return": 1}', 2, 6),
    ]


def test_elapsed_time_goes_to_the_value_that_waited(main_pythons, trace):
    source = """
        import asyncio
        async def fetch(seconds):
            await asyncio.sleep(seconds)
        async def main():
            await asyncio.gather(fetch(0.2), fetch(0), fetch(0))
        asyncio.run(main())
    """
    slow, quick = rows(trace(main_pythons, source, env={"args": "fetch"}), "--sort", "elapsed")
    assert (slow["args"], quick["args"]) == ({"seconds": 0.2}, {"seconds": 0})
    assert slow["elapsed_max_ns"] >= 200_000_000 > slow["total_ns"]


def test_spans(main_pythons, tmp_path):
    source = """
        import asyncio, gc, pytrace
        for table in ("a", "b", "a"):
            with pytrace.span("query", table=table, limit=1):
                pytrace.instant("row", number=5)
        with pytrace.span("query", limit=1, table="a"), pytrace.span("query"):
            gc.collect()
        async def call(host):
            with pytrace.span("call", host=host):
                await asyncio.sleep(0)
                await asyncio.sleep(0)
        async def main():
            await asyncio.gather(call("x"), call("y"), call("x"))
        asyncio.run(main())
    """
    assert counts(run_app(main_pythons, tmp_path, source, preload={}), "name", "calls") == [
        ('{"host": "x"}', "call", 2),
        ('{"host": "y"}', "call", 1),
        ('{"table": "a", "limit": 1}', "query", 3),
        ('{"table": "b", "limit": 1}', "query", 1),
        ("{}", "query", 1),
    ]


def test_recursion_is_counted_once_in_each_row(one_python, trace):
    source = """
        keys = iter("abab")
        def f(key):
            for following in keys:
                f(following)
        f("top")
    """
    result = trace(one_python, source, env={"args": "f:key+return"})
    lengths = [
        round(event["dur"] * 1000)
        for event in sorted(result.events("--include", "f"), key=lambda event: event.get("ts", 0))
        if event["name"] == "f"
    ]
    found = {row["args"]["key"]: row for row in rows(result)}
    assert [found[key]["calls"] for key in ("top", "a", "b")] == [1, 2, 2]
    # The timeline also has the tracer's own pauses.
    totals = [found[key]["total_ns"] for key in ("top", "a", "b")]
    assert totals[0] == result.rows()["f"]["total_ns"] > totals[1] > totals[2] > 0
    assert all(total <= length for total, length in zip(totals, lengths))


def test_too_many_values_share_a_row_and_the_others_stay_exact(one_python, trace):
    source = """
        import threading, time
        def f(x):
            if x == "slow":
                time.sleep(0.05)
        def work(first):
            f("early and late")
            for i in range(first, first + 15000):
                f(f"{i:0900}")
            f("slow")
            for _ in range(2000):
                f("early and late")
        for first in (0, 15000):
            thread = threading.Thread(target=work, args=(first,))
            thread.start()
            thread.join()
    """
    result = trace(one_python, source, env={"args": "f"})
    found = rows(result, "--sort", "calls", "--jobs", "1")
    assert found == rows(result, "--sort", "calls", "--jobs", "4")
    assert [row["args"] for row in found[:3]] == [None, {"x": "early and late"}, {"x": "slow"}]
    assert [row["calls"] for row in found[1:4]] == [4002, 2, 1]
    assert len(found) < 15000
    for key in ("calls", "total_ns"):
        assert sum(row[key] for row in found) == result.rows()["f"][key]
    text = pytrace("summary", result.dir, "--by", "args", "--sort", "calls").stdout
    assert "(other values)" in text and "too many different values" in text


def test_values_stay_text(one_python, trace):
    value = '=1+1",\n\x1b[2J\u202e</script>\\'
    result = trace(one_python, f"def f(x): pass\nf({value!r})", env={"args": "f"})
    assert [row["args"] for row in rows(result)] == [{"x": value}]
    assert [e["args"]["x"] for e in result.events() if e["name"] == "f"] == [value]
    table = pytrace("summary", result.dir, "--by", "args", "--format", "csv").stdout
    (row,) = csv.DictReader(io.StringIO(table))
    assert row["args"].startswith('{"x": "=1+1')
    for command in (("summary", "--by", "args"), ("events",), ("calls", "--of", "f")):
        text = pytrace(*command, result.dir, env={"COLUMNS": "300"}).stdout
        assert '=1+1",\\n\\x1b[2J\\u202e' in text
        assert not set("\x1b\u202e") & set(text + table)


def test_a_trace_without_arguments_says_how_to_get_them(one_python, trace):
    done = pytrace("summary", trace(one_python, "pass").dir, "--by", "args")
    assert "--args" in done.stderr


@pytest.mark.full
def test_an_n_plus_one_query_is_one_row(main_pythons, trace):
    source = """
        from sqlalchemy import Column, ForeignKey, Integer, create_engine, event
        from sqlalchemy.orm import Session, declarative_base, relationship
        import collections, json
        Base = declarative_base()
        class Author(Base):
            __tablename__ = "author"
            id = Column(Integer, primary_key=True)
            books = relationship("Book")
        class Book(Base):
            __tablename__ = "book"
            id = Column(Integer, primary_key=True)
            author_id = Column(ForeignKey("author.id"))
        engine, seen = create_engine("sqlite://"), collections.Counter()
        @event.listens_for(engine, "do_execute")
        def count(cursor, statement, parameters, context):
            seen[statement] += 1
        Base.metadata.create_all(engine)
        with Session(engine) as session:
            session.add_all(Author(id=i) for i in range(150))
            session.commit()
            for author in session.query(Author).all():
                author.books
        print(json.dumps(seen))
    """
    python = main_pythons.with_packages("sqlalchemy")
    result = trace(python, source, env={"args": "do_execute:statement", "include": "@app"})
    found = rows(result, "--sort", "calls")
    assert {row["args"]["statement"]: row["calls"] for row in found} == json.loads(result.stdout)
    assert found[0]["calls"] == 150 and "FROM book" in found[0]["args"]["statement"]
