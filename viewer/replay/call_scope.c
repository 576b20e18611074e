#include "viewer/replay/call_scope.h"

#include "viewer/base/memory.h"

/* Jobs and threads share one series of ids, and tasks have another. */
struct key {
    uint64_t kind, id;
};

uint32_t pt_call_scope_find(const struct pt_call_scope *scope, const struct pt_event *event)
{
    struct key key;
    if (pt_event_is_about_task(event))
        key = (struct key){PT_PIECE_TASK, event->task.id};
    else if (pt_event_is_about_work(event))
        key = (struct key){PT_PIECE_JOB, event->work.id};
    else
        return PT_NO_PIECE;
    return pt_keys_find(&scope->keys, &key, sizeof key);
}

void pt_call_scope_add(struct pt_call_scope *scope, struct pt_piece piece)
{
    struct key key = {piece.kind == PT_PIECE_THREAD ? PT_PIECE_JOB : piece.kind, piece.id};
    if (pt_keys_claim(&scope->keys, &key, sizeof key))
        PT_APPEND(scope->pieces, scope->piece_count) = piece;
}

const struct pt_scope_range *pt_call_scope_range(const struct pt_call_scope *scope,
                                                 const struct pt_thread *thread)
{
    if (thread->process != scope->pieces[0].thread->process)
        return NULL;
    const struct pt_scope_range *range = &scope->ranges[thread - thread->process->threads];
    return range->thread ? range : NULL;
}

void pt_call_scope_free(struct pt_call_scope *scope)
{
    if (!scope)
        return;
    for (size_t i = 0; i < scope->piece_count; i++)
        free(scope->pieces[i].task_name);
    pt_keys_release(&scope->keys);
    free(scope->pieces);
    free(scope->ranges);
    free(scope);
}
