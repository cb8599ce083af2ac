/* rows-x1's inner loops, with XXH64 from its public specification.
 *
 * Each function has a NumPy twin that gives the same hashes. Those over buffers release the GIL.
 */

#define PY_SSIZE_T_CLEAN
#include <Python.h>
#include <datetime.h>
#include <stdint.h>
#include <string.h>

#if PY_BIG_ENDIAN || defined(Py_GIL_DISABLED)
#error "Use the portable path."
#endif

#define P1 0x9E3779B185EBCA87ULL
#define P2 0xC2B2AE3D27D4EB4FULL
#define P3 0x165667B19E3779F9ULL
#define P4 0x85EBCA77C2B2AE63ULL
#define P5 0x27D4EB2F165667C5ULL

/* As in tags.py. */
enum { NULL_TAG = 0, WHOLE = 2, FLOAT = 3, TEXT = 5, DATE = 7 };
#define SEED 42
#define REMEMBERED 4096

/* XXH64 */

static inline uint64_t rotate(uint64_t x, int bits) { return x << bits | x >> (64 - bits); }

static inline uint64_t lane(uint64_t sum, uint64_t word) { return rotate(sum + word * P2, 31) * P1; }

static inline uint64_t absorb(uint64_t h, uint64_t word) { return rotate(h ^ lane(0, word), 27) * P1 + P4; }

static inline uint64_t avalanche(uint64_t h) {
    h = (h ^ h >> 33) * P2;
    h = (h ^ h >> 29) * P3;
    return h ^ h >> 32;
}

/* A buffer need not be aligned. */
static inline uint64_t word_at(const void *start, Py_ssize_t index) {
    uint64_t word;
    memcpy(&word, (const char *)start + 8 * index, 8);
    return word;
}

static inline int64_t half_at(const void *start, Py_ssize_t index) {
    int32_t half;
    memcpy(&half, (const char *)start + 4 * index, 4);
    return half;
}

static inline uint64_t hash_word(uint64_t seed, uint64_t word) {
    return avalanche(absorb(seed + P5 + 8, word));
}

static inline uint64_t hash_bytes(uint64_t seed, const unsigned char *at, size_t size) {
    uint64_t h = seed + P5;
    size_t left = size;
    if (left >= 32) {
        uint64_t lanes[4] = {seed + P1 + P2, seed + P2, seed, seed - P1};
        for (; left >= 32; at += 32, left -= 32)
            for (int n = 0; n < 4; n++) lanes[n] = lane(lanes[n], word_at(at, n));
        h = rotate(lanes[0], 1) + rotate(lanes[1], 7) + rotate(lanes[2], 12) + rotate(lanes[3], 18);
        for (int n = 0; n < 4; n++) h = (h ^ lane(0, lanes[n])) * P1 + P4;
    }
    h += size;
    for (; left >= 8; at += 8, left -= 8) h = absorb(h, word_at(at, 0));
    if (left >= 4) {
        h = rotate(h ^ (uint32_t)half_at(at, 0) * P1, 23) * P2 + P3;
        at += 4, left -= 4;
    }
    for (; left; at++, left--) h = rotate(h ^ *at * P5, 11) * P1;
    return avalanche(h);
}

/* Over buffers. `out` is always an aligned array of hashes that the caller has just made. */

static PyObject *finish(Py_buffer *out, Py_buffer *given, int is_sound) {
    PyBuffer_Release(out);
    PyBuffer_Release(given);
    if (!is_sound) return PyErr_Format(PyExc_ValueError, "the buffers do not fit each other");
    Py_RETURN_NONE;
}

static PyObject *words(PyObject *module, PyObject *args) {
    Py_buffer out, values;
    unsigned long long seed;
    if (!PyArg_ParseTuple(args, "w*Ky*", &out, &seed, &values)) return NULL;
    if (out.len != values.len) return finish(&out, &values, 0);
    uint64_t *cells = out.buf;
    const void *source = values.buf;
    Py_ssize_t count = out.len / 8;
    Py_BEGIN_ALLOW_THREADS
    for (Py_ssize_t row = 0; row < count; row++) cells[row] = hash_word(seed, word_at(source, row));
    Py_END_ALLOW_THREADS
    return finish(&out, &values, 1);
}

