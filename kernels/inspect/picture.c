/* The reference of a picture model: the contours, the circles and the surface of the mean picture,
 * and how much the single pictures differ from those. */
#include <string.h>

#include "core/stats.h"
#include "core/util.h"
#include "edges/chains.h"
#include "edges/probe.h"
#include "inspect/raster.h"
#include "inspect/reference.h"
#include "inspect/silhouette.h"
#include "inspect/tuning.h"
#include "pm2d/maps.h"

/* How far another picture's edge may lie from the mean's, in pixels. */
#define SAMPLE_REACH 3
/* The number of sides of the polygon that stands for a convex hull. */
#define HULL_SIDES 128
/* The edge finder needs this many pixels round its area. */
#define EDGE_BORDER 3

typedef struct {
    InspectReference *reference;
    const Pm2dView *samples;
    size_t n_samples;

    EdgeContours edges;
    EdgeChains chains;
    ReticleImage layers;      /* of inspect_find_silhouette() */
    float dark, bright;       /* the usual grey levels on the two sides of an edge */
    bool is_ground_bright;    /* compared with the part */
    InspectReading *readings; /* these three have an item for each edge */
    GeoPoint *found;
    float *values;
} Tracer;

static bool find_edges(Tracer *tracer, ReticleError *error)
{
    const InspectReference *reference = tracer->reference;
    const ReticleImage *grey = &reference->grey;
    const ReticleImage inner =
        reticle_image_crop(grey, INSPECT_MARGIN, INSPECT_MARGIN, grey->width - 2 * INSPECT_MARGIN,
                           grey->height - 2 * INSPECT_MARGIN);
    const ReticleImage mask =
        reticle_image_crop(&reference->mask, EDGE_BORDER, EDGE_BORDER,
                           grey->width - 2 * EDGE_BORDER, grey->height - 2 * EDGE_BORDER);
    const float noise_slope = max_float(INSPECT_NOISE_FACTOR * reticle_pm2d_noise(&inner) *
                                            sqrtf(EDGE_SOBEL_VARIANCE_GAIN) / EDGE_SOBEL_SLOPE_GAIN,
                                        1);
    const EdgeSearch search = {.grey = grey,
                               .left = EDGE_BORDER,
                               .top = EDGE_BORDER,
                               .width = mask.width,
                               .height = mask.height,
                               .min_slope = noise_slope,
                               .adapts = true,
                               .mask = &mask};
    if (!edge_find_contours(&search, &tracer->edges, error))
        return false;
    const size_t n = (size_t)tracer->edges.n;
    if (n == 0)
        return RETICLE_FAIL(error, INVALID, "the picture has no edges to inspect");
    tracer->readings = reticle_alloc(n, sizeof *tracer->readings, error);
    tracer->found = reticle_alloc(n, sizeof *tracer->found, error);
    tracer->values = reticle_alloc(n, sizeof *tracer->values, error);
    const float outline_slope =
        max_float(INSPECT_OUTLINE_SLOPE_FRACTION * tracer->edges.min_slope, noise_slope);
    return tracer->readings && tracer->found && tracer->values &&
           edge_link_chains(&tracer->edges, grey->width, grey->height, &tracer->chains, error) &&
           inspect_find_silhouette(grey, &reference->mask, &tracer->edges, outline_slope,
                                   &tracer->layers, error);
}

/* Grey levels */

/* Returns the grey level on the bright side of an edge, or with a `side` of -1 on the dark one. */
static float grey_beside(const Tracer *tracer, const Edge *edge, float side)
{
    const float distance = side * INSPECT_LEVEL_DISTANCE;
    return edge_sample(&tracer->reference->grey, edge->x + distance * edge->nx,
                       edge->y + distance * edge->ny);
}

static float usual_grey(const Tracer *tracer, float side)
{
    for (int i = 0; i < tracer->edges.n; i++)
        tracer->values[i] = grey_beside(tracer, &tracer->edges.edges[i], side);
    return reticle_median(tracer->values, (size_t)tracer->edges.n);
}

