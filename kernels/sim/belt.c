/* Draws the simulated belt. The belt is divided into lanes, and each lane into cells that hold at
 * most one item. An item's shape and pose follow from the seed, its lane and its cell.
 *
 * The numbers here describe the scenery, and no kernel's result depends on them. Shapes are in
 * units of half the part size, and lie within a radius of 1. */
#include "sim/belt.h"

#include <assert.h>
#include <math.h>

#include "core/parallel.h"
#include "core/random.h"
#include "core/util.h"

/* The length of a cell, in part radii. The excess over 2 lets a part's position vary. */
#define PITCH 2.3
/* The probability that a cell without a part holds a washer. */
#define WASHER_PROBABILITY 0.3
/* Grey levels. Each item differs from PART_GREY by up to PART_GREY_SPREAD, as under uneven light.
 */
#define BELT_GREY 70.0F
#define PART_GREY 190.0F
#define PART_GREY_SPREAD 25
/* The width in pixels over which an edge is blurred, as a lens would blur it. */
#define EDGE_WIDTH 3.0F
/* The round hole of a bracket. */
#define BORE_X (-0.42F)
#define BORE_Y (-0.52F)
#define BORE_RADIUS 0.13F
/* The fraction of the face's brightness that a spot takes away. */
#define SPOT_DARKNESS 0.35F
/* Pixels per batch of a row, so that their grey levels fit a small array on the stack. */
#define CHUNK 1024

typedef enum {
    NOTHING,
    BRACKET,
    WASHER,
} Shape;

typedef struct {
    Shape shape;
    double x, y, angle;
    float grey;
    ReticleBeltFlaw flaw;
} Item;

static float length_of(float x, float y)
{
    return sqrtf(x * x + y * y);
}

/* The signed distance to a box with rounded corners, negative inside. */
static float box(float x, float y, float half_width, float half_height, float rounding)
{
    const float dx = fabsf(x) - half_width + rounding, dy = fabsf(y) - half_height + rounding;
    return length_of(max_float(dx, 0), max_float(dy, 0)) + min_float(max_float(dx, dy), 0) -
           rounding;
}

static float distance_to_flaw(const ReticleBeltFlaw *flaw, float x, float y)
{
    return length_of(x - flaw->x, y - flaw->y) - flaw->size / 2;
}

static float distance_to(const Item *item, float x, float y)
{
    if (item->shape == WASHER)
        return fabsf(length_of(x, y) - 0.4F) - 0.14F;
    const float plate = box(x, y - 0.25F, 0.76F, 0.3F, 0.08F);
    const float arm = box(x + 0.42F, y + 0.2F, 0.15F, 0.4F, 0);
    const float lug = length_of(x + 0.42F, y + 0.52F) - 0.27F;
    const float tab = box(x - 0.52F, y + 0.1F, 0.12F, 0.2F, 0.04F);
    const float bore = length_of(x - BORE_X, y - BORE_Y) - BORE_RADIUS;
    const float slot = box(x - 0.27F, y - 0.25F, 0.28F, 0.09F, 0.09F);
    const float notch = box(x + 0.35F, y - 0.55F, 0.12F, 0.18F, 0.02F);
    const float solid = min_float(min_float(plate, arm), min_float(lug, tab));
    const ReticleBeltFlaw *flaw = &item->flaw;
    const float cuts = min_float(slot, notch),
                distance = max_float(
                    solid, flaw->kind == RETICLE_BELT_PLUGGED ? -cuts : -min_float(bore, cuts));
    if (flaw->kind == RETICLE_BELT_CHIP)
        return max_float(distance, -distance_to_flaw(flaw, x, y));
    if (flaw->kind == RETICLE_BELT_BURR)
        return min_float(distance, distance_to_flaw(flaw, x, y));
    return distance;
}

/* Chips and burrs lie on the plate's long edge, and spots between its slot and its arm. */
static ReticleBeltFlaw random_flaw(ReticleRandom *random)
{
    const ReticleBeltFlawKind kind = RETICLE_BELT_CHIP + (int)reticle_random_uniform(random, 0, 4);
    const float along = (float)reticle_random_uniform(random, 0, 1),
                size = (float)reticle_random_uniform(random, 0.07, 0.12);
    if (kind == RETICLE_BELT_PLUGGED)
        return (ReticleBeltFlaw){kind, BORE_X, BORE_Y, 2 * BORE_RADIUS};
    if (kind == RETICLE_BELT_SPOT)
        return (ReticleBeltFlaw){kind, -0.6F + 0.4F * along, 0.15F, size};
    return (ReticleBeltFlaw){kind, 0.55F * along, 0.55F, size};
}

