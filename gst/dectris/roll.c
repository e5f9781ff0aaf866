#include "roll.h"

typedef struct {
    guint64 first, end;
} Gap;

static int compare_with_gap(const void *frame, const void *gap)
{
    const guint64 number = *(const guint64 *)frame;
    return (number >= ((const Gap *)gap)->end) - (number < ((const Gap *)gap)->first);
}

static bool fill_gap(Roll *roll, guint64 frame)
{
    Gap *gap = roll->gaps->len ? bsearch(&frame, roll->gaps->data, roll->gaps->len, sizeof *gap,
                                         compare_with_gap)
                               : NULL;
    if (!gap)
        return false;
    const guint index = (guint)(gap - (Gap *)roll->gaps->data);
    const Gap before = {gap->first, frame}, after = {frame + 1, gap->end};
    g_array_remove_index(roll->gaps, index);
    if (after.first < after.end)
        g_array_insert_val(roll->gaps, index, after);
    if (before.first < before.end)
        g_array_insert_val(roll->gaps, index, before);
    return true;
}

bool roll_add(Roll *roll, guint64 frame)
{
    if (!roll->gaps)
        roll->gaps = g_array_new(FALSE, FALSE, sizeof(Gap));
    if (frame < roll->end && !fill_gap(roll, frame))
        return false;
    if (frame > roll->end)
        g_array_append_vals(roll->gaps, &(Gap){roll->end, frame}, 1);
    roll->end = MAX(roll->end, frame + 1);
    roll->n_received++;
    return true;
}

void roll_clear(Roll *roll)
{
    g_clear_pointer(&roll->gaps, g_array_unref);
    *roll = (Roll){0};
}
