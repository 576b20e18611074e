#include "agent/os/asan.h"

#include <link.h>
#include <stddef.h>

/* NOLINTNEXTLINE(bugprone-reserved-identifier): it is not NULL if the runtime is loaded. */
extern void __asan_init(void) __attribute__((weak));

static char *hidden_name;
static char first_character;

static void restore_name(void)
{
    if (hidden_name)
        *hidden_name = first_character;
}

/* The loader calls an indirect function's resolver as it relocates the library, which is the only
 * code of ours that runs before the program's preinit functions. It must call nothing, since the
 * runtime intercepts libc and can't start yet. */
__attribute__((used,
               no_sanitize("address", "thread", "undefined"))) static void (*hide_name(void))(void)
{
    for (struct link_map *map = __asan_init ? _r_debug.r_map : NULL; map; map = map->l_next) {
        if (map->l_ld == _DYNAMIC && *map->l_name) {
            hidden_name = map->l_name;
            first_character = *hidden_name;
            *hidden_name = '\0';
        }
    }
    return restore_name;
}

static void hide_then_restore_name(void) __attribute__((ifunc("hide_name")));

void pt_asan_restore_library_name(void)
{
    hide_then_restore_name();
}
