#include "ranks.h"

#include <mpi.h>

#include "fold/fold.h"

/* MPI counts in int, and keeps copies of a piece as it passes up the tree. */
#define PIECE_PIXELS ((size_t)1 << 20)
#define GIVING_UP 1
/* A wait spins at first, since only calls into MPI move its messages. */
#define SPIN_MICROSECONDS 20000
#define NAP_MICROSECONDS 500

enum {
    PRESENT,
    FORMAT,
    WIDTH,
    HEIGHT,
    FRAMES,
    MISSING,
    N_FIELDS
};

struct Ranks {
    MPI_Comm world;
    int own, n;
    const gint *interrupted;
    bool broken;                /* MPI may still use `offers` */
    gint64 (*offers)[N_FIELDS]; /* by rank */
};

/* The ranks that have joined and have not finished. */
static gint n_unfinished;

/* A process that exits without this ends the whole job, which is what a failure should do. */
static void finalise(void)
{
    int done;
    if (g_atomic_int_get(&n_unfinished) == 0 && MPI_Finalized(&done) == MPI_SUCCESS && !done)
        MPI_Finalize();
}

static bool check(int status, ReticleError *error)
{
    char text[MPI_MAX_ERROR_STRING] = "";
    int length;
    if (status != MPI_SUCCESS)
        MPI_Error_string(status, text, &length);
    return status == MPI_SUCCESS || RETICLE_FAIL(error, READ, "MPI failed (%s)", text);
}

static bool start_mpi(ReticleError *error)
{
    static GMutex lock;
    G_GNUC_UNUSED g_autoptr(GMutexLocker) locker = g_mutex_locker_new(&lock);
    int started, ended, level;
    MPI_Initialized(&started);
    MPI_Finalized(&ended);
    if (ended)
        return RETICLE_FAIL(error, INVALID, "MPI has been finalised already");
    if (!check(started ? MPI_Query_thread(&level)
                       : MPI_Init_thread(NULL, NULL, MPI_THREAD_MULTIPLE, &level),
               error))
        return false;
    if (!started)
        atexit(finalise);
    return level >= MPI_THREAD_SERIALIZED ||
           RETICLE_FAIL(error, UNSUPPORTED,
                        "MPI was started for one thread only; ask for MPI_THREAD_MULTIPLE");
}

Ranks *ranks_join(const gint *interrupted, ReticleError *error)
{
    MPI_Comm world;
    if (!start_mpi(error) || !check(MPI_Comm_dup(MPI_COMM_WORLD, &world), error))
        return NULL;
    g_atomic_int_inc(&n_unfinished);
    Ranks *ranks = g_new0(Ranks, 1);
    ranks->world = world;
    ranks->interrupted = interrupted;
    MPI_Comm_set_errhandler(world, MPI_ERRORS_RETURN);
    MPI_Comm_rank(world, &ranks->own);
    MPI_Comm_size(world, &ranks->n);
    ranks->offers = g_malloc0_n((size_t)ranks->n, sizeof *ranks->offers);
    return ranks;
}

void ranks_leave(Ranks *ranks, bool finished)
{
    finished |= ranks->n == 1;
    for (int rank = 0; !finished && rank < ranks->n; rank++) {
        MPI_Request request;
        if (rank != ranks->own &&
            MPI_Isend(NULL, 0, MPI_BYTE, rank, GIVING_UP, ranks->world, &request) == MPI_SUCCESS)
            MPI_Request_free(&request);
    }
    if (finished) {
        MPI_Comm_free(&ranks->world);
        g_atomic_int_add(&n_unfinished, -1);
    }
    if (!ranks->broken)
        g_free(ranks->offers);
    g_free(ranks);
}

int ranks_own(const Ranks *ranks)
{
    return ranks->own;
}

/* `status` is that of the call which made the request. */
static GstFlowReturn wait_for(Ranks *ranks, int status, MPI_Request *request, ReticleError *error)
{
    ranks->broken = true;
    for (const gint64 start = g_get_monotonic_time(); check(status, error);) {
        int done = 0, gave_up = 0;
        MPI_Status notice;
        status = MPI_Test(request, &done, MPI_STATUS_IGNORE);
        if (status == MPI_SUCCESS && done) {
            ranks->broken = false;
            return GST_FLOW_OK;
        }
        if (g_atomic_int_get(ranks->interrupted))
            return GST_FLOW_FLUSHING;
        if (MPI_Iprobe(MPI_ANY_SOURCE, GIVING_UP, ranks->world, &gave_up, &notice) == MPI_SUCCESS &&
            gave_up) {
            reticle_error_set(error, RETICLE_ERROR_READ,
                              "rank %d failed or was stopped, so the projection is incomplete",
                              notice.MPI_SOURCE);
            break;
        }
        if (g_get_monotonic_time() - start > SPIN_MICROSECONDS)
            g_usleep(NAP_MICROSECONDS);
    }
    return GST_FLOW_ERROR;
}

