/* Lays out a plan's grid and makes its variants. A variant is made by rotating and scaling the
 * model's edge points, never its picture, and rounding them to pixels afterwards. */
#include "pm2d/search/plan.h"

#include <assert.h>
#include <stdlib.h>

#include "core/util.h"
#include "pm2d/dsp/pm2d_dsp.h"

#define MAX_FEATURES (GRID_MIDDLE_FEATURE_FACTOR * RETICLE_PM2D_MAX_TOP_FEATURES)
/* These two limits bound a plan's memory, and keep its offsets within 16 bits. */
#define MAX_VARIANTS 500000
#define MAX_MIDDLE_REACH 8192

/* Divides `n` grid points into runs of `factor`, and returns the middle point of run `index`. */
static int coarse_point(int index, int factor, int n)
{
    const int n_coarse = (n + factor - 1) / factor;
    return index * factor + (n - 1 - (n_coarse - 1) * factor) / 2;
}

/* Returns the grid index of one of the top level's scales. */
static int top_scale(const Pm2dPlan *plan, int index)
{
    /* The number of scales is odd, so every even index, the two ends included, has an odd
     * neighbour. */
    return min_int(GRID_TOP_SCALE_FACTOR * index + 1, plan->n_scales - 1);
}

ReticlePm2dBox pm2d_plan_top_box(const Pm2dPlan *plan, int index)
{
    const double scale = ldexp(pm2d_plan_scale(plan, top_scale(plan, index)), -plan->top);
    return (ReticlePm2dBox){(int)ceil(plan->model->info.part_width * scale),
                            (int)ceil(plan->model->info.part_height * scale)};
}

/* Chooses the grid's angles, about `step` radians apart. */
static void plan_angles(Pm2dPlan *plan, double step)
{
    const ReticlePm2dRange *range = &plan->range;
    const int symmetry = plan->model->info.symmetry;
    plan->any_angle = range->angle_max - range->angle_min >= 360;
    plan->wraps = plan->any_angle && symmetry == 1;
    if (plan->wraps) {
        /* A multiple of four top-level angles includes the right angles, at which many parts
         * lie. */
        plan->n_angles = (int)round_up((size_t)ceil(GRID_FULL_TURN_FRACTION * 2 * M_PI / step),
                                       4 * (size_t)range->coarse_angle_factor);
        plan->angle_step = 2 * M_PI / plan->n_angles;
        return;
    }
    double span = geo_radians(range->angle_max - range->angle_min);
    plan->first_angle = geo_radians(range->angle_min);
    if (symmetry == RETICLE_PM2D_ROUND) {
        span = 0;
        plan->first_angle = pm2d_plan_smallest_angle(plan, 0, 0, 0);
    } else if (plan->any_angle) {
        span = 2 * M_PI / symmetry;
        plan->first_angle = -span / 2;
    }
    plan->n_angles = 2 * (int)ceil(span / step / 2) + 1;
    plan->angle_step = span / max_int(plan->n_angles - 1, 1);
}

static bool plan_grid(Pm2dPlan *plan, double scale_min, double scale_max, ReticleError *error)
{
    const ReticlePm2dRange *range = &plan->range;
    const double radius = ldexp(plan->model->radius * sqrt(scale_min * scale_max), -plan->top);
    const double step = fmin(GRID_STEP / radius, geo_radians(GRID_MAX_ANGLE_STEP));
    plan_angles(plan, range->angle_step > 0 ? geo_radians(range->angle_step) : step);
    const double growth = range->scale_step > 0 ? log1p(range->scale_step) : step;
    plan->n_scales = 2 * (int)ceil(log(scale_max / scale_min) / growth / 2) + 1;
    plan->first_scale = scale_min;
    plan->scale_ratio = pow(scale_max / scale_min, 1.0 / max_int(plan->n_scales - 1, 1));

    if (plan->n_angles > MAX_VARIANTS / plan->n_scales ||
        ldexp(plan->model->radius * scale_max, -plan->middle) > MAX_MIDDLE_REACH)
        return RETICLE_FAIL(error, TOO_LARGE,
                            "the search would take %d angles at %d scales, and the limit is %d "
                            "variants; narrow the ranges, raise angle-step or scale-step, or crop "
                            "a model that is long for how fine its edges are",
                            plan->n_angles, plan->n_scales, MAX_VARIANTS);
    return true;
}

