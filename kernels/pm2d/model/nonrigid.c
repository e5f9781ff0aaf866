/* Solves for a pose and a deformation by iteratively reweighted least squares, and chooses the
 * terms that the edges call for. */
#include "pm2d/model/nonrigid.h"

#include <assert.h>

/* The unknowns, each as a distance at the model's rim in the level's pixels. The first three are
 * changes of the pose. So is SCALE, unless the scale is held: then it is the deformation's size.
 * The deformation's unknowns are its whole values, so that leaving one out sets it to 0. */
enum {
    MOVE_X,
    MOVE_Y,
    ROTATION,
    SCALE,
    GROWTH,
    STRETCH,
    SHEAR,
    TILT_X,
    TILT_Y,
    N_UNKNOWNS
};

static_assert(N_UNKNOWNS == PM2D_NONRIGID_UNKNOWNS, "the kernel's size");

/* The linearised problem of one measurement. */
typedef struct {
    Pm2dNonrigidJacobian rows;
    const Pm2dPlacement *at;
    int n;     /* the thread's own points, with the padding */
    float rim; /* in the level's pixels */

    /* These follow from the weights. */
    Pm2dNonrigidSystem system;
    double squares; /* the weighted sum of the squares of the right-hand side */
} Problem;

/* Returns the unknowns that a set of terms leaves free, as bits. */
static RETICLE_PORTABLE int unknowns_of(const Pm2dPlacement *at, int terms)
{
    int unknowns = 1 << MOVE_X | 1 << MOVE_Y;
    if (!at->angle_held)
        unknowns |= 1 << ROTATION;
    if (!at->scale_held || terms & PM2D_SIZE)
        unknowns |= 1 << SCALE;
    if (terms & PM2D_GROWTH)
        unknowns |= 1 << GROWTH;
    if (terms & PM2D_STRETCH)
        unknowns |= 1 << STRETCH | 1 << SHEAR;
    if (terms & PM2D_TILT)
        unknowns |= 1 << TILT_X | 1 << TILT_Y;
    return unknowns;
}

/* Writes the values that the unknowns have if the placement stays as it is. */
static RETICLE_PORTABLE_CALL void current_values(const Problem *problem, int level, double *values)
{
    const Pm2dDeformation now = pm2d_deformation_at(problem->at->deformation, level);
    const double rim = problem->rim;
    values[MOVE_X] = values[MOVE_Y] = values[ROTATION] = 0;
    values[SCALE] = now.size * rim;
    values[GROWTH] = now.growth;
    values[STRETCH] = now.stretch * rim;
    values[SHEAR] = now.shear * rim;
    values[TILT_X] = now.tilt_x * rim * rim;
    values[TILT_Y] = now.tilt_y * rim * rim;
}

RETICLE_PORTABLE_CALL void pm2d_add_displacements(const Pm2dAlignment *alignment,
                                                  Pm2dDeformation deformation, bool reversed, int n,
                                                  float *distances)
{
    if (!deformation.terms)
        return;
    const Pm2dDeformation by = pm2d_deformation_at(deformation, alignment->level);
    const float growth = reversed ? -by.growth : by.growth;
    for (int i = 0; i < n; i++) {
        const float x = alignment->lever_x[i], y = alignment->lever_y[i];
        const float nx = alignment->probes.nx[i], ny = alignment->probes.ny[i];
        distances[i] += growth + (nx * x + ny * y) * (by.size - by.tilt_x * x - by.tilt_y * y) +
                        (nx * x - ny * y) * by.stretch + (nx * y + ny * x) * by.shear;
    }
}

/* Sets up the problem of moving each point by `offsets` along its probe. */
static RETICLE_PORTABLE_CALL void linearise(Problem *problem, const Pm2dAlignment *alignment,
                                            const Pm2dPlacement *at, const float *offsets)
{
    const EdgeProbes *probes = &alignment->probes;
    const int n = thread_block_n_own((int)round_up((size_t)probes->n, PM2D_LANES));
    problem->at = at;
    problem->n = n;
    problem->rim = pm2d_rim_at_level(at, alignment->level);
    const float per_rim = 1 / problem->rim, sign = at->reversed ? -1 : 1;
    for (int i = 0; i < n; i++) {
        const float x = alignment->lever_x[i] * per_rim, y = alignment->lever_y[i] * per_rim;
        const float nx = probes->nx[i], ny = probes->ny[i], radial = nx * x + ny * y;
        problem->rows[MOVE_X][i] = nx;
        problem->rows[MOVE_Y][i] = ny;
        problem->rows[ROTATION][i] = nx * y - ny * x;
        problem->rows[SCALE][i] = radial;
        problem->rows[GROWTH][i] = sign;
        problem->rows[STRETCH][i] = nx * x - ny * y;
        problem->rows[SHEAR][i] = nx * y + ny * x;
        problem->rows[TILT_X][i] = -radial * x;
        problem->rows[TILT_Y][i] = -radial * y;
    }
    for (int i = 0; i < n; i++)
        problem->rows[N_UNKNOWNS][i] = offsets[i];
    pm2d_add_displacements(alignment, at->deformation, at->reversed, n, problem->rows[N_UNKNOWNS]);
}

