#include "agent/sources/arguments/values.h"

#include "agent/cpython/object_fields.h"
#include "agent/cpython/own_work.h"
#include "agent/cpython/text.h"
#include "agent/record/truncation.h"
#include "agent/sources/arguments/description.h"
#include "format/trace/argument.h"

#include <inttypes.h>
#include <stdio.h>

#define WORD_SIZE sizeof(uint64_t)

/* Where a value goes. */
struct target {
    uint32_t label;
    bool follows_entry; /* so it can share the entry's time */
};

static inline void record_words(struct target target, unsigned detail, const uint64_t *payload,
                                unsigned words)
{
    detail |= PT_ARGUMENT_OF_FRAME;
    if (!target.follows_entry ||
        !pt_cursor_try_following(pt_cursor, pt_tag_extended(PT_EVENT_ARGUMENT, words, detail),
                                 payload, words))
        pt_record_event(PT_EVENT_ARGUMENT, detail, payload, words);
}

static inline void record_number(struct target target, enum pt_value_type type, uint64_t bits)
{
    record_words(target, type, (uint64_t[]){target.label, bits}, 2);
}

static void record_real(struct target target, double real)
{
    uint64_t bits;
    memcpy(&bits, &real, sizeof bits);
    record_number(target, PT_VALUE_DOUBLE, bits);
}

static void record_text(struct target target, unsigned flags, struct pt_text text)
{
    uint64_t payload[2 + PT_VALUE_TEXT_MAX / WORD_SIZE];
    char *bytes = (char *)(payload + 1);
    size_t size = pt_truncate_into(bytes, PT_VALUE_TEXT_MAX, text);
    memset(bytes + size, 0, WORD_SIZE);
    payload[0] = target.label;
    /* Even empty text takes a word. */
    unsigned words = 1 + (size ? (unsigned)((size + WORD_SIZE - 1) / WORD_SIZE) : 1);
    record_words(target, PT_VALUE_TEXT | flags, payload, words);
}

/* Text that fits one word needs no buffer and no loop over words. */
static inline void record_ascii(struct target target, struct pt_text text)
{
    uint64_t word = 0;
    size_t size = 0;
    for (; text.size <= WORD_SIZE && size < text.size && text.bytes[size]; size++)
        word |= (uint64_t)(uint8_t)text.bytes[size] << 8 * size;
    if (size == text.size)
        record_number(target, PT_VALUE_TEXT, word);
    else
        record_text(target, 0, text);
}

static void record_description(struct target target, const char *text)
{
    record_text(target, PT_ARGUMENT_IS_DESCRIPTION, pt_text_of(text));
}

/* Records a value that takes no work to read, and so needs nothing saved. False for any other. */
static inline __attribute__((always_inline)) bool record_simple(struct target target,
                                                                PyObject *value)
{
    PyObject *type = pt_type_of(value);
    struct pt_text ascii;
    if (type == pt_py.PyBool_Type) {
        record_description(target, value == pt_py._Py_TrueStruct ? "True" : "False");
    } else if (pt_type_flags(type) & PT_TYPE_FLAG_INTEGER) {
        int overflow;
        long long integer = pt_py.PyLong_AsLongLongAndOverflow(value, &overflow);
        if (overflow)
            return false;
        record_number(target, PT_VALUE_INTEGER, (uint64_t)integer);
    } else if ((ascii = pt_text_view_ascii(value)).bytes) {
        record_ascii(target, ascii);
    } else if (type == pt_py.PyFloat_Type) {
        record_real(target, PT_MEMBER(double, value, PT_FLOAT_VALUE));
    } else if (value == pt_py._Py_NoneStruct) {
        record_description(target, "None");
    } else {
        return false;
    }
    return true;
}

static bool record_numpy_scalar(struct target target, PyObject *value)
{
    PyObject *type = pt_type_of(value);
    if (!pt_type_is_native(type) || !pt_starts_with(pt_type_name(type), "numpy."))
        return false;
    const char *name = pt_type_name(type) + strlen("numpy.");
    const void *content = &PT_MEMBER(char, value, PT_NUMPY_SCALAR_VALUE);
    bool is_unsigned = *name == 'u';
    static const char *const integers[] = {"int8", "int16", "int32", "int64"};
    for (unsigned i = 0; i < PT_COUNT_OF(integers); i++) {
        if (strcmp(name + is_unsigned, integers[i]))
            continue;
        uint64_t bits = 0, sign = (uint64_t)1 << ((8U << i) - 1);
        memcpy(&bits, content, (size_t)1 << i);
        if (is_unsigned && bits > INT64_MAX) {
            char digits[24];
            snprintf(digits, sizeof digits, "%" PRIu64, bits);
            record_description(target, digits);
        } else {
            record_number(target, PT_VALUE_INTEGER, is_unsigned ? bits : (bits ^ sign) - sign);
        }
        return true;
    }
    if (!strcmp(name, "float32"))
        record_real(target, *(const float *)content);
    else if (!strcmp(name, "bool") || !strcmp(name, "bool_"))
        record_description(target, *(const char *)content ? "True" : "False");
    else
        return false;
    return true;
}

static void record_other(struct target target, PyObject *value)
{
    PyObject *type = pt_type_of(value);
    if (pt_type_flags(type) & PT_TYPE_FLAG_STRING) {
        struct pt_text text = pt_text_copy(value);
        if (text.bytes)
            record_text(target, 0, text);
        else
            pt_record_lost();
        pt_text_free(text);
    } else if (pt_py.PyType_IsSubtype(type, pt_py.PyFloat_Type)) {
        record_real(target, PT_MEMBER(double, value, PT_FLOAT_VALUE));
    } else if (!record_numpy_scalar(target, value)) {
        struct pt_description description;
        pt_describe_value(&description, value);
        record_text(target, PT_ARGUMENT_IS_DESCRIPTION,
                    (struct pt_text){description.bytes, description.size});
    }
}

static void record_attribute(struct target target, struct pt_argument_name *name, PyObject *value)
{
    static const char *const failures[] = {
        [PT_ATTRIBUTE_MISSING] = "<unreadable: no such attribute>",
        [PT_ATTRIBUTE_COMPUTED] = "<unreadable: a property or other code>",
        [PT_ATTRIBUTE_TOO_FAR] = "<unreadable: too many keys to search>",
    };
    enum pt_attribute_failure failure = PT_ATTRIBUTE_MISSING;
    pt_py.Py_IncRef(value);
    for (size_t i = 0; value && i < name->step_count; i++) {
        PyObject *owner = value;
        value = pt_plain_attribute(owner, name->steps[i].name, &name->steps[i].cache, &failure);
        pt_py.Py_DecRef(owner);
    }
    if (!value)
        record_description(target, failures[failure]);
    else if (!record_simple(target, value))
        record_other(target, value);
    pt_py.Py_DecRef(value);
}

static __attribute__((noinline)) void record_slowly(struct target target,
                                                    struct pt_argument_name *name, PyObject *value)
{
    struct pt_own_work work;
    pt_own_work_begin(&work);
    if (name->step_count)
        record_attribute(target, name, value);
    else
        record_other(target, value);
    pt_own_work_end(&work);
}

void pt_argument_record(struct pt_argument_name *name, PyObject *value, bool is_entry)
{
    struct target target = {pt_record_cached_symbol(&name->label_id, &name->label), is_entry};
    if (!target.label)
        pt_record_lost();
    else if (!value)
        record_description(target, "<unreadable: not in a Python frame>");
    else if (name->step_count || !record_simple(target, value))
        record_slowly(target, name, value);
}