/* Returns 1 if the ground lies on an edge's bright side, -1 if on its dark side, and otherwise 0.
 */
static int ground_side(const Tracer *tracer, const Edge *edge)
{
    const float dx = INSPECT_GROUND_DISTANCE * edge->nx, dy = INSPECT_GROUND_DISTANCE * edge->ny;
    if (!tracer->layers.data)
        return 0;
    return (inspect_pixel_near(&tracer->layers, edge->x + dx, edge->y + dy) == INSPECT_GROUND) -
           (inspect_pixel_near(&tracer->layers, edge->x - dx, edge->y - dy) == INSPECT_GROUND);
}

/* Returns the mean grey level along the picture's border. */
static float border_grey(const ReticleImage *grey)
{
    double sum = 0;
    for (int x = 0; x < grey->width; x++)
        sum += *pm2d_pixel(grey, x, 0) + *pm2d_pixel(grey, x, grey->height - 1);
    for (int y = 0; y < grey->height; y++)
        sum += *pm2d_pixel(grey, 0, y) + *pm2d_pixel(grey, grey->width - 1, y);
    return (float)(sum / (2 * (grey->width + grey->height)));
}

static void measure_greys(Tracer *tracer)
{
    InspectReference *reference = tracer->reference;
    tracer->dark = usual_grey(tracer, -1);
    tracer->bright = usual_grey(tracer, 1);
    const float limit = INSPECT_LEVEL_TOLERANCE * (tracer->bright - tracer->dark);
    int n_plain = 0, sides = 0;
    for (int i = 0; i < tracer->edges.n; i++) {
        const Edge *edge = &tracer->edges.edges[i];
        const float dark = grey_beside(tracer, edge, -1), bright = grey_beside(tracer, edge, 1);
        n_plain += fabsf(dark - tracer->dark) <= limit && fabsf(bright - tracer->bright) <= limit;
        sides += ground_side(tracer, edge);
        tracer->values[i] = bright - dark;
    }
    reference->is_printed = (float)n_plain < INSPECT_MIN_PLAIN_EDGES * (float)tracer->edges.n;
    const size_t strong = (size_t)(INSPECT_CONTRAST_QUANTILE * (float)(tracer->edges.n - 1));
    reference->contrast =
        max_float(reticle_select(tracer->values, (size_t)tracer->edges.n, strong), 1);
    tracer->is_ground_bright =
        sides != 0 ? sides > 0 : 2 * border_grey(&reference->grey) > tracer->dark + tracer->bright;
}

/* Contours */

/* Returns whether a probe at the edge stays on pixels that the picture shows. */
static bool is_visible(const Tracer *tracer, const Edge *edge)
{
    const ReticleImage *mask = &tracer->reference->mask;
    const float dx = INSPECT_FRAME_MARGIN * edge->nx, dy = INSPECT_FRAME_MARGIN * edge->ny;
    return inspect_pixel_near(mask, edge->x + dx, edge->y + dy) ||
           inspect_pixel_near(mask, edge->x - dx, edge->y - dy);
}

