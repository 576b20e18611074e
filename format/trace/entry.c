#include "format/trace/entry.h"

/* type | number count | numbers | text count | (size, bytes) for each text: all varints */

size_t pt_entry_bound(const struct pt_entry *entry)
{
    size_t size = (size_t)PT_VARINT_MAX * (3 + PT_ENTRY_NUMBERS + PT_ENTRY_TEXTS);
    for (size_t i = 0; i < PT_ENTRY_TEXTS; i++)
        size += entry->texts[i].size;
    return size;
}

size_t pt_entry_encode(const struct pt_entry *entry, uint8_t *out)
{
    size_t numbers = PT_ENTRY_NUMBERS, texts = PT_ENTRY_TEXTS;
    while (numbers && !entry->numbers[numbers - 1])
        numbers--;
    while (texts && !entry->texts[texts - 1].size)
        texts--;

    uint8_t *at = pt_put_varint(out, entry->type);
    at = pt_put_varint(at, numbers);
    for (size_t i = 0; i < numbers; i++)
        at = pt_put_varint(at, entry->numbers[i]);
    at = pt_put_varint(at, texts);
    for (size_t i = 0; i < texts; i++) {
        struct pt_text text = entry->texts[i];
        at = pt_put_varint(at, text.size);
        if (text.size)
            memcpy(at, text.bytes, text.size);
        at += text.size;
    }
    return (size_t)(at - out);
}

bool pt_entry_decode(const uint8_t **at, const uint8_t *end, struct pt_entry *entry)
{
    uint64_t count, value;
    *entry = (struct pt_entry){0};
    if (!pt_get_varint(at, end, &entry->type) || !pt_get_varint(at, end, &count))
        return false;
    for (uint64_t i = 0; i < count; i++) {
        if (!pt_get_varint(at, end, &value))
            return false;
        if (i < PT_ENTRY_NUMBERS)
            entry->numbers[i] = value;
    }
    if (!pt_get_varint(at, end, &count))
        return false;
    for (uint64_t i = 0; i < count; i++) {
        if (!pt_get_varint(at, end, &value) || value > (uint64_t)(end - *at))
            return false;
        if (i < PT_ENTRY_TEXTS)
            entry->texts[i] = (struct pt_text){(const char *)*at, value};
        *at += value;
    }
    return true;
}
