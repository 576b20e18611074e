/* Processes that end without running exit handlers, as the workers of `multiprocessing` do. */
#include "agent/cpython/frame.h"
#include "agent/cpython/patch.h"
#include "agent/os/critical_section.h"
#include "agent/sources/source.h"
#include "agent/storage/leftover_file.h"

#include <limits.h>

#define METH_FASTCALL_WITH_KEYWORDS 0x82

static void (*finish_recording)(void);
static PyObject *(*real_exit)(PyObject *module, PyObject *const *arguments, ssize_t count,
                              PyObject *keywords);

/* A wrong argument makes os._exit raise, and then the program and its recording go on. */
static bool will_exit(PyObject *const *arguments, ssize_t count, PyObject *keywords)
{
    ssize_t keyword_count = keywords ? pt_py.PyTuple_Size(keywords) : 0;
    if (count + keyword_count != 1 ||
        !pt_py.PyType_IsSubtype(pt_type_of(arguments[0]), pt_py.PyLong_Type) ||
        (keyword_count &&
         pt_py.PyUnicode_CompareWithASCIIString(pt_py.PyTuple_GetItem(keywords, 0), "status")))
        return false;
    long status = pt_py.PyLong_AsLong(arguments[0]);
    bool fits = !pt_py.PyErr_Occurred() && status >= INT_MIN && status <= INT_MAX;
    pt_py.PyErr_Clear();
    return fits;
}

/* libc's _exit is left alone: signal handlers and vfork children call it, and can't take locks. */
static PyObject *finish_and_exit(PyObject *module, PyObject *const *arguments, ssize_t count,
                                 PyObject *keywords)
{
    if (will_exit(arguments, count, keywords))
        finish_recording();
    return real_exit(module, arguments, count, keywords);
}

static void patch_exit(void)
{
    PyObject *builtin = pt_python_attribute(pt_python_loaded_module("posix"), "_exit");
    pt_patch_builtin(builtin, METH_FASTCALL_WITH_KEYWORDS, finish_and_exit, (void *)&real_exit);
    pt_py.Py_DecRef(builtin);
}

/* Only a late start finds `posix` imported. */
static void start(const struct pt_source_start *setup)
{
    finish_recording = setup->finish_recording;
    if (setup->is_main_interpreter)
        patch_exit();
}

static void on_os_import(const struct pt_call *call)
{
    (void)call;
    if (finish_recording)
        patch_exit();
}

/* A pool ends its workers with SIGTERM, so only their parent can tidy up after them. */
static void on_poll(const struct pt_call *call)
{
    if (call->op != PT_OP_EXIT)
        return;
    PyObject *child = pt_frame_argument(call->frame, 0);
    PyObject *status = pt_python_attribute(child, "returncode");
    PyObject *pid = pt_python_attribute(child, "pid");
    struct pt_critical_section section;
    if (status && pid && pt_type_of(status) == pt_py.PyLong_Type &&
        pt_type_of(pid) == pt_py.PyLong_Type && pt_py.PyLong_AsLong(status) < 0 &&
        pt_critical_section_enter(&section)) {
        pt_leftover_file_shrink((pid_t)pt_py.PyLong_AsLong(pid));
        pt_critical_section_leave(&section);
    }
    PT_PYTHON_RELEASE(pid, status, child);
}

const struct pt_source pt_source_exits = {
    .start = start,
    .watches =
        (const struct pt_watch[]){
            {"os", "<module>", 0, on_os_import},
            {"multiprocessing.popen_fork", "poll", 2, on_poll},
            {"multiprocessing.popen_forkserver", "poll", 2, on_poll},
            {0},
        },
};
