/* What `multiprocessing` and `subprocess` know of the processes that they start. */
#include "agent/cpython/frame.h"
#include "agent/cpython/text.h"
#include "agent/record/record.h"
#include "agent/record/recorder.h"
#include "agent/sources/source.h"

static void on_bootstrap(const struct pt_call *call)
{
    if (call->op != PT_OP_CALL)
        return;
    PyObject *process = pt_frame_argument(call->frame, 0);
    struct pt_text text = pt_text_of_attribute(process, "_name");
    if (text.size)
        pt_record_entry(&(struct pt_entry){PT_ENTRY_PROCESS_NAME, .texts = {text}});
    pt_text_free(text);
    pt_py.Py_DecRef(process);
}

static void on_spawn(const struct pt_call *call)
{
    pt_recorder_expect_exec(pt_tag_enters(call->op));
}

const struct pt_source pt_source_processes = {
    .watches =
        (const struct pt_watch[]){
            {"multiprocessing.process", "_bootstrap", PT_ANY_COUNT, on_bootstrap},
            {"multiprocessing.util", "spawnv_passfds", PT_ANY_COUNT, on_spawn},
            {"subprocess", "_execute_child", PT_ANY_COUNT, on_spawn},
            {0},
        },
};