/* The belt's geometry in one frame. Lengths are in pixels. */
typedef struct {
    const ReticleBelt *belt;
    double radius, pitch, travel, lane_height;
    int n_lanes;
} View;

static View view_of(const ReticleBelt *belt, uint64_t frame, int height)
{
    assert(belt->part_size > 0 && height > 0);
    const double radius = belt->part_size / 2.0, pitch = PITCH * radius;
    const int n_lanes = max_int((int)(height / pitch), 1);
    return (View){belt,   radius, pitch, belt->speed * (double)frame, (double)height / n_lanes,
                  n_lanes};
}

static int64_t cell_at(const View *view, double x)
{
    return (int64_t)floor((x - view->travel) / view->pitch);
}

static Item item_at(const View *view, int lane, int64_t cell)
{
    ReticleRandom random = reticle_random_fork(
        reticle_random_fork((ReticleRandom){view->belt->seed}, (uint64_t)lane + 1), (uint64_t)cell);
    const double slack_x = view->pitch / 2 - view->radius,
                 slack_y = fmax(view->lane_height / 2 - view->radius, 0);
    const bool filled = reticle_random_uniform(&random, 0, 1) < view->belt->fill;
    Item item = {.shape =
                     reticle_random_uniform(&random, 0, 1) < WASHER_PROBABILITY ? WASHER : NOTHING};
    if (filled)
        item.shape = BRACKET;
    item.x = ((double)cell + 0.5) * view->pitch + view->travel +
             reticle_random_uniform(&random, -slack_x, slack_x);
    item.y =
        (lane + 0.5) * view->lane_height - 0.5 + reticle_random_uniform(&random, -slack_y, slack_y);
    item.angle = -reticle_random_uniform(&random, -M_PI, M_PI);
    item.grey =
        PART_GREY + (float)reticle_random_uniform(&random, -PART_GREY_SPREAD, PART_GREY_SPREAD);
    if (filled && reticle_random_uniform(&random, 0, 1) < view->belt->flawed)
        item.flaw = random_flaw(&random);
    return item;
}

/* Returns how much of a pixel a shape covers, whose edge is this many pixels away. */
static float coverage_at(float distance)
{
    const float t = min_float(max_float(0.5F - distance / EDGE_WIDTH, 0), 1);
    return t * t * (3 - 2 * t);
}

/* Blends an item into `n` grey levels of row `y`, from column `left` on. */
static void paint(const Item *item, double radius, int left, int y, float *greys, int n)
{
    const float cosine = (float)(cos(item->angle) / radius),
                sine = (float)(sin(item->angle) / radius);
    const float dy = (float)(y - item->y), start = (float)(left - item->x);
    if (item->shape == NOTHING || fabsf(dy) > radius)
        return;
    const int end = (int)fmin(radius - start + 1, n);
    for (int i = (int)fmax(-radius - start, 0); i < end; i++) {
        const float dx = start + (float)i;
        const float u = cosine * dx - sine * dy, v = sine * dx + cosine * dy;
        float grey = item->grey;
        if (item->flaw.kind == RETICLE_BELT_SPOT)
            grey *= 1 - SPOT_DARKNESS *
                            coverage_at(distance_to_flaw(&item->flaw, u, v) * (float)radius);
        greys[i] += coverage_at(distance_to(item, u, v) * (float)radius) * (grey - greys[i]);
    }
}

static void store(const float *greys, uint8_t *pixels, int n)
{
    for (int i = 0; i < n; i++)
        pixels[i] = (uint8_t)clamp_int((int)(greys[i] + 0.5F), 0, UINT8_MAX);
}

typedef struct {
    View view;
    const ReticleImage *image;
    ReticleRandom noise;
} Drawing;

