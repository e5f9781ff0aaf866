/* What plain and virtual stacks share: the mapping of dimensions to axes, and the calls through the
 * function table. */
#include "stack.h"

#include "memory/pool.h"

void reader_clear(Reader *reader)
{
    gst_reticle_pool_clear(&reader->small_pool);
    g_clear_pointer(&reader->codec, reticle_bslz4_free);
    reticle_scratch_clear(&reader->stored);
    reticle_scratch_clear(&reader->decoded);
}

void stack_close(Stack *stack)
{
    if (stack->functions)
        stack->functions->free_state(g_steal_pointer(&stack->state));
    stack->functions = NULL;
    g_clear_pointer(&stack->file_name, g_free);
    h5_close(&stack->dataset);
    h5_close(&stack->file);
}

/* Returns the dataset's dimension for an axis, or -1 if the dataset lacks that axis. */
static int dimension_of(int rank, int axis)
{
    if (axis >= ROW)
        return rank - N_AXES + axis;
    return axis < rank - 2 ? axis : -1;
}

void stack_to_axes(int rank, const hsize_t *dimensions, hsize_t fill, hsize_t axes[N_AXES])
{
    for (int axis = 0; axis < N_AXES; axis++)
        axes[axis] = dimension_of(rank, axis) < 0 ? fill : dimensions[dimension_of(rank, axis)];
}

void stack_from_axes(int rank, const hsize_t axes[N_AXES], hsize_t *dimensions)
{
    for (int axis = 0; axis < N_AXES; axis++)
        if (dimension_of(rank, axis) >= 0)
            dimensions[dimension_of(rank, axis)] = axes[axis];
}

static bool contains(const Stack *stack, Plane plane)
{
    return plane.frame < stack->size[FRAME] && plane.channel < stack->size[CHANNEL];
}

static bool check_plane(const Stack *stack, Plane plane, ReticleError *error)
{
    if (contains(stack, plane))
        return true;
    return RETICLE_FAIL(
        error, NOT_FOUND, "it was never written: the dataset has %llu frames of %llu channels",
        (unsigned long long)stack->size[FRAME], (unsigned long long)stack->size[CHANNEL]);
}

GstBuffer *stack_read(Stack *stack, Plane plane, Reader *reader, GstReticleLayout *layout,
                      ReticleError *error)
{
    if (!check_plane(stack, plane, error))
        return NULL;
    return stack->functions->read(stack, plane, reader, layout, error);
}

bool stack_read_pixels(Stack *stack, Plane plane, Reader *reader, void *pixels, ReticleError *error)
{
    if (!check_plane(stack, plane, error))
        return false;
    return stack->functions->read_pixels(stack, plane, reader, pixels, error);
}

void stack_prefetch(Stack *stack, Plane plane, bool sequential)
{
    if (contains(stack, plane))
        stack->functions->prefetch(stack, plane, sequential);
}

bool stack_find_presence(Stack *stack, guint64 channel, Presence *presence, ReticleError *error)
{
    return stack->functions->find_presence(stack, channel, presence, error);
}
