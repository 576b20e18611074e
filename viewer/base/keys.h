/* A set of byte strings, numbered from 0 in the order added. Keep values in an array beside it. */
#pragma once

#include "format/base/hash_table.h"

#define PT_NO_KEY UINT32_MAX

/* Zero-initialized, it is empty. */
struct pt_keys {
    struct pt_text *keys; /* copies, each followed by a NUL; their bytes never move */
    size_t count;
    struct pt_hash_table numbers;
};

/* The key's number, which is the earlier `count` if it is new. */
uint32_t pt_keys_add(struct pt_keys *keys, const void *key, size_t size);

/* Adds the key, and says whether it was new. */
bool pt_keys_claim(struct pt_keys *keys, const void *key, size_t size);

/* The key's number, or PT_NO_KEY. */
uint32_t pt_keys_find(const struct pt_keys *keys, const void *key, size_t size);

void pt_keys_release(struct pt_keys *keys);