static void draw_row(void *context, size_t row, int slot)
{
    const Drawing *drawing = context;
    const View *view = &drawing->view;
    const int y = (int)row, lane = min_int((int)((y + 0.5) / view->lane_height), view->n_lanes - 1);
    ReticleRandom noise = reticle_random_fork(drawing->noise, row);
    /* Two sine waves across the belt imitate grooves that run along it. */
    const float belt_grey = BELT_GREY + 5 * sinf((float)y * 0.21F) + 3 * sinf((float)y * 0.037F);
    for (int left = 0; left < drawing->image->width; left += CHUNK) {
        const int n = min_int(CHUNK, drawing->image->width - left);
        float greys[CHUNK];
        for (int i = 0; i < n; i++)
            greys[i] = belt_grey;
        for (int64_t cell = cell_at(view, left); cell <= cell_at(view, left + n); cell++) {
            const Item item = item_at(view, lane, cell);
            paint(&item, view->radius, left, y, greys, n);
        }
        for (int i = 0; i < n; i++)
            greys[i] += (float)view->belt->noise * reticle_random_normal(&noise);
        store(greys, (uint8_t *)reticle_image_row(drawing->image, y) + left, n);
    }
}

void reticle_belt_draw(const ReticleBelt *belt, uint64_t frame, const ReticleImage *image,
                       int n_threads)
{
    assert(image->format == RETICLE_FORMAT_U8);
    Drawing drawing = {
        view_of(belt, frame, image->height), image,
        reticle_random_fork(reticle_random_fork((ReticleRandom){belt->seed}, 0), frame)};
    reticle_parallel_for(n_threads, (size_t)image->height, draw_row, &drawing);
}

void reticle_belt_draw_model(const ReticleBelt *belt, const ReticleImage *image)
{
    assert(image->format == RETICLE_FORMAT_U8 && belt->part_size > 0);
    const Item part = {.shape = BRACKET,
                       .x = (image->width - 1) / 2.0,
                       .y = (image->height - 1) / 2.0,
                       .grey = PART_GREY};
    for (int y = 0; y < image->height; y++) {
        for (int left = 0; left < image->width; left += CHUNK) {
            const int n = min_int(CHUNK, image->width - left);
            float greys[CHUNK];
            for (int i = 0; i < n; i++)
                greys[i] = BELT_GREY;
            paint(&part, belt->part_size / 2.0, left, y, greys, n);
            store(greys, (uint8_t *)reticle_image_row(image, y) + left, n);
        }
    }
}

/* Estimates the fraction of an item's area that is inside the frame, on a grid of sample points. */
static double visible_fraction(const Item *item, double radius, int width, int height)
{
    enum {
        STEPS = 20
    };
    const double cosine = cos(item->angle) * radius, sine = sin(item->angle) * radius;
    int in_part = 0, in_frame = 0;
    for (int row = -STEPS; row <= STEPS; row++) {
        for (int column = -STEPS; column <= STEPS; column++) {
            const float u = (float)column / STEPS, v = (float)row / STEPS;
            const double x = item->x + u * cosine + v * sine, y = item->y - u * sine + v * cosine;
            if (distance_to(item, u, v) < 0) {
                in_part++;
                in_frame += x >= -0.5 && x <= width - 0.5 && y >= -0.5 && y <= height - 0.5;
            }
        }
    }
    return (double)in_frame / max_int(in_part, 1);
}

void reticle_belt_parts(const ReticleBelt *belt, uint64_t frame, int width, int height,
                        ReticleBeltVisitor visit, void *context)
{
    const View view = view_of(belt, frame, height);
    for (int lane = 0; lane < view.n_lanes; lane++) {
        for (int64_t cell = cell_at(&view, 0); cell <= cell_at(&view, width); cell++) {
            const Item item = item_at(&view, lane, cell);
            const double visible =
                item.shape == BRACKET ? visible_fraction(&item, view.radius, width, height) : 0;
            const float radius = (float)view.radius, centre = radius - 0.5F;
            const ReticleBeltFlaw flaw = {item.flaw.kind, centre + radius * item.flaw.x,
                                          centre + radius * item.flaw.y, radius * item.flaw.size};
            if (visible > 0)
                visit(context,
                      &(ReticleBeltPart){item.x, item.y, item.angle * (180 / M_PI), visible, flaw});
        }
    }
}
