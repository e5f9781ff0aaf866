/* Creates and frees a ReticleGpu, allocates its memory and launches its kernels. */
#include <assert.h>
#include <string.h>

#include "core/cuda/driver.h"
#include "core/memory.h"

ReticleGpu *reticle_gpu_new_in(void *context, ReticleError *error)
{
    if (reticle_gpu_count(error) == 0)
        return NULL;
    ReticleGpu *gpu = reticle_alloc_zeroed(1, sizeof *gpu, error);
    if (gpu)
        gpu->context = context;
    return gpu;
}

/* Makes the context current, even after a failure, and waits for both streams, so that no queued
 * work still uses the memory that the caller is about to free. */
static bool enter_to_free(ReticleGpu *gpu)
{
    if (!GPU_ALWAYS(gpu, cuCtxPushCurrent, gpu->context))
        return false;
    if (gpu->upload_stream)
        GPU_ALWAYS(gpu, cuStreamSynchronize, gpu->upload_stream);
    GPU_ALWAYS(gpu, cuStreamSynchronize, NULL);
    return true;
}

void reticle_gpu_free(ReticleGpu *gpu)
{
    if (!gpu)
        return;
    reticle_gpu_release(gpu, &gpu->scratch);
    if (enter_to_free(gpu)) {
        for (int i = 0; i < GPU_MAX_MODULES; i++)
            if (gpu->modules[i])
                gpu_driver.cuModuleUnload(gpu->modules[i]);
        for (int i = 0; i < GPU_STAGING_BUFFERS && gpu->staging_done[i]; i++)
            gpu_driver.cuEventDestroy(gpu->staging_done[i]);
        if (gpu->uploads_done)
            gpu_driver.cuEventDestroy(gpu->uploads_done);
        if (gpu->upload_stream)
            gpu_driver.cuStreamDestroy(gpu->upload_stream);
        if (gpu->pinned)
            gpu_driver.cuMemFreeHost(gpu->pinned);
        gpu_leave(gpu);
    }
    if (gpu->is_primary)
        gpu_driver.cuDevicePrimaryCtxRelease(gpu->primary_device);
    reticle_free(gpu);
}

bool reticle_gpu_is_sound(const ReticleGpu *gpu, ReticleError *error)
{
    if (gpu->failure.code == RETICLE_ERROR_NONE)
        return true;
    if (error)
        *error = gpu->failure;
    return false;
}

bool reticle_gpu_wait(ReticleGpu *gpu, ReticleError *error)
{
    if (gpu_enter(gpu)) {
        GPU_ALWAYS(gpu, cuStreamSynchronize, NULL);
        gpu_leave(gpu);
    }
    return reticle_gpu_is_sound(gpu, error);
}

void reticle_gpu_release(ReticleGpu *gpu, ReticleGpuBlock *block)
{
    if (block->data && enter_to_free(gpu)) {
        GPU_ALWAYS(gpu, cuMemFree, (CUdeviceptr)block->data);
        gpu_leave(gpu);
    }
    *block = (ReticleGpuBlock){0};
}

void *reticle_gpu_reserve(ReticleGpu *gpu, ReticleGpuBlock *block, size_t count, size_t size)
{
    size_t wanted;
    /* An impossible size is capped, and the driver then refuses it. */
    if (__builtin_mul_overflow(count, size, &wanted) || wanted > SIZE_MAX / 4)
        wanted = SIZE_MAX / 4;
    if (block->data && wanted <= block->capacity)
        return block->data;
    /* A block that has grown once may grow again, so it gets 50% to spare. */
    wanted = round_up(block->data ? wanted + wanted / 2 : wanted + !wanted, RETICLE_ALIGNMENT);
    reticle_gpu_release(gpu, block);
    if (gpu_enter(gpu)) {
        CUdeviceptr address;
        if (GPU_CALL(gpu, cuMemAlloc, &address, wanted))
            *block = (ReticleGpuBlock){(void *)address, wanted};
        else
            reticle_error_prefix(&gpu->failure, "cannot allocate %zu bytes on the GPU", wanted);
        gpu_leave(gpu);
    }
    return block->data;
}

void *gpu_scratch(ReticleGpu *gpu, size_t size)
{
    return reticle_gpu_reserve(gpu, &gpu->scratch, size, 1);
}

/* Looks a kernel up, and loads its module at the first use. Returns NULL on failure. */
static CUfunction find_kernel(ReticleGpu *gpu, const char *module, const char *kernel)
{
    int slot = 0, image = 0;
    for (; gpu->kernels[slot].name; slot++)
        if (strcmp(gpu->kernels[slot].name, kernel) == 0)
            return gpu->kernels[slot].function;
    assert(slot + 1 < GPU_MAX_KERNELS);
    while (gpu_images[image].name && strcmp(gpu_images[image].name, module) != 0)
        image++;
    assert(gpu_images[image].name);
    CUmodule loaded = gpu->modules[image];
    if (!loaded && !GPU_CALL(gpu, cuModuleLoadData, &loaded, gpu_images[image].fatbin))
        return NULL;
    gpu->modules[image] = loaded;
    if (!GPU_CALL(gpu, cuModuleGetFunction, &gpu->kernels[slot].function, loaded, kernel))
        return NULL;
    gpu->kernels[slot].name = kernel;
    return gpu->kernels[slot].function;
}

void gpu_launch(ReticleGpu *gpu, const char *module, const char *kernel, size_t n_blocks,
                const void *arguments)
{
    if (n_blocks == 0 || !gpu_enter(gpu))
        return;
    CUfunction function = find_kernel(gpu, module, kernel);
    if (function && n_blocks > INT32_MAX)
        reticle_error_set(&gpu->failure, RETICLE_ERROR_TOO_LARGE,
                          "the job is too large for one launch of %s; use the CPU", kernel);
    else if (function)
        GPU_ALWAYS(gpu, cuLaunchKernel, function, (unsigned)n_blocks, 1, 1, GPU_THREADS, 1, 1, 0,
                   NULL, (void *[]){(void *)arguments}, NULL);
    gpu_leave(gpu);
}
