/* Two peers for the fold benchmark. peer_fold_*() is the obvious fold in plain C, left to the
 * optimiser. peer_inflate() only decompresses a chunk and discards the result, which is the least
 * time that any decoder built on liblz4 can take. */
#include <lz4.h>
#include <stddef.h>
#include <stdint.h>

#define DEFINE_FOLD(bits)                                                                    \
    void peer_fold_##bits(const uint##bits##_t *restrict frame, int64_t *restrict sum,       \
                          uint##bits##_t *restrict max, uint32_t *restrict count, size_t n); \
    void peer_fold_##bits(const uint##bits##_t *restrict frame, int64_t *restrict sum,       \
                          uint##bits##_t *restrict max, uint32_t *restrict count, size_t n)  \
    {                                                                                        \
        for (size_t i = 0; i < n; i++) {                                                     \
            const uint##bits##_t valid = frame[i] != UINT##bits##_MAX,                       \
                                 value = valid ? frame[i] : 0;                               \
            sum[i] += value;                                                                 \
            max[i] = value > max[i] ? value : max[i];                                        \
            count[i] += valid;                                                               \
        }                                                                                    \
    }

DEFINE_FOLD(16)
DEFINE_FOLD(32)

/* Decompresses a bslz4 chunk whose blocks are 8 KiB, and returns the decompressed size. */
size_t peer_inflate(const uint8_t *chunk, size_t n_blocks);

size_t peer_inflate(const uint8_t *chunk, size_t n_blocks)
{
    char block[8192];
    size_t total = 0;
    for (const uint8_t *at = chunk + 12; n_blocks > 0; n_blocks--) {
        const int stored = at[1] << 16 | at[2] << 8 | at[3];
        total += (size_t)LZ4_decompress_safe((const char *)at + 4, block, stored, sizeof block);
        at += 4 + stored;
    }
    return total;
}
