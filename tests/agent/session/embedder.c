/* usage: embedder LIBPYTHON ROUNDS CODE
 * Initializes Python ROUNDS times, runs CODE, and calls its function `callback` from C threads.
 * Built with -DLINKED it finds the API in a linked libpython; else it loads one privately. */
#include <dlfcn.h>
#include <pthread.h>
#include <stdio.h>
#include <stdlib.h>

static void *library;

#define CALL(result, name, parameters) ((result(*) parameters)dlsym(library, #name))

static void *call_back(void *unused)
{
    /* Each turn has a thread state of its own. */
    for (int turn = 0; turn < 3; turn++) {
        int state = CALL(int, PyGILState_Ensure, (void))();
        CALL(int, PyRun_SimpleString, (const char *))("callback()");
        CALL(void, PyGILState_Release, (int))(state);
    }
    return unused;
}

int main(int argc, char **argv)
{
    if (argc != 4)
        return 2;
#ifndef LINKED
    library = dlopen(argv[1], RTLD_NOW | RTLD_LOCAL);
    if (!library)
        return 3;
#endif
    for (long round = strtol(argv[2], NULL, 10); round > 0; round--) {
        CALL(void, Py_Initialize, (void))();
        if (CALL(int, PyRun_SimpleString, (const char *))(argv[3]))
            return 4;
        void *main_state = CALL(void *, PyEval_SaveThread, (void))();
        pthread_t threads[2];
        for (int i = 0; i < 2; i++)
            pthread_create(&threads[i], NULL, call_back, NULL);
        for (int i = 0; i < 2; i++)
            pthread_join(threads[i], NULL);
        CALL(void, PyEval_RestoreThread, (void *))(main_state);
        CALL(void, Py_Finalize, (void))();
    }
    return puts("done") < 0;
}
