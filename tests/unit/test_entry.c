#include "tests/unit/sample.h"

static struct pt_entry random_entry(uint64_t *seed)
{
    static const char text[300] = "caf\xc3\xa9\0\xff\n";
    struct pt_entry entry = {.type = random_below(seed, 300)};
    for (size_t i = 0; i < PT_ENTRY_NUMBERS; i++)
        if (random_below(seed, 2))
            entry.numbers[i] = (*seed | UINT64_C(1) << 63) >> random_below(&(uint64_t){*seed}, 64);
    for (size_t i = 0; i < PT_ENTRY_TEXTS; i++)
        if (random_below(seed, 2))
            entry.texts[i] = (struct pt_text){text, random_below(seed, sizeof text)};
    return entry;
}

static void round_trip_and_every_prefix_refused(void **state)
{
    (void)state;
    uint64_t seed = 1;
    for (size_t round = 0; round < 2000; round++) {
        uint8_t bytes[4096];
        struct pt_entry entry = random_entry(&seed), decoded;
        size_t size = pt_entry_encode(&entry, bytes);
        assert_true(size <= pt_entry_bound(&entry));
        const uint8_t *at = bytes;
        assert_true(pt_entry_decode(&at, bytes + size, &decoded));
        assert_ptr_equal(at, bytes + size);
        assert_int_equal(decoded.type, entry.type);
        assert_memory_equal(decoded.numbers, entry.numbers, sizeof entry.numbers);
        for (size_t i = 0; i < PT_ENTRY_TEXTS; i++) {
            assert_int_equal(decoded.texts[i].size, entry.texts[i].size);
            assert_memory_equal(decoded.texts[i].bytes, entry.texts[i].bytes, entry.texts[i].size);
        }
        while (size--) {
            at = bytes;
            assert_false(pt_entry_decode(&at, bytes + size, &decoded));
        }
    }
}

static void bytes_are_as_specified(void **state)
{
    (void)state;
    uint8_t bytes[256];
    const struct pt_entry entry = {PT_ENTRY_THREAD_NAME, {300}, {pt_text_of("ab")}};
    const uint8_t wanted[] = {4, 1, 0xac, 0x02, 1, 2, 'a', 'b'};
    assert_int_equal(pt_entry_encode(&entry, bytes), sizeof wanted);
    assert_memory_equal(bytes, wanted, sizeof wanted);
}

static void further_fields_are_skipped(void **state)
{
    (void)state;
    const uint8_t bytes[] = {3, 9, 1, 2, 3, 4, 5, 6, 7, 8, 9, 7, 0, 0, 0, 0, 0, 1, 'x', 1, 'y'};
    const uint8_t *at = bytes;
    struct pt_entry entry;
    assert_true(pt_entry_decode(&at, bytes + sizeof bytes, &entry));
    assert_ptr_equal(at, bytes + sizeof bytes);
    assert_int_equal(entry.numbers[7], 8);
    assert_true(pt_text_is(entry.texts[5], "x"));
}

static void huge_sizes_and_long_varints_are_refused(void **state)
{
    (void)state;
    uint8_t bytes[32] = {PT_ENTRY_SYMBOL, 0, 1};
    const uint8_t *at = bytes;
    struct pt_entry entry;
    pt_put_varint(bytes + 3, UINT64_MAX);
    assert_false(pt_entry_decode(&at, bytes + sizeof bytes, &entry));
    memset(bytes, 0, sizeof bytes);
    memset(bytes, 0x80, PT_VARINT_MAX);
    at = bytes;
    assert_false(pt_entry_decode(&at, bytes + sizeof bytes, &entry));
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(round_trip_and_every_prefix_refused),
        cmocka_unit_test(bytes_are_as_specified),
        cmocka_unit_test(further_fields_are_skipped),
        cmocka_unit_test(huge_sizes_and_long_varints_are_refused),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
