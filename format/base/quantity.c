#include "format/base/quantity.h"

#define BILLION UINT64_C(1000000000)
#define SIZE_DECIMALS_MAX 6
#define DIGITS "0123456789"

static bool has_digit_at(struct pt_text text, size_t at)
{
    return at < text.size && text.bytes[at] >= '0' && text.bytes[at] <= '9';
}

uint64_t pt_fraction_take(struct pt_text *text)
{
    uint64_t billionths = 0, place = BILLION;
    if (has_digit_at(*text, 1) && pt_text_take(text, '.'))
        for (; has_digit_at(*text, 0); *text = pt_text_after(*text, 1)) {
            place /= 10;
            billionths += place * (uint64_t)(text->bytes[0] - '0');
        }
    return billionths;
}

bool pt_quantity_parse(const char *text, const struct pt_quantity_unit *units, uint64_t *result)
{
    struct pt_text number = pt_text_trim(pt_text_of(text)), rest = number;
    uint64_t whole = 0;
    *result = 0;
    if (has_digit_at(rest, 0) && !pt_text_take_number(&rest, 10, &whole))
        return false;
    uint64_t billionths = pt_fraction_take(&rest);
    if (rest.size == number.size)
        return false;
    rest = pt_text_trim(rest);
    for (const struct pt_quantity_unit *unit = units; unit->suffix; unit++)
        if (pt_text_is(rest, unit->suffix) || pt_text_is_keyword(rest, unit->suffix)) {
            unsigned __int128 scale = unit->scale;
            unsigned __int128 value = whole * scale + billionths * scale / BILLION;
            if (value > INT64_MAX || (billionths && unit->refuses_fractions))
                return false;
            *result = (uint64_t)value;
            return true;
        }
    return !rest.size && !whole && !billionths;
}

bool pt_duration_parse(const char *text, uint64_t *ns)
{
    static const struct pt_quantity_unit units[] = {
        {"ns", 1},
        {"us", 1000},
        {"\xc2\xb5s", 1000},
        {"ms", 1000000},
        {"s", BILLION},
        {"m", 60 * BILLION},
        {"min", 60 * BILLION},
        {"h", 3600 * BILLION},
        {0},
    };
    return pt_quantity_parse(text, units, ns);
}

#define BINARY_UNITS(letter, shift)                                                                \
    {letter, UINT64_C(1) << (shift)}, {letter "b", UINT64_C(1) << (shift)},                        \
    {                                                                                              \
        letter "ib", UINT64_C(1) << (shift)                                                        \
    }

bool pt_size_parse(const char *text, uint64_t *bytes)
{
    static const struct pt_quantity_unit units[] = {
        {"", 1},
        {"b", 1},
        BINARY_UNITS("k", 10),
        BINARY_UNITS("m", 20),
        BINARY_UNITS("g", 30),
        BINARY_UNITS("t", 40),
        {0},
    };
    if (!pt_quantity_parse(text, units, bytes) || !has_digit_at(pt_text_trim(pt_text_of(text)), 0))
        return false;
    const char *point = strchr(text, '.');
    size_t decimals = point ? strspn(point + 1, DIGITS) : 0;
    /* A fraction of a byte must not be rounded down to 0, which the settings take for no limit. */
    return decimals <= SIZE_DECIMALS_MAX && (*bytes || !strpbrk(text, "123456789"));
}
