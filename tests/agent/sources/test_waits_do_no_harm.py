"""Native code that is hard on the wrappers of the source `waits` behaves as it does untraced."""

import textwrap

import pytest

import support
from support import compatibility
from support.running import running

HEADERS = """
    #define _GNU_SOURCE
    #include <dlfcn.h>
    #include <errno.h>
    #include <fcntl.h>
    #include <linux/filter.h>
    #include <linux/seccomp.h>
    #include <poll.h>
    #include <pthread.h>
    #include <setjmp.h>
    #include <signal.h>
    #include <stddef.h>
    #include <stdio.h>
    #include <string.h>
    #include <sys/mman.h>
    #include <sys/prctl.h>
    #include <sys/select.h>
    #include <sys/socket.h>
    #include <sys/stat.h>
    #include <sys/syscall.h>
    #include <ucontext.h>
    #include <unistd.h>
"""
PRELUDE = "import ctypes, os, sys, threading, time\nlibrary = ctypes.CDLL(sys.argv[1])\n"


def compile_library(tmp_path, source):
    flags = ("-shared", "-fPIC", "-pthread", "-O0", "-w", "-ldl")
    return support.compile_c(HEADERS + source, tmp_path / "library.so", *flags)


@pytest.fixture
def with_library(trace, tmp_path):
    def run(python, c_source, source):
        program = PRELUDE + textwrap.dedent(source)
        library = compile_library(tmp_path, c_source)
        return compatibility.as_untraced(trace, python, program, args=[library])

    return run


def causes_in(trace, name):
    rows = trace.report("waits", "--idle")["waits"]
    return {(row["what"], row["target"]) for row in rows if row["name"] == name}


def test_an_invalid_pointer_gives_efault(main_pythons, with_library):
    library = """
        #define SHOW(call) errno = 0, call, printf("%d ", errno)
        static void pass(void *bad)
        {
            int fd = socket(AF_UNIX, SOCK_STREAM, 0);
            SHOW(open(bad, O_RDONLY));
            SHOW(access(bad, F_OK));
            SHOW(stat(bad, &(struct stat){0}));
            SHOW(unlinkat(AT_FDCWD, bad, 0));
            SHOW(connect(fd, bad, 16));
            SHOW(poll(bad, 1, 1));
            SHOW(select(1, 0, bad ?: (void *)8, 0, &(struct timeval){0, 1000}));
        }
        void pass_invalid_pointers(void)
        {
            long size = sysconf(_SC_PAGESIZE);
            char *pages = mmap(0, 2 * size, PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
            memset(pages, 'x', size);
            mprotect(pages + size, size, PROT_NONE);
            pass(0), pass((void *)8), pass((void *)-4), pass(pages + size), pass(pages + size - 4);
            fflush(stdout);
        }
    """
    result = with_library(main_pythons, library, "library.pass_invalid_pointers()")
    assert result.stdout.split() == ["14"] * 35


def test_nothing_is_recorded_where_sealing_would_be_unsafe(main_pythons, with_library):
    library = """
        void nap(void) { usleep(20000); }

        static void mask_and_nap(int number)
        {
            sigset_t all, before;
            sigfillset(&all);
            pthread_sigmask(SIG_BLOCK, &all, &before);
            pthread_sigmask(SIG_SETMASK, &before, 0);
            nap();
        }
        void nap_in_handler(void) { signal(SIGUSR1, mask_and_nap); raise(SIGUSR1); }

        void nap_in_coroutine(void)
        {
            static char stack[16384];
            ucontext_t caller, coroutine;
            getcontext(&coroutine);
            coroutine.uc_stack = (stack_t){.ss_sp = stack, .ss_size = sizeof stack};
            coroutine.uc_link = &caller;
            makecontext(&coroutine, nap, 0);
            swapcontext(&caller, &coroutine);
        }
    """
    source = """
        def in_handler(): library.nap_in_handler()
        def in_coroutine(): library.nap_in_coroutine()
        def afterwards(): library.nap()
        in_handler(), in_coroutine(), afterwards()
    """
    result = with_library(main_pythons, library, source)
    for name in ("in_handler", "in_coroutine"):
        assert ("sleep", None) not in causes_in(result, name)
        assert result.rows()[name]["wait_ns"] > 18_000_000
    assert ("sleep", None) in causes_in(result, "afterwards")


