"""The recorded arguments of a trace, as the second decoder reads them."""

import struct

from support import decoded, decoder

REAL, TEXT, OF_FRAME, IS_DESCRIPTION = 1, 2, 0x100, 0x200


class Described:
    """Text that stands for a value which is no str. It equals no str."""

    def __init__(self, text):
        self.text = text

    def __eq__(self, other):
        return isinstance(other, Described) and self.text == other.text

    def __repr__(self):
        return f"Described({self.text!r})"


def _value(detail, words):
    data = struct.pack(f"<{len(words)}Q", *words)
    if detail % 256 != TEXT:
        return struct.unpack("<d" if detail % 256 == REAL else "<q", data)[0]
    text = data.rstrip(b"\0").decode(errors="surrogateescape")
    return Described(text) if detail & IS_DESCRIPTION else text


def recorded(result):
    """(function, name, value) for each value that PYTRACE_ARGS asked for, thread by thread."""
    found = []
    for image in decoded.images(result):
        details = [
            operand >> 16
            for _, chunks in sorted(image.chunks.items())
            for number in sorted(chunks)
            for _, op, operand, _ in chunks[number].events
            if op == decoder.EXTENDED and operand % 256 == decoded.ARGUMENT
        ]
        for detail, mark in zip(details, decoded.marks(image, decoded.ARGUMENT)):
            if detail & OF_FRAME:
                label, *words = mark.payload
                function = decoded.plain(mark.stack[-1])
                found.append((function, image.symbols[label].name, _value(detail, words)))
    return found


def values(result):
    return [value for _, _, value in recorded(result)]