static bool add_offer(Offer *total, const gint64 *offer, int rank, ReticleError *error)
{
    const GstReticleLayout layout = {.media = GST_RETICLE_MEDIA_PROJECTION,
                                     .format = (ReticleFormat)offer[FORMAT],
                                     .width = (int)offer[WIDTH],
                                     .height = (int)offer[HEIGHT],
                                     .channels = 1,
                                     .fps_d = 1,
                                     .sentinel =
                                         reticle_sentinel_default((ReticleFormat)offer[FORMAT])};
    if (total->present && !gst_reticle_layout_same_shape(&layout, &total->layout))
        return RETICLE_FAIL(
            error, INVALID,
            "rank %d has a projection of %dx%d %s, and the ranks before it one of %dx%d %s", rank,
            layout.width, layout.height, reticle_format_info(layout.format)->name,
            total->layout.width, total->layout.height,
            reticle_format_info(total->layout.format)->name);
    total->present = true;
    total->layout = layout;
    total->facts.frames += MIN((guint64)offer[FRAMES], (guint64)RETICLE_FOLD_MAX_FRAMES + 1);
    total->facts.missing += (guint64)offer[MISSING];
    return total->facts.frames <= RETICLE_FOLD_MAX_FRAMES ||
           RETICLE_FAIL(error, TOO_LARGE, "a projection holds %d frames at most",
                        RETICLE_FOLD_MAX_FRAMES);
}

GstFlowReturn ranks_agree(Ranks *ranks, Offer *offer, ReticleError *error)
{
    const gint64 own[N_FIELDS] = {
        offer->present,       offer->layout.format,        offer->layout.width,
        offer->layout.height, (gint64)offer->facts.frames, (gint64)offer->facts.missing};
    memcpy(ranks->offers[ranks->own], own, sizeof own);
    MPI_Request request;
    const GstFlowReturn flow =
        wait_for(ranks,
                 MPI_Iallgather(MPI_IN_PLACE, 0, MPI_DATATYPE_NULL, ranks->offers, N_FIELDS,
                                MPI_INT64_T, ranks->world, &request),
                 &request, error);
    *offer = (Offer){.facts.final = TRUE};
    for (int rank = 0; flow == GST_FLOW_OK && rank < ranks->n; rank++)
        if (ranks->offers[rank][PRESENT] && !add_offer(offer, ranks->offers[rank], rank, error))
            return GST_FLOW_ERROR;
    return flow;
}

GstFlowReturn ranks_reduce(Ranks *ranks, const ReticleProjection *projection, ReticleError *error)
{
    const MPI_Datatype types[RETICLE_N_INTEGER_FORMATS] = {MPI_UINT8_T, MPI_UINT16_T, MPI_UINT32_T,
                                                           MPI_INT8_T,  MPI_INT16_T,  MPI_INT32_T};
    const struct {
        void *values;
        size_t size;
        MPI_Datatype type;
        MPI_Op operation;
    } planes[] = {{projection->sum, sizeof(int64_t), MPI_INT64_T, MPI_SUM},
                  {projection->count, sizeof(uint32_t), MPI_UINT32_T, MPI_SUM},
                  {projection->max, reticle_format_info(projection->format)->size,
                   types[projection->format], MPI_MAX}};
    const size_t n_pixels = (size_t)projection->width * (size_t)projection->height;
    GstFlowReturn flow = GST_FLOW_OK;
    for (size_t i = 0; i < G_N_ELEMENTS(planes) && ranks->n > 1; i++) {
        for (size_t first = 0; flow == GST_FLOW_OK && first < n_pixels; first += PIECE_PIXELS) {
            void *piece = (guint8 *)planes[i].values + first * planes[i].size;
            MPI_Request request;
            flow = wait_for(ranks,
                            MPI_Ireduce(ranks->own == 0 ? MPI_IN_PLACE : piece,
                                        ranks->own == 0 ? piece : NULL,
                                        (int)MIN(PIECE_PIXELS, n_pixels - first), planes[i].type,
                                        planes[i].operation, 0, ranks->world, &request),
                            &request, error);
        }
    }
    return flow;
}
