/* An application that starts MPI with MPI_THREAD_SERIALIZED and runs two mpireduce elements at
 * once. It fails if a thread enters MPI while another is inside, which it sees through MPI's
 * profiling interface. */
#include <gst/gst.h>
#include <mpi.h>

#define BRANCH                                                                   \
    "videotestsrc num-buffers=20 ! video/x-raw,format=GRAY8,width=8,height=8 ! " \
    "framefold frames=1 ! mpireduce ! fakesink async=false "

static gint n_inside, n_calls, n_overlaps;

/* The sleep gives a thread that does not wait for its turn the time to come in. */
static void enter(gulong microseconds)
{
    g_atomic_int_inc(&n_calls);
    if (g_atomic_int_add(&n_inside, 1) > 0)
        g_atomic_int_inc(&n_overlaps);
    if (microseconds > 0)
        g_usleep(microseconds);
}

static int leave(int status)
{
    g_atomic_int_add(&n_inside, -1);
    return status;
}

/* The names of the parameters differ from one MPI's header to the next. */
/* NOLINTBEGIN(readability-inconsistent-declaration-parameter-name) */
int MPI_Ireduce(const void *in, void *out, int count, MPI_Datatype type, MPI_Op operation, int root,
                MPI_Comm world, MPI_Request *request)
{
    enter(1000);
    return leave(PMPI_Ireduce(in, out, count, type, operation, root, world, request));
}

int MPI_Test(MPI_Request *request, int *done, MPI_Status *status)
{
    enter(0);
    return leave(PMPI_Test(request, done, status));
}
/* NOLINTEND(readability-inconsistent-declaration-parameter-name) */

int main(void)
{
    int level;
    MPI_Init_thread(NULL, NULL, MPI_THREAD_SERIALIZED, &level);
    gst_init(NULL, NULL);
    g_autoptr(GstElement) pipeline = gst_object_ref_sink(gst_parse_launch(BRANCH BRANCH, NULL));
    gst_element_set_state(pipeline, GST_STATE_PLAYING);
    g_autoptr(GstMessage) message = gst_bus_timed_pop_filtered(
        GST_ELEMENT_BUS(pipeline), GST_CLOCK_TIME_NONE, GST_MESSAGE_EOS | GST_MESSAGE_ERROR);
    gst_element_set_state(pipeline, GST_STATE_NULL);
    if (GST_MESSAGE_TYPE(message) != GST_MESSAGE_EOS || n_calls == 0 || n_overlaps > 0) {
        g_printerr("%s, and %d of %d calls overlap\n", GST_MESSAGE_TYPE_NAME(message), n_overlaps,
                   n_calls);
        return 1;
    }
    return MPI_Finalize();
}
