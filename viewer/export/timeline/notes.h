/* Says what a timeline leaves out. */
#pragma once

#include "viewer/export/timeline/canvas.h"

/* What the budget and the depth limit left out, or NULL for nothing. The caller frees it. */
char *pt_notes_describe(const struct pt_omissions *left_out, uint64_t kept,
                        const struct pt_filter_rules *rules);

/* Gives the writer what the trace itself lacks, and the agent's notes. */
void pt_notes_draw_losses(const struct pt_canvas *canvas);
