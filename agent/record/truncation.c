#include "agent/record/truncation.h"

#include <stdlib.h>
#include <sys/param.h>

#define MARK_SIZE (sizeof PT_TRUNCATION_MARK - 1)
#define CHARACTER_SIZE_MAX 4

static bool continues_character(char byte)
{
    return (byte & 0xc0) == 0x80;
}

static size_t copy_with_mark(char *out, const char *bytes, size_t size)
{
    memcpy(mempcpy(out, bytes, size), PT_TRUNCATION_MARK, MARK_SIZE);
    return size + MARK_SIZE;
}

size_t pt_truncate_into(char *out, size_t room, struct pt_text text)
{
    if (!text.size)
        return 0;
    size_t size = strnlen(text.bytes, MIN(text.size, room));
    if (size == text.size) {
        memcpy(out, text.bytes, size);
        return size;
    }
    size = MIN(size, room - MARK_SIZE);
    /* The text may not be UTF-8, so this goes back by one character at most. */
    for (int i = 1; i < CHARACTER_SIZE_MAX && size && continues_character(text.bytes[size]); i++)
        size--;
    return copy_with_mark(out, text.bytes, size);
}

/* The offset of the character after the one at `at`. */
static size_t next_character(struct pt_text text, size_t at)
{
    size_t end = MIN(text.size, at + CHARACTER_SIZE_MAX);
    while (++at < end && continues_character(text.bytes[at]))
        continue;
    return at;
}

struct pt_text pt_truncate_characters(struct pt_text text, char **copy)
{
    size_t kept = 0;
    for (size_t count = 1; count < PT_TEXT_CHARACTERS_MAX && kept < text.size; count++)
        kept = next_character(text, kept);
    bool fits = next_character(text, kept) >= text.size;
    *copy = fits ? NULL : malloc(kept + MARK_SIZE);
    return *copy ? (struct pt_text){*copy, copy_with_mark(*copy, text.bytes, kept)} : text;
}
