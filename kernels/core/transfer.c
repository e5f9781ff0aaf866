/* Copies to, from and within a GPU. Host memory goes through a ring of pinned pieces. */
#include <string.h>

#include "core/driver.h"

static bool has_ring(ReticleGpu *gpu)
{
    if (gpu->pinned)
        return true;
    for (int i = 0; i < GPU_PIECES; i++)
        if (!GPU_CALL(gpu, cuEventCreate, &gpu->piece_done[i], CU_EVENT_DISABLE_TIMING))
            return false;
    return GPU_CALL(gpu, cuMemAllocHost, (void **)&gpu->pinned, GPU_PIECES * GPU_PIECE_SIZE);
}

/* Waits until the piece's last transfer is over. NULL on failure. */
static uint8_t *claim(ReticleGpu *gpu, unsigned piece)
{
    return GPU_CALL(gpu, cuEventSynchronize, gpu->piece_done[piece % GPU_PIECES])
               ? gpu->pinned + piece % GPU_PIECES * GPU_PIECE_SIZE
               : NULL;
}

static bool mark(ReticleGpu *gpu, CUstream stream)
{
    return GPU_CALL(gpu, cuEventRecord, gpu->piece_done[gpu->next_piece++ % GPU_PIECES], stream);
}

typedef struct {
    const uint8_t *bytes;
    ptrdiff_t stride;
    size_t row_size, n_rows;
} Rows;

/* Stages `size` bytes from `first` on of the rows as they lie on the device. */
static void stage(uint8_t *piece, Rows rows, size_t stride, size_t first, size_t size)
{
    for (size_t y = first / stride; y < rows.n_rows && y * stride < first + size; y++) {
        const size_t start = y * stride > first ? y * stride : first,
                     end = min_size(y * stride + rows.row_size, first + size);
        if (start < end)
            memcpy(piece + (start - first),
                   rows.bytes + (ptrdiff_t)y * rows.stride + (start - y * stride), end - start);
    }
}

/* The context is current. */
static void send(ReticleGpu *gpu, CUstream stream, uint8_t *to, size_t stride, Rows rows)
{
    const size_t span = (rows.n_rows - 1) * stride + rows.row_size;
    for (size_t first = 0; first < span && has_ring(gpu); first += GPU_PIECE_SIZE) {
        const size_t size = min_size(GPU_PIECE_SIZE, span - first);
        uint8_t *piece = claim(gpu, gpu->next_piece);
        if (!piece)
            return;
        stage(piece, rows, stride, first, size);
        if (!GPU_CALL(gpu, cuMemcpyHtoDAsync, (CUdeviceptr)(to + first), piece, size, stream) ||
            !mark(gpu, stream))
            return;
    }
}

void reticle_gpu_upload(ReticleGpu *gpu, void *to, const void *from, size_t size)
{
    if (!gpu_enter(gpu))
        return;
    send(gpu, NULL, to, size, (Rows){from, 0, size, 1});
    gpu_leave(gpu);
}

void reticle_gpu_upload_image(ReticleGpu *gpu, const ReticleImage *to, const ReticleImage *from)
{
    if (!gpu_enter(gpu))
        return;
    const size_t row_size = (size_t)from->width * reticle_format_info(from->format)->size;
    send(gpu, NULL, to->data, (size_t)to->stride,
         (Rows){from->data, from->stride, row_size, (size_t)from->height});
    gpu_leave(gpu);
}

void gpu_upload_beside(ReticleGpu *gpu, void *to, const void *from, size_t size)
{
    if (!gpu_enter(gpu))
        return;
    if (gpu->beside || (GPU_CALL(gpu, cuEventCreate, &gpu->beside_done, CU_EVENT_DISABLE_TIMING) &&
                        GPU_CALL(gpu, cuStreamCreate, &gpu->beside, CU_STREAM_NON_BLOCKING)))
        send(gpu, gpu->beside, to, size, (Rows){from, 0, size, 1});
    gpu_leave(gpu);
}

void gpu_join_uploads(ReticleGpu *gpu)
{
    if (!gpu->beside || !gpu_enter(gpu))
        return;
    if (GPU_CALL(gpu, cuEventRecord, gpu->beside_done, gpu->beside))
        GPU_ALWAYS(gpu, cuStreamWaitEvent, NULL, gpu->beside_done, 0);
    gpu_leave(gpu);
}

/* The bus stays a ring's length ahead of the copies out of it. */
static void receive(ReticleGpu *gpu, uint8_t *to, const uint8_t *from, size_t size)
{
    const unsigned first_piece = gpu->next_piece;
    for (size_t asked = 0, got = 0; got < size; got += GPU_PIECE_SIZE) {
        for (; asked < min_size(size, got + GPU_PIECES * GPU_PIECE_SIZE); asked += GPU_PIECE_SIZE) {
            uint8_t *piece = claim(gpu, gpu->next_piece);
            if (!GPU_CALL(gpu, cuMemcpyDtoHAsync, piece, (CUdeviceptr)(from + asked),
                          min_size(GPU_PIECE_SIZE, size - asked), NULL) ||
                !mark(gpu, NULL))
                return;
        }
        const uint8_t *piece = claim(gpu, first_piece + (unsigned)(got / GPU_PIECE_SIZE));
        if (!piece)
            return;
        memcpy(to + got, piece, min_size(GPU_PIECE_SIZE, size - got));
    }
}

bool reticle_gpu_download(ReticleGpu *gpu, void *to, const void *from, size_t size,
                          ReticleError *error)
{
    if (gpu_enter(gpu)) {
        if (has_ring(gpu))
            receive(gpu, to, from, size);
        gpu_leave(gpu);
    }
    return reticle_gpu_is_sound(gpu, error);
}

void reticle_gpu_copy(ReticleGpu *gpu, void *to, const void *from, size_t size)
{
    if (size == 0 || !gpu_enter(gpu))
        return;
    GPU_ALWAYS(gpu, cuMemcpyDtoDAsync, (CUdeviceptr)to, (CUdeviceptr)from, size, NULL);
    gpu_leave(gpu);
}

void reticle_gpu_fill(ReticleGpu *gpu, void *to, uint8_t value, size_t size)
{
    if (size == 0 || !gpu_enter(gpu))
        return;
    GPU_ALWAYS(gpu, cuMemsetD8Async, (CUdeviceptr)to, value, size, NULL);
    gpu_leave(gpu);
}
