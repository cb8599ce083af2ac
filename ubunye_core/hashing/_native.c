/* rows-x1's inner loops.
 *
 * Each function has a NumPy twin that gives the same hashes. Those over buffers release the GIL.
 */
#define PY_SSIZE_T_CLEAN
#include <Python.h>
#include <datetime.h>
#include <math.h>

#include "xxh64.h"

#if PY_BIG_ENDIAN || defined(Py_GIL_DISABLED)
#error "Use the portable path."
#endif

/* As in tags.py, xxh64.py and loops.py. */
enum { NULL_TAG = 0, WHOLE = 2, FLOAT = 3, TEXT = 5 };
#define SEED 42
enum { HASHES, WORDS, FLOATS, SPANS };

/* Rows that are hashed together, in the processor's nearest cache. */
#define BLOCK 256

#define MISFIT "the buffers do not fit each other"

/* Over buffers */

typedef struct {
    int form;
    unsigned long long seed;
    Py_buffer values, bounds;
    uint64_t sum;
} Source;

/* Short texts tend to repeat, and looking one up is quicker than branching on its length. */
#define SHORT 24
typedef struct { uint64_t key[SHORT / 8], cell; } Slot;
typedef struct {
    Slot slots[1024];
    /* Hits raise this count and misses lower it. Once it runs out, the memo is not used. */
    Py_ssize_t credit;
} Memo;

/* Turn each float into a seed and a word. Returns 0 if any is too large for this way of rounding. */
WIDE static int split_small_floats(uint64_t *restrict seeds, uint64_t *restrict words,
                                   const void *restrict floats) {
    /* Adding this rounds a number, and leaves it in the low bits. */
    const double shift = 0x1.8p52;
    uint64_t whole_seed = hash_word(SEED, WHOLE), float_seed = hash_word(SEED, FLOAT), large = 0;
    for (int row = 0; row < BLOCK; row++) {
        uint64_t bits = word_at(floats, row);
        double value;
        memcpy(&value, &bits, 8);
        double shifted = value + shift;
        uint64_t is_whole = -(uint64_t)(shifted - shift == value);
        seeds[row] = float_seed ^ ((whole_seed ^ float_seed) & is_whole);
        words[row] = bits ^ (((word_at(&shifted, 0) - word_at(&shift, 0)) ^ bits) & is_whole);
        large |= -(uint64_t)(fabs(value) >= 0x1p51);
    }
    return !large;
}

static void float_cells(uint64_t *cells, const void *floats, int count, uint64_t nan_cell) {
    uint64_t words[BLOCK];
    if (!(HAS_WIDE && count == BLOCK && split_small_floats(cells, words, floats))) {
        uint64_t seeds[] = {hash_word(SEED, FLOAT), hash_word(SEED, WHOLE)};
        for (int row = 0; row < count; row++) {
            uint64_t bits = word_at(floats, row);
            double value;
            memcpy(&value, &bits, 8);
            int64_t whole = value >= -0x1p63 && value < 0x1p63 ? (int64_t)value : 0;
            /* A mask, because a branch on this is often guessed wrong. */
            int is_whole = (double)whole == value;
            cells[row] = seeds[is_whole];
            words[row] = bits ^ (((uint64_t)whole ^ bits) & -(uint64_t)is_whole);
        }
    }
    chain_words(cells, words, count);
    for (int row = 0; row < count; row++) {
        /* All ones for a NaN, whose bits are above those of infinity. */
        uint64_t is_nan = -(((0x7FFULL << 52) - (word_at(floats, row) << 1 >> 1)) >> 63);
        cells[row] ^= (cells[row] ^ nan_cell) & is_nan;
    }
}

/* The text must be shorter than SHORT bytes, and SHORT bytes must be readable at `text`. */
static inline uint64_t short_cell(Memo *memo, uint64_t seed, const unsigned char *text, int size) {
    static const int64_t ones_then_zeros[2 * SHORT / 8] = {-1, -1, -1};
    const char *mask = (const char *)ones_then_zeros + SHORT - size;
    uint64_t a = word_at(text, 0) & word_at(mask, 0), b = word_at(text, 1) & word_at(mask, 1);
    uint64_t c = (word_at(text, 2) & word_at(mask, 2)) | (uint64_t)(size + 1) << 56;
    Slot *slot = &memo->slots[(a + rotate(b, 19) + rotate(c, 37)) * P1 >> 54];
    if ((slot->key[0] ^ a) | (slot->key[1] ^ b) | (slot->key[2] ^ c)) {
        slot->key[0] = a, slot->key[1] = b, slot->key[2] = c;
        slot->cell = hash_bytes(seed, text, size);
        memo->credit -= 3;
    }
    memo->credit++;
    return slot->cell;
}