static PyObject *floats(PyObject *module, PyObject *args) {
    Py_buffer out, values;
    unsigned long long nan_cell;
    if (!PyArg_ParseTuple(args, "w*y*K", &out, &values, &nan_cell)) return NULL;
    if (out.len != values.len) return finish(&out, &values, 0);
    uint64_t *cells = out.buf, whole_seed = hash_word(SEED, WHOLE), float_seed = hash_word(SEED, FLOAT);
    const void *source = values.buf;
    Py_ssize_t count = out.len / 8;
    Py_BEGIN_ALLOW_THREADS
    for (Py_ssize_t row = 0; row < count; row++) {
        uint64_t bits = word_at(source, row);
        double value;
        memcpy(&value, &bits, 8);
        if (value != value) {
            cells[row] = nan_cell;
            continue;
        }
        int64_t whole = value >= -0x1p63 && value < 0x1p63 ? (int64_t)value : 0;
        /* A mask, because a branch on this is often guessed wrong. */
        uint64_t is_whole = -(uint64_t)((double)whole == value);
        cells[row] = hash_word(float_seed ^ ((whole_seed ^ float_seed) & is_whole),
                               bits ^ (((uint64_t)whole ^ bits) & is_whole));
    }
    Py_END_ALLOW_THREADS
    return finish(&out, &values, 1);
}

static PyObject *spans(PyObject *module, PyObject *args) {
    Py_buffer out, data, bounds;
    unsigned long long seed;
    if (!PyArg_ParseTuple(args, "w*Ky*y*", &out, &seed, &data, &bounds)) return NULL;
    uint64_t *cells = out.buf;
    Py_ssize_t count = out.len / 8;
    int is_wide = bounds.len == 8 * (count + 1), is_sound = is_wide || bounds.len == 4 * (count + 1);
    Py_BEGIN_ALLOW_THREADS
    for (Py_ssize_t row = 0; is_sound && row < count; row++) {
        int64_t start = is_wide ? (int64_t)word_at(bounds.buf, row) : half_at(bounds.buf, row);
        int64_t end = is_wide ? (int64_t)word_at(bounds.buf, row + 1) : half_at(bounds.buf, row + 1);
        is_sound = 0 <= start && start <= end && end <= data.len;
        if (is_sound) cells[row] = hash_bytes(seed, (const unsigned char *)data.buf + start, end - start);
    }
    Py_END_ALLOW_THREADS
    PyBuffer_Release(&bounds);
    return finish(&out, &data, is_sound);
}

static PyObject *fold(PyObject *module, PyObject *args) {
    Py_buffer out, values;
    if (!PyArg_ParseTuple(args, "w*y*", &out, &values)) return NULL;
    if (out.len != values.len) return finish(&out, &values, 0);
    uint64_t *hashes = out.buf, sum = 0;
    const void *source = values.buf;
    Py_ssize_t count = out.len / 8;
    Py_BEGIN_ALLOW_THREADS
    for (Py_ssize_t row = 0; row < count; row++) {
        uint64_t cell = word_at(source, row);
        sum += cell;
        hashes[row] = hash_word(hashes[row], cell);
    }
    Py_END_ALLOW_THREADS
    PyBuffer_Release(&out);
    PyBuffer_Release(&values);
    return PyLong_FromUnsignedLongLong(sum);
}

/* Over NumPy arrays of objects. These hold the GIL and run no Python code, so nothing can change. */

static int open_objects(PyObject *array, Py_buffer *view) {
    if (PyObject_GetBuffer(array, view, PyBUF_RECORDS_RO) < 0) return 0;
    if (view->ndim == 1 && strcmp(view->format, "O") == 0) return 1;
    PyBuffer_Release(view);
    PyErr_SetString(PyExc_TypeError, "it is not a flat array of objects");
    return 0;
}

static inline PyObject *object_at(const Py_buffer *view, Py_ssize_t row) {
    PyObject *value;
    memcpy(&value, (const char *)view->buf + row * view->strides[0], sizeof value);
    return value ? value : Py_None;
}

