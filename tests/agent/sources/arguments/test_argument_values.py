"""What is recorded for each kind of value, and that reading it leaves the program alone."""

import pytest

from support.arguments import Described as D
from support.arguments import recorded, values

PROPERTY, MISSING = (
    D("<unreadable: a property or other code>"),
    D("<unreadable: no such attribute>"),
)


def check(trace, python, cases, prelude="", name="x"):
    """Passes each expression to a chosen function."""
    calls = "".join(f"f({source})\n" for source in cases)
    result = trace(python, f"{prelude}\ndef f(x): pass\n{calls}", env={"args": f"f:{name}"})
    assert dict(zip(cases, values(result))) == cases
    assert len(values(result)) == len(cases)
    return result


def test_numbers_text_and_containers(python, trace):
    large = [2**63, -(2**63) - 1, 10**27, -(7**300), 2**1024 - 1]
    every_byte = bytes(range(256)).replace(b'"', b"")
    array = "len=2" if python.name.endswith("t") else "shape=(2,) format=d"
    view = "len=2" if python.name.endswith("t") else "shape=(2, 3) format=B"
    cases = {
        **{repr(value): value for value in (0, -1, 2**63 - 1, -(2**63), 0.1, -1e300)},
        **{repr(value): value for value in ("", "None", "8 bytes.", "é€😀", "\udcff", "x" * 1024)},
        **{repr(value): D(repr(value)) for value in (*large, True, False, None, b"", 1.5 - 2j)},
        repr(every_byte): D("b'" + repr(every_byte + b'"')[2:-2] + "'"),
        "2**1024": D("<int bits=1025>"),
        "-(1 << 10**6)": D("<negative int bits=1000001>"),
        "'x' * 1025": "x" * 1021 + "…",
        "'€' * 10**6": "€" * 340 + "…",
        "'a\\0b'": "a…",
        "b'x' * 10**6": D("b'" + "x" * 1019 + "…"),
        "bytearray(b'a\\n')": D("b'a\\n'"),
        "[1, 2, 3]": D("<list len=3>"),
        "()": D("<tuple len=0>"),
        "{1: 2}": D("<dict len=1>"),
        "{1: 2}.items()": D("<dict_items len=1>"),
        "{1, 2}": D("<set len=2>"),
        "frozenset('abc')": D("<frozenset len=3>"),
        "collections.deque('ab')": D("<collections.deque len=2>"),
        "collections.Counter('aab')": D("<Counter len=2>"),
        "range(3, 10)": D("<range len=7>"),
        "range(10**30)": D("<range>"),
        "array.array('d', [1, 2])": D(f"<array.array {array}>"),
        "memoryview(b'abcdef').cast('B', (2, 3))": D(f"<memoryview {view}>"),
        "released": D("<memoryview>"),
        "object()": D("<object>"),
        "KeyError": D("<type KeyError>"),
        "iter([1])": D("<list_iterator>"),
    }
    prelude = "import array, collections\nreleased = memoryview(b'a'); released.release()"
    check(trace, python, cases, prelude)


@pytest.mark.full
def test_numpy(main_pythons, trace):
    cases = {
        "np.zeros((3, 4))": D("<numpy.ndarray shape=(3, 4) dtype=float64>"),
        "np.zeros(10, 'u1')[::2]": D("<numpy.ndarray shape=(5,) dtype=uint8>"),
        "np.array(None)": D("<numpy.ndarray shape=() dtype=object>"),
        "np.ma.array([1], 'i4')": D("<MaskedArray shape=(1,) dtype=int32>"),
        **{f"np.int{bits}(-5)": -5 for bits in (8, 16, 32, 64)},
        "np.uint8(200)": 200,
        "np.uint64(2**64 - 1)": D(str(2**64 - 1)),
        "np.float32(0.5)": 0.5,
        "np.float64(0.1)": 0.1,
        "np.True_": D("True"),
        "np.str_('ab')": "ab",
    }
    check(trace, main_pythons.with_packages("numpy"), cases, "import numpy as np")


NOISY = """
import array, collections
armed = False
def noisy(name):
    def method(*arguments):
        if armed:
            print(name, "ran")
        raise AttributeError(name)
    return method
class Meta(type):
    def __getattribute__(cls, name):
        if armed and name != "__mro__":
            print("the metaclass ran for", name)
        return super().__getattribute__(name)
NAMES = "repr str len index int float complex bytes bool iter buffer getattr getattribute".split()
def sub(base, *arguments, name="Sub"):
    global armed
    armed = False
    made = Meta(name, (base,), {f"__{each}__": noisy(each) for each in NAMES})(*arguments)
    armed = True
    return made
"""


def test_no_method_of_a_subclass_runs(python, trace):
    cases = {
        "sub(int, 7)": 7,
        "sub(int, 2**70)": D(str(2**70)),
        "sub(float, 0.5)": 0.5,
        "sub(complex, 1, 2)": D("(1+2j)"),
        "sub(str, 'é')": "é",
        "sub(bytes, b'a')": D("b'a'"),
        "sub(bytearray, b'a')": D("b'a'"),
        **{f"sub({base}, 'ab')": D("<Sub len=2>") for base in ("list", "tuple", "set")},
        "sub(collections.deque, 'ab')": D("<Sub len=2>"),
        "sub(array.array, 'b', [1, 2])": D("<Sub len=2>"),
        "sub(dict, {1: 2})": D("<Sub len=1>"),
        "type(sub(object))": D("<Meta Sub>"),
        # A class's name says nothing of its layout.
        **{
            f"sub(object, name='{name}')": D(f"<{name}>")
            for name in ("numpy.ndarray", "numpy.int64", "range", "set", "memoryview")
        },
    }
    assert check(trace, python, cases, NOISY).stdout == ""


