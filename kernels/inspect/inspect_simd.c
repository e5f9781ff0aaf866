/* The inspection's loops with NEON, AVX2 and AVX-512. Each lane is one point. Points near the
 * frame's border, where a vector's loads would leave it, are sampled in plain C. */
#include "edges/sample_simd.h"
#include "inspect/loops.h"

ALWAYS_INLINE bool is_near_border(const ReticleImage *frame, const float *x, const float *y)
{
    Vec is_near = vec_zero();
    for (int i = 0; i < INSPECT_LANES; i += VEC_32) {
        const VecF u = vec_loadf(x + i), v = vec_loadf(y + i);
        is_near |= vec_greaterf(vec_setf(0), vec_minf(u, v)) |
                   vec_greaterf(u, vec_setf((float)frame->width - 4)) |
                   vec_greaterf(v, vec_setf((float)frame->height - 2));
    }
    return vec_any(is_near);
}

#ifdef __aarch64__

ALWAYS_INLINE VecF interpolate_deep(const uint8_t *row, int32x4_t offsets, VecF fraction)
{
    const uint32x4_t pairs = {
        *(const UnalignedU32 *)(row + offsets[0]), *(const UnalignedU32 *)(row + offsets[1]),
        *(const UnalignedU32 *)(row + offsets[2]), *(const UnalignedU32 *)(row + offsets[3])};
    const VecF left = vcvtq_f32_u32(pairs & 0xffff), right = vcvtq_f32_u32(pairs >> 16);
    return left + fraction * (right - left);
}

ALWAYS_INLINE VecF sample_deep(const ReticleImage *frame, VecF x, VecF y)
{
    const int32x4_t left = vcvtq_s32_f32(x), top = vcvtq_s32_f32(y),
                    offsets = vmlaq_n_s32(left + left, top, (int32_t)frame->stride);
    const VecF fx = x - vcvtq_f32_s32(left), fy = y - vcvtq_f32_s32(top);
    const VecF above = interpolate_deep(frame->data, offsets, fx),
               below = interpolate_deep(reticle_image_row(frame, 1), offsets, fx);
    return above + fy * (below - above);
}

#else /* x86 */

ALWAYS_INLINE VecF interpolate_deep(Vec pairs, VecF fraction)
{
    const VecF left = vec_lowest_itemf(pairs, 16), right = vec_highest_itemf(pairs, 16);
    return left + fraction * (right - left);
}

ALWAYS_INLINE VecF sample_deep(const ReticleImage *frame, VecF x, VecF y)
{
    const Vec left = MM(cvttps_epi32)(x), top = MM(cvttps_epi32)(y);
    Vec upper, lower;
    fetch(frame,
          MM(add_epi32)(MM(mullo_epi32)(top, MM(set1_epi32)((int)frame->stride)),
                        MM(add_epi32)(left, left)),
          &upper, &lower);
    const VecF fx = x - MM(cvtepi32_ps)(left), fy = y - MM(cvtepi32_ps)(top);
    const VecF above = interpolate_deep(upper, fx), below = interpolate_deep(lower, fx);
    return above + fy * (below - above);
}

#endif

ALWAYS_INLINE void sample_lanes(const ReticleImage *frame, const float *x, const float *y,
                                float *out)
{
    if (is_near_border(frame, x, y)) {
        inspect_sample_plainly(frame, x, y, out);
        return;
    }
    for (int i = 0; i < INSPECT_LANES; i += VEC_32) {
        const VecF u = vec_loadf(x + i), v = vec_loadf(y + i);
        vec_storef(out + i, frame->format == RETICLE_FORMAT_U16 ? sample_deep(frame, u, v)
                                                                : sample(frame, u, v, false));
    }
}

static void probe(const ReticleImage *frame, InspectProbes *probes)
{
    const ReticleImage image = *frame; /* a local copy, which the compiler can keep in registers */
    inspect_probe_with(sample_lanes, &image, probes);
}

static void warp_row(const ReticleImage *frame, const float *xs, const float *ys,
                     InspectShading shading, uint8_t *out, int n_cells)
{
    const ReticleImage image = *frame;
    inspect_warp_row_with(sample_lanes, &image, xs, ys, shading, out, n_cells);
}

void TIER(inspect_dsp_init)(InspectDsp *dsp)
{
    dsp->probe = probe;
    dsp->warp_row = warp_row;
}
