/* Writes the number of frames that each projection holds and lacks. */
#include "accounting.h"

struct Accounting {
    Output *output;
};

Accounting *accounting_new(Output *output, const GstReticleLayout *layout,
                           const GstStructure *metadata, ReticleError *error)
{
    Accounting *accounting = g_new0(Accounting, 1);
    accounting->output = output;
    return accounting;
}

void accounting_free(Accounting *accounting)
{
    g_free(accounting);
}

bool accounting_add_frame(Accounting *accounting, GstBuffer *buffer, ReticleError *error)
{
    return true;
}

bool accounting_add_projection(Accounting *accounting, GstBuffer *buffer,
                               const GstReticleProjectionFacts *facts, ReticleError *error)
{
    return output_append_rows(accounting->output, "/entry/data/frames", H5T_STD_I64LE, 0, 1,
                              &facts->frames, error) &&
           output_append_rows(accounting->output, "/entry/data/missing", H5T_STD_I64LE, 0, 1,
                              &facts->missing, error);
}

bool accounting_add_event(Accounting *accounting, GstEvent *event, ReticleError *error)
{
    return true;
}

bool accounting_finish(Accounting *accounting, bool complete, ReticleError *error)
{
    return true;
}