static PyObject *classes(PyObject *module, PyObject *array) {
    Py_buffer view;
    if (!open_objects(array, &view)) return NULL;
    PyObject *found = PyList_New(0);
    PyTypeObject *last = NULL, *other = NULL;
    for (Py_ssize_t row = 0; found && row < view.shape[0]; row++) {
        PyTypeObject *type = Py_TYPE(object_at(&view, row));
        if (type == last || type == other) continue;
        other = last, last = type;
        if (PyList_Append(found, (PyObject *)type) < 0) Py_CLEAR(found);
    }
    PyBuffer_Release(&view);
    return found;
}

static int64_t days_since_1970(int year, int month, int day) {
    static const int before_month[] = {0, 31, 59, 90, 120, 151, 181, 212, 243, 273, 304, 334};
    int past = year - 1, is_leap = year % 4 == 0 && (year % 100 != 0 || year % 400 == 0);
    int before_year = past * 365 + past / 4 - past / 100 + past / 400;
    return before_year + before_month[month - 1] + (month > 2 && is_leap) + day - 719163;
}

/* Returns 0, with an exception, on failure. */
static int text_cell(PyObject *text, uint64_t seed, uint64_t *cell) {
    if (PyUnicode_IS_COMPACT_ASCII(text)) {
        *cell = hash_bytes(seed, PyUnicode_1BYTE_DATA(text), PyUnicode_GET_LENGTH(text));
        return 1;
    }
    /* Not PyUnicode_AsUTF8, which would leave a copy in every string. */
    PyObject *utf8 = PyUnicode_AsUTF8String(text);
    if (!utf8) return 0;
    *cell = hash_bytes(seed, (const unsigned char *)PyBytes_AS_STRING(utf8), PyBytes_GET_SIZE(utf8));
    Py_DECREF(utf8);
    return 1;
}

static PyObject *texts_and_dates(PyObject *module, PyObject *args) {
    Py_buffer out, view;
    PyObject *array;
    if (!PyArg_ParseTuple(args, "w*O", &out, &array)) return NULL;
    if (!open_objects(array, &view)) {
        PyBuffer_Release(&out);
        return NULL;
    }
    if (out.len != 8 * view.shape[0]) return finish(&out, &view, 0);
    uint64_t *cells = out.buf, text_seed = hash_word(SEED, TEXT), date_seed = hash_word(SEED, DATE);
    /* Readers share one object among equal values, so most have been seen just before. */
    struct { PyObject *value; uint64_t cell; } seen[REMEMBERED] = {0};
    int is_sound = 1;
    for (Py_ssize_t row = 0; is_sound && row < view.shape[0]; row++) {
        PyObject *value = object_at(&view, row);
        size_t slot = ((uintptr_t)value * P1) >> 52;
        if (seen[slot].value != value) {
            uint64_t cell = hash_word(SEED, NULL_TAG);
            if (PyUnicode_CheckExact(value)) {
                is_sound = text_cell(value, text_seed, &cell);
            } else if (PyDate_CheckExact(value)) {
                cell = hash_word(date_seed, days_since_1970(PyDateTime_GET_YEAR(value),
                                 PyDateTime_GET_MONTH(value), PyDateTime_GET_DAY(value)));
            }
            seen[slot].value = value, seen[slot].cell = cell;
        }
        cells[row] = seen[slot].cell;
    }
    PyObject *result = finish(&out, &view, 1);
    if (!is_sound) Py_CLEAR(result);
    return result;
}

static PyMethodDef functions[] = {
    {"words", words, METH_VARARGS, NULL},
    {"floats", floats, METH_VARARGS, NULL},
    {"spans", spans, METH_VARARGS, NULL},
    {"fold", fold, METH_VARARGS, NULL},
    {"classes", classes, METH_O, NULL},
    {"texts_and_dates", texts_and_dates, METH_VARARGS, NULL},
    {0},
};

static struct PyModuleDef definition = {PyModuleDef_HEAD_INIT, "_native", NULL, -1, functions};

PyMODINIT_FUNC PyInit__native(void) {
    PyDateTime_IMPORT;
    return PyDateTimeAPI ? PyModule_Create(&definition) : NULL;
}