/* A sample of a model level's edges, for one level of the frame. The normals are angles in
 * radians. */
typedef struct {
    int n, frame_level;
    float x[MAX_FEATURES], y[MAX_FEATURES], normal[MAX_FEATURES];
} Features;

/* Picks at most `max_features` edges, spread evenly, and rounds their number down to a
 * `multiple`. */
static Features pick_features(const Pm2dPlan *plan, int frame_level, int max_features, int multiple)
{
    assert(max_features <= MAX_FEATURES);
    const Pm2dEdgeSet *level =
        &plan->model->levels[pm2d_model_level(plan->model, plan->octave, frame_level)].points;
    Features features = {.n = min_int(level->n, max_features) / multiple * multiple,
                         .frame_level = frame_level};
    for (int i = 0; i < features.n; i++) {
        const Edge *edge = &level->edges[edge_pick(i, features.n, level->n)];
        features.x[i] = edge->x;
        features.y[i] = edge->y;
        features.normal[i] = edge->normal;
    }
    return features;
}

/* Writes the offsets and directions that the features have at one point of the grid. */
static void place_features(const Pm2dPlan *plan, const Features *features, Pm2dCell cell,
                           int16_t *dx, int16_t *dy, uint8_t *directions)
{
    const double angle = pm2d_plan_angle(plan, cell.angle);
    const GeoRotation rotation =
        geo_rotation(angle, ldexp(pm2d_plan_scale(plan, cell.scale), -features->frame_level));
    for (int i = 0; i < features->n; i++) {
        dx[i] = (int16_t)lrintf(geo_rotate_x(rotation, features->x[i], features->y[i]));
        dy[i] = (int16_t)lrintf(geo_rotate_y(rotation, features->x[i], features->y[i]));
        directions[i] =
            (uint8_t)pm2d_direction(features->normal[i] - angle + (cell.reversed ? M_PI : 0));
    }
}

static int compare_falling(const void *first, const void *second)
{
    const float a = *(const float *)first, b = *(const float *)second;
    return (a < b) - (a > b);
}

/* Fills the table of pm2d_plan_overhang(), by pushing the features over a straight border from each
 * direction. */
static void measure_overhangs(Pm2dPlan *plan, const Features *features)
{
    const double scale = ldexp(pm2d_plan_scale(plan, plan->n_scales - 1), -plan->top);
    for (int side = 0; side < OVERHANG_DIRECTIONS; side++) {
        const GeoRotation rotation = geo_rotation(2 * M_PI * side / OVERHANG_DIRECTIONS, scale);
        float depths[MAX_FEATURES];
        for (int i = 0; i < features->n; i++)
            depths[i] = geo_rotate_x(rotation, features->x[i], features->y[i]);
        qsort(depths, (size_t)features->n, sizeof *depths, compare_falling);
        for (int step = 0; step < OVERHANG_STEPS; step++)
            plan->overhangs[step] =
                max_float(plan->overhangs[step], depths[step * features->n / OVERHANG_STEPS]);
    }
}

int pm2d_plan_overhang(const Pm2dPlan *plan, double fraction)
{
    return (int)ceilf(
        plan->overhangs[clamp_int((int)(fraction * OVERHANG_STEPS), 0, OVERHANG_STEPS - 1)]);
}