/* Makes the normal equations, with Tukey's biweight of the given width on the residuals.
 *
 * The pose is damped towards `values`, as in pm2d_solve(). The deformation is pulled weakly towards
 * 0. That settles what the edges leave open, such as whether a disc has grown or is larger. */
static RETICLE_PORTABLE_CALL void weigh(Problem *problem, const Pm2dAlignment *alignment,
                                        float width, const double *values)
{
    float weights[EDGE_OWN_PROBES] OWN_ITEMS_ALIGNED;
    pm2d_tukey_weights(alignment, problem->n, width, weights);
    PM2D_DSP(alignment->scene->dsp, nonrigid_equations)
    (weights, problem->rows, problem->n, problem->system);
    problem->squares = problem->system[N_UNKNOWNS][N_UNKNOWNS];

    const double damping =
        ALIGN_DAMPING * (problem->system[0][0] + problem->system[1][1]) + ALIGN_MIN_DAMPING;
    for (int k = 0; k < N_UNKNOWNS; k++) {
        if (k < SCALE || (k == SCALE && !problem->at->scale_held)) {
            problem->system[k][k] += damping;
            problem->system[k][N_UNKNOWNS] += damping * values[k];
            problem->squares += damping * values[k] * values[k];
        } else {
            problem->system[k][k] += NONRIGID_RIDGE * width * width;
        }
    }
}

/* The solution for some of the unknowns, in a given order. */
typedef struct {
    int n, unknowns[N_UNKNOWNS];
    double system[N_UNKNOWNS][N_UNKNOWNS + 1]; /* after elimination */
    /* The weighted sum of the squared residuals that the first k unknowns alone would leave. */
    double squares[N_UNKNOWNS + 1];
    /* The least share of a tilt's effect on the edges that the earlier unknowns cannot mimic. */
    double own_tilt;
} Solution;

/* Appends those of the unknowns in the bits of `wanted` that the solution lacks. */
static RETICLE_PORTABLE void add_unknowns(Solution *solution, int wanted)
{
    for (int k = 0; k < solution->n; k++)
        wanted &= ~(1 << solution->unknowns[k]);
    for (int k = 0; k < N_UNKNOWNS; k++)
        if (wanted >> k & 1)
            solution->unknowns[solution->n++] = k;
}

static RETICLE_PORTABLE_CALL void eliminate(const Problem *problem, Solution *solution)
{
    const int n = solution->n, *unknowns = solution->unknowns;
    assert(n >= 2);
    double(*system)[N_UNKNOWNS + 1] = solution->system;
    for (int row = 0; row < n; row++) {
        for (int column = 0; column < N_UNKNOWNS; column++)
            system[row][column] = 0;
        for (int column = row; column < n; column++)
            system[row][column] = problem->system[min_int(unknowns[row], unknowns[column])]
                                                 [max_int(unknowns[row], unknowns[column])];
        system[row][N_UNKNOWNS] = problem->system[unknowns[row]][N_UNKNOWNS];
    }
    pm2d_eliminate((double *)system, n, N_UNKNOWNS + 1);
    /* Elimination leaves each row's share of the fall in the residuals. */
    solution->squares[0] = problem->squares;
    solution->own_tilt = 1;
    for (int k = 0; k < n; k++) {
        if (unknowns[k] >= TILT_X)
            solution->own_tilt = fmin(
                solution->own_tilt, 1 / (system[k][k] * problem->system[unknowns[k]][unknowns[k]]));
        const double side = system[k][N_UNKNOWNS];
        solution->squares[k + 1] = solution->squares[k] - side * side * system[k][k];
    }
}

