#include "viewer/replay/instances.h"

#include "viewer/base/memory.h"

struct stored {
    struct stored_key {
        uint64_t key, is_stack;
    } key;
    struct pt_followed *followed;
};
#define STORED PT_HASH_LAYOUT(struct stored, key)

struct pt_followed *pt_instances_new(struct pt_instances *instances)
{
    struct pt_followed *followed = instances->unused;
    if (!followed)
        return pt_alloc(1, sizeof *followed);
    instances->unused = followed->above;
    *followed = (struct pt_followed){0};
    return followed;
}

void pt_instances_free(struct pt_instances *instances, struct pt_followed *followed)
{
    followed->above = instances->unused;
    instances->unused = followed;
}

void pt_instances_put(struct pt_instances *instances, struct pt_followed *followed)
{
    const struct stored_key key = {followed->key, followed->is_stack};
    struct stored *stored =
        pt_allocated(pt_hash_table_add(&instances->suspended, STORED, &key, NULL));
    stored->followed = followed;
    followed->older = instances->newest;
    followed->newer = NULL;
    *(instances->newest ? &instances->newest->newer : &instances->oldest) = followed;
    instances->newest = followed;
}

struct pt_followed *pt_instances_take(struct pt_instances *instances, uint64_t key, bool is_stack)
{
    struct stored *stored =
        pt_hash_table_find(&instances->suspended, STORED, &(struct stored_key){key, is_stack});
    if (!stored)
        return NULL;
    struct pt_followed *followed = stored->followed;
    pt_hash_table_remove(&instances->suspended, STORED, stored);
    *(followed->older ? &followed->older->newer : &instances->oldest) = followed->newer;
    *(followed->newer ? &followed->newer->older : &instances->newest) = followed->older;
    return followed;
}

void pt_instances_release(struct pt_instances *instances)
{
    while (instances->unused) {
        struct pt_followed *followed = instances->unused;
        instances->unused = followed->above;
        free(followed);
    }
    pt_hash_table_release(&instances->suspended);
}
