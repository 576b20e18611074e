/* Draws a wait as a slice inside its call. */
#pragma once

#include "viewer/export/timeline/canvas.h"

/* The slice starts no earlier than `drawn_until_ns`, so that it overlaps nothing on its track. */
void pt_wait_draw(struct pt_canvas *canvas, const struct pt_event *event, uint64_t drawn_until_ns);