/* Adds the chain that starts at `head` as a contour, unless it is short or lies beside the part. */
static void add_chain(Tracer *tracer, int head)
{
    InspectReference *reference = tracer->reference;
    const EdgeChains *chains = &tracer->chains;
    const Edge *start = &chains->edges[head];
    if (chains->chain[head].length < INSPECT_MIN_CHAIN_LENGTH ||
        (tracer->layers.data &&
         inspect_pixel_near(&tracer->layers, start->x, start->y) != INSPECT_PART))
        return;
    InspectContour contour = {.first = reference->n_points,
                              .is_closed = chains->chain[head].is_closed};
    InspectPoint *points = reference->points + contour.first;
    InspectExpected *expected = reference->expected[0] + contour.first;
    int sides = 0;
    for (int at = head; at >= 0 && (at != head || contour.n == 0); at = chains->next[at]) {
        const Edge *edge = &chains->edges[at];
        const int side = ground_side(tracer, edge);
        const float step = grey_beside(tracer, edge, 1) - grey_beside(tracer, edge, -1);
        const bool is_outline = side != 0 && step >= INSPECT_MIN_OUTLINE_STEP * reference->contrast,
                   is_checked = is_visible(tracer, edge) && (is_outline || !reference->is_printed);
        sides += side;
        expected[contour.n].allowance = is_checked ? 0 : INFINITY;
        points[contour.n++] = (InspectPoint){edge->x, edge->y, edge->nx, edge->ny, 0};
    }
    const float outward = (sides != 0 ? sides > 0 : tracer->is_ground_bright) ? 1 : -1;
    double flux = 0;
    for (int k = 0; k < contour.n; k++) {
        points[k].nx *= outward;
        points[k].ny *= outward;
        expected[k].slope = outward;
        flux += (points[k].x - start->x) * points[k].nx + (points[k].y - start->y) * points[k].ny;
    }
    contour.is_hole = contour.is_closed && flux < 0;
    reference->n_points += contour.n;
    reference->contours[reference->n_contours++] = contour;
}

static bool add_chains(Tracer *tracer, ReticleError *error)
{
    InspectReference *reference = tracer->reference;
    const size_t n = (size_t)tracer->edges.n;
    reference->points = reticle_alloc(n, sizeof *reference->points, error);
    reference->contours = reticle_alloc(n, sizeof *reference->contours, error);
    reference->expected[0] = reticle_alloc_zeroed(n, sizeof *reference->expected[0], error);
    if (!reference->points || !reference->contours || !reference->expected[0])
        return false;
    for (int i = 0; i < tracer->edges.n; i++)
        if (tracer->chains.chain[i].head == i)
            add_chain(tracer, i);
    if (reference->n_points == 0)
        return RETICLE_FAIL(error, INVALID,
                            "the picture has no contour to inspect: all are shorter than %g pixels",
                            INSPECT_MIN_CHAIN_LENGTH);
    return true;
}

/* Probes a picture whose top left pixel is (margin, margin) of the reference. */
static void probe_picture(const Tracer *tracer, const ReticleImage *picture, int margin, int reach)
{
    InspectPlacement placement = inspect_placement_on(picture, tracer->reference->pitch);
    placement.transform[2] = placement.transform[5] = -margin;
    inspect_probe(&placement, tracer->reference->points, tracer->reference->n_points, reach,
                  tracer->readings);
}

static const InspectEdge *edge_read(const Tracer *tracer, int point)
{
    const float slope = tracer->reference->expected[0][point].slope;
    return &tracer->readings[point].edges[inspect_direction(slope)];
}

/* Moves the points to where a probe finds them, which is a little off the edge finder's place. */
static void settle_points(Tracer *tracer)
{
    InspectReference *reference = tracer->reference;
    reference->pitch = inspect_pitch_for(inspect_estimate_blur(
        inspect_placement_on(&reference->grey, 1), reference->points, reference->n_points));
    probe_picture(tracer, &reference->grey, 0, 1);
    for (int i = 0; i < reference->n_points; i++) {
        InspectPoint *point = &reference->points[i];
        point->x += edge_read(tracer, i)->offset * point->nx;
        point->y += edge_read(tracer, i)->offset * point->ny;
    }
    probe_picture(tracer, &reference->grey, 0, 1);
    for (int i = 0; i < reference->n_points; i++) {
        const InspectEdge *edge = edge_read(tracer, i);
        InspectExpected *expected = &reference->expected[0][i];
        expected->offset = edge->offset;
        expected->slope *= max_float(edge->slope, 1);
        if (edge->slope < 1)
            expected->allowance = INFINITY;
    }
}

