#include "viewer/base/keys.h"

#include "viewer/base/memory.h"

struct numbered_key {
    struct pt_text key;
    uint32_t number;
};
#define LAYOUT PT_HASH_LAYOUT_BY_TEXT(struct numbered_key)

uint32_t pt_keys_add(struct pt_keys *keys, const void *key, size_t size)
{
    bool is_new;
    struct numbered_key *item = pt_allocated(
        pt_hash_table_add(&keys->numbers, LAYOUT, &(struct pt_text){key, size}, &is_new));
    if (is_new) {
        item->key.bytes = memcpy(pt_alloc(size + 1, 1), key, size);
        item->number = (uint32_t)keys->count;
        PT_APPEND(keys->keys, keys->count) = item->key;
    }
    return item->number;
}

bool pt_keys_claim(struct pt_keys *keys, const void *key, size_t size)
{
    size_t count = keys->count;
    return pt_keys_add(keys, key, size) == count;
}

uint32_t pt_keys_find(const struct pt_keys *keys, const void *key, size_t size)
{
    const struct numbered_key *item =
        pt_hash_table_find(&keys->numbers, LAYOUT, &(struct pt_text){key, size});
    return item ? item->number : PT_NO_KEY;
}

void pt_keys_release(struct pt_keys *keys)
{
    for (size_t i = 0; i < keys->count; i++)
        free((void *)keys->keys[i].bytes);
    free(keys->keys);
    pt_hash_table_release(&keys->numbers);
    *keys = (struct pt_keys){0};
}
