/* The peer's fold: what anyone would write in plain C, left to the optimiser. */
#include <stddef.h>
#include <stdint.h>

void peer_fold(const uint32_t *restrict frame, int64_t *restrict sum, uint32_t *restrict max,
               uint32_t *restrict count, size_t n);

void peer_fold(const uint32_t *restrict frame, int64_t *restrict sum, uint32_t *restrict max,
               uint32_t *restrict count, size_t n)
{
    for (size_t i = 0; i < n; i++) {
        const uint32_t valid = frame[i] != UINT32_MAX, value = valid ? frame[i] : 0;
        sum[i] += value;
        max[i] = value > max[i] ? value : max[i];
        count[i] += valid;
    }
}
