/* Python's own hash of a code object will not do, because it differs between processes. */
#include "agent/cpython/fingerprint.h"

#include "agent/cpython/contents.h"
#include "agent/cpython/loops.h"
#include "agent/cpython/text.h"
#include "format/trace/body.h"

#define XXH_INLINE_ALL
#include <xxhash.h>

/* Constants that are nested more deeply are told apart only by their types. */
#define DEPTH_MAX 4
/* Any value will do that a constant of the program is unlikely to have. */
#define SEED UINT64_C(0xd6e8feb86659fd93)

static uint64_t mix(uint64_t hash, uint64_t value)
{
    hash = (hash ^ value) * UINT64_C(0x9e3779b97f4a7c15);
    return hash ^ hash >> 32;
}

static uint64_t hash_bytes(PyObject *bytes)
{
    return XXH3_64bits(pt_py.PyBytes_AsString(bytes), (size_t)pt_py.PyObject_Size(bytes));
}

static uint64_t hash_string(PyObject *string)
{
    struct pt_text ascii = pt_text_view_ascii(string);
    if (ascii.bytes)
        return XXH3_64bits(ascii.bytes, ascii.size);
    struct pt_text text = pt_text_copy(string);
    uint64_t hash = XXH3_64bits(text.bytes, text.size);
    pt_text_free(text);
    return hash;
}

static uint64_t hash_double(double value)
{
    return XXH3_64bits(&value, sizeof value);
}

static uint64_t hash_constant(PyObject *value, unsigned depth);

static uint64_t hash_items(PyObject *const *items, size_t count, unsigned depth)
{
    uint64_t hash = mix(SEED, count);
    for (size_t i = 0; i < count; i++) {
        /* Most items are names, which are hashed here to save a call. */
        struct pt_text name = pt_text_view_ascii(items[i]);
        hash = mix(hash, name.bytes ? XXH3_64bits(name.bytes, name.size)
                                    : hash_constant(items[i], depth + 1));
    }
    return hash;
}

/* The items are added up, because their order differs between processes. */
static uint64_t hash_set(PyObject *set, unsigned depth)
{
    uint64_t sum = 0;
    PyObject *item;
    for (ssize_t at = 0, hash; pt_py._PySet_NextEntry(set, &at, &item, &hash) > 0;)
        sum += mix(mix(SEED, hash_constant(item, depth + 1)), SEED);
    return sum;
}

static uint64_t hash_constant(PyObject *value, unsigned depth)
{
    PyObject *type = pt_type_of(value);
    if (type == pt_py.PyUnicode_Type)
        return hash_string(value);
    if (type == pt_py.PyLong_Type)
        return pt_py.PyLong_AsUnsignedLongMask(value);
    if (type == pt_py.PyTuple_Type && depth < DEPTH_MAX)
        return hash_items(&PT_FIELD(PyObject *, value, pt_contents.tuple_items),
                          (size_t)pt_py.PyTuple_Size(value), depth);
    if (type == pt_py.PyCode_Type)
        return hash_string(PT_FIELD(PyObject *, value, pt_py.layout.code_name));
    if (type == pt_py.PyFloat_Type)
        return hash_double(pt_py.PyFloat_AsDouble(value));
    if (type == pt_py.PyBytes_Type)
        return ~hash_bytes(value);
    if (type == pt_py.PyComplex_Type)
        return mix(mix(SEED, hash_double(pt_py.PyComplex_RealAsDouble(value))),
                   hash_double(pt_py.PyComplex_ImagAsDouble(value)));
    if (type == pt_py.PyFrozenSet_Type && depth < DEPTH_MAX)
        return hash_set(value, depth);
    if (type == pt_py.PySlice_Type && depth < DEPTH_MAX)
        return hash_items(&PT_MEMBER(PyObject *, value, PT_SLICE_START), 3, depth);
    const char *name = PT_MEMBER(const char *, type, PT_TYPE_NAME);
    return XXH3_64bits(name, strlen(name)) + (value == pt_py._Py_TrueStruct);
}

