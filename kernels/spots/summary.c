/* The count, the list and the resolution of a frame's spots. */
#include "spots/summary.h"

#include <stdlib.h>
#include <string.h>

#include "spots/tuning.h"

/* The list */

static int compare_positions(const void *a, const void *b)
{
    const uint32_t first = ((const SpotComponent *)a)->first_pixel,
                   second = ((const SpotComponent *)b)->first_pixel;
    return (first > second) - (first < second);
}

/* The more intense spot comes first. The positions decide a tie. */
static int compare_intensities(const void *a, const void *b)
{
    const double first = ((const SpotComponent *)a)->sum, second = ((const SpotComponent *)b)->sum;
    if (first == second)
        return compare_positions(a, b);
    return first > second ? -1 : 1;
}

static void cut_list(SpotSummary *summary)
{
    qsort(summary->list, summary->list_length, sizeof *summary->list, compare_intensities);
    summary->list_length = summary->settings.max_spots;
    summary->weakest = summary->list[summary->list_length - 1];
    summary->is_cut = true;
}

/* The list may grow to twice its limit before it is cut, so that it is seldom sorted. */
static void add_to_list(SpotSummary *summary, const SpotComponent *spot)
{
    if (summary->is_cut && compare_intensities(spot, &summary->weakest) > 0)
        return;
    SpotComponent *list =
        reticle_scratch_extend(&summary->list_memory, summary->list_length + 1, sizeof *list, NULL);
    if (!list) {
        summary->is_out_of_memory = true;
        return;
    }
    summary->list = list;
    list[summary->list_length++] = *spot;
    if (summary->list_length / 2 >= summary->settings.max_spots)
        cut_list(summary);
}

/* The resolution */

static void add_to_shells(SpotSummary *summary, const SpotComponent *spot)
{
    const double inverse_d =
        1 / reticle_geometry_resolution(summary->settings.geometry, spot->x_moment / spot->sum,
                                        spot->y_moment / spot->sum);
    const bool is_on_ice_ring = ice_add_spot(&summary->ice_spots, inverse_d);
    /* fmin() also takes a NaN, which a floating-point frame's overflow can cause, to the end. */
    const double shell =
        fmin(inverse_d / summary->settings.max_inverse_d * SPOT_SHELLS, SPOT_SHELLS - 1);
    summary->shells[is_on_ice_ring][(int)shell]++;
}

static size_t spots_in_shell(const SpotSummary *summary, int shell)
{
    return summary->shells[0][shell] + (summary->has_ice ? 0 : (size_t)summary->shells[1][shell]);
}

static double estimate_resolution(const SpotSummary *summary)
{
    size_t n_spots = 0;
    for (int shell = 0; shell < SPOT_SHELLS; shell++)
        n_spots += spots_in_shell(summary, shell);
    const size_t n_outliers =
        (size_t)fmax((double)n_spots * RESOLUTION_OUTLIER_FRACTION, RESOLUTION_MIN_OUTLIERS);
    if (n_spots < RESOLUTION_MIN_SPOTS || n_spots <= n_outliers)
        return NAN;
    int shell = SPOT_SHELLS;
    for (size_t n_outside = 0; n_outside <= n_outliers;)
        n_outside += spots_in_shell(summary, --shell);
    return SPOT_SHELLS / ((shell + 0.5) * summary->settings.max_inverse_d);
}

/* The summary */

void spot_summary_start(SpotSummary *summary, const SpotSummarySettings *settings)
{
    const ReticleScratch list_memory = summary->list_memory;
    memset(summary, 0, sizeof *summary);
    summary->settings = *settings;
    summary->list_memory = list_memory;
    summary->resolution = NAN;
}

void spot_summary_add(void *context, const SpotComponent *component)
{
    SpotSummary *summary = context;
    if (component->n_pixels < summary->settings.min_spot_size)
        return;
    summary->count++;
    if (summary->settings.max_spots > 0 && !summary->is_out_of_memory)
        add_to_list(summary, component);
    if (summary->settings.geometry)
        add_to_shells(summary, component);
}

bool spot_summary_finish(SpotSummary *summary, const IceVotes *votes, ReticleError *error)
{
    if (summary->is_out_of_memory)
        return RETICLE_FAIL(error, NO_MEMORY, "out of memory for a list of %zu spots",
                            summary->list_length + 1);
    if (summary->list_length > summary->settings.max_spots)
        cut_list(summary);
    if (summary->list_length > 0)
        qsort(summary->list, summary->list_length, sizeof *summary->list, compare_positions);
    summary->has_ice = votes && ice_is_present(votes, &summary->ice_spots);
    if (summary->settings.geometry)
        summary->resolution = estimate_resolution(summary);
    return true;
}

void spot_summary_clear(SpotSummary *summary)
{
    reticle_scratch_clear(&summary->list_memory);
}
