/* Compiles the stages of pose.h once more for AVX2 and for AVX-512. Their loops over a model's
 * points are written for the compiler to vectorise, and baseline x86 has only four lanes. No sum is
 * reordered, so the results are the same bits. */
#include "core/simd.h"

/* The headers declare each shared function with one of these macros. Declaring it static there
 * keeps this copy apart from the baseline's. */
#undef RETICLE_INLINE
#undef RETICLE_PORTABLE
#undef RETICLE_PORTABLE_CALL
#define RETICLE_INLINE static inline
#define RETICLE_PORTABLE static
#define RETICLE_PORTABLE_CALL static
#include "pm2d/search/pose.h"
#undef RETICLE_PORTABLE
#undef RETICLE_PORTABLE_CALL
#define RETICLE_PORTABLE
#define RETICLE_PORTABLE_CALL

/* NOLINTBEGIN(bugprone-suspicious-include) */
#include "pm2d/model/align.c"
#include "pm2d/model/nonrigid.c"
#include "pm2d/search/descend.c"
#include "pm2d/search/disambiguate.c"
#include "pm2d/search/fit.c"
#include "pm2d/search/rate.c"
#include "pm2d/search/refine.c"
#include "pm2d/search/report.c"
#include "pm2d/search/rivals.c"
/* NOLINTEND(bugprone-suspicious-include) */

const Pm2dPoseStages TIER(pm2d_pose_stages) = {pm2d_descend, pm2d_fit_candidate, pm2d_disambiguate,
                                               pm2d_finish};