OWNERS = """
import collections, dataclasses, functools, types
def ran(*arguments):
    print("ran")
class Plain:
    def __init__(self, **values):
        for name, value in values.items():
            setattr(self, name, value)
def with_dict(made):
    made.__dict__
    return made
class Slots:
    __slots__ = ("other", "path")
    def __init__(self, *path):
        if path:
            self.path, = path
@dataclasses.dataclass(frozen=True)
class Frozen:
    path: str
class Default(Plain):
    path = "default"
class Property(Plain):
    path = property(ran)
def shadowed():
    made = Property()
    made.__dict__["path"] = "hidden by the property"
    return made
class Cached:
    path = functools.cached_property(lambda self: "cached")
def used():
    made = Cached()
    made.path
    return made
class Dynamic(Plain):
    __getattr__ = ran
class Guarded(Plain):
    __getattribute__ = ran
class Borrowed:
    __slots__ = ()
    path = Slots.path
class Key(str):
    def __hash__(self):
        return hash("path")
    def __eq__(self, other):
        return ran()
def odd():
    made = type("Odd", (), {})()
    made.__dict__.update({Key("other"): 1, 5: 6})
    return made
class Row(tuple):
    pass
def give(made, path):
    made.path = path
    return made
def changed():
    Changing.path = property(ran)
    return Changing.instance
class Changing(Plain):
    pass
Changing.instance = Changing(path="before")
Pair = collections.namedtuple("Pair", "other path")
"""


def test_a_dotted_name_reads_only_what_is_stored(python, trace):
    cases = {
        "Plain(other=1, path='/a')": "/a",
        "Plain(path=2, é=1)": 2,
        "Plain(other=1)": MISSING,
        "with_dict(Plain(path='/b'))": "/b",
        "Plain(**{f'a{i}': i for i in range(100)}, path='many')": "many",
        "Slots('/c')": "/c",
        "Slots()": MISSING,
        "Frozen('/d')": "/d",
        "Pair(1, '/e')": "/e",
        "tuple.__new__(Pair, [1])": MISSING,
        "give(Row('abc'), '/f')": "/f",
        "give(KeyError(), '/g')": "/g",
        "give(types.ModuleType('m'), '/h')": "/h",
        "types.SimpleNamespace(path=[1])": D("<list len=1>"),
        "{'other': 1, 'path': '/i'}": "/i",
        "collections.OrderedDict(path='/j')": "/j",
        "dict.fromkeys(range(10**4))": D("<unreadable: too many keys to search>"),
        "Default()": "default",
        "Default(path='own')": "own",
        "Default": "default",
        "Property()": PROPERTY,
        "shadowed()": PROPERTY,
        "Cached()": PROPERTY,
        "used()": "cached",
        "Dynamic()": PROPERTY,
        "Dynamic(path='stored')": "stored",
        "Guarded(path='guarded')": "guarded",
        "Borrowed()": PROPERTY,
        "odd()": MISSING,
        "Changing.instance": "before",
        "changed()": PROPERTY,
        "None": MISSING,
    }
    assert check(trace, python, cases, OWNERS, "x.path").stdout == ""


@pytest.mark.hooks("interpreter")
def test_objects_stay_as_they_were(python, trace):
    source = """
        import gc, sys, weakref
        class Thing:
            def __init__(self):
                self.größe = "é" * 9
        def look(thing, text):
            return thing
        def drop(thing):
            alive = weakref.ref(thing)
            del thing
            return alive() is None
        def state():
            held = [type(each).__name__ for each in gc.get_referents(thing)]
            return held, sys.getrefcount(thing), sys.getrefcount(thing.größe), sys.getsizeof(text)
        thing, text = Thing(), "€" * int("9")
        before = state()
        look(thing, text)
        print(state() == before, drop(Thing()))
    """
    result = trace(python, source, env={"args": "look:thing.größe+text+return.größe,drop"})
    assert values(result) == ["é" * 9, "€" * 9, "é" * 9, D("<Thing>")]
    # Whether the caller holds an argument until the call is over depends on the version and hook.
    assert result.stdout == trace(python, source).stdout
    assert result.stdout.startswith("True")


@pytest.mark.pythons(free_threaded=True)
def test_other_threads_may_change_a_value_meanwhile(python, trace):
    source = """
        import threading
        class Box:
            __slots__ = ("slot", "__dict__")
        class Inline:
            pass
        box, inline, data, items = Box(), Inline(), bytearray(b"ab"), {}
        def change(i):
            box.slot = box.plain = inline.value = items["key"] = f"value {i}"
            data[:] = b"ab" * (i % 50 + 1)
            items[i] = items.pop(i - 9, None)
        def f(box, inline, data, items):
            pass
        def writer():
            i = 0
            while running:
                change(i := i + 1)
        running = True
        change(0)
        thread = threading.Thread(target=writer)
        thread.start()
        for _ in range(10000):
            f(box, inline, data, items)
        running = False
        thread.join()
    """
    names = "box.slot+box.plain+inline.value+items.key+data"
    found = recorded(trace(python, source, env={"args": f"f:{names}", "include": "f"}))
    assert len(found) == 50000
    for _, name, value in found:
        assert value.text.replace("ab", "") == "b''" if name == "data" else value[:6] == "value "
