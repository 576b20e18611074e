#include "viewer/base/keys.h"

#include "format/trace/record.h"
#include "viewer/base/memory.h"

static uint32_t *find_slot(const struct pt_keys *keys, const void *key, size_t size)
{
    for (size_t at = pt_checksum(key, size);; at++) {
        uint32_t *slot = &keys->slots[at & (keys->slot_count - 1)];
        if (!*slot)
            return slot;
        struct pt_text held = keys->keys[*slot - 1];
        if (held.size == size && !memcmp(held.bytes, key, size))
            return slot;
    }
}

static void double_slots(struct pt_keys *keys)
{
    free(keys->slots);
    keys->slot_count = keys->slot_count ? 2 * keys->slot_count : 16;
    keys->slots = pt_alloc(keys->slot_count, sizeof *keys->slots);
    for (size_t i = 0; i < keys->count; i++)
        *find_slot(keys, keys->keys[i].bytes, keys->keys[i].size) = (uint32_t)i + 1;
}

uint32_t pt_keys_add(struct pt_keys *keys, const void *key, size_t size)
{
    if (2 * keys->count >= keys->slot_count)
        double_slots(keys);
    uint32_t *slot = find_slot(keys, key, size);
    if (!*slot) {
        char *copy = memcpy(pt_alloc(size + 1, 1), key, size);
        PT_APPEND(keys->keys, keys->count) = (struct pt_text){copy, size};
        *slot = (uint32_t)keys->count;
    }
    return *slot - 1;
}

bool pt_keys_claim(struct pt_keys *keys, const void *key, size_t size)
{
    size_t count = keys->count;
    return pt_keys_add(keys, key, size) == count;
}

uint32_t pt_keys_find(const struct pt_keys *keys, const void *key, size_t size)
{
    return keys->count ? *find_slot(keys, key, size) - 1 : PT_NO_KEY;
}

void pt_keys_release(struct pt_keys *keys)
{
    for (size_t i = 0; i < keys->count; i++)
        free((void *)keys->keys[i].bytes);
    free(keys->keys);
    free(keys->slots);
    *keys = (struct pt_keys){0};
}
