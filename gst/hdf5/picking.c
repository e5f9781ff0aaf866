#include "picking.h"

#include "h5.h"

#define MAX_SHARDS 1000000

/* From the launcher's environment, so that reading needs no MPI library. A process that none
 * started is the only rank. */
static char *shard_of_rank(void)
{
    static const char *const names[][2] = {{"OMPI_COMM_WORLD_RANK", "OMPI_COMM_WORLD_SIZE"},
                                           {"PMI_RANK", "PMI_SIZE"},
                                           {"SLURM_PROCID", "SLURM_STEP_NUM_TASKS"}};
    for (size_t i = 0; i < G_N_ELEMENTS(names); i++)
        if (g_getenv(names[i][0]) && g_getenv(names[i][1]))
            return g_strconcat(g_getenv(names[i][0]), "/", g_getenv(names[i][1]), NULL);
    return g_strdup("0/1");
}

bool picking_init(Picking *picking, guint64 first_frame, guint frame_step, const char *shard,
                  ReticleError *error)
{
    g_autofree char *text =
        g_strcmp0(shard, "mpi") == 0 ? shard_of_rank() : g_strdup(shard ? shard : "0/1");
    g_auto(GStrv) numbers = g_strsplit(text, "/", 2);
    guint64 index, count;
    if (g_strv_length(numbers) != 2 ||
        !g_ascii_string_to_unsigned(numbers[1], 10, 1, MAX_SHARDS, &count, NULL) ||
        !g_ascii_string_to_unsigned(numbers[0], 10, 0, count - 1, &index, NULL))
        return RETICLE_FAIL(
            error, INVALID,
            "shard \"%s\" is neither mpi nor I/N, with I from 0 to N - 1 and N up to %d", text,
            MAX_SHARDS);
    *picking = (Picking){MIN(first_frame, H5_MAX_FRAMES) + index * frame_step, count * frame_step};
    return true;
}