def test_a_jump_out_of_a_wait(main_pythons, with_library):
    library = """
        static sigjmp_buf way_out;
        static void jump(int number) { siglongjmp(way_out, 1); }
        void pause_and_jump(void)
        {
            signal(SIGALRM, jump);
            if (!sigsetjmp(way_out, 1))
                ualarm(20000, 0), pause();
        }
    """
    source = """
        def jumps(): library.pause_and_jump()
        def afterwards(): time.sleep(0.02)
        jumps(), afterwards()
    """
    result = with_library(main_pythons, library, source)
    assert ("sleep", None) in causes_in(result, "afterwards")
    assert not [row for row in result.report("waits")["waits"] if row["unfinished"]]


@pytest.mark.pythons(max=(3, 12))
def test_a_thread_is_cancelled_while_it_waits_for_a_lock(python, with_library):
    """From 3.13 the interpreter itself keeps a pointer into the cancelled thread's stack."""
    library = """
        static pthread_t thread;
        static void *run(void *function) { ((void (*)(void))function)(); return 0; }
        void start(void *function) { pthread_create(&thread, 0, run, function); }
        int cancel(void)
        {
            void *result;
            pthread_cancel(thread);
            pthread_join(thread, &result);
            return result == PTHREAD_CANCELED;
        }
    """
    source = """
        lock, tids = threading.Lock(), []
        def blocks(): tids.append(threading.get_native_id()), lock.acquire()
        def is_asleep():
            time.sleep(0.01)
            return tids and ") S " in open(f"/proc/self/task/{tids[0]}/stat").read()
        def afterwards(): lock.acquire()
        callback = ctypes.CFUNCTYPE(None)(blocks)
        lock.acquire()
        library.start(callback)
        while not (is_asleep() and is_asleep()): pass
        print(library.cancel())
        threading.Timer(0.2, lock.release).start()  # It is given the cancelled thread's stack.
        afterwards()
    """
    result = with_library(python, library, source)
    assert result.stdout == "1\n"
    assert ("lock", "Lock made at app.py:4") in causes_in(result, "afterwards")


def test_another_preloaded_library_blocks_while_it_holds_its_lock(main_pythons, trace, tmp_path):
    """Fake clocks, fake roots and profilers of I/O are built like this."""
    library = """
        static pthread_mutex_t lock = PTHREAD_ERRORCHECK_MUTEX_INITIALIZER_NP;
        static void take(void) { if (pthread_mutex_lock(&lock)) _exit(9); }
        ssize_t readlink(const char *path, char *link, size_t size)
        {
            take();
            long result = syscall(SYS_readlinkat, AT_FDCWD, path, link, size);
            pthread_mutex_unlock(&lock);
            return result;
        }
        int rmdir(const char *path)
        {
            int log[2];
            take();
            pipe(log), write(log[1], "x", 1);
            return pthread_mutex_unlock(&lock);
        }
        int chdir(const char *path) { return rmdir(path); }
    """
    preload = f"{compile_library(tmp_path, library)} {support.agent_env(tmp_path)['LD_PRELOAD']}"
    source = "import os; os.rmdir('a'); os.chdir('b'); print('done')"
    assert trace(main_pythons, source, env={"LD_PRELOAD": preload}).stdout == "done\n"


REFUSAL = """
    static int refuse(int number)
    {
        struct sock_filter rules[] = {
            BPF_STMT(BPF_LD | BPF_W | BPF_ABS, offsetof(struct seccomp_data, nr)),
            BPF_JUMP(BPF_JMP | BPF_JEQ | BPF_K, number, 0, 1),
            BPF_STMT(BPF_RET | BPF_K, SECCOMP_RET_ERRNO | EPERM),
            BPF_STMT(BPF_RET | BPF_K, SECCOMP_RET_ALLOW),
        };
        return prctl(PR_SET_NO_NEW_PRIVS, 1, 0, 0, 0) ||
               prctl(PR_SET_SECCOMP, SECCOMP_MODE_FILTER, &(struct sock_fprog){4, rules});
    }
    int refuse_usage(void) { return refuse(SYS_getrusage); }
    int refuse_clock(void) { return refuse(SYS_clock_gettime); }
    int errno_after_sleep(void) { errno = ENOTTY; usleep(50000); return errno; }
"""