/* Returns 0 if the bounds lie outside the values. */
static int span_cells(uint64_t *restrict cells, const Source *source, Py_ssize_t first, int count,
                      int is_wide, Memo *restrict memo) {
    const unsigned char *data = source->values.buf;
    const void *bounds = source->bounds.buf;
    int64_t size = source->values.len, is_repeating = memo->credit > 0;
    uint64_t seed = source->seed;
    for (Py_ssize_t row = first; row < first + count; row++) {
        int64_t start = is_wide ? (int64_t)word_at(bounds, row) : half_at(bounds, row);
        int64_t end = is_wide ? (int64_t)word_at(bounds, row + 1) : half_at(bounds, row + 1);
        if (start < 0 || end < start || size < end) return 0;
        *cells++ = is_repeating && end - start < SHORT && start + SHORT <= size
                       ? short_cell(memo, seed, data + start, end - start)
                       : hash_bytes(seed, data + start, end - start);
    }
    return 1;
}

/* Put a source's cells in `out`, or fold them into it. Returns 0 if the buffers do not fit. */
static int run(Source *source, uint64_t *out, Py_ssize_t rows, int folds) {
    Memo memo;
    int is_wide = source->bounds.len == 8 * (rows + 1);
    if (source->form == SPANS) {
        if (!is_wide && source->bounds.len != 4 * (rows + 1)) return 0;
        memo.credit = rows < BLOCK ? 0 : 2048;
        if (memo.credit) memset(memo.slots, 0, sizeof memo.slots);
    } else if (source->values.len != 8 * rows) {
        return 0;
    }
    uint64_t block[BLOCK], seed = source->seed, sum = 0;
    for (Py_ssize_t first = 0; first < rows; first += BLOCK) {
        int count = rows - first < BLOCK ? rows - first : BLOCK;
        uint64_t *cells = folds ? block : out + first;
        if (source->form == SPANS) {
            if (!span_cells(cells, source, first, count, is_wide, &memo)) return 0;
        } else {
            const char *values = (const char *)source->values.buf + 8 * first;
            if (source->form == FLOATS) {
                float_cells(cells, values, count, seed);
            } else if (source->form == WORDS) {
                for (int row = 0; row < count; row++) cells[row] = seed;
                chain_words(cells, values, count);
            } else {
                memcpy(cells, values, 8 * count);
            }
        }
        if (folds) {
            for (int row = 0; row < count; row++) sum += cells[row];
            chain_words(out + first, cells, count);
        }
    }
    source->sum = sum;
    return 1;
}

/* Takes an aligned array of hashes, a list of Pending and `folds`. Returns each one's sum. */
static PyObject *over_buffers(PyObject *module, PyObject *args) {
    Py_buffer out;
    PyObject *given, *sums = NULL;
    int folds, is_sound = 1;
    if (!PyArg_ParseTuple(args, "w*O!p", &out, &PyList_Type, &given, &folds)) return NULL;
    Py_ssize_t count = PyList_GET_SIZE(given), opened = 0;
    Source *sources = PyMem_Calloc(count + 1, sizeof(Source));
    for (Source *one = sources; sources && opened < count; one++, opened++)
        if (!PyArg_ParseTuple(PyList_GET_ITEM(given, opened), "iKy*y*", &one->form, &one->seed,
                              &one->values, &one->bounds))
            break;
    if (!sources) {
        PyErr_NoMemory();
    } else if (opened == count) {
        Py_BEGIN_ALLOW_THREADS
        for (Py_ssize_t n = 0; is_sound && n < count; n++)
            is_sound = run(&sources[n], out.buf, out.len / 8, folds);
        Py_END_ALLOW_THREADS
        sums = is_sound ? PyList_New(count) : PyErr_Format(PyExc_ValueError, MISFIT);
    }
    for (Py_ssize_t n = 0; n < opened; n++) {
        PyObject *sum = sums ? PyLong_FromUnsignedLongLong(sources[n].sum) : NULL;
        if (sum) PyList_SET_ITEM(sums, n, sum);
        else Py_CLEAR(sums);
        PyBuffer_Release(&sources[n].values);
        PyBuffer_Release(&sources[n].bounds);
    }
    PyMem_Free(sources);
    PyBuffer_Release(&out);
    return sums;
}

