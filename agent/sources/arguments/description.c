#include "agent/sources/arguments/description.h"

#include "agent/cpython/object_fields.h"
#include "format/base/bytes.h"

#include <sys/param.h>

#define INTEGER_BITS_MAX 1024
#define BILLION 1000000000u

/* Py_buffer. */
struct buffer {
    void *start;
    PyObject *owner;
    ssize_t size, item_size;
    int is_read_only, rank;
    const char *format;
    const ssize_t *shape, *strides, *suboffsets;
    void *internal;
};

static void add_bytes(struct pt_description *out, const char *bytes, size_t size)
{
    size = MIN(size, sizeof out->bytes - out->size);
    memcpy(out->bytes + out->size, bytes, size);
    out->size += size;
}

static void add(struct pt_description *out, const char *text)
{
    add_bytes(out, text, strlen(text));
}

static void add_number(struct pt_description *out, uint64_t number, size_t least_digits)
{
    char digits[20];
    size_t first = sizeof digits;
    for (; number || sizeof digits - first < least_digits; number /= 10)
        digits[--first] = (char)('0' + number % 10);
    add_bytes(out, digits + first, sizeof digits - first);
}

/* The interpreter's own conversion to decimal would run pending signal handlers. */
static void add_large_integer(struct pt_description *out, PyObject *value)
{
    int sign = 0;
    pt_py.PyLong_AsLongLongAndOverflow(value, &sign);
    size_t bits = pt_py._PyLong_NumBits(value);
    if (bits > INTEGER_BITS_MAX) {
        add(out, sign < 0 ? "<negative int bits=" : "<int bits=");
        add_number(out, bits, 1);
        add(out, ">");
        return;
    }
    /* Each group holds nine decimal digits, which is more than 29 bits. The lowest comes first. */
    uint32_t groups[INTEGER_BITS_MAX / 29 + 1] = {0};
    size_t count = 1;
    for (size_t digit = howmany(bits, PT_INTEGER_DIGIT_BITS); digit--;) {
        uint64_t carry = (&PT_MEMBER(uint32_t, value, PT_INTEGER_DIGITS))[digit];
        for (size_t i = 0; i < count || carry; i++, carry /= BILLION) {
            carry += (uint64_t)groups[i] << PT_INTEGER_DIGIT_BITS;
            groups[i] = (uint32_t)(carry % BILLION);
            count = MAX(count, i + 1);
        }
    }
    add(out, sign < 0 ? "-" : "");
    for (size_t i = count; i--;)
        add_number(out, groups[i], i + 1 == count ? 1 : 9);
}

static void add_complex(struct pt_description *out, PyObject *value)
{
    const int always_signed = 1; /* Py_DTSF_SIGN */
    for (int part = 0; part < 2; part++) {
        char *text = pt_py.PyOS_double_to_string((&PT_MEMBER(double, value, PT_FLOAT_VALUE))[part],
                                                 'r', 0, part ? always_signed : 0, NULL);
        add(out, part ? "" : "(");
        add(out, text ?: "?");
        pt_py.PyMem_Free(text);
    }
    add(out, "j)");
}

static void add_bytes_literal(struct pt_description *out, const uint8_t *bytes, size_t size)
{
    static const char special[] = "\\'\n\r\t", escaped[] = "\\'nrt", hex[] = "0123456789abcdef";
    add(out, "b'");
    for (size_t i = 0; i < size && out->size < sizeof out->bytes; i++) {
        uint8_t byte = bytes[i];
        if (byte >= ' ' && byte <= '~' && byte != '\\' && byte != '\'') {
            out->bytes[out->size++] = (char)byte;
            continue;
        }
        const char *found = memchr(special, byte, sizeof special - 1);
        if (found)
            add_bytes(out, (char[]){'\\', escaped[found - special]}, 2);
        else
            add_bytes(out, (char[]){'\\', 'x', hex[byte >> 4], hex[byte & 15]}, 4);
    }
    add(out, "'");
}

static void add_bytearray(struct pt_description *out, PyObject *value)
{
    struct pt_object_lock lock;
    pt_object_lock(&lock, value);
    add_bytes_literal(out, PT_MEMBER(uint8_t *, value, PT_BYTEARRAY_START), pt_object_size(value));
    pt_object_unlock(&lock);
}

static void add_length(struct pt_description *out, size_t length)
{
    add(out, " len=");
    add_number(out, length, 1);
}