/* Solves for the unknowns of `terms`, and sets the others to 0. */
static RETICLE_PORTABLE_CALL void solve_terms(const Problem *problem, int terms, double *values)
{
    Solution solution;
    solution.n = 0;
    add_unknowns(&solution, unknowns_of(problem->at, terms));
    eliminate(problem, &solution);
    double solved[N_UNKNOWNS];
    pm2d_substitute((double *)solution.system, solution.n, N_UNKNOWNS + 1, solved);
    for (int k = 0; k < N_UNKNOWNS; k++)
        values[k] = 0;
    for (int k = 0; k < solution.n; k++)
        values[solution.unknowns[k]] = solved[k];
}

/* Returns the set of terms with the lowest cost: the mean squared residual, times a price for each
 * unknown. Growth goes with any of four nested transforms: rigid, similarity, affine and
 * perspective. One elimination in that order rates all four. */
static RETICLE_PORTABLE_CALL int choose_terms(const Problem *problem)
{
    const Pm2dPlacement *at = problem->at;
    const double weight = problem->system[0][0] + problem->system[1][1];
    const double price = 1 + NONRIGID_PRICE + NONRIGID_PRICE_POINTS / weight;
    double lowest = INFINITY;
    int best = at->required_terms;
    for (int growth = 0; growth <= PM2D_GROWTH; growth++) {
        Solution solution;
        int sets[4], sizes[4];
        solution.n = 0;
        for (int i = 0; i < 4; i++) {
            sets[i] = (((2 << i) - 2) | growth | at->required_terms) & at->allowed_terms;
            add_unknowns(&solution, unknowns_of(at, sets[i]));
            sizes[i] = solution.n;
        }
        eliminate(problem, &solution);
        for (int i = 0; i < 4; i++) {
            /* A tilted disc looks like a moved one, so a tilt would only move its origin. */
            if (sets[i] & PM2D_TILT & ~at->required_terms &&
                solution.own_tilt < NONRIGID_MIN_OWN_TILT)
                continue;
            double cost = solution.squares[sizes[i]] / weight + NONRIGID_MIN_RMS * NONRIGID_MIN_RMS;
            /* A longer rectangle is also a larger one whose edges have shrunk. The stretch is the
             * likelier cause, so that pair is priced above the stretch's three unknowns. */
            const bool mimics_stretch = sets[i] == (PM2D_SIZE | PM2D_GROWTH);
            for (int k = 0; k < sizes[i] + 2 * mimics_stretch; k++)
                cost *= price;
            if (cost < lowest) {
                lowest = cost;
                best = sets[i];
            }
        }
    }
    return best;
}

static RETICLE_PORTABLE_CALL void leave_residuals(Pm2dAlignment *alignment, const Problem *problem,
                                                  const double *values)
{
    float v[N_UNKNOWNS];
    for (int k = 0; k < N_UNKNOWNS; k++)
        v[k] = (float)values[k];
    const int n = problem->n;
    for (int i = 0; i < n; i++) {
        float residual = problem->rows[N_UNKNOWNS][i];
        for (int k = 0; k < N_UNKNOWNS; k++)
            residual -= problem->rows[k][i] * v[k];
        alignment->residual[i] = residual;
    }
}

/* Reweights and solves once, for the unknowns of `terms`. */
static RETICLE_PORTABLE_CALL void reweight(Pm2dAlignment *alignment, Problem *problem, float width,
                                           int terms, double *values)
{
    weigh(problem, alignment, width, values);
    solve_terms(problem, terms, values);
    leave_residuals(alignment, problem, values);
}

/* Returns whether the required terms alone, with outliers of their own, bring nearly as many edges
 * close as the solution in `values`, whose biweight has `width`. If so, their solution replaces it.
 * A deformation can lower the squared residuals merely by bending towards a dent or a neighbouring
 * object, and then fits the other edges worse. */
static RETICLE_PORTABLE_CALL bool fits_without_choice(Pm2dAlignment *alignment, Problem *problem,
                                                      float width, double *values)
{
    const int required = problem->at->required_terms;
    double plain[N_UNKNOWNS];
    solve_terms(problem, required, plain);
    leave_residuals(alignment, problem, plain);
    float plain_width = ALIGN_INLIER_TOLERANCE;
    for (int pass = 0; pass < NONRIGID_PLAIN_PASSES; pass++) {
        reweight(alignment, problem, plain_width, required, plain);
        /* The width halves at least, so that the pose settles on the edges that agree best. */
        plain_width = min_float(pm2d_tightened_width(alignment, plain_width),
                                max_float(plain_width / 2, ALIGN_MIN_WIDTH));
    }
    const float close = NONRIGID_INLIER_FRACTION * min_float(width, plain_width);
    const float plain_fraction = pm2d_found_fraction(alignment, close);
    leave_residuals(alignment, problem, values);
    if (pm2d_found_fraction(alignment, close) > plain_fraction + NONRIGID_MIN_INLIER_GAIN)
        return false;
    for (int k = 0; k < N_UNKNOWNS; k++)
        values[k] = plain[k];
    leave_residuals(alignment, problem, values);
    return true;
}

