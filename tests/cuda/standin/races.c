/* Finds memory that two streams use with nothing to order them. Such a mistake would otherwise show
 * only if the stand-in happened to run the work in the wrong order. */
#include "standin.h"

/* Only the most recent accesses are remembered. */
#define N_ACCESSES 512

typedef struct {
    Span bytes;
    uint64_t number;
    int slot;
    bool writes;
} Access;

static Access accesses[N_ACCESSES];
static unsigned n_accesses;
static int own_slot;
static const Clock *own_clock;

void races_begin(int slot, const Clock *clock)
{
    own_slot = slot;
    own_clock = clock;
}

void races_note(Span bytes, bool writes)
{
    /* After an injected failure, the call that should have ordered the work may be missing. */
    if (bytes.start >= bytes.end || counts.failed_call)
        return;
    for (const Access *other = accesses; other < accesses + N_ACCESSES; other++)
        if (other->bytes.start < bytes.end && bytes.start < other->bytes.end &&
            (writes || other->writes) && own_clock->numbers[other->slot] < other->number)
            die("two streams race: one %s at %#zx what the other %s", writes ? "writes" : "reads",
                bytes.start, other->writes ? "writes" : "reads");
    accesses[n_accesses++ % N_ACCESSES] =
        (Access){bytes, own_clock->numbers[own_slot], own_slot, writes};
}
