/* Connected-component labelling by runs, with a union-find forest over two rows. */
#include "spots/label.h"

#include <assert.h>
#include <string.h>

/* Adjacent strong pixels of one row. */
struct SpotRun {
    int start, end; /* the first column, and one past the last */
    /* The index of a later run of the same component, or the run's own if it is the root. A
     * component that reaches the current row therefore has its root there. */
    int parent;
    SpotComponent component; /* complete only in the root */
};

static int find_root(SpotRun *runs, int index)
{
    while (runs[index].parent != index) {
        runs[index].parent = runs[runs[index].parent].parent;
        index = runs[index].parent;
    }
    return index;
}

static void join(SpotRun *runs, int a, int b)
{
    a = find_root(runs, a);
    b = find_root(runs, b);
    if (a == b)
        return;
    const int root = a > b ? a : b, child = a > b ? b : a;
    SpotComponent *whole = &runs[root].component;
    const SpotComponent *part = &runs[child].component;
    runs[child].parent = root;
    if (part->first_pixel < whole->first_pixel)
        whole->first_pixel = part->first_pixel;
    whole->n_pixels += part->n_pixels;
    whole->sum += part->sum;
    whole->x_moment += part->x_moment;
    whole->y_moment += part->y_moment;
}

/* Joins the current row's runs to those above them, hands over the components that end above, and
 * makes the current row the previous one. */
static void finish_row(SpotLabeller *labeller)
{
    SpotRun *runs = labeller->runs;
    const int n_previous = labeller->n_previous, n_current = labeller->n_runs - n_previous;
    for (int above = 0, below = n_previous; above < n_previous && below < labeller->n_runs;) {
        if (runs[above].start < runs[below].end && runs[below].start < runs[above].end)
            join(runs, above, below);
        if (runs[above].end < runs[below].end)
            above++;
        else
            below++;
    }
    for (int i = 0; i < n_previous; i++)
        if (runs[i].parent == i)
            labeller->sink(labeller->context, &runs[i].component);

    memmove(runs, runs + n_previous, (size_t)n_current * sizeof *runs);
    for (int i = 0; i < n_current; i++)
        runs[i].parent -= n_previous;
    labeller->n_previous = labeller->n_runs = n_current;
}

bool spot_labeller_start(SpotLabeller *labeller, int width, SpotComponentSink sink, void *context,
                         ReticleError *error)
{
    /* Two rows have the most runs if every second pixel is strong. */
    SpotRun *runs =
        reticle_scratch_reserve(&labeller->memory, (size_t)width + 1, sizeof(SpotRun), error);
    *labeller = (SpotLabeller){
        .memory = labeller->memory, .sink = sink, .context = context, .width = width, .runs = runs};
    return runs != NULL;
}

void spot_labeller_add(SpotLabeller *labeller, int x, int y, double value)
{
    if (y != labeller->y) {
        assert(y > labeller->y);
        finish_row(labeller);
        /* An empty row in between ends every component. */
        if (y > labeller->y + 1)
            finish_row(labeller);
        labeller->y = y;
    }
    const int n_runs = labeller->n_runs;
    if (n_runs == labeller->n_previous || labeller->runs[n_runs - 1].end != x) {
        const uint32_t pixel = (uint32_t)y * (uint32_t)labeller->width + (uint32_t)x;
        labeller->runs[labeller->n_runs++] =
            (SpotRun){.start = x, .parent = n_runs, .component = {.first_pixel = pixel}};
    }
    SpotRun *run = &labeller->runs[labeller->n_runs - 1];
    run->end = x + 1;
    run->component.n_pixels++;
    run->component.sum += value;
    run->component.x_moment += value * x;
    run->component.y_moment += value * y;
}

void spot_labeller_finish(SpotLabeller *labeller)
{
    finish_row(labeller);
    finish_row(labeller);
}

void spot_labeller_clear(SpotLabeller *labeller)
{
    reticle_scratch_clear(&labeller->memory);
}