/* Where a code object of 3.11 or later keeps its copy of `co_code`. NULL if it has no place yet. */
static PyObject **cached_instructions(PyObject *code)
{
    PyObject **field = &PT_FIELD(PyObject *, code, pt_contents.code_cache);
    return pt_py.layout.minor == 11 ? field : (PyObject **)*field;
}

static uint64_t read_instructions(PyObject *bytes, bool *has_no_loop)
{
    const uint8_t *start = (const uint8_t *)pt_py.PyBytes_AsString(bytes);
    size_t size = (size_t)pt_py.PyObject_Size(bytes);
    *has_no_loop = !pt_bytecode_jumps_back(start, size, pt_py.layout.minor);
    return XXH3_64bits(start, size);
}

static uint64_t hash_instructions(PyObject *code, bool *has_no_loop)
{
    if (pt_contents.code_bytes)
        return read_instructions(PT_FIELD(PyObject *, code, pt_contents.code_bytes), has_no_loop);
    /* The interpreter would keep the copy that it makes for us as long as the code lives. With a
     * GIL no other thread can be using a new copy, so it is freed again. */
    PyObject **cached = cached_instructions(code);
    bool frees_copy = !pt_py.layout.free_threaded && !(cached && *cached);
    PyObject *bytes = pt_py.PyCode_GetCode(code);
    if (!bytes) {
        pt_py.PyErr_Clear();
        return 0;
    }
    uint64_t hash = read_instructions(bytes, has_no_loop);
    if (frees_copy && (cached = cached_instructions(code)) && *cached == bytes) {
        *cached = NULL;
        pt_py.Py_DecRef(bytes);
    }
    pt_py.Py_DecRef(bytes);
    return hash;
}

static uint64_t hash_field(PyObject *code, unsigned offset)
{
    return offset ? hash_constant(PT_FIELD(PyObject *, code, offset), 0) : 0;
}

/* A full hash would show in the start-up time, so two kinds of code get only their line table
 * hashed. The body of a module or a class in a file is large and runs once, and its line table
 * tells most edits. A frozen module is part of the interpreter and is never edited, so only its
 * lambdas and comprehensions can share a name and a line. */
static bool line_table_is_enough(PyObject *code)
{
    PyObject *file = PT_FIELD(PyObject *, code, pt_py.layout.code_file);
    bool is_function = PT_FIELD(int, code, pt_py.layout.code_flags) & PT_CO_OPTIMIZED;
    struct pt_text ascii = pt_text_view_ascii(file);
    if (ascii.bytes && pt_starts_with(ascii.bytes, "<frozen ")) {
        struct pt_text name =
            pt_text_view_ascii(PT_FIELD(PyObject *, code, pt_py.layout.code_name));
        return !is_function || (name.bytes && name.bytes[0] != '<');
    }
    return !is_function && pt_py.PyUnicode_GetLength(file) > 0 &&
           pt_py.PyUnicode_ReadChar(file, 0) == '/';
}

uint32_t pt_code_fingerprint(PyObject *code, bool *has_no_loop)
{
    *has_no_loop = false;
    const struct pt_layout *layout = &pt_py.layout;
    uint64_t hash = hash_field(code, pt_contents.code_line_table);
    if (!line_table_is_enough(code)) {
        const uint64_t parts[] = {
            hash_instructions(code, has_no_loop),
            hash_field(code, pt_contents.code_constants),
            hash_field(code, pt_contents.code_global_names),
            hash_field(code, pt_contents.code_variable_names),
            hash_field(code, pt_contents.code_free_names),
            hash_field(code, layout->code_qualified_name),
        };
        hash = XXH3_64bits_withSeed(parts, sizeof parts, hash);
    }
    return (uint32_t)hash < PT_BODY_FIRST_HASH ? PT_BODY_FIRST_HASH : (uint32_t)hash;
}
