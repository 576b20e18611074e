/* The flags in the detail of a PT_EVENT_ARGUMENT, beside its pt_value_type. */
#pragma once

/* It describes the innermost frame, even if an instant comes just before it. */
#define PT_ARGUMENT_OF_FRAME 0x100u

/* Its text stands for a value that is no str, as "None" and "<list len=3>" do. */
#define PT_ARGUMENT_IS_DESCRIPTION 0x200u
