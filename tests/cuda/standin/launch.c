/* The stand-in's modules and kernel launches. */
#include <dlfcn.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#include "standin.h"

#define FATBIN_MAGIC 0xba55ed50
#define MAX_FUNCTIONS 32

struct CUfunc_st {
    CUcontext context;
    const HostKernel *host_kernel;
};

struct CUmod_st {
    CUcontext context;
    const void *fatbin;
    size_t size;
    struct CUfunc_st functions[MAX_FUNCTIONS];
};

CUresult cuModuleLoadData(CUmodule *module, const void *image)
{
    CALL(true);
    const struct {
        uint32_t magic;
        uint16_t version, header_size;
        uint64_t size;
    } *header = image;
    if (header->magic != FATBIN_MAGIC)
        return CUDA_ERROR_INVALID_IMAGE;
    *module = malloc(sizeof **module);
    **module = (struct CUmod_st){
        .context = current_context(), .fatbin = image, .size = header->header_size + header->size};
    counts.alive++;
    return CUDA_SUCCESS;
}

CUresult cuModuleUnload(CUmodule hmod)
{
    RELEASING_CALL();
    require_current(hmod->context, "a module");
    queue_finish_all(hmod->context);
    free(hmod);
    counts.alive--;
    return call.result;
}

/* The kernel must exist both in the fatbin's real machine code and as a host kernel. */
CUresult cuModuleGetFunction(CUfunction *hfunc, CUmodule hmod, const char *name)
{
    CALL(true);
    char text[128];
    const int length = snprintf(text, sizeof text, ".text.%s", name);
    if (!memmem(hmod->fatbin, hmod->size, text, (size_t)length + 1))
        return CUDA_ERROR_NOT_FOUND;
    snprintf(text, sizeof text, "host_%s", name);
    const HostKernel *host_kernel = dlsym(dlopen("libcuda.so.1", RTLD_NOW | RTLD_NOLOAD), text);
    int slot = 0;
    while (slot < MAX_FUNCTIONS && hmod->functions[slot].host_kernel &&
           hmod->functions[slot].host_kernel != host_kernel)
        slot++;
    if (!host_kernel || slot == MAX_FUNCTIONS)
        die("%s has no host kernel", name);
    hmod->functions[slot] = (struct CUfunc_st){hmod->context, host_kernel};
    *hfunc = &hmod->functions[slot];
    return CUDA_SUCCESS;
}

typedef struct {
    const HostKernel *host_kernel;
    unsigned n_blocks;
    int device;
    uint8_t arguments[HOST_MAX_ARGUMENTS];
} Launch;

static void run_launch(CUcontext context, void *data)
{
    const Launch *launch = data;
    if (!is_set("RETICLE_STANDIN_BROKEN", "1"))
        fibers_run(context, launch->host_kernel, launch->n_blocks, launch->arguments);
    access_end();
    memory_close();
}

static void count_launch(const void *data)
{
    counts.launches[((const Launch *)data)->device]++;
}

CUresult describe_launch(Operation *operation, const CUDA_KERNEL_NODE_PARAMS *kernel)
{
    const HostKernel *host_kernel = kernel->func->host_kernel;
    require_current(kernel->func->context, "a kernel");
    if (kernel->gridDimX == 0 || kernel->gridDimX > INT32_MAX ||
        host_kernel->arguments_size > HOST_MAX_ARGUMENTS)
        return CUDA_ERROR_INVALID_VALUE;
    if (kernel->gridDimY * kernel->gridDimZ * kernel->blockDimY * kernel->blockDimZ != 1 ||
        kernel->blockDimX != host_kernel->n_threads || kernel->sharedMemBytes || kernel->extra)
        die("only launches like those of core/cuda/launch.h are modelled");
    Launch launch = {host_kernel, kernel->gridDimX, kernel->func->context->device, {0}};
    memcpy(launch.arguments, kernel->kernelParams[0], host_kernel->arguments_size);
    *operation = (Operation){.run = run_launch, .count = count_launch, .size = sizeof launch};
    memcpy(operation->data, &launch, sizeof launch);
    return CUDA_SUCCESS;
}

CUresult cuLaunchKernel(CUfunction f, unsigned gridDimX, unsigned gridDimY, unsigned gridDimZ,
                        unsigned blockDimX, unsigned blockDimY, unsigned blockDimZ,
                        unsigned sharedMemBytes, CUstream hStream, void **kernelParams,
                        void **extra)
{
    CALL(true);
    Operation operation;
    const CUresult result = describe_launch(
        &operation,
        &(CUDA_KERNEL_NODE_PARAMS){f, gridDimX, gridDimY, gridDimZ, blockDimX, blockDimY, blockDimZ,
                                   sharedMemBytes, kernelParams, extra, NULL, NULL});
    if (result == CUDA_SUCCESS)
        queue_work(stream_of(hStream), &operation);
    return result;
}
