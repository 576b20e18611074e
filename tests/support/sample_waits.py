"""A synthetic trace with work, a hold-up and idle time."""

from support.synthetic import WITH_WAITS, Image

MS = 1_000_000


def pool(directory, crunch=28, fetch=30, idle=495, settings=WITH_WAITS, pid=100):
    """The main thread computes and waits for a socket, while a pool's worker is mostly idle. The
    arguments are milliseconds. Gives the directory."""
    crunch, fetch, idle = (int(time * MS) for time in (crunch, fetch, idle))
    image = Image(settings=settings, pid=pid)
    main, crunching, fetching, job = map(image.symbol, ("main", "crunch", "fetch", "job"))
    worker = image.symbol(
        "_worker",
        "concurrent.futures.thread",
        "/usr/lib/python3.13/concurrent/futures/thread.py",
        group="stdlib",
    )
    thread = image.thread("MainThread").call(0, main).call(10 * MS, crunching)
    now = 10 * MS + crunch
    thread.exit(now, crunching).call(now, fetching)
    now += fetch + MS
    thread.wait(now, fetch, "socket", "127.0.0.1:5432").exit(now + MS, fetching)
    thread.exit(now + MS, main)

    thread = image.thread("worker").call(0, worker).wait(idle, idle, "lock")
    thread.call(idle + MS, job).exit(idle + 5 * MS, job).exit(idle + 5 * MS, worker)
    image.write(directory)
    return directory
