/* Computes Fletcher-32 in independent lanes of 16-byte vectors, which every 64-bit CPU has.
 *
 * The words are read as little-endian. Swapping a word's bytes multiplies it by 256 modulo 65535,
 * so swapping the two sums at the end gives the sums of big-endian words. */
#include "core/fletcher32.h"

#include <stdbool.h>
#include <string.h>

#define MODULUS 65535
/* The most vectors in a block. A lane's second sum stays below 2^32 for up to 361 of them. */
#define MAX_VECTORS 256

typedef uint32_t Lanes __attribute__((vector_size(16)));
#define N_LANES 4
#define WORDS_PER_VECTOR 8

typedef struct {
    uint64_t first, second;
    bool any_set; /* some byte was not zero */
} Sums;

static void reduce(Sums *sums)
{
    sums->any_set |= sums->first != 0;
    sums->first %= MODULUS;
    sums->second %= MODULUS;
}

/* In a block of n words, word i adds itself n - i times to the second sum. For word j of vector k,
 * that is 8 * (n_vectors - k) - j times, and its lane counts it n_vectors - k times. */
static void add_block(Sums *sums, const uint8_t *bytes, size_t n_vectors)
{
    Lanes even = {0}, odd = {0}, even_second = {0}, odd_second = {0};
    for (size_t k = 0; k < n_vectors; k++) {
        Lanes words;
        memcpy(&words, bytes + k * sizeof words, sizeof words);
        even += words & 0xffff;
        odd += words >> 16;
        even_second += even;
        odd_second += odd;
    }
    sums->second += sums->first * WORDS_PER_VECTOR * n_vectors;
    for (uint64_t lane = 0; lane < N_LANES; lane++) {
        sums->first += (uint64_t)even[lane] + odd[lane];
        sums->second += WORDS_PER_VECTOR * ((uint64_t)even_second[lane] + odd_second[lane]) -
                        2 * lane * even[lane] - (2 * lane + 1) * odd[lane];
    }
    reduce(sums);
}

static uint32_t to_half(uint64_t sum)
{
    return sum == 0 ? MODULUS : (uint32_t)(sum * 256 % MODULUS);
}

uint32_t reticle_fletcher32(const void *bytes, size_t size)
{
    const uint8_t *next = bytes;
    Sums sums = {0};
    while (size >= sizeof(Lanes)) {
        const size_t n_left = size / sizeof(Lanes);
        const size_t n_vectors = n_left < MAX_VECTORS ? n_left : MAX_VECTORS;
        add_block(&sums, next, n_vectors);
        next += n_vectors * sizeof(Lanes);
        size -= n_vectors * sizeof(Lanes);
    }
    for (size_t i = 0; i < size; i += 2) {
        sums.first += next[i] + (i + 1 < size ? next[i + 1] * 256U : 0);
        sums.second += sums.first;
    }
    reduce(&sums);
    return sums.any_set ? to_half(sums.second) << 16 | to_half(sums.first) : 0;
}