/* Makes a closed contour a circle if it is round. Its radius is corrected for blur as a frame's
 * will be. The readings are those of the mean picture. */
static void find_circle(const Tracer *tracer, InspectContour *contour)
{
    const InspectReference *reference = tracer->reference;
    float slopes = 0, bends = 0, all_slopes = 0;
    for (int k = 0; k < contour->n; k++) {
        const InspectPoint *point = &reference->points[contour->first + k];
        const InspectEdge *edge = edge_read(tracer, contour->first + k);
        tracer->found[k] =
            (GeoPoint){point->x + edge->offset * point->nx, point->y + edge->offset * point->ny};
        slopes += edge->slope;
        bends += edge->bend;
        for (int direction = 0; direction < 2; direction++)
            all_slopes += tracer->readings[contour->first + k].edges[direction].slope;
    }
    /* A letter O is round too, but the other side of its stroke lies close by. */
    const bool is_stroke = reference->is_printed && all_slopes > (1 + INSPECT_RIVAL_SLOPE) * slopes;
    InspectCircle circle;
    if (!contour->is_closed || is_stroke ||
        !inspect_guess_circle(tracer->found, contour->n, &circle))
        return;
    inspect_fit_circle(tracer->found, contour->n, INSPECT_EDGE_NOISE, &circle);
    double squares = 0;
    for (int k = 0; k < contour->n; k++)
        squares += pow(inspect_circle_distance(circle, tracer->found[k]), 2);
    const double min_radius = reference->is_printed ? INSPECT_MIN_PRINTED_RADIUS : 0,
                 limit = INSPECT_EDGE_NOISE + INSPECT_ROUNDNESS * circle.radius;
    contour->is_circle = circle.radius >= min_radius && squares <= limit * limit * contour->n;
    circle.radius = sqrt(circle.radius * circle.radius +
                         inspect_blur_variance(bends / max_float(slopes, 1), reference->pitch));
    contour->circle = circle;
}

/* Widens the tolerance by as much as more blur moves each edge, since a frame's focus and its
 * sampling differ from the picture's. */
static bool allow_for_blur(Tracer *tracer, ReticleError *error)
{
    InspectReference *reference = tracer->reference;
    ReticleImage blurred;
    if (!inspect_blur(&reference->grey, 1, &blurred, error))
        return false;
    probe_picture(tracer, &blurred, 0, 2);
    for (int i = 0; i < reference->n_points; i++) {
        const InspectEdge *edge = edge_read(tracer, i);
        InspectExpected *expected = &reference->expected[0][i];
        const bool lasts = edge->slope / 256 >= INSPECT_MIN_RESOLVED_SLOPE * fabsf(expected->slope);
        expected->allowance += lasts ? fabsf(edge->offset - expected->offset) : INFINITY;
    }
    reticle_free(blurred.data);
    return true;
}

static bool shows(const Pm2dView *sample, float x, float y)
{
    return !sample->mask.data ||
           inspect_pixel_near(&sample->mask, x - INSPECT_MARGIN, y - INSPECT_MARGIN);
}

/* Widens the tolerance by the spread of the good parts' edges. An edge that one lacks is not
 * checked. */
static void allow_for_samples(Tracer *tracer)
{
    InspectReference *reference = tracer->reference;
    float *squares = memset(tracer->values, 0, (size_t)reference->n_points * sizeof *squares);
    for (size_t s = 0; s < tracer->n_samples; s++) {
        probe_picture(tracer, &tracer->samples[s].grey, INSPECT_MARGIN, SAMPLE_REACH);
        for (int i = 0; i < reference->n_points; i++) {
            const InspectEdge *edge = edge_read(tracer, i);
            const InspectExpected *expected = &reference->expected[0][i];
            const float difference = edge->offset - expected->offset;
            if (!shows(&tracer->samples[s], reference->points[i].x, reference->points[i].y))
                continue;
            const bool is_found = edge->slope >= INSPECT_MIN_SHARED_SLOPE * fabsf(expected->slope);
            squares[i] += is_found ? difference * difference : INFINITY;
        }
    }
    for (int i = 0; tracer->n_samples > 1 && i < reference->n_points; i++)
        reference->expected[0][i].allowance +=
            INSPECT_SPREAD_FACTOR * sqrtf(squares[i] / (float)(tracer->n_samples - 1));
}

