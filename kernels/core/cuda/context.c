/* Creates and frees a ReticleGpu, makes its context current, and finds its kernels. */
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

bool gpu_enter_always(ReticleGpu *gpu)
{
    gpu->is_pushed = gpu->is_pushed || GPU_ALWAYS(gpu, cuCtxPushCurrent, gpu->context);
    gpu->depth += gpu->is_pushed;
    return gpu->is_pushed;
}

bool gpu_enter(ReticleGpu *gpu)
{
    return gpu->failure.code == RETICLE_ERROR_NONE && gpu_enter_always(gpu);
}

void gpu_leave(ReticleGpu *gpu)
{
    assert(gpu->depth > 0);
    if (--gpu->depth > 0 || !gpu->is_pushed)
        return;
    CUcontext own;
    GPU_ALWAYS(gpu, cuCtxPopCurrent, &own);
    gpu->is_pushed = false;
}

/* The push is left to the first call that needs it. */
void reticle_gpu_hold(ReticleGpu *gpu)
{
    if (gpu)
        gpu->depth++;
}

void reticle_gpu_unhold(ReticleGpu *gpu)
{
    if (gpu)
        gpu_leave(gpu);
}

void reticle_gpu_free(ReticleGpu *gpu)
{
    if (!gpu)
        return;
    reticle_gpu_release(gpu, &gpu->scratch);
    if (gpu_enter_always(gpu)) {
        gpu_drain(gpu);
        gpu_free_recorder(gpu);
        for (int i = 0; i < GPU_MAX_MODULES; i++)
            if (gpu->modules[i])
                gpu_driver.cuModuleUnload(gpu->modules[i]);
        for (int i = 0; i < GPU_STAGING_BUFFERS; i++)
            reticle_gpu_event_unref(gpu->staging_done[i]);
        gpu_close_streams(gpu);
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

bool reticle_gpu_recover(ReticleGpu *gpu)
{
    if (gpu->failure.code == RETICLE_ERROR_NO_MEMORY)
        gpu->failure.code = RETICLE_ERROR_NONE;
    if (gpu_enter(gpu)) {
        gpu_drain(gpu);
        gpu_leave(gpu);
    }
    return reticle_gpu_is_sound(gpu, NULL);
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
    if (!gpu_enter(gpu))
        return NULL;
    CUmodule loaded = gpu->modules[image];
    if (loaded || GPU_CALL(gpu, cuModuleLoadData, &loaded, gpu_images[image].fatbin))
        gpu->modules[image] = loaded;
    if (GPU_CALL(gpu, cuModuleGetFunction, &gpu->kernels[slot].function, loaded, kernel))
        gpu->kernels[slot].name = kernel;
    gpu_leave(gpu);
    return gpu->kernels[slot].name ? gpu->kernels[slot].function : NULL;
}

void gpu_launch_sized(ReticleGpu *gpu, const char *module, const char *kernel, size_t n_blocks,
                      const void *arguments, size_t arguments_size)
{
    if (n_blocks == 0 || !reticle_gpu_is_sound(gpu, NULL))
        return;
    CUfunction function = find_kernel(gpu, module, kernel);
    if (function && n_blocks > INT32_MAX)
        reticle_error_set(&gpu->failure, RETICLE_ERROR_TOO_LARGE,
                          "the job is too large for one launch of %s; use the CPU", kernel);
    else if (function)
        gpu_submit(gpu, &(GpuStep){.kind = GPU_STEP_KERNEL,
                                   .size = arguments_size,
                                   .from = arguments,
                                   .name = kernel,
                                   .function = function,
                                   .n_blocks = (unsigned)n_blocks});
}