/* Returns the features with `n_first` of them, spread evenly, moved to the front. */
static Features with_sample_first(const Features *features, int n_first)
{
    Features ordered = *features;
    for (int i = 0, n_sampled = 0; i < features->n; i++) {
        const bool is_sampled =
            n_sampled < n_first && i == edge_pick(n_sampled, n_first, features->n);
        const int to = is_sampled ? n_sampled : n_first + i - n_sampled;
        n_sampled += is_sampled;
        ordered.x[to] = features->x[i];
        ordered.y[to] = features->y[i];
        ordered.normal[to] = features->normal[i];
    }
    return ordered;
}

static bool make_top_variants(Pm2dPlan *plan, ReticleError *error)
{
    const Features picked = pick_features(plan, plan->top, plan->model->info.features, 1);
    const int n_screened = (int)round_up((size_t)picked.n / 2, PM2D_FEATURE_GROUP);
    plan->n_screened =
        n_screened >= TOP_SCREEN_MIN_FEATURES && n_screened < picked.n ? n_screened : 0;
    const Features features = with_sample_first(&picked, plan->n_screened);
    measure_overhangs(plan, &features);
    const int factor = plan->range.coarse_angle_factor,
              n_angles = (plan->n_angles + factor - 1) / factor;
    const int n_signs = plan->range.polarity == RETICLE_PM2D_POLARITY_EITHER ? 2 : 1;
    plan->n_top_scales = max_int(plan->n_scales / GRID_TOP_SCALE_FACTOR, 1);
    plan->n_top_angles = n_angles;
    const int n = n_signs * n_angles * plan->n_top_scales;

    const size_t n_features = (size_t)n * (size_t)features.n;
    int32_t *offsets = reticle_alloc((size_t)n + 1, sizeof *offsets, error);
    uint16_t *scale_index = reticle_alloc((size_t)n, sizeof *scale_index, error);
    int16_t *dx = reticle_alloc(n_features, sizeof *dx, error),
            *dy = reticle_alloc(n_features, sizeof *dy, error);
    uint8_t *bin = reticle_alloc(n_features, sizeof *bin, error);
    plan->top_variants = (ReticlePm2dVariants){n, offsets, scale_index, dx, dy, bin};
    plan->top_cells = reticle_alloc((size_t)n, sizeof *plan->top_cells, error);
    if (!offsets || !scale_index || !dx || !dy || !bin || !plan->top_cells)
        return false;

    offsets[0] = 0;
    for (int variant = 0; variant < n; variant++) {
        const int angle = variant / n_signs / plan->n_top_scales,
                  scale = variant / n_signs % plan->n_top_scales;
        const int first = offsets[variant];
        scale_index[variant] = (uint16_t)scale;
        offsets[variant + 1] = first + features.n;
        plan->top_cells[variant] =
            (Pm2dCell){plan->wraps ? angle * factor : coarse_point(angle, factor, plan->n_angles),
                       top_scale(plan, scale), variant % n_signs == 1};
        place_features(plan, &features, plan->top_cells[variant], dx + first, dy + first,
                       bin + first);
    }
    const int n_bins = pm2d_plan_n_bins(plan);
    for (size_t i = 0; i < n_features; i++) {
        bin[i] = (uint8_t)(pm2d_bin(bin[i]) % n_bins);
        plan->top_reach = max_int(plan->top_reach, max_int(abs(dx[i]), abs(dy[i])));
    }
    return true;
}

static size_t n_middle_features(const Pm2dPlan *plan)
{
    return (size_t)plan->n_angles * (size_t)plan->n_scales * (size_t)plan->n_middle;
}

