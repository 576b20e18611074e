"""A FastAPI service. The fault: `report` makes a blocking call on the event loop."""

import asyncio
import time

from fastapi import FastAPI

app = FastAPI()


def load_report():
    time.sleep(0.25)
    return {"rows": 3}


@app.get("/report")
async def report():
    return load_report()


@app.get("/awaits")
async def awaits():
    await asyncio.sleep(0.1)
    return {"rows": 1}


@app.get("/threaded")
def threaded():
    return {"rows": 2}
