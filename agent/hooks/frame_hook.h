/* From 3.12, sees the main interpreter's calls through the frame-evaluation hook, which costs about
 * half as much as sys.monitoring. That hook makes Python calls recurse in C, and there is only one.
 * So it hands over to sys.monitoring, for good, as soon as it could do harm or miss a call. */
#pragma once

#include <stdbool.h>

/* sys.monitoring must be ready but for its events. False, with nothing changed, if the hook can't
 * be had. `on_hand_over` gets the reason, once that has happened. */
bool pt_frame_hook_install(void (*on_hand_over)(const char *reason));

/* Hands over, unless that has been done. Outside the main interpreter, it happens at that one's
 * next call or return. `reason` completes "because ...", and must stay valid. */
void pt_frame_hook_hand_over(const char *reason);

/* Tells that an interpreter starts without this hook. */
void pt_frame_hook_forget(void);
