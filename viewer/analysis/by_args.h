/* The flat profile by arguments. It has rows only for the functions and spans of which some call
 * has recorded values. Their calls without any, such as one that began before the recording, share
 * a row. */
#pragma once

#include "viewer/analysis/by_args_rows.h"

/* Replays the input, twice if there are too many different values, and gives `visit` the one group.
 * The values of its rows last until the caller releases the result. */
struct pt_value_rows pt_by_args_stream(struct pt_input *input, pt_profile_visitor *visit,
                                       void *context);
