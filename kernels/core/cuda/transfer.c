/* Copies to, from and within a GPU. Host memory passes through a ring of pinned staging buffers,
 * because the driver copies asynchronously only from pinned memory. */
#include <assert.h>
#include <string.h>

#include "core/cuda/driver.h"

/* Allocates the ring at its first use. */
static bool ensure_ring(ReticleGpu *gpu)
{
    if (gpu->pinned)
        return true;
    for (int i = 0; i < GPU_STAGING_BUFFERS; i++)
        if (!GPU_CALL(gpu, cuEventCreate, &gpu->staging_done[i], CU_EVENT_DISABLE_TIMING))
            return false;
    return GPU_CALL(gpu, cuMemAllocHost, (void **)&gpu->pinned,
                    GPU_STAGING_BUFFERS * GPU_STAGING_SIZE);
}

/* Waits for the last transfer that used staging buffer `index`, and returns the buffer, or NULL on
 * failure. */
static uint8_t *claim_buffer(ReticleGpu *gpu, unsigned index)
{
    if (!GPU_CALL(gpu, cuEventSynchronize, gpu->staging_done[index % GPU_STAGING_BUFFERS]))
        return NULL;
    return gpu->pinned + index % GPU_STAGING_BUFFERS * GPU_STAGING_SIZE;
}

/* Records the event that ends the current buffer's transfer, and moves on to the next buffer. */
static bool record_transfer(ReticleGpu *gpu, CUstream stream)
{
    return GPU_CALL(gpu, cuEventRecord,
                    gpu->staging_done[gpu->next_staging++ % GPU_STAGING_BUFFERS], stream);
}

typedef struct {
    const uint8_t *bytes;
    ptrdiff_t stride;
    size_t row_size, n_rows;
} Rows;

/* Fills a staging buffer with bytes `first` to `first + size` of the destination, whose rows are
 * `stride` bytes apart. */
static void stage(uint8_t *buffer, Rows rows, size_t stride, size_t first, size_t size)
{
    assert(stride > 0);
    for (size_t y = first / stride; y < rows.n_rows && y * stride < first + size; y++) {
        const size_t start = y * stride > first ? y * stride : first,
                     end = min_size(y * stride + rows.row_size, first + size);
        if (start < end)
            memcpy(buffer + (start - first),
                   rows.bytes + (ptrdiff_t)y * rows.stride + (start - y * stride), end - start);
    }
}

/* Queues the upload of `rows` on `stream`. The context must be current. */
static void send(ReticleGpu *gpu, CUstream stream, uint8_t *to, size_t stride, Rows rows)
{
    const size_t span = (rows.n_rows - 1) * stride + rows.row_size;
    for (size_t first = 0; first < span && ensure_ring(gpu); first += GPU_STAGING_SIZE) {
        const size_t size = min_size(GPU_STAGING_SIZE, span - first);
        uint8_t *buffer = claim_buffer(gpu, gpu->next_staging);
        if (!buffer)
            return;
        stage(buffer, rows, stride, first, size);
        if (!GPU_CALL(gpu, cuMemcpyHtoDAsync, (CUdeviceptr)(to + first), buffer, size, stream) ||
            !record_transfer(gpu, stream))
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
    if (to->stride < (ptrdiff_t)row_size)
        reticle_error_set(&gpu->failure, RETICLE_ERROR_INVALID,
                          "rows of %zu bytes do not fit a stride of %td on the GPU", row_size,
                          to->stride);
    else if (from->width > 0 && from->height > 0)
        send(gpu, NULL, to->data, (size_t)to->stride,
             (Rows){from->data, from->stride, row_size, (size_t)from->height});
    gpu_leave(gpu);
}

void gpu_upload_concurrently(ReticleGpu *gpu, void *to, const void *from, size_t size)
{
    if (!gpu_enter(gpu))
        return;
    if (!gpu->upload_stream &&
        GPU_CALL(gpu, cuEventCreate, &gpu->uploads_done, CU_EVENT_DISABLE_TIMING))
        (void)GPU_CALL(gpu, cuStreamCreate, &gpu->upload_stream, CU_STREAM_NON_BLOCKING);
    if (gpu->upload_stream && gpu->failure.code == RETICLE_ERROR_NONE)
        send(gpu, gpu->upload_stream, to, size, (Rows){from, 0, size, 1});
    gpu_leave(gpu);
}

void gpu_join_uploads(ReticleGpu *gpu)
{
    if (!gpu->upload_stream || !gpu_enter(gpu))
        return;
    if (GPU_CALL(gpu, cuEventRecord, gpu->uploads_done, gpu->upload_stream))
        GPU_ALWAYS(gpu, cuStreamWaitEvent, NULL, gpu->uploads_done, 0);
    gpu_leave(gpu);
}

/* Downloads `size` bytes. Transfers are queued up to a whole ring ahead of the copies out of the
 * ring, which keeps the bus busy. */
static void receive(ReticleGpu *gpu, uint8_t *to, const uint8_t *from, size_t size)
{
    const unsigned first_buffer = gpu->next_staging;
    for (size_t queued = 0, copied = 0; copied < size; copied += GPU_STAGING_SIZE) {
        for (; queued < min_size(size, copied + GPU_STAGING_BUFFERS * GPU_STAGING_SIZE);
             queued += GPU_STAGING_SIZE) {
            uint8_t *buffer = claim_buffer(gpu, gpu->next_staging);
            if (!GPU_CALL(gpu, cuMemcpyDtoHAsync, buffer, (CUdeviceptr)(from + queued),
                          min_size(GPU_STAGING_SIZE, size - queued), NULL) ||
                !record_transfer(gpu, NULL))
                return;
        }
        const uint8_t *buffer =
            claim_buffer(gpu, first_buffer + (unsigned)(copied / GPU_STAGING_SIZE));
        if (!buffer)
            return;
        memcpy(to + copied, buffer, min_size(GPU_STAGING_SIZE, size - copied));
    }
}

bool reticle_gpu_download(ReticleGpu *gpu, void *to, const void *from, size_t size,
                          ReticleError *error)
{
    if (gpu_enter(gpu)) {
        if (ensure_ring(gpu))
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
