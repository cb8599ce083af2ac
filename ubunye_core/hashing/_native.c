/* rows-x1's inner loops.
 *
 * Each function has a NumPy twin that gives the same hashes. Those over buffers release the GIL.
 * From Python 3.11, this uses only the limited API, so that one wheel serves every later release.
 */
#define PY_SSIZE_T_CLEAN
#include <Python.h>
#include <math.h>
#include <stdlib.h>

#include "xxh64.h"

#if PY_BIG_ENDIAN || defined(Py_GIL_DISABLED)
#error "Use the portable path."
#endif

/* As in tags.py, xxh64.py and loops.py. */
enum { NULL_TAG = 0, WHOLE = 2, FLOAT = 3, TEXT = 5 };
#define SEED 42
enum { HASHES, WORDS, FLOATS, SPANS, NANOS };

/* Rows that are hashed together, in the processor's nearest cache. */
#define BLOCK 256

#define TWO_TO(power) ((double)(1ULL << (power)))

#define MISFIT "the buffers do not fit each other"

/* Over buffers */

/* As Pending in loops.py. */
enum { VALUES, BOUNDS, MISSING, PARTS };
typedef struct {
    int form;
    unsigned long long seed;
    Py_buffer views[PARTS];
    /* What is read: the bytes of the views, or a copy of them. */
    struct { const unsigned char *at; int64_t size; } parts[PARTS];
    /* The bound at which the values begin. */
    int64_t origin;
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
    const double shift = 1.5 * TWO_TO(52);
    uint64_t whole_seed = hash_word(SEED, WHOLE), float_seed = hash_word(SEED, FLOAT), large = 0;
    for (int row = 0; row < BLOCK; row++) {
        uint64_t bits = word_at(floats, row);
        double value;
        memcpy(&value, &bits, 8);
        double shifted = value + shift;
        uint64_t is_whole = -(uint64_t)(shifted - shift == value);
        seeds[row] = float_seed ^ ((whole_seed ^ float_seed) & is_whole);
        words[row] = bits ^ (((word_at(&shifted, 0) - word_at(&shift, 0)) ^ bits) & is_whole);
        large |= -(uint64_t)(fabs(value) >= TWO_TO(51));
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
            int64_t whole = value >= -TWO_TO(63) && value < TWO_TO(63) ? (int64_t)value : 0;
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

/* Divide by 1000 without a division. Returns 0 unless every tick is a whole microsecond. */
WIDEST static int whole_micros(uint64_t *restrict micros, const void *restrict ticks, int count) {
    /* The inverse of 125 maps its multiples to their quotients, and all else to larger numbers. */
    const uint64_t inverse = 0x1CAC083126E978D5ULL, most = INT64_MAX / 1000;
    uint64_t odd = 0;
    for (int row = 0; row < count; row++) {
        int64_t tick = word_at(ticks, row);
        micros[row] = (tick >> 3) * inverse;
        odd |= (tick & 7) | (micros[row] + most > 2 * most);
    }
    return !odd;
}

static void nano_cells(uint64_t *cells, const void *ticks, int count, uint64_t seed) {
    uint64_t micros[BLOCK], rests[BLOCK], any = 0;
    if (!(HAS_WIDEST && whole_micros(micros, ticks, count)))
        for (int row = 0; row < count; row++) {
            int64_t tick = word_at(ticks, row), rest = tick % 1000;
            micros[row] = tick / 1000 - (rest < 0);
            any |= rests[row] = rest + 1000 * (rest < 0);
        }
    for (int row = 0; row < count; row++) cells[row] = seed;
    chain_words(cells, micros, count);
    for (int row = 0; any && row < count; row++)
        if (rests[row]) cells[row] = hash_word(cells[row], rests[row]);
}

static inline int64_t bound_at(const void *bounds, Py_ssize_t row, int is_wide) {
    return is_wide ? (int64_t)word_at(bounds, row) : half_at(bounds, row);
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

/* Hash texts in order of length, so that the branches on it are guessed right. */
static void cells_by_length(uint64_t *restrict cells, uint64_t seed, const unsigned char *data,
                            const uint64_t *starts, int count) {
    enum { LENGTHS = 64 };
    uint16_t places[LENGTHS + 1] = {0}, order[BLOCK];
    /* The processor cannot foresee this order. */
    for (uint64_t at = starts[0]; at < starts[count] && at - starts[0] < 64 * BLOCK; at += 64)
        PREFETCH(data + at);
    for (int row = 0; row < count; row++) places[(starts[row + 1] - starts[row]) % LENGTHS + 1]++;
    for (int length = 1; length < LENGTHS; length++) places[length] += places[length - 1];
    for (int row = 0; row < count; row++) order[places[(starts[row + 1] - starts[row]) % LENGTHS]++] = row;
    for (int n = 0, row; n < count; n++)
        row = order[n], cells[row] = hash_bytes(seed, data + starts[row], starts[row + 1] - starts[row]);
}

/* Returns 0 if the bounds lie outside the values. */
static int span_cells(uint64_t *restrict cells, const Source *source, Py_ssize_t first, int count,
                      int is_wide, Memo *restrict memo) {
    const unsigned char *data = source->parts[VALUES].at, *bounds = source->parts[BOUNDS].at;
    uint64_t size = source->parts[VALUES].size, origin = source->origin, seed = source->seed;
    uint64_t starts[BLOCK + 1];
    int is_unsound = 0;
    for (int row = 0; row <= count; row++) starts[row] = bound_at(bounds, first + row, is_wide) - origin;
    for (int row = 0; row < count; row++) is_unsound |= starts[row + 1] < starts[row];
    if (is_unsound || size < starts[count]) return 0;
    if (memo->credit <= 0) {
        cells_by_length(cells, seed, data, starts, count);
        return 1;
    }
    for (int row = 0; row < count; row++) {
        uint64_t start = starts[row], length = starts[row + 1] - start;
        cells[row] = length < SHORT && start + SHORT <= size ? short_cell(memo, seed, data + start, length)
                                                             : hash_bytes(seed, data + start, length);
    }
    return 1;
}

/* Find the bytes that a source's cells are made of. Returns 0 if the buffers do not fit. */
static int locate(Source *source, Py_ssize_t rows) {
    for (int n = 0; n < PARTS; n++)
        source->parts[n].at = source->views[n].buf, source->parts[n].size = source->views[n].len;
    if (source->parts[MISSING].size && source->parts[MISSING].size != rows) return 0;
    if (source->form != SPANS) return source->parts[VALUES].size == 8 * rows;
    int is_wide = source->parts[BOUNDS].size == 8 * (rows + 1);
    if (!is_wide && source->parts[BOUNDS].size != 4 * (rows + 1)) return 0;
    int64_t start = bound_at(source->parts[BOUNDS].at, 0, is_wide);
    int64_t end = bound_at(source->parts[BOUNDS].at, rows, is_wide);
    if (start < 0 || end < start || source->parts[VALUES].size < end) return 0;
    source->parts[VALUES].at += start, source->parts[VALUES].size = end - start;
    source->origin = start;
    return 1;
}

/* Make the source read a copy, which nothing else can write to. Returns 0 if memory is short. */
static int copy_to(unsigned char **scratch, int64_t *room, Source *source) {
    int64_t size = 1;
    for (int n = 0; n < PARTS; n++) size += source->parts[n].size;
    if (size > *room) {
        free(*scratch);
        if (!(*scratch = malloc(*room = size))) return 0;
    }
    unsigned char *at = *scratch;
    for (int n = 0; n < PARTS; at += source->parts[n++].size)
        if (source->parts[n].size)
            source->parts[n].at = memcpy(at, source->parts[n].at, source->parts[n].size);
    return 1;
}

static uint64_t checksum_of(const Source *source) {
    uint64_t h = hash_word(hash_word(source->seed, source->form), source->origin);
    for (int n = 0; n < PARTS; n++) h = checksum_bytes(h, source->parts[n].at, source->parts[n].size);
    return h;
}

/* Put a source's cells in `out`, or fold them into it. Returns 0 if the buffers do not fit. */
static int run(Source *source, uint64_t *out, Py_ssize_t rows, int folds) {
    Memo memo;
    int is_wide = source->parts[BOUNDS].size == 8 * (rows + 1);
    memo.credit = source->form != SPANS || rows < BLOCK ? 0 : 2048;
    if (memo.credit) memset(memo.slots, 0, sizeof memo.slots);
    uint64_t block[BLOCK], seed = source->seed, sum = 0, null_cell = hash_word(SEED, NULL_TAG);
    for (Py_ssize_t first = 0; first < rows; first += BLOCK) {
        int count = rows - first < BLOCK ? rows - first : BLOCK;
        uint64_t *cells = folds ? block : out + first;
        if (source->form == SPANS) {
            if (!span_cells(cells, source, first, count, is_wide, &memo)) return 0;
        } else {
            const unsigned char *values = source->parts[VALUES].at + 8 * first;
            if (source->form == FLOATS) {
                float_cells(cells, values, count, seed);
            } else if (source->form == NANOS) {
                nano_cells(cells, values, count, seed);
            } else if (source->form == WORDS) {
                for (int row = 0; row < count; row++) cells[row] = seed;
                chain_words(cells, values, count);
            } else {
                memcpy(cells, values, 8 * count);
            }
        }
        if (source->parts[MISSING].size) {
            const unsigned char *missing = source->parts[MISSING].at + first;
            for (int row = 0; row < count; row++)
                cells[row] ^= (cells[row] ^ null_cell) & -(uint64_t)(missing[row] != 0);
        }
        if (folds) {
            for (int row = 0; row < count; row++) sum += cells[row];
            chain_words(out + first, cells, count);
        }
    }
    source->sum = sum;
    return 1;
}

/* As in loops.py. */
enum { COMPUTE = 1, FOLD = 2, CHECK = 4 };

/* Takes an aligned array of hashes, a list of Pending, and the jobs to do.
 * Returns each one's sum, and then the checksum of them all. */
static PyObject *over_buffers(PyObject *module, PyObject *args) {
    Py_buffer out;
    PyObject *given, *sums = NULL;
    int jobs, is_sound = 1, has_room = 1;
    if (!PyArg_ParseTuple(args, "w*O!i", &out, &PyList_Type, &given, &jobs)) return NULL;
    Py_ssize_t count = PyList_Size(given), opened = 0, rows = out.len / 8;
    Source *sources = PyMem_Calloc(count + 1, sizeof(Source));
    for (Source *one = sources; sources && opened < count; one++, opened++)
        if (!PyArg_ParseTuple(PyList_GetItem(given, opened), "iKy*y*y*", &one->form, &one->seed,
                              &one->views[VALUES], &one->views[BOUNDS], &one->views[MISSING]))
            break;
    if (sources && opened == count) {
        Py_BEGIN_ALLOW_THREADS
        unsigned char *scratch = NULL;
        int64_t room = 0;
        for (Source *one = sources; is_sound && one < sources + count; one++) {
            if (!(is_sound = locate(one, rows))) break;
            if (jobs == (FOLD | CHECK) && !(has_room = copy_to(&scratch, &room, one))) break;
            if (jobs & CHECK) sources[count].sum = hash_word(sources[count].sum, checksum_of(one));
            if (jobs != CHECK) is_sound = run(one, out.buf, rows, jobs & FOLD);
        }
        free(scratch);
        Py_END_ALLOW_THREADS
        if (has_room) sums = is_sound ? PyList_New(count + 1) : PyErr_Format(PyExc_ValueError, MISFIT);
    }
    if (!sources || !has_room) PyErr_NoMemory();
    for (Py_ssize_t n = 0; sums && n <= count; n++) {
        PyObject *sum = PyLong_FromUnsignedLongLong(sources[n].sum);
        if (sum) PyList_SetItem(sums, n, sum);
        else Py_CLEAR(sums);
    }
    for (Py_ssize_t n = 0; n < opened * PARTS; n++) PyBuffer_Release(&sources[n / PARTS].views[n % PARTS]);
    PyMem_Free(sources);
    PyBuffer_Release(&out);
    return sums;
}

/* Returns 0 if the runs are not those of the words. */
static int chain_each_run(uint64_t *hashes, Py_ssize_t rows, const Py_buffer *words, const void *lengths) {
    /* A step waits for the one before it, so several chains take turns. */
    enum { TURNS = 8 };
    uint64_t used = 0, total = words->len / 8;
    for (Py_ssize_t first = 0; first < rows; first += TURNS) {
        int count = rows - first < TURNS ? rows - first : TURNS;
        uint64_t h[TURNS], starts[TURNS], ends[TURNS], shared = count == TURNS ? total : 0;
        for (int n = 0; n < count; n++) {
            uint64_t length = word_at(lengths, first + n);
            if (length > total - used) return 0;
            h[n] = hashes[first + n], starts[n] = used, ends[n] = used += length;
            shared = length < shared ? length : shared;
        }
        for (uint64_t step = 0; step < shared; step++)
            for (int n = 0; n < TURNS; n++) h[n] = hash_word(h[n], word_at(words->buf, starts[n] + step));
        for (int n = 0; n < count; n++) {
            for (uint64_t at = starts[n] + shared; at < ends[n]; at++)
                h[n] = hash_word(h[n], word_at(words->buf, at));
            hashes[first + n] = h[n];
        }
    }
    return 1;
}

/* Takes an aligned array of hashes, and continues each with its own run of words. */
static PyObject *over_runs(PyObject *module, PyObject *args) {
    Py_buffer out, words, lengths;
    if (!PyArg_ParseTuple(args, "w*y*y*", &out, &words, &lengths)) return NULL;
    int is_sound = out.len == lengths.len;
    Py_BEGIN_ALLOW_THREADS
    is_sound = is_sound && chain_each_run(out.buf, out.len / 8, &words, lengths.buf);
    Py_END_ALLOW_THREADS
    PyBuffer_Release(&out), PyBuffer_Release(&words), PyBuffer_Release(&lengths);
    return is_sound ? Py_NewRef(Py_None) : PyErr_Format(PyExc_ValueError, MISFIT);
}

/* Over NumPy arrays of objects. This holds the GIL and runs no Python code, so nothing can change. */

/* As in object_columns.py. */
#define NO_DAY (1ULL << 63)

/* The limited API has neither dates nor a test for ASCII. These are found at import. */
static PyTypeObject *date_type;
static PyCFunction is_ascii;
/* Where a date keeps its four bytes. This is no part of the API, so the import checks it. */
#define DATE_OFFSET (sizeof(PyObject) + sizeof(Py_hash_t) + 1)

static inline PyObject *object_at(const char *address) {
    PyObject *value;
    memcpy(&value, address, sizeof value);
    return value ? value : Py_None;
}

/* Takes the four bytes of a date: the year's high and low, the month and the day. */
static inline int32_t days_since_1970(uint32_t date) {
    /* In years that start in March, a leap day comes last and needs no branch. */
    uint32_t month = date >> 16 & 255, is_early = month < 3;
    uint32_t year = ((date & 255) << 8 | (date >> 8 & 255)) - is_early;
    uint32_t before_month = (153 * (month + 12 * is_early - 3) + 2) / 5;
    return year * 365 + year / 4 - year / 100 + year / 400 + before_month + (date >> 24) - 719469;
}

static inline uint32_t date_bytes(PyObject *date) { return half_at((char *)date + DATE_OFFSET, 0); }

/* Write the days of BLOCK objects, in steps that vectorise. Returns 0 unless all are dates. */
WIDE static int block_of_days(uint64_t *restrict out, const char *first, Py_ssize_t stride) {
    PyTypeObject *wanted = date_type;
    uint32_t dates[BLOCK];
    for (int row = 0; row < BLOCK; row++) {
        PyObject *value = object_at(first + row * stride);
        if (Py_TYPE(value) != wanted) return 0;
        dates[row] = date_bytes(value);
    }
    for (int row = 0; row < BLOCK; row++) out[row] = days_since_1970(dates[row]);
    return 1;
}

/* Returns 0, with an exception, on failure. */
static int text_cell(PyObject *text, uint64_t seed, uint64_t *cell) {
    PyObject *answer = is_ascii(text, NULL);
    if (!answer) return 0;
    int is_own_utf8 = answer == Py_True;
    Py_DECREF(answer);
    if (is_own_utf8) {
        Py_ssize_t size;
        const char *bytes = PyUnicode_AsUTF8AndSize(text, &size);
        if (bytes) *cell = hash_bytes(seed, (const unsigned char *)bytes, size);
        return bytes != NULL;
    }
    /* Not PyUnicode_AsUTF8AndSize, which would leave a copy in each of these strings. */
    PyObject *utf8 = PyUnicode_AsUTF8String(text);
    if (!utf8) return 0;
    *cell = hash_bytes(seed, (const unsigned char *)PyBytes_AsString(utf8), PyBytes_Size(utf8));
    Py_DECREF(utf8);
    return 1;
}

/* Write each text's cell, or each date's day. Returns 0, with an exception, on failure. */
static int scan(uint64_t *out, const Py_buffer *view, int of_dates, PyObject *classes) {
    uint64_t seed = hash_word(SEED, TEXT), missing = of_dates ? NO_DAY : hash_word(SEED, NULL_TAG);
    PyTypeObject *wanted = of_dates ? date_type : &PyUnicode_Type, *other = NULL;
    /* Readers share one object among equal values, so most have been seen just before. */
    struct { PyObject *value; uint64_t cell; } seen[2048] = {0};
    Py_ssize_t rows = view->shape[0], stride = view->strides[0], found = 0;
    const char *first = view->buf;
    for (Py_ssize_t row = 0; row < rows; row++) {
        if (of_dates && HAS_WIDE && row % BLOCK == 0 && row + BLOCK <= rows &&
            block_of_days(out + row, first + row * stride, stride)) {
            found++, row += BLOCK - 1;
            continue;
        }
        /* Objects lie all over memory, so ask early for one that is coming. */
        if (!of_dates && row + 32 < rows) {
            const char *coming = (const char *)object_at(first + (row + 32) * stride);
            PREFETCH(coming);
            PREFETCH(coming + 63);
        }
        PyObject *value = object_at(first + row * stride);
        if (Py_TYPE(value) != wanted) {
            if (PyFloat_CheckExact(value) && !isnan(PyFloat_AsDouble(value))) {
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
            out[row] = days_since_1970(date_bytes(value));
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

/* Takes an array of floats, and fills it from a list of lists or tuples. Returns whether they
 * held exactly that many floats, and nothing else. */
static PyObject *over_lists(PyObject *module, PyObject *args) {
    Py_buffer out;
    PyObject *lists;
    if (!PyArg_ParseTuple(args, "w*O!", &out, &PyList_Type, &lists)) return NULL;
    Py_ssize_t filled = 0, room = out.len / 8;
    int is_sound = 1;
    for (Py_ssize_t row = 0; is_sound && row < PyList_Size(lists); row++) {
        PyObject *list = PyList_GetItem(lists, row);
        int is_list = PyList_CheckExact(list);
        is_sound = (is_list || PyTuple_CheckExact(list)) && Py_SIZE(list) <= room - filled;
        for (Py_ssize_t n = 0; is_sound && n < Py_SIZE(list); n++) {
            PyObject *value = is_list ? PyList_GetItem(list, n) : PyTuple_GetItem(list, n);
            if (!(is_sound = value && PyFloat_CheckExact(value))) break;
            double number = PyFloat_AsDouble(value);
            memcpy((char *)out.buf + 8 * filled++, &number, 8);
        }
    }
    PyBuffer_Release(&out);
    return PyBool_FromLong(is_sound && filled == room);
}

static PyMethodDef functions[] = {
    {"over_buffers", over_buffers, METH_VARARGS, NULL},
    {"over_runs", over_runs, METH_VARARGS, NULL},
    {"over_lists", over_lists, METH_VARARGS, NULL},
    {"over_objects", over_objects, METH_VARARGS, NULL},
    {0},
};

static struct PyModuleDef definition = {PyModuleDef_HEAD_INIT, "_native", NULL, -1, functions};

/* Returns 0 unless this Python's dates are laid out as `date_bytes` expects. */
static int find_dates(void) {
    /* The first entry of datetime's C interface, which no mock of the module replaces. */
    PyTypeObject **types = PyCapsule_Import("datetime.datetime_CAPI", 0);
    if (!types) return 0;
    PyObject *date = PyObject_CallFunction((PyObject *)(date_type = *types), "iii", 2024, 2, 29);
    int is_sound = date && days_since_1970(date_bytes(date)) == 19782;
    Py_XDECREF(date);
    return is_sound;
}

/* Find the C function behind str.isascii, which only reads a flag. Returns 0 if there is none. */
static int find_is_ascii(void) {
    PyObject *text = PyUnicode_FromString("");
    PyObject *method = text ? PyObject_GetAttrString(text, "isascii") : NULL;
    if (method && PyCFunction_GetFlags(method) == METH_NOARGS) is_ascii = PyCFunction_GetFunction(method);
    Py_XDECREF(method);
    Py_XDECREF(text);
    return is_ascii != NULL;
}

PyMODINIT_FUNC PyInit__native(void) {
    if (find_dates() && find_is_ascii()) return PyModule_Create(&definition);
    PyErr_SetString(PyExc_ImportError, "this Python's dates or texts are not as the C code expects");
    return NULL;
}
