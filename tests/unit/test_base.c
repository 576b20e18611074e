/* The shared plumbing of format/base. */
#include "format/base/array.h"
#include "format/base/hash_table.h"
#include "format/base/quantity.h"
#include "tests/unit/faults.h"
#include "tests/unit/sample.h"

#include <stdio.h>
#include <stdlib.h>

#define KEY_COUNT 3000

struct by_address {
    uint64_t address, value;
};

struct by_pair {
    uint64_t pair[2], value;
};

struct by_triple {
    uint64_t triple[3], value;
};

struct by_text {
    struct pt_text text;
    uint64_t value;
};

#define BY_ADDRESS PT_HASH_LAYOUT(struct by_address, address)

static uint64_t *value_of(void *item, struct pt_hash_layout layout)
{
    return (uint64_t *)((char *)item + layout.item_size) - 1;
}

/* Adds and removes at random, beside a plain array that holds each key's value, or 0. */
static void compare_with_array(struct pt_hash_layout layout, const void *keys, size_t key_size)
{
    uint64_t wanted[KEY_COUNT] = {0}, seed = 1, sum = 0;
    struct pt_hash_table table = {0};
    size_t count = 0;
    for (uint64_t round = 1; round < 100000; round++) {
        size_t index = random_below(&seed, KEY_COUNT);
        const void *key = (const char *)keys + index * key_size;
        void *item = pt_hash_table_find(&table, layout, key);
        assert_int_equal(item ? *value_of(item, layout) : 0, wanted[index]);
        sum -= wanted[index];
        if (item && random_below(&seed, 2)) {
            pt_hash_table_remove(&table, layout, item);
            wanted[index] = 0;
            count--;
        } else {
            bool is_new;
            item = pt_hash_table_add(&table, layout, key, &is_new);
            assert_int_equal(is_new, !wanted[index]);
            assert_int_equal(*value_of(item, layout), wanted[index]);
            sum += *value_of(item, layout) = wanted[index] = round;
            count += is_new;
        }
        assert_int_equal(table.count, count);
    }
    for (void *item = NULL; (item = pt_hash_table_next(&table, layout, item)); count--)
        sum -= *value_of(item, layout);
    assert_true(!sum && !count);
    pt_hash_table_clear(&table);
    assert_null(pt_hash_table_next(&table, layout, NULL));
    assert_int_equal(*value_of(pt_hash_table_add(&table, layout, keys, NULL), layout), 0);
    pt_hash_table_release(&table);
    assert_null(pt_hash_table_find(&table, layout, keys));
}

static void table_agrees_with_an_array_for_each_kind_of_key(void **state)
{
    (void)state;
    static uint64_t addresses[KEY_COUNT], pairs[KEY_COUNT][2], triples[KEY_COUNT][3];
    static char names[KEY_COUNT][8];
    static struct pt_text texts[KEY_COUNT];
    for (unsigned i = 1; i < KEY_COUNT; i++) {
        addresses[i] = (uint64_t)i * 4096;
        pairs[i][0] = triples[i][0] = i % 7;
        pairs[i][1] = triples[i][2] = i / 7;
        snprintf(names[i], sizeof names[i], "%u", i);
        texts[i] = pt_text_of(names[i]);
    }
    compare_with_array(BY_ADDRESS, addresses, sizeof *addresses);
    compare_with_array(PT_HASH_LAYOUT(struct by_pair, pair), pairs, sizeof *pairs);
    compare_with_array(PT_HASH_LAYOUT(struct by_triple, triple), triples, sizeof *triples);
    compare_with_array(PT_HASH_LAYOUT_BY_TEXT(struct by_text), texts, sizeof *texts);
}

static void table_survives_a_lack_of_memory(void **state)
{
    (void)state;
    struct pt_hash_table table = {0};
    assert_false(pt_hash_table_reserve(&table, BY_ADDRESS, SIZE_MAX));
    assert_true(pt_hash_table_reserve(&table, BY_ADDRESS, 100));
    faults = (struct faults){FAULT_ALLOCATION, .lasting = true};
    uint64_t count = 0;
    while (pt_hash_table_add(&table, BY_ADDRESS, &count, NULL))
        count++;
    for (uint64_t key = 0; key < count; key++)
        assert_non_null(pt_hash_table_add(&table, BY_ADDRESS, &key, NULL));
    faults = (struct faults){.until_failure = -1};
    assert_true(count >= 100 && table.count == count);
    assert_non_null(pt_hash_table_add(&table, BY_ADDRESS, &count, NULL));
    pt_hash_table_release(&table);
}

static void arrays_keep_their_items(void **state)
{
    (void)state;
    size_t *reserved = NULL, *extended = NULL, capacity = 0;
    for (size_t i = 0; i < 1000; i++) {
        assert_true(PT_ARRAY_RESERVE(reserved, capacity, i + 1));
        extended = pt_array_extend(extended, i, sizeof *extended);
        reserved[i] = extended[i] = i;
    }
    assert_false(pt_array_enlarge((void *)&reserved, &capacity, SIZE_MAX / 2, sizeof *reserved));
    assert_in_range(capacity, 1000, 2000);
    for (size_t i = 0; i < 1000; i++)
        assert_true(reserved[i] == i && extended[i] == i);
    free(reserved);
    free(extended);
}

static void durations(void **state)
{
    (void)state;
    static const struct {
        const char *text;
        uint64_t ns;
    } good[] = {
        {"0", 0},
        {"7ns", 7},
        {"1.5ns", 1},
        {" 2  US ", 2000},
        {"2\xc2\xb5s", 2000},
        {".5ms", 500000},
        {"1.0000000019 s", 1000000001},
        {"2m", 120000000000},
        {"2min", 120000000000},
        {"0.25h", 900000000000},
    };
    static const char *const bad[] = {
        "", ".", "s", "5", "0.5", "-1s", "1.s", "1e3s", "1ss", "2562048h", "18446744073709551616ns",
    };
    uint64_t ns;
    for (size_t i = 0; i < PT_COUNT_OF(good); i++) {
        assert_true(pt_duration_parse(good[i].text, &ns));
        assert_int_equal(ns, good[i].ns);
    }
    for (size_t i = 0; i < PT_COUNT_OF(bad); i++)
        assert_false(pt_duration_parse(bad[i], &ns));
}

static void units_of_the_caller(void **state)
{
    (void)state;
    static const struct pt_quantity_unit units[] = {{"", 1, true}, {"M", 1000000}, {0}};
    uint64_t count;
    assert_true(pt_quantity_parse("1.5M", units, &count) && count == 1500000);
    assert_false(pt_quantity_parse("1.5m", units, &count));
    assert_false(pt_quantity_parse("1.5", units, &count));
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(table_agrees_with_an_array_for_each_kind_of_key),
        cmocka_unit_test(table_survives_a_lack_of_memory),
        cmocka_unit_test(arrays_keep_their_items),
        cmocka_unit_test(durations),
        cmocka_unit_test(units_of_the_caller),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
