"""A FastAPI service with SQLAlchemy, in which three kinds of request are slow for three reasons.

`get_quote` awaits a price service, which is slow for one symbol. `get_history` runs a query in the
thread pool, which is slow for one symbol. `get_status` is held up while `export` blocks the loop.
Each handler answers with its length by its own clock.
"""

import asyncio
import os
import time

import sqlalchemy
from fastapi import FastAPI
from fastapi.concurrency import run_in_threadpool

app = FastAPI()
engine = sqlalchemy.create_engine(f"sqlite:///{os.environ['HOME']}/quotes.db")
exports = []
QUICK_QUERY = "SELECT length(:symbol)"
SLOW_QUERY = "SELECT count(scan_archive(:symbol))"


@sqlalchemy.event.listens_for(engine, "connect")
def add_functions(connection, record):
    connection.create_function("scan_archive", 1, lambda symbol: time.sleep(0.6))


async def fetch_price(path):
    reader, writer = await asyncio.open_connection("127.0.0.1", int(os.environ["PRICE_PORT"]))
    writer.write(f"{path}\n".encode())
    price = await reader.readline()
    writer.close()
    return price


@app.get("/quote/{symbol}")
async def get_quote(symbol: str):
    start = time.monotonic_ns()
    await fetch_price(f"/prices/{symbol}")
    return time.monotonic_ns() - start


def read_history(symbol):
    with engine.connect() as connection:
        query = sqlalchemy.text(SLOW_QUERY if symbol == "OLD" else QUICK_QUERY)
        return connection.execute(query, {"symbol": symbol}).all()


@app.get("/history/{symbol}")
async def get_history(symbol: str):
    start = time.monotonic_ns()
    await run_in_threadpool(read_history, symbol)
    return time.monotonic_ns() - start


def render_report(pages):
    time.sleep(pages / 1000)


async def export(pages):
    render_report(pages)


@app.get("/export/{pages}")
async def start_export(pages: int):
    """Arranges for the export to begin while a request for the status of `victim` is suspended."""

    async def export_later():
        await app.state.victim_is_waiting.wait()
        await export(pages)

    app.state.victim_is_waiting = asyncio.Event()
    exports.append(asyncio.create_task(export_later()))


@app.get("/status/{name}")
async def get_status(name: str):
    start = time.monotonic_ns()
    if name == "victim":
        app.state.victim_is_waiting.set()
    await asyncio.sleep(0.002)
    return time.monotonic_ns() - start
