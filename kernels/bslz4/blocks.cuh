/* Device functions that the GPU decoder and the GPU fold share. A warp decompresses one LZ4 block,
 * and then each thread un-transposes eight elements at a time. */
#pragma once

#include "bslz4/bslz4_cuda.h"

/* Eight elements, aligned so that they load and store with the widest vector access available. */
template <class T> struct alignas(8 * sizeof(T) < 16 ? 8 * sizeof(T) : 16) Eight {
    T at[8];
};

RETICLE_INLINE uint32_t read_big_endian(const uint8_t *at)
{
    return uint32_t(at[0]) << 24 | uint32_t(at[1]) << 16 | uint32_t(at[2]) << 8 | at[3];
}

/* Adds an LZ4 length's extension bytes to `length`. Fails at the end of the input, and once the
 * length exceeds `limit`, before it could overflow. */
RETICLE_INLINE bool extend_length(const uint8_t *in, uint32_t &at, uint32_t end, uint32_t &length,
                                  uint32_t limit)
{
    for (uint32_t more = 255; more == 255; length += more) {
        if (at == end || length > limit)
            return false;
        more = in[at++];
    }
    return true;
}

/* Fills a run of at least 8 bytes with 64-bit stores. Most of a frame's bit planes are runs of
 * zeros. */
RETICLE_INLINE void fill(uint8_t *out, uint8_t value, uint32_t length)
{
    const uint32_t lane = gpu_lane(), head = uint32_t(-uintptr_t(out) & 7),
                   n_words = (length - head) / 8, tail = head + 8 * n_words;
    if (lane < head)
        out[lane] = value;
    for (uint32_t i = lane; i < n_words; i += GPU_WARP)
        reinterpret_cast<uint64_t *>(out + head)[i] = value * 0x0101010101010101ULL;
    if (tail + lane < length)
        out[tail + lane] = value;
}

/* Copies an LZ4 match. One that overlaps its own output repeats its first `distance` bytes, so
 * every lane reads from those, and no lane waits for another. */
RETICLE_INLINE void copy_match(uint8_t *out, uint32_t distance, uint32_t length)
{
    const uint8_t *pattern = out - distance;
    if (distance == 1 && length >= GPU_WARP)
        return fill(out, *pattern, length);
    uint32_t from = gpu_lane(), step = GPU_WARP;
    if (distance < length) {
        from %= distance;
        step %= distance;
    }
    for (uint32_t i = gpu_lane(); i < length; i += GPU_WARP) {
        out[i] = pattern[from];
        from += step;
        from -= from >= distance ? distance : 0;
    }
}

/* Decompresses one LZ4 block with a whole warp, and returns false if it is damaged. All lanes read
 * each sequence's header, which costs one broadcast, and then divide the copying between them. */
RETICLE_INLINE bool decompress(const uint8_t *in, uint32_t in_size, uint8_t *out, uint32_t out_size)
{
    constexpr uint32_t min_match = 4, last_literals = 5;
    for (uint32_t at = 0, written = 0; at < in_size;) {
        const uint32_t token = in[at++];
        uint32_t length = token >> 4;
        if ((length == 15 && !extend_length(in, at, in_size, length, out_size)) ||
            length > in_size - at || length > out_size - written)
            return false;
        for (uint32_t i = gpu_lane(); i < length; i += GPU_WARP)
            out[written + i] = in[at + i];
        at += length;
        written += length;
        if (in_size - at < 3)
            return at == in_size && written == out_size;

        const uint32_t distance = in[at] | uint32_t(in[at + 1]) << 8;
        at += 2;
        length = min_match + (token & 15);
        if (((token & 15) == 15 && !extend_length(in, at, in_size, length, out_size)) ||
            distance - 1 >= written || length + last_literals > out_size - written)
            return false;
        __syncwarp();
        copy_match(out + written, distance, length);
        written += length;
    }
    return false;
}

RETICLE_INLINE uint32_t elements_of(const Bslz4CudaShape &shape, uint32_t block)
{
    const uint32_t left = shape.n_elements / 8 * 8 - block * shape.block_elements;
    return left < shape.block_elements ? left : shape.block_elements;
}

/* Where a block is decompressed: in a slot of shared memory, or else in the spill area. A kernel
 * chooses once, so that the compiler knows the kind of memory of every access. */
template <bool spills>
RETICLE_INLINE uint8_t *planes_of(const Bslz4CudaShape &shape, uint8_t *shared, uint32_t block,
                                  uint32_t slot)
{
    const uint32_t size = shape.block_elements * shape.element_size;
    return spills ? shape.spill + size_t(block) * size : shared + slot * size;
}

/* Decompresses one block of a chunk; all lanes of the warp must call it. Damage is recorded in
 * `shape.damage` under the chunk's `index`. */
RETICLE_INLINE bool decompress_block(const Bslz4CudaShape &shape, const Bslz4CudaChunk &chunk,
                                     uint32_t index, uint32_t block, uint8_t *planes)
{
    const uint8_t *at = chunk.bytes + chunk.starts[block / chunk.blocks_per_start];
    for (uint32_t skipped = block % chunk.blocks_per_start; skipped > 0; skipped--)
        at += 4 + size_t(read_big_endian(at));
    const bool is_valid = decompress(at + 4, read_big_endian(at), planes,
                                     elements_of(shape, block) * shape.element_size);
    if (!is_valid && gpu_lane() == 0)
        atomicMin(reinterpret_cast<unsigned long long *>(shape.damage),
                  static_cast<unsigned long long>(index) << 32 | block);
    return is_valid;
}

/* Transposes an 8x8 bit matrix: bit k of byte i becomes bit i of byte k. */
RETICLE_INLINE uint64_t transpose_bits(uint64_t bits)
{
    uint64_t swapped = (bits ^ bits >> 7) & 0x00aa00aa00aa00aaULL;
    bits ^= swapped ^ swapped << 7;
    swapped = (bits ^ bits >> 14) & 0x0000cccc0000ccccULL;
    bits ^= swapped ^ swapped << 14;
    swapped = (bits ^ bits >> 28) & 0x00000000f0f0f0f0ULL;
    return bits ^ swapped ^ swapped << 28;
}

/* Returns the eight elements whose bits are in byte `column` of each plane. */
template <class T>
RETICLE_INLINE Eight<T> untranspose(const uint8_t *planes, uint32_t plane_size, uint32_t column)
{
    uint32_t values[8] = {};
#pragma unroll
    for (uint32_t byte = 0; byte < sizeof(T); byte++) {
        uint64_t bits = 0;
#pragma unroll
        for (uint32_t bit = 0; bit < 8; bit++)
            bits |= uint64_t(planes[(8 * byte + bit) * plane_size + column]) << 8 * bit;
        bits = transpose_bits(bits);
#pragma unroll
        for (int i = 0; i < 8; i++)
            values[i] |= uint32_t(bits >> 8 * i & 0xff) << 8 * byte;
    }
    Eight<T> eight;
#pragma unroll
    for (int i = 0; i < 8; i++)
        eight.at[i] = T(values[i]);
    return eight;
}

/* Reads one of the last `n_elements % 8` elements byte by byte, because they may be unaligned. */
template <class T> RETICLE_INLINE T leftover_of(const Bslz4CudaChunk &chunk, uint32_t index)
{
    uint32_t value = 0;
    for (uint32_t byte = 0; byte < sizeof(T); byte++)
        value |= uint32_t(chunk.leftover[index * sizeof(T) + byte]) << 8 * byte;
    return T(value);
}