/* Over NumPy arrays of objects. This holds the GIL and runs no Python code, so nothing can change. */

/* As in object_columns.py. */
#define NO_DAY (1ULL << 63)

static inline PyObject *object_at(const char *address) {
    PyObject *value;
    memcpy(&value, address, sizeof value);
    return value ? value : Py_None;
}

static inline int64_t days_since_1970(PyObject *date) {
    /* In years that start in March, a leap day comes last and needs no branch. */
    unsigned month = PyDateTime_GET_MONTH(date), is_early = month < 3;
    unsigned year = PyDateTime_GET_YEAR(date) - is_early;
    unsigned before_month = (153 * (month + 12 * is_early - 3) + 2) / 5;
    int64_t before_year = year * 365 + year / 4 - year / 100 + year / 400;
    return before_year + before_month + PyDateTime_GET_DAY(date) - 719469;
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

/* Write each text's cell, or each date's day. Returns 0, with an exception, on failure. */
static int scan(uint64_t *out, const Py_buffer *view, int of_dates, PyObject *classes) {
    uint64_t seed = hash_word(SEED, TEXT), missing = of_dates ? NO_DAY : hash_word(SEED, NULL_TAG);
    PyTypeObject *wanted = of_dates ? PyDateTimeAPI->DateType : &PyUnicode_Type, *other = NULL;
    /* Readers share one object among equal values, so most have been seen just before. */
    struct { PyObject *value; uint64_t cell; } seen[2048] = {0};
    Py_ssize_t rows = view->shape[0], stride = view->strides[0], found = 0;
    const char *first = view->buf;
    for (Py_ssize_t row = 0; row < rows; row++) {
        /* Objects lie all over memory, so ask early for one that is coming. */
        if (!of_dates && row + 32 < rows) {
            const char *coming = (const char *)object_at(first + (row + 32) * stride);
            __builtin_prefetch(coming);
            __builtin_prefetch(coming + 63);
        }
        PyObject *value = object_at(first + row * stride);
        if (Py_TYPE(value) != wanted) {
            if (PyFloat_CheckExact(value) && !isnan(PyFloat_AS_DOUBLE(value))) {
                PyErr_SetString(PyExc_ValueError, "it holds a number");
                return 0;
            }
            if (Py_TYPE(value) != other && PyList_Append(classes, (PyObject *)Py_TYPE(value)) < 0)
                return 0;
            other = Py_TYPE(value), out[row] = missing;
            continue;
        }
        found++;
        if (of_dates) {
            out[row] = days_since_1970(value);
        } else if (Py_REFCNT(value) == 1) {
            if (!text_cell(value, seed, &out[row])) return 0;
        } else {
            size_t slot = (uintptr_t)value * P1 >> 53;
            if (seen[slot].value != value && !text_cell(value, seed, &seen[slot].cell)) return 0;
            seen[slot].value = value, out[row] = seen[slot].cell;
        }
    }
    return !found || PyList_Append(classes, (PyObject *)wanted) == 0;
}

/* Takes an aligned array of words, the objects and `of_dates`. Returns a list of their classes. */
static PyObject *over_objects(PyObject *module, PyObject *args) {
    Py_buffer out, view;
    PyObject *array, *classes = NULL;
    int of_dates;
    if (!PyArg_ParseTuple(args, "w*Op", &out, &array, &of_dates)) return NULL;
    if (PyObject_GetBuffer(array, &view, PyBUF_RECORDS_RO) == 0) {
        if (view.ndim != 1 || strcmp(view.format, "O") != 0 || out.len != 8 * view.shape[0])
            PyErr_SetString(PyExc_ValueError, MISFIT);
        else if ((classes = PyList_New(0)) && !scan(out.buf, &view, of_dates, classes))
            Py_CLEAR(classes);
        PyBuffer_Release(&view);
    }
    PyBuffer_Release(&out);
    return classes;
}

static PyMethodDef functions[] = {
    {"over_buffers", over_buffers, METH_VARARGS, NULL},
    {"over_objects", over_objects, METH_VARARGS, NULL},
    {0},
};

static struct PyModuleDef definition = {PyModuleDef_HEAD_INIT, "_native", NULL, -1, functions};

PyMODINIT_FUNC PyInit__native(void) {
    PyDateTime_IMPORT;
    return PyDateTimeAPI ? PyModule_Create(&definition) : NULL;
}