/* The surface */

static bool measure_spread(const Tracer *tracer, ReticleError *error)
{
    InspectReference *reference = tracer->reference;
    if (!inspect_alloc_like(&reference->grey, 0, &reference->spread, error))
        return false;
    for (int y = 0; tracer->n_samples > 1 && y < tracer->samples->grey.height; y++) {
        const uint8_t *mean = pm2d_pixel(&reference->grey, INSPECT_MARGIN, y + INSPECT_MARGIN);
        uint8_t *spread = pm2d_pixel(&reference->spread, INSPECT_MARGIN, y + INSPECT_MARGIN);
        for (int x = 0; x < tracer->samples->grey.width; x++) {
            int n = 0, squares = 0;
            for (size_t s = 0; s < tracer->n_samples; s++) {
                const Pm2dView *sample = &tracer->samples[s];
                if (sample->mask.data && !*pm2d_pixel(&sample->mask, x, y))
                    continue;
                const int difference = *pm2d_pixel(&sample->grey, x, y) - mean[x];
                squares += difference * difference;
                n++;
            }
            const float sigma = sqrtf((float)squares / (float)max_int(n - 1, 1));
            spread[x] = (uint8_t)min_float(INSPECT_SPREAD_FACTOR * sigma + 0.5F, UINT8_MAX);
        }
    }
    return true;
}

/* Gives print some spread even if the pictures show none, since busy areas vary most. */
static bool add_assumed_spread(const InspectReference *reference, ReticleError *error)
{
    ReticleImage low = {0}, high = {0}, spare = {0};
    const bool allocated = inspect_pad(&reference->grey, 0, 0, &low, error) &&
                           inspect_pad(&reference->grey, 0, 0, &high, error) &&
                           inspect_alloc_like(&reference->grey, 0, &spare, error);
    if (allocated) {
        inspect_erode(&low, INSPECT_BUSY_RADIUS, spare.data);
        inspect_dilate(&high, INSPECT_BUSY_RADIUS, spare.data);
    }
    uint8_t *spread = reference->spread.data;
    for (size_t i = 0; allocated && i < inspect_n_pixels(&low); i++) {
        const int range = ((const uint8_t *)high.data)[i] - ((const uint8_t *)low.data)[i];
        spread[i] = (uint8_t)max_int(spread[i], (int)(INSPECT_ASSUMED_SPREAD * (float)range));
    }
    reticle_free(low.data);
    reticle_free(high.data);
    reticle_free(spare.data);
    return allocated;
}

/* Clears the pixels that lie beyond all contours in one of several directions. That takes a soft
 * shadow off the silhouette. */
static void clear_outside_hull(const InspectReference *reference, const ReticleImage *map)
{
    for (int k = 0; k < HULL_SIDES; k++) {
        const double nx = cos(2 * M_PI * (k + 0.5) / HULL_SIDES),
                     ny = sin(2 * M_PI * (k + 0.5) / HULL_SIDES);
        double farthest = -INFINITY;
        for (int i = 0; i < reference->n_points; i++)
            farthest = fmax(farthest, nx * reference->points[i].x + ny * reference->points[i].y);
        for (int y = 0; y < map->height; y++) {
            const int cut = (int)fmin(fmax(ceil((farthest - ny * y) / nx), 0), map->width);
            memset(pm2d_pixel(map, nx > 0 ? cut : 0, y), 0,
                   (size_t)(nx > 0 ? map->width - cut : cut));
        }
    }
}

