/* Plays planned threads to a sink. Each chunk passes through the stages in this order:
 *
 *   feed -> clock drift -> correction -> calls -> inheritance -> filter -> sink */
#pragma once

#include "viewer/replay/plan.h"

struct pt_player;

/* The plan and the sink must outlast the player. */
struct pt_player *pt_player_new(const struct pt_plan *plan, struct pt_sink *sink);

/* Plays the plan's threads from `first` up to, but not including, `end`. `jobs` is as for
 * pt_feed_start. */
void pt_player_play(struct pt_player *player, size_t first, size_t end, uint64_t jobs);

/* Frees the player. Returns whether the selection matched anything in the threads that it played:
 * a frame or, if there are no patterns, an allocation outside any frame. */
bool pt_player_finish(struct pt_player *player);
