/* Non-rigid alignment: solves for a pose together with its deformation. The CUDA kernels compile
 * the same source.
 *
 * Every further unknown makes a pose noisier, most of all for a part that is partly hidden. A group
 * of terms is therefore kept only if it lowers the residuals by more than chance would, much as in
 * the Bayesian information criterion. */
#pragma once

#include "pm2d/model/align.h"

/* Does what pm2d_solve() does, with the deformation among the unknowns. It uses the placement's
 * `required_terms`, and chooses among its `allowed_terms`. */
RETICLE_PORTABLE_CALL float pm2d_solve_nonrigid(Pm2dAlignment *alignment, Pm2dPlacement *at,
                                                int n_tightenings);

/* Returns whether the residuals that pm2d_solve() has left call for a deformation. */
RETICLE_PORTABLE_CALL bool pm2d_calls_for_deformation(const Pm2dAlignment *alignment,
                                                      const Pm2dPlacement *at);

/* Measures PM2D_SCORE_POINTS points and solves, until the pose and the deformation have converged.
 * The probes start with `reach`, and shorten as the edges come near. */
RETICLE_PORTABLE_CALL void pm2d_converge_nonrigid(Pm2dAlignment *alignment, Pm2dPlacement *at,
                                                  int level, int reach);

/* Adds to `distances` how far a deformation has moved each of the first `n` measured points along
 * its probe, to first order. The deformation is in level-0 pixels. */
RETICLE_PORTABLE_CALL void pm2d_add_displacements(const Pm2dAlignment *alignment,
                                                  Pm2dDeformation deformation, bool reversed, int n,
                                                  float *distances);
