"""The agent keeps to the order in which the dynamic loader takes its locks."""

import support

# Whenever the list of libraries is locked, another thread is inside dlopen, holds the loader's main
# lock and waits for the list's. A callback that calls the loader then never returns.
CONTENDER = """
#define _GNU_SOURCE
#include <dlfcn.h>
#include <link.h>
#include <pthread.h>
#include <stdlib.h>
#include <unistd.h>

typedef int callback(struct dl_phdr_info *, size_t, void *);
struct walk { callback *visit; void *context; pthread_t loader; int has_loader; };

static void *load(void *unused)
{
    dlclose(dlopen(getenv("LIBRARY_TO_LOAD"), RTLD_NOW));
    return unused;
}

static int contend(struct dl_phdr_info *object, size_t size, void *context)
{
    struct walk *walk = context;
    if (!walk->has_loader && (walk->has_loader = !pthread_create(&walk->loader, NULL, load, NULL)))
        usleep(5000);
    return walk->visit(object, size, walk->context);
}

int dl_iterate_phdr(callback *visit, void *context)
{
    static int (*next)(callback *, void *);
    static __thread int depth;
    next = next ? next : dlsym(RTLD_NEXT, "dl_iterate_phdr");
    if (!getenv("LIBRARY_TO_LOAD") || depth)
        return next(visit, context);
    struct walk walk = {visit, context};
    depth++;
    int result = next(contend, &walk);
    depth--;
    pthread_join(walk.loader, NULL);
    return result;
}
"""

# Its entry for the function stays unbound until the first call, so the agent has to look it up.
TRACKER = """
int PyTraceMalloc_Track(unsigned domain, unsigned long address, unsigned long size);
void track(void) { PyTraceMalloc_Track(7, 0x1000, 123456789); }
"""


def test_redirecting_while_another_thread_loads_a_library(one_python, tmp_path):
    shared = ("-shared", "-fPIC", "-Wl,-z,lazy")
    contender = support.compile_c(CONTENDER, tmp_path / "contender.so", *shared, "-pthread", "-ldl")
    support.compile_c(TRACKER, tmp_path / "tracker.so", *shared)
    support.compile_c("int unused;\n", tmp_path / "other.so", *shared)
    source = """if True:
        import ctypes, os, pytrace
        dlopen = ctypes.CDLL(None).dlopen
        dlopen.restype = ctypes.c_void_p
        tracker = ctypes.PyDLL(None, handle=dlopen(b"./tracker.so", os.RTLD_LAZY))
        os.environ["LIBRARY_TO_LOAD"] = "./other.so"
        with pytrace.trace("trace", events=["memory"]):
            tracker.track()
    """
    env = {
        "LD_PRELOAD": contender,
        "PYTHONPATH": support.ROOT / "agent" / "python",
        "PATH": support.BUILD / "viewer",
    }
    support.run(one_python.path, "-c", source, cwd=tmp_path, env=env, timeout=60)
    assert "123456789" in support.pytrace("events", tmp_path / "trace", "--format", "csv").stdout
