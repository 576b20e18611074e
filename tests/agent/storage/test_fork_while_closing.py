"""A fork in one thread, just as another thread frees the path of one of the agent's files."""

from support import AGENT, compile_c

FORKER = r"""
    #define _GNU_SOURCE
    #include <malloc.h>
    #include <pthread.h>
    #include <stdio.h>
    #include <string.h>
    #include <sys/wait.h>
    #include <unistd.h>

    void __libc_free(void *);
    static void *being_freed;

    static void *fork_and_wait(void *unused)
    {
        int status;
        if (!fork())
            _exit(0);
        wait(&status);
        dprintf(1, "%s\n", status ? "twice" : "once");
        return unused;
    }

    static int is_our_path(const char *text, size_t capacity)
    {
        size_t size = strnlen(text, capacity);
        return size > 5 && size < capacity && text[0] == '/' &&
               (!strcmp(text + size - 5, ".live") || !strcmp(text + size - 5, ".part"));
    }

    void free(void *memory)
    {
        pthread_t thread;
        if (memory && memory == being_freed)
            _exit(1);
        if (memory && !being_freed && is_our_path(memory, malloc_usable_size(memory))) {
            being_freed = memory;
            pthread_create(&thread, NULL, fork_and_wait, NULL);
            pthread_join(thread, NULL);
            being_freed = NULL;
        }
        __libc_free(memory);
    }
    """


def test_the_child_does_not_free_the_path_again(one_python, trace, tmp_path):
    forker = compile_c(FORKER, tmp_path / "forker.so", "-shared", "-fPIC", "-pthread")
    source = """
        def work(): pass
        for _ in range(500000): work()
        """
    env = {"LD_PRELOAD": f"{forker}:{AGENT}", "keep_last": "4M", "children": "0"}
    verdicts = trace(one_python, source, env=env).stdout.split()
    assert len(verdicts) > 1 and set(verdicts) == {"once"}