/* Gives the placement the solved values. Each number of the deformation is bounded, so that a false
 * candidate cannot fold the model over. */
static RETICLE_PORTABLE_CALL void apply_values(Pm2dPlacement *at, int level, double rim, int terms,
                                               const double *values)
{
    float bounded[N_UNKNOWNS];
    for (int k = SCALE; k < N_UNKNOWNS; k++)
        bounded[k] = (float)fmin(fmax(values[k] / rim, -NONRIGID_MAX_TERM), NONRIGID_MAX_TERM);
    const float radius = (float)ldexp(rim, level);
    at->pose.x += ldexp(values[MOVE_X], level);
    at->pose.y += ldexp(values[MOVE_Y], level);
    at->pose.angle += values[ROTATION] / rim;
    if (!at->scale_held)
        at->pose.scale *= 1 + bounded[SCALE];
    at->deformation = (Pm2dDeformation){.terms = terms,
                                        .growth = bounded[GROWTH] * radius,
                                        .size = at->scale_held ? bounded[SCALE] : 0,
                                        .stretch = bounded[STRETCH],
                                        .shear = bounded[SHEAR],
                                        .tilt_x = bounded[TILT_X] / radius,
                                        .tilt_y = bounded[TILT_Y] / radius};
}

RETICLE_PORTABLE_CALL float pm2d_solve_nonrigid(Pm2dAlignment *alignment, Pm2dPlacement *at,
                                                int n_tightenings)
{
    Problem problem;
    linearise(&problem, alignment, at, alignment->probes.offset);
    double before[N_UNKNOWNS], values[N_UNKNOWNS];
    current_values(&problem, alignment->level, before);
    current_values(&problem, alignment->level, values);
    leave_residuals(alignment, &problem, values);

    /* All terms take part until the outliers are known. */
    float width = 0;
    for (int pass = 0; pass < ALIGN_REWEIGHTINGS; pass++) {
        width = pm2d_width_in_pass(pass, alignment->probes.reach);
        reweight(alignment, &problem, width, at->allowed_terms, values);
    }
    for (int pass = 0; pass < n_tightenings; pass++) {
        width = pm2d_tightened_width(alignment, width);
        reweight(alignment, &problem, width, at->allowed_terms, values);
    }
    int terms = choose_terms(&problem);
    solve_terms(&problem, terms, values);
    leave_residuals(alignment, &problem, values);
    if (n_tightenings > 0 && terms != at->required_terms &&
        fits_without_choice(alignment, &problem, width, values))
        terms = at->required_terms;
    apply_values(at, alignment->level, problem.rim, terms, values);

    double squares = 0;
    for (int k = 0; k < N_UNKNOWNS; k++)
        squares += (values[k] - before[k]) * (values[k] - before[k]);
    return (float)sqrt(squares);
}

RETICLE_PORTABLE_CALL bool pm2d_calls_for_deformation(const Pm2dAlignment *alignment,
                                                      const Pm2dPlacement *at)
{
    if (!at->allowed_terms || at->required_terms)
        return at->required_terms != 0;
    Problem problem;
    const double unmoved[N_UNKNOWNS] = {0};
    linearise(&problem, alignment, at, alignment->residual);
    weigh(&problem, alignment, ALIGN_INLIER_TOLERANCE, unmoved);
    return choose_terms(&problem) != 0;
}

RETICLE_PORTABLE_CALL void pm2d_converge_nonrigid(Pm2dAlignment *alignment, Pm2dPlacement *at,
                                                  int level, int reach)
{
    for (int iteration = 0; iteration < NONRIGID_MAX_ITERATIONS; iteration++) {
        pm2d_measure(alignment, at, level, pm2d_points_for(at, level), PM2D_SCORE_POINTS, reach);
        /* With the shortest probes, the pose is close enough to tell dents from a deformation. */
        const float moved = pm2d_solve_nonrigid(alignment, at, reach == ALIGN_REACH);
        if (moved < ALIGN_CONVERGED_MOVE && reach == ALIGN_REACH)
            break;
        reach = clamp_int((int)moved + 1, ALIGN_REACH, reach);
    }
}
