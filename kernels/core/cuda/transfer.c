/* Copies to, from and within a GPU. Pageable host memory passes through a ring of pinned staging
 * buffers, because the driver copies asynchronously only from pinned memory. */
#include <assert.h>
#include <string.h>

#include "core/cuda/driver.h"

/* Allocates the ring at its first use. */
static bool ensure_ring(ReticleGpu *gpu)
{
    void *ring = gpu->pinned;
    if (ring || GPU_CALL(gpu, cuMemAllocHost, &ring, GPU_STAGING_BUFFERS * GPU_STAGING_SIZE))
        gpu->pinned = ring;
    return gpu->pinned != NULL;
}

/* Waits for the last transfer that used staging buffer `index`, and returns the buffer, or NULL on
 * failure. */
static uint8_t *claim_buffer(ReticleGpu *gpu, unsigned index)
{
    if (!reticle_gpu_event_wait(gpu, gpu->staging_done[index % GPU_STAGING_BUFFERS], NULL))
        return NULL;
    return gpu->pinned + index % GPU_STAGING_BUFFERS * GPU_STAGING_SIZE;
}

/* Records the event that ends the current buffer's transfer, and moves on to the next buffer. */
static void record_transfer(ReticleGpu *gpu, GpuStream *stream)
{
    ReticleGpuEvent **done = &gpu->staging_done[gpu->next_staging++ % GPU_STAGING_BUFFERS];
    reticle_gpu_event_unref(*done);
    *done = gpu_stream_mark(gpu, stream);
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

static size_t span_of(Rows rows, size_t stride)
{
    return (rows.n_rows - 1) * stride + rows.row_size;
}

static void send_staged(ReticleGpu *gpu, GpuStream *stream, uint8_t *to, size_t stride, Rows rows)
{
    const size_t span = span_of(rows, stride);
    for (size_t first = 0; first < span && ensure_ring(gpu); first += GPU_STAGING_SIZE) {
        const size_t size = min_size(GPU_STAGING_SIZE, span - first);
        uint8_t *buffer = claim_buffer(gpu, gpu->next_staging);
        if (!buffer)
            return;
        stage(buffer, rows, stride, first, size);
        if (!GPU_CALL(gpu, cuMemcpyHtoDAsync, (CUdeviceptr)(to + first), buffer, size,
                      gpu_stream_use(gpu, stream)))
            return;
        record_transfer(gpu, stream);
    }
}

static void send_pinned(ReticleGpu *gpu, GpuStream *stream, uint8_t *to, size_t stride, Rows rows)
{
    CUstream handle = gpu_stream_use(gpu, stream);
    if (rows.n_rows == 1 || (size_t)rows.stride == stride) {
        (void)GPU_CALL(gpu, cuMemcpyHtoDAsync, (CUdeviceptr)to, rows.bytes, span_of(rows, stride),
                       handle);
        return;
    }
    const CUDA_MEMCPY2D copy = {.srcMemoryType = CU_MEMORYTYPE_HOST,
                                .srcHost = rows.bytes,
                                .srcPitch = (size_t)rows.stride,
                                .dstMemoryType = CU_MEMORYTYPE_DEVICE,
                                .dstDevice = (CUdeviceptr)to,
                                .dstPitch = stride,
                                .WidthInBytes = rows.row_size,
                                .Height = rows.n_rows};
    (void)GPU_CALL(gpu, cuMemcpy2DAsync, &copy, handle);
}

/* Queues the upload of `rows` on `stream`. Returns whether the upload reads them where they lie. */
static bool send(ReticleGpu *gpu, GpuStream *stream, uint8_t *to, size_t stride, Rows rows,
                 bool may_borrow)
{
    if (rows.row_size == 0 || rows.n_rows == 0 || !gpu_enter(gpu))
        return false;
    const bool borrows = may_borrow && rows.stride >= (ptrdiff_t)rows.row_size &&
                         reticle_gpu_is_pinned(rows.bytes, span_of(rows, (size_t)rows.stride));
    if (stream == &gpu->work || gpu_ensure_upload_stream(gpu))
        (borrows ? send_pinned : send_staged)(gpu, stream, to, stride, rows);
    gpu_leave(gpu);
    return borrows;
}

static Rows one_row(const void *bytes, size_t size)
{
    return (Rows){bytes, (ptrdiff_t)size, size, 1};
}

void reticle_gpu_upload(ReticleGpu *gpu, void *to, const void *from, size_t size)
{
    send(gpu, &gpu->work, to, size, one_row(from, size), false);
}

bool reticle_gpu_upload_borrowed(ReticleGpu *gpu, void *to, const void *from, size_t size)
{
    return send(gpu, &gpu->work, to, size, one_row(from, size), true);
}

bool gpu_upload_concurrently(ReticleGpu *gpu, void *to, const void *from, size_t size)
{
    return send(gpu, &gpu->uploads, to, size, one_row(from, size), true);
}

static bool send_image(ReticleGpu *gpu, const ReticleImage *to, const ReticleImage *from,
                       bool may_borrow)
{
    if (!reticle_gpu_is_sound(gpu, NULL))
        return false;
    const size_t row_size = (size_t)from->width * reticle_format_info(from->format)->size;
    if (to->stride < (ptrdiff_t)row_size)
        return RETICLE_FAIL(&gpu->failure, INVALID,
                            "rows of %zu bytes do not fit a stride of %td on the GPU", row_size,
                            to->stride);
    return from->width > 0 && from->height > 0 &&
           send(gpu, &gpu->work, to->data, (size_t)to->stride,
                (Rows){from->data, from->stride, row_size, (size_t)from->height}, may_borrow);
}

void reticle_gpu_upload_image(ReticleGpu *gpu, const ReticleImage *to, const ReticleImage *from)
{
    send_image(gpu, to, from, false);
}

bool reticle_gpu_upload_image_borrowed(ReticleGpu *gpu, const ReticleImage *to,
                                       const ReticleImage *from)
{
    return send_image(gpu, to, from, true);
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
                          min_size(GPU_STAGING_SIZE, size - queued),
                          gpu_stream_use(gpu, &gpu->work)))
                return;
            record_transfer(gpu, &gpu->work);
        }
        /* Waiting for the whole stream at the end also settles the events that it has awaited. */
        if (size - copied <= GPU_STAGING_SIZE)
            reticle_gpu_wait(gpu, NULL);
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
    gpu_submit(gpu, &(GpuStep){.kind = GPU_STEP_COPY, .size = size, .to = to, .from = from});
}

void reticle_gpu_fill(ReticleGpu *gpu, void *to, uint8_t value, size_t size)
{
    gpu_submit(gpu, &(GpuStep){.kind = GPU_STEP_FILL, .size = size, .to = to, .value = value});
}

void gpu_transfer(ReticleGpu *gpu, void *to, const void *from, size_t size)
{
    const GpuStepKind kind = reticle_gpu_is_pinned(to, size) ? GPU_STEP_DOWNLOAD : GPU_STEP_UPLOAD;
    gpu_submit(gpu, &(GpuStep){.kind = kind, .size = size, .to = to, .from = from});
}
