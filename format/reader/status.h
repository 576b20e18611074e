/* The result of every step of reading a trace. */
#pragma once

enum pt_read_status {
    PT_READ_OK,
    PT_READ_SYSTEM, /* errno has the cause */
    PT_READ_NO_MEMORY,
    PT_READ_EMPTY,
    PT_READ_UNBORN,  /* empty, beside a live file: the process was only just starting */
    PT_READ_FOREIGN, /* not a trace file */
    PT_READ_NEWER,   /* a newer major version, or a required flag that is not known here */
    PT_READ_DAMAGED,
    PT_READ_DISCARDED, /* a flight recorder has dropped it since it was indexed */
};
