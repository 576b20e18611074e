"""Synthetic traces of a flight recorder, which discards its oldest chunks."""

from .synthetic import CHUNK_RECORD, PROCESS_RECORD, Image, entry, pack, record


class RecorderImage(Image):
    """An image whose process entry says that it may be trimmed."""

    def _process_record(self, has_live_file):
        numbers = [self.pid, self.ppid, 0, self.start_ns, self.start_unix_ns]
        flags = self.forked | has_live_file << 1 | 4
        texts = [self.run, self.host, self.python, b"python\0", "", self.cwd]
        return record(PROCESS_RECORD, body=entry(1, [*numbers, flags], texts))

    def chunks(self):
        return [data for data in self.records if data[8:10] == pack("H", [CHUNK_RECORD])]


def ticking(ticks=10, kind=RecorderImage, **options):
    """main calls tick for 10 ns in every microsecond. Each call is a chunk, with a name between."""
    image = kind(**options)
    main, tick = image.symbol("main"), image.symbol("tick")
    thread = image.thread().call(0, main)
    for time in range(0, 1000 * ticks, 1000):
        thread.call(time, tick).exit(time + 10, tick).seal()
        image.symbol(f"unused {time}")
    return image
