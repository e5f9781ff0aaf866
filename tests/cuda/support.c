/* The helpers of support.h. */
#include "support.h"

#include <sys/wait.h>
#include <unistd.h>

int count_gpus(void)
{
    const pid_t child = fork();
    if (child == 0)
        _exit(reticle_gpu_count(NULL));
    int status = 0;
    waitpid(child, &status, 0);
    return WIFEXITED(status) ? WEXITSTATUS(status) : 0;
}

CUcontext push_own_context(void)
{
    CUcontext context = NULL;
    fail_unless(DRIVER(cuInit)(0) == CUDA_SUCCESS &&
                DRIVER(cuDevicePrimaryCtxRetain)(&context, 0) == CUDA_SUCCESS &&
                DRIVER(cuCtxPushCurrent)(context) == CUDA_SUCCESS);
    return context;
}

bool is_current(CUcontext context)
{
    CUcontext current = NULL;
    return DRIVER(cuCtxGetCurrent)(&current) == CUDA_SUCCESS && current == context;
}

StandinCounts counts_of(const char *launch)
{
    const StandinCounts before = DRIVER(standin_counts)();
    assert_runs(launch);
    /* One of GStreamer's threads may keep the pipeline, and so its context, alive a little
     * longer. */
    for (int wait = 0; wait < 500 && DRIVER(standin_counts)().alive > before.alive; wait++)
        g_usleep(10000);
    StandinCounts counts = DRIVER(standin_counts)();
    counts.calls -= before.calls;
    counts.h2d_bytes -= before.h2d_bytes;
    counts.d2h_bytes -= before.d2h_bytes;
    counts.allocations -= before.allocations;
    counts.waits -= before.waits;
    counts.null_stream_calls -= before.null_stream_calls;
    counts.copies -= before.copies;
    counts.uploads -= before.uploads;
    counts.cleared_bytes -= before.cleared_bytes;
    counts.staged_bytes -= before.staged_bytes;
    counts.graph_builds -= before.graph_builds;
    counts.graph_launches -= before.graph_launches;
    for (int device = 0; device < STANDIN_DEVICES; device++)
        counts.launches[device] -= before.launches[device];
    fail_unless(counts.alive <= before.alive);
    return counts;
}

void assert_same_matches(GstBuffer *a, GstBuffer *b)
{
    const GValue *lists[2] = {
        gst_structure_get_value(gst_reticle_meta_get(a, GST_RETICLE_META_MATCH), "matches"),
        gst_structure_get_value(gst_reticle_meta_get(b, GST_RETICLE_META_MATCH), "matches")};
    const guint n = gst_value_array_get_size(lists[0]);
    fail_unless(n > 0 && n == gst_value_array_get_size(lists[1]));
    for (guint i = 0, n_same = 0; i < n; i++) {
        ReticlePm2dMatch own, other;
        gst_reticle_matches_get(lists[0], i, &own);
        for (guint k = 0; k < n; k++) {
            gst_reticle_matches_get(lists[1], k, &other);
            n_same +=
                ABS(own.x - other.x) + ABS(own.y - other.y) + ABS(own.angle - other.angle) < 0.01;
        }
        fail_unless_equals_int(n_same, i + 1);
    }
}
