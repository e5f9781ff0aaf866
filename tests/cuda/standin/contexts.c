/* The stand-in's devices, and each thread's stack of contexts. */
#include <stdatomic.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#include "standin.h"

/* nvcodec leaves contexts pushed while it looks for decoders, so the stack is deep. */
#define MAX_DEPTH 256
#define MAX_CONTEXTS 65536

static __thread CUcontext stack[MAX_DEPTH];
static __thread int depth;
/* No entry is ever reused, so that the use of a destroyed context is detected. The primary contexts
 * come first. */
static struct CUctx_st contexts[MAX_CONTEXTS];
static int n_contexts = STANDIN_DEVICES;

CUcontext current_context(void)
{
    return depth > 0 ? stack[depth - 1] : NULL;
}

void require_current(CUcontext owner, const char *what)
{
    if (owner != current_context() && !counts.failed_call)
        die("%s belongs to another context than the current one", what);
}

static void push(CUcontext context)
{
    if (depth == MAX_DEPTH)
        die("contexts are pushed and never popped");
    if (!context || context->n_users == 0)
        die("a context is used after its end");
    stack[depth++] = context;
}

static CUresult check_device(int device)
{
    return device >= 0 && device < STANDIN_DEVICES ? CUDA_SUCCESS : CUDA_ERROR_INVALID_DEVICE;
}

CUresult cuInit(unsigned flags)
{
    /* As with a real driver, only the first call can fail. */
    static atomic_bool ready;
    if (ready)
        return CUDA_SUCCESS;
    CALL(false);
    ready = !is_set("CUDA_VISIBLE_DEVICES", "");
    return ready ? CUDA_SUCCESS : CUDA_ERROR_NO_DEVICE;
}

CUresult cuDriverGetVersion(int *version)
{
    CALL(false);
    const int wanted = (int)number_in("RETICLE_STANDIN_VERSION");
    *version = wanted ? wanted : CUDA_VERSION;
    return CUDA_SUCCESS;
}

CUresult cuDeviceGetCount(int *count)
{
    CALL(false);
    *count = STANDIN_DEVICES;
    return CUDA_SUCCESS;
}

CUresult cuDeviceGet(CUdevice *device, int ordinal)
{
    CALL(false);
    *device = ordinal;
    return check_device(ordinal);
}

CUresult cuDeviceGetName(char *name, int len, CUdevice dev)
{
    CALL(false);
    snprintf(name, (size_t)len, "stand-in %d, emulated on the CPU", dev);
    return check_device(dev);
}

CUresult cuDeviceGetUuid(CUuuid *uuid, CUdevice dev)
{
    CALL(false);
    memset(uuid, dev + 1, sizeof *uuid);
    return check_device(dev);
}

CUresult cuDeviceCanAccessPeer(int *canAccessPeer, CUdevice dev, CUdevice peerDev)
{
    CALL(false);
    *canAccessPeer = 0;
    return CUDA_SUCCESS;
}

CUresult cuDeviceGetAttribute(int *pi, CUdevice_attribute attrib, CUdevice dev)
{
    CALL(false);
    *pi = 0;
    if (attrib == CU_DEVICE_ATTRIBUTE_COMPUTE_CAPABILITY_MAJOR)
        *pi = 9;
    else if (attrib == CU_DEVICE_ATTRIBUTE_TEXTURE_ALIGNMENT)
        *pi = 512;
    return check_device(dev);
}

static CUcontext retain_context(CUcontext context, int device)
{
    context->device = device;
    counts.alive += context->n_users++ == 0;
    return context;
}

static void release_context(CUcontext context)
{
    if (context->n_users == 0)
        die("a context is released twice");
    queue_finish_all(context);
    if (--context->n_users > 0)
        return;
    queue_end_context(context);
    counts.alive--;
}

/* GStreamer looks up this version of the function. */
CUresult cuCtxCreate_v2(CUcontext *pctx, unsigned flags, CUdevice dev);

CUresult cuCtxCreate_v2(CUcontext *pctx, unsigned flags, CUdevice dev)
{
    CALL(false);
    if (check_device(dev) != CUDA_SUCCESS || n_contexts == MAX_CONTEXTS)
        return CUDA_ERROR_INVALID_DEVICE;
    push(*pctx = retain_context(&contexts[n_contexts++], dev));
    return CUDA_SUCCESS;
}

CUresult cuCtxDestroy(CUcontext ctx)
{
    RELEASING_CALL();
    release_context(ctx);
    depth -= current_context() == ctx;
    return call.result;
}

CUresult cuDevicePrimaryCtxRetain(CUcontext *pctx, CUdevice dev)
{
    CALL(false);
    if (check_device(dev) == CUDA_SUCCESS)
        *pctx = retain_context(&contexts[dev], dev);
    return check_device(dev);
}

CUresult cuDevicePrimaryCtxRelease(CUdevice dev)
{
    RELEASING_CALL();
    release_context(&contexts[dev]);
    return call.result;
}

CUresult cuCtxPushCurrent(CUcontext ctx)
{
    CALL(false);
    push(ctx);
    return CUDA_SUCCESS;
}

CUresult cuCtxPopCurrent(CUcontext *pctx)
{
    RELEASING_CALL();
    if (depth == 0 && !counts.failed_call)
        die("a context is popped that was never pushed");
    if (pctx)
        *pctx = current_context();
    depth -= depth > 0;
    return call.result;
}

/* Tests call this to observe the context, so it is not counted and never fails. */
CUresult cuCtxGetCurrent(CUcontext *pctx)
{
    *pctx = current_context();
    return CUDA_SUCCESS;
}