/* Returns the rectangle round the contours, with a share of its size added on each side. */
static ReticleRect surroundings_of(const InspectReference *reference)
{
    int left = INT32_MAX, top = INT32_MAX, right = 0, bottom = 0;
    for (int i = 0; i < reference->n_points; i++) {
        left = min_int(left, (int)reference->points[i].x);
        top = min_int(top, (int)reference->points[i].y);
        right = max_int(right, (int)reference->points[i].x);
        bottom = max_int(bottom, (int)reference->points[i].y);
    }
    const float size = (float)max_int(right - left, bottom - top);
    return reticle_rect_grow((ReticleRect){left, top, right - left + 1, bottom - top + 1},
                             (int)(INSPECT_SURROUNDINGS * size));
}

/* The surface is the silhouette, or without one, what surrounds the contours. That of a plain part
 * leaves out the edges, and the ground that shows through its holes. */
static bool mark_surface(const Tracer *tracer, ReticleError *error)
{
    InspectReference *reference = tracer->reference;
    const ReticleImage *depth = &reference->depth;
    if (!inspect_alloc_like(&reference->grey, 0, &reference->depth, error))
        return false;
    const ReticleRect surroundings = surroundings_of(reference);
    const bool has_face = tracer->layers.data && !reference->is_printed;
    for (int y = 0; y < depth->height; y++) {
        for (int x = 0; x < depth->width; x++) {
            const bool is_part = tracer->layers.data
                                     ? *pm2d_pixel(&tracer->layers, x, y) == INSPECT_PART
                                     : reticle_rect_contains(surroundings, x, y);
            const bool is_bright =
                2.0F * (float)*pm2d_pixel(&reference->grey, x, y) > tracer->dark + tracer->bright;
            *pm2d_pixel(depth, x, y) =
                is_part && !(has_face && is_bright == tracer->is_ground_bright);
        }
    }
    if (tracer->layers.data)
        clear_outside_hull(reference, depth);
    for (int i = 0; i < reference->n_points; i++)
        if (isfinite(reference->expected[0][i].allowance))
            *pm2d_pixel(depth, (int)lrintf(reference->points[i].x),
                        (int)lrintf(reference->points[i].y)) = 0;
    if (!inspect_to_depth(depth, error))
        return false;
    /* The mask needs no margin, since nothing in the picture ends at it. */
    for (size_t i = 0; i < inspect_n_pixels(depth); i++)
        if (!((const uint8_t *)reference->mask.data)[i])
            ((uint8_t *)depth->data)[i] = 0;
    return true;
}

static bool trace(Tracer *tracer, ReticleError *error)
{
    if (!find_edges(tracer, error))
        return false;
    measure_greys(tracer);
    if (!add_chains(tracer, error))
        return false;
    settle_points(tracer);
    probe_picture(tracer, &tracer->reference->grey, 0, INSPECT_STROKE_WIDTH);
    for (int c = 0; c < tracer->reference->n_contours; c++)
        find_circle(tracer, &tracer->reference->contours[c]);
    if (!mark_surface(tracer, error) || !allow_for_blur(tracer, error))
        return false;
    allow_for_samples(tracer);
    return measure_spread(tracer, error) &&
           (!tracer->reference->is_printed || add_assumed_spread(tracer->reference, error));
}

bool inspect_trace_pictures(InspectReference *reference, const Pm2dView *samples, size_t n_samples,
                            ReticleError *error)
{
    Tracer tracer = {.reference = reference, .samples = samples, .n_samples = n_samples};
    const bool traced = trace(&tracer, error);
    edge_chains_clear(&tracer.chains);
    reticle_free(tracer.edges.edges);
    reticle_free(tracer.layers.data);
    reticle_free(tracer.readings);
    reticle_free(tracer.found);
    reticle_free(tracer.values);
    return traced;
}
