/* The C reference of the converter's row kernels, and the choice of a tier. */
#include "camera/rows.h"
#include "core/tiers.h"

const CameraDsp camera_dsp_c = {
    .mix_packed = {mix_packed8, mix_packed16},
    .mix_planar = {mix_planar8, mix_planar16},
    .mix_bayer = {mix_bayer8, mix_bayer16},
    .blend_rows = blend_rows,
    .double_row = double_row,
    .resample = {resample8, resample16},
};

const CameraDsp *camera_dsp_choose(void)
{
    return CPU_HIGHEST_TIER(reticle_cpu_flags(), &camera_dsp, &camera_dsp_c);
}