static void add_shape(struct pt_description *out, const ssize_t *shape, int rank)
{
    add(out, " shape=(");
    for (int i = 0; i < rank; i++) {
        add(out, i ? ", " : "");
        add_number(out, (uint64_t)shape[i], 1);
    }
    add(out, rank == 1 ? ",)" : ")");
}

static void add_numpy_array(struct pt_description *out, PyObject *array)
{
    add_shape(out, PT_MEMBER(ssize_t *, array, PT_NUMPY_ARRAY_SHAPE),
              PT_MEMBER(int, array, PT_NUMPY_ARRAY_RANK));
    PyObject *dtype = PT_MEMBER(PyObject *, array, PT_NUMPY_ARRAY_DTYPE);
    PyObject *scalar = PT_MEMBER(PyObject *, dtype, PT_NUMPY_DTYPE_SCALAR_TYPE);
    const char *name = scalar ? pt_type_name(scalar) : "?", *dot = strrchr(name, '.');
    name = dot ? dot + 1 : name;
    /* NumPy's scalar types are called object_ and str_, where its dtypes are object and str. */
    size_t size = strlen(name);
    add(out, " dtype=");
    add_bytes(out, name, size - (size && name[size - 1] == '_'));
}

static void add_buffer(struct pt_description *out, PyObject *value)
{
    struct buffer buffer;
    if (pt_py.PyObject_GetBuffer(value, &buffer, PT_BUFFER_FULL_READ_ONLY) < 0)
        return;
    add_shape(out, buffer.shape, buffer.rank);
    add(out, " format=");
    add(out, buffer.format ?: "B");
    pt_py.PyBuffer_Release(&buffer);
}

static bool is_one_of(const char *name, const char *const *names)
{
    while (*names && strcmp(name, *names))
        names++;
    return *names;
}

#define IS_ONE_OF(name, ...) is_one_of(name, (const char *const[]){__VA_ARGS__, NULL})

/* Adds what an object's native base class tells of it. False if that class is not known here. */
static bool add_details_of_base(struct pt_description *out, PyObject *value, PyObject *base)
{
    const char *name = pt_type_name(base);
    if (IS_ONE_OF(name, "numpy.ndarray")) {
        add_numpy_array(out, value);
    } else if (IS_ONE_OF(name, "set", "frozenset")) {
        add_length(out, __atomic_load_n(&PT_MEMBER(size_t, value, PT_SET_SIZE), __ATOMIC_RELAXED));
    } else if (IS_ONE_OF(name, "array.array", "memoryview") && base == pt_type_of(value) &&
               !pt_py.layout.free_threaded) {
        /* A subclass may define __buffer__. Without a GIL, an export could make another thread's
         * append() or release() fail. */
        add_buffer(out, value);
    } else if (IS_ONE_OF(name, "array.array", "collections.deque")) {
        add_length(out, pt_object_size(value));
    } else if (IS_ONE_OF(name, "range", "memoryview", "dict_keys", "dict_values", "dict_items")) {
        ssize_t length = pt_py.PyObject_Size(value);
        if (length >= 0)
            add_length(out, (size_t)length);
    } else {
        return false;
    }
    return true;
}

static void add_object(struct pt_description *out, PyObject *value)
{
    PyObject *type = pt_type_of(value);
    add(out, "<");
    add(out, pt_type_name(type));
    if (pt_type_flags(type) & (PT_TYPE_FLAG_LIST | PT_TYPE_FLAG_TUPLE | PT_TYPE_FLAG_DICT)) {
        add_length(out, pt_object_size(value));
    } else if (pt_type_flags(type) & PT_TYPE_FLAG_TYPE) {
        add(out, " ");
        add(out, pt_type_name(value));
    } else {
        /* The last base is `object`, which tells nothing. */
        for (PyObject *next; (next = PT_MEMBER(PyObject *, type, PT_TYPE_BASE)); type = next)
            if (pt_type_is_native(type) && add_details_of_base(out, value, type))
                break;
    }
    add(out, ">");
}

void pt_describe_value(struct pt_description *out, PyObject *value)
{
    PyObject *type = pt_type_of(value);
    unsigned long flags = pt_type_flags(type);
    out->size = 0;
    if (flags & PT_TYPE_FLAG_INTEGER)
        add_large_integer(out, value);
    else if (flags & PT_TYPE_FLAG_BYTES)
        add_bytes_literal(out, pt_bytes_content(value), pt_object_size(value));
    else if (pt_py.PyType_IsSubtype(type, pt_py.PyByteArray_Type))
        add_bytearray(out, value);
    else if (pt_py.PyType_IsSubtype(type, pt_py.PyComplex_Type))
        add_complex(out, value);
    else
        add_object(out, value);
}
