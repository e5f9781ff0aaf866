/* One dataset of frames, [n, y, x] or [y, x]. Callers hold the HDF5 lock. */
#pragma once

#include "common/layout.h"
#include "hdf5/h5.h"

typedef struct {
    H5Id file, dataset;
    GstReticleLayout layout; /* as scalar frames */
    guint64 n_frames;

    int rank;
    bool chunked;
    hsize_t chunk[3];
    bool bslz4; /* each frame is one chunk of bitshuffle + LZ4, and is read as it is stored */
} Stack;

/* Errors name neither the file nor the frame. */
bool stack_open(Stack *stack, const char *file, const char *path, ReticleError *error);
void stack_close(Stack *stack);
G_DEFINE_AUTO_CLEANUP_CLEAR_FUNC(Stack, stack_close)

/* Reads a frame into a buffer from the pool, and says whether it is bslz4 or scalar. */
GstBuffer *stack_read(const Stack *stack, guint64 frame, GstBufferPool **pool,
                      GstReticleMedia *media, ReticleError *error);
