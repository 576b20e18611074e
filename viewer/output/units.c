#include "viewer/output/units.h"

#include "format/base/bytes.h"

#include <inttypes.h>
#include <math.h>
#include <stdio.h>
#include <stdlib.h>
#include <time.h>

struct pt_shown pt_show_count(uint64_t count)
{
    struct pt_shown shown = {0};
    char digits[24], *out = shown.text;
    int size = snprintf(digits, sizeof digits, "%" PRIu64, count);
    for (int i = 0; i < size; i++) {
        if (i && (size - i) % 3 == 0)
            *out++ = ',';
        *out++ = digits[i];
    }
    return shown;
}

struct pt_shown pt_show_counted(uint64_t count, const char *one, const char *many)
{
    struct pt_shown shown = pt_show_count(count);
    size_t size = strlen(shown.text);
    snprintf(shown.text + size, sizeof shown.text - size, " %s", count == 1 ? one : many);
    return shown;
}

/* Three significant digits, in the first unit that keeps the number below 1000. */
static struct pt_shown show_scaled(double value, double step, const char *const *units)
{
    struct pt_shown shown;
    size_t unit = 0;
    for (; value >= 999.5 && units[unit + 1]; unit++)
        value /= step;
    int decimals = !unit || value >= 99.95 ? 0 : value >= 9.995 ? 1 : 2;
    snprintf(shown.text, sizeof shown.text, "%.*f %s", decimals, value, units[unit]);
    return shown;
}

struct pt_shown pt_show_duration(uint64_t ns)
{
    return show_scaled((double)ns, 1000, (const char *const[]){"ns", "us", "ms", "s", NULL});
}

struct pt_shown pt_show_shift(int64_t ns)
{
    struct pt_shown shown = pt_show_duration(ns < 0 ? -(uint64_t)ns : (uint64_t)ns);
    memmove(shown.text + 1, shown.text, sizeof shown.text - 1);
    shown.text[0] = ns < 0 ? '-' : '+';
    return shown;
}

struct pt_shown pt_show_bytes(uint64_t bytes)
{
    return show_scaled((double)bytes, 1024,
                       (const char *const[]){"B", "KiB", "MiB", "GiB", "TiB", NULL});
}

struct pt_shown pt_show_date(uint64_t unix_ns)
{
    struct pt_shown shown = {0};
    struct tm local;
    time_t seconds = (time_t)(unix_ns / PT_NS_PER_SECOND);
    if (localtime_r(&seconds, &local))
        strftime(shown.text, sizeof shown.text, "%Y-%m-%d %H:%M:%S %z", &local);
    return shown;
}

struct pt_shown pt_show_age(uint64_t unix_ns)
{
    static const struct {
        int64_t seconds;
        const char *name;
    } units[] = {{86400, "days ago"}, {3600, "hours ago"}, {60, "minutes ago"}, {1, "seconds ago"}};
    int64_t age = time(NULL) - (int64_t)(unix_ns / PT_NS_PER_SECOND);
    for (size_t i = 0; i < PT_COUNT_OF(units); i++)
        if (age >= 2 * units[i].seconds)
            return pt_show_counted((uint64_t)(age / units[i].seconds), "", units[i].name);
    return age < -1 ? pt_show_date(unix_ns) : (struct pt_shown){"just now"};
}

struct pt_shown pt_show_real(double real)
{
    struct pt_shown shown = {"nan"};
    for (int digits = 15; digits <= 17 && !isnan(real) && strtod(shown.text, NULL) != real;)
        snprintf(shown.text, sizeof shown.text, "%.*g", digits++, real);
    return shown;
}