static bool make_middle_variants(Pm2dPlan *plan, ReticleError *error)
{
    const Features features = pick_features(
        plan, plan->middle, GRID_MIDDLE_FEATURE_FACTOR * plan->model->info.features, 4);
    plan->n_middle = features.n;
    const size_t n = n_middle_features(plan);
    plan->middle_dx = reticle_alloc(n, sizeof *plan->middle_dx, error);
    plan->middle_dy = reticle_alloc(n, sizeof *plan->middle_dy, error);
    plan->middle_directions = reticle_alloc(n, sizeof *plan->middle_directions, error);
    plan->middle_offsets = reticle_alloc(n, sizeof *plan->middle_offsets, error);
    if (!plan->middle_dx || !plan->middle_dy || !plan->middle_directions || !plan->middle_offsets)
        return false;

    for (int variant = 0; variant < plan->n_angles * plan->n_scales; variant++) {
        const size_t first = (size_t)variant * (size_t)features.n;
        place_features(
            plan, &features, (Pm2dCell){variant % plan->n_angles, variant / plan->n_angles, false},
            plan->middle_dx + first, plan->middle_dy + first, plan->middle_directions + first);
    }
    for (size_t i = 0; i < n; i++)
        plan->middle_reach =
            max_int(plan->middle_reach, max_int(abs(plan->middle_dx[i]), abs(plan->middle_dy[i])));
    return true;
}

/* Finds which way the part grows, and how much its growth resembles a change of size.
 *
 * A change of size moves each edge by the product of its position and its normal. By the divergence
 * theorem, those products add up to twice the area behind the normals. */
static void describe_growth(Pm2dPlan *plan)
{
    const Pm2dEdgeSet *points = &plan->model->levels[plan->model->scored].points;
    double sum = 0, squares = 0;
    for (const Edge *edge = points->edges; edge < points->edges + points->n; edge++) {
        const double radial = edge->x * edge->nx + edge->y * edge->ny;
        sum += radial;
        squares += radial * radial;
    }
    plan->outward = sum > 0 ? 1 : -1;
    if (squares == 0)
        return;
    const double correlation = fabs(sum) / sqrt(squares * points->n);
    plan->size_per_growth =
        (float)(sum / squares * fmax(correlation - GROWTH_MIN_SIZE_CORRELATION, 0) /
                (1 - GROWTH_MIN_SIZE_CORRELATION));
}

bool pm2d_plan_init(Pm2dPlan *plan, const ReticlePm2dTarget *target, size_t model_index,
                    double scale_min, double scale_max, ReticleError *error)
{
    assert(scale_min > 0 && scale_min <= scale_max);
    const ReticlePm2dModel *model = target->model;
    *plan = (Pm2dPlan){.model = model, .model_index = model_index, .range = target->range};
    plan->typical_scale = sqrt(target->range.scale_min * target->range.scale_max);
    plan->octave = (int)floor(log2(scale_min * scale_max) / 2 + GRID_OCTAVE_ROUNDING);
    plan->top = max_int(model->top + plan->octave, 0);
    plan->fit = max_int(model->scored + plan->octave, 0);
    plan->middle = max_int(plan->top - 1, plan->fit);
    describe_growth(plan);
    return pm2d_find_rivals(model, &plan->rivals, error) &&
           plan_grid(plan, scale_min, scale_max, error) && make_top_variants(plan, error) &&
           make_middle_variants(plan, error);
}

void pm2d_plan_set_stride(Pm2dPlan *plan, int stride)
{
    if (stride == plan->middle_stride)
        return;
    plan->middle_stride = stride;
    for (size_t i = 0; i < n_middle_features(plan); i++)
        plan->middle_offsets[i] = plan->middle_dy[i] * stride + plan->middle_dx[i];
}

void pm2d_plan_clear(Pm2dPlan *plan)
{
    const ReticlePm2dVariants *top = &plan->top_variants;
    const void *blocks[] = {top->offsets,
                            top->scale_index,
                            top->dx,
                            top->dy,
                            top->bin,
                            plan->top_cells,
                            plan->middle_dx,
                            plan->middle_dy,
                            plan->middle_directions,
                            plan->middle_offsets};
    for (size_t i = 0; i < N_ELEMENTS(blocks); i++)
        reticle_free((void *)blocks[i]);
}
