/* XXH64, from its public specification: of one value, and of many words at once. */
#include <stddef.h>
#include <stdint.h>
#include <string.h>

#include "compilers.h"

#define P1 0x9E3779B185EBCA87ULL
#define P2 0xC2B2AE3D27D4EB4FULL
#define P3 0x165667B19E3779F9ULL
#define P4 0x85EBCA77C2B2AE63ULL
#define P5 0x27D4EB2F165667C5ULL

static inline uint64_t rotate(uint64_t x, int bits) { return x << bits | x >> (64 - bits); }

static inline uint64_t lane(uint64_t sum, uint64_t word) { return rotate(sum + word * P2, 31) * P1; }

static inline uint64_t absorb(uint64_t h, uint64_t word) { return rotate(h ^ lane(0, word), 27) * P1 + P4; }

static inline uint64_t avalanche(uint64_t h) {
    h = (h ^ h >> 33) * P2;
    h = (h ^ h >> 29) * P3;
    return h ^ h >> 32;
}

/* A buffer need not be aligned. */
static inline uint64_t word_at(const void *start, ptrdiff_t index) {
    uint64_t word;
    memcpy(&word, (const char *)start + 8 * index, 8);
    return word;
}

static inline int64_t half_at(const void *start, ptrdiff_t index) {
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

#define ABREAST 32
#define EACH for (int n = 0; n < ABREAST; n++)

/* hash_word a step at a time, so that the slow multiplications of many words overlap. */
WIDE static void chain_abreast(uint64_t *restrict hashes, const void *restrict words) {
    uint64_t h[ABREAST];
    EACH h[n] = word_at(words, n) * P2;
    EACH h[n] = rotate(h[n], 31) * P1;
    EACH h[n] = rotate((hashes[n] + P5 + 8) ^ h[n], 27) * P1 + P4;
    EACH h[n] = (h[n] ^ h[n] >> 33) * P2;
    EACH h[n] = (h[n] ^ h[n] >> 29) * P3;
    EACH hashes[n] = h[n] ^ h[n] >> 32;
}

/* AVX-512 multiplies whole words, so the plain loop is enough. */
WIDEST static void chain_widest(uint64_t *restrict hashes, const void *restrict words, ptrdiff_t count) {
    UNROLLED
    for (ptrdiff_t at = 0; at < count; at++) hashes[at] = hash_word(hashes[at], word_at(words, at));
}

/* Not XXH64, but its rounds in enough lanes to keep up with memory. */
WIDEST static uint64_t checksum_widest(uint64_t seed, const unsigned char *at, size_t size) {
    uint64_t h[ABREAST];
    EACH h[n] = seed + n * P3;
    for (; size >= sizeof h; at += sizeof h, size -= sizeof h) EACH h[n] = lane(h[n], word_at(at, n));
    return hash_bytes(hash_bytes(seed, (const unsigned char *)h, sizeof h), at, size);
}

/* It differs between processors, so it must not leave the process. */
static uint64_t checksum_bytes(uint64_t seed, const unsigned char *at, size_t size) {
    return HAS_WIDEST ? checksum_widest(hash_word(seed, size), at, size) : hash_bytes(seed, at, size);
}

/* Continue each chain with one word, in place. */
static void chain_words(uint64_t *hashes, const void *words, ptrdiff_t count) {
    ptrdiff_t at = HAS_WIDEST ? count : 0;
    if (at) chain_widest(hashes, words, count);
    for (; HAS_WIDE && at + ABREAST <= count; at += ABREAST)
        chain_abreast(hashes + at, (const char *)words + 8 * at);
    for (; at < count; at++) hashes[at] = hash_word(hashes[at], word_at(words, at));
}