@pytest.mark.parametrize("what", ["usage", "clock"])
def test_a_sandbox_refuses_to_tell_the_cpu_time(one_python, trace, tmp_path, what):
    source = f"""
        def sleeps(): print(library.errno_after_sleep())
        assert not library.refuse_{what}()
        sleeps(), sleeps()
    """
    library = compile_library(tmp_path, REFUSAL)
    result = trace(one_python, PRELUDE + textwrap.dedent(source), args=[library])
    assert result.stdout == "25\n25\n"
    assert ("sleep", None) in causes_in(result, "sleeps")
    assert result.rows()["sleeps"]["wait_ns"] > 95_000_000
    report = support.pytrace("summary", result.dir)
    assert ("refuses to tell" in report.stdout + report.stderr) == (what == "clock")


def test_a_stream_leaves_no_name_to_the_next_descriptor(one_python, tmp_path):
    library = """
        void read_two_streams(void)
        {
            char line[8];
            FILE *first = fopen("/dev/null", "r");
            fgets(line, sizeof line, first);
            fclose(first);
            mkfifo("fifo", 0600);
            fgets(line, sizeof line, fopen("fifo", "r+"));
        }
    """
    source = f"""
        import ctypes, os, sys, threading, time
        os.chdir({str(tmp_path)!r})
        library = ctypes.CDLL({str(compile_library(tmp_path, library))!r})
        def reads(): library.read_two_streams()
        thread = threading.Thread(target=reads, daemon=True)
        stat = open(f"/proc/self/task/{{thread.start() or thread.native_id}}/stat", "rb", 0)
        while not os.path.exists("fifo") or b") S " not in os.pread(stat.fileno(), 99, 0):
            time.sleep(0.01)
        print()
        sys.stdin.read()
    """
    with running(tmp_path, one_python, textwrap.dedent(source)) as app:
        app.process.stdout.readline()
        assert ("file", f"{tmp_path.resolve()}/fifo") in causes_in(support.Trace(app.dir), "reads")


def test_patched_lock_methods_look_as_they_did(python, trace):
    source = """
        import cProfile, inspect, multiprocessing, pickle, pstats, queue, threading
        def outcome(function, *arguments):
            try: return function(*arguments)
            except Exception as error: return type(error)
        objects = threading.Lock(), threading.RLock(), queue.SimpleQueue()
        for each in (*objects, multiprocessing.Lock()._semlock):
            for name, method in sorted(vars(type(each)).items()):
                if callable(method) and name != "__new__":
                    print(method, method.__doc__, outcome(inspect.signature, method),
                          outcome(pickle.dumps, method))
        with cProfile.Profile() as profile:
            for lock in objects[:2]:
                with lock: pass
                lock.acquire(), lock.release()
        print(sorted((key[2], row[0]) for key, row in pstats.Stats(profile).stats.items()))
    """
    result = compatibility.as_untraced(trace, python, textwrap.dedent(source))
    assert "\"<method 'acquire' of '_thread.RLock' objects>\", 1" in result.stdout


def test_locks_under_gevent(main_pythons, trace):
    source = """
        from gevent import monkey; monkey.patch_all()
        import gevent, queue, threading, time
        lock, items, order = threading.RLock(), queue.Queue(), []
        def works(number):
            with lock:
                time.sleep(0.002)
                order.append(number)
            items.put(gevent.get_hub().threadpool.apply(abs, (-number,)))
        threads = [threading.Thread(target=works, args=(number,)) for number in range(8)]
        for thread in threads: thread.start()
        for thread in threads: thread.join()
        print(sorted(order), sum(items.get() for _ in threads))
    """
    python = main_pythons.with_packages("gevent")
    result = compatibility.as_untraced(trace, python, textwrap.dedent(source))
    assert result.stdout == "[0, 1, 2, 3, 4, 5, 6, 7] 28\n"
    assert result.rows()["works"]["calls"] == 8
    assert result.report("waits")["deadlocks"] == []
