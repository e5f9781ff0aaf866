/* Loads the CUDA driver, lists the devices and opens one. */
#include "core/cuda/driver.h"

#include <dlfcn.h>
#include <pthread.h>

#define LIBRARY "libcuda.so.1"
#define QUOTE(name) #name
#define LOAD_CALL(name) *(void **)&gpu_driver.name = find_symbol(library, QUOTE(name));

GpuDriver gpu_driver;
static int n_devices;
static ReticleError load_error; /* why there is no usable driver or device */

bool gpu_succeeded(CUresult result, const char *call, ReticleError *error)
{
    if (result == CUDA_SUCCESS)
        return true;
    const char *cause = NULL;
    gpu_driver.cuGetErrorString(result, &cause);
    reticle_error_set(
        error, result == CUDA_ERROR_OUT_OF_MEMORY ? RETICLE_ERROR_NO_MEMORY : RETICLE_ERROR_DEVICE,
        "CUDA: %s failed: %s (%d)", call, cause ? cause : "unknown cause", result);
    return false;
}

static void *find_symbol(void *library, const char *name)
{
    void *function = dlsym(library, name);
    if (!function)
        reticle_error_set(&load_error, RETICLE_ERROR_DEVICE,
                          "the CUDA driver is too old: it lacks %s", name);
    return function;
}

/* Machine code needs a driver of at least its compiler's major version. This check comes first,
 * because an older driver may lack other functions, and would fail only when it loads a kernel. */
static bool check_version(void *library)
{
    int version = 0;
    LOAD_CALL(cuGetErrorString)
    LOAD_CALL(cuDriverGetVersion)
    if (load_error.code != RETICLE_ERROR_NONE)
        return false;
    /* If the call fails, cuInit() gives the reason. */
    if (gpu_driver.cuDriverGetVersion(&version) != CUDA_SUCCESS || version == 0 ||
        version / 1000 >= CUDA_VERSION / 1000)
        return true;
    return RETICLE_FAIL(&load_error, DEVICE,
                        "the driver supports CUDA %d.%d, but this build needs CUDA %d: update the "
                        "driver, or build with an older nvcc",
                        version / 1000, version % 1000 / 10, CUDA_VERSION / 1000);
}

static void open_driver(void)
{
    void *library = dlopen(LIBRARY, RTLD_NOW | RTLD_LOCAL);
    if (!library) {
        reticle_error_set(&load_error, RETICLE_ERROR_NOT_FOUND, "there is no CUDA driver: %s",
                          dlerror());
        return;
    }
    if (!check_version(library))
        return;
    GPU_DRIVER_CALLS(LOAD_CALL)
    if (load_error.code != RETICLE_ERROR_NONE)
        return;
    const CUresult result = gpu_driver.cuInit(0);
    if (result != CUDA_ERROR_NO_DEVICE && result != CUDA_ERROR_STUB_LIBRARY) {
        if (!gpu_succeeded(result, "cuInit", &load_error) ||
            !GPU_TRY(&load_error, cuDeviceGetCount, &n_devices))
            return;
    }
    if (n_devices == 0)
        reticle_error_set(&load_error, RETICLE_ERROR_NOT_FOUND, "the CUDA driver finds no GPU");
}

int reticle_gpu_count(ReticleError *error)
{
    static pthread_once_t once = PTHREAD_ONCE_INIT;
    pthread_once(&once, open_driver);
    if (load_error.code == RETICLE_ERROR_NONE)
        return n_devices;
    if (error)
        *error = load_error;
    return 0;
}

static bool get_device(int index, CUdevice *device, ReticleError *error)
{
    const int n = reticle_gpu_count(error);
    if (n > 0 && (index < 0 || index >= n))
        return RETICLE_FAIL(error, INVALID, "there is no GPU %d: the devices are 0 to %d", index,
                            n - 1);
    return n > 0 && GPU_TRY(error, cuDeviceGet, device, index);
}

bool reticle_gpu_describe(int index, ReticleGpuInfo *info, ReticleError *error)
{
    CUdevice device;
    int major, minor;
    if (!get_device(index, &device, error) ||
        !GPU_TRY(error, cuDeviceGetName, info->name, sizeof info->name, device) ||
        !GPU_TRY(error, cuDeviceGetAttribute, &major, CU_DEVICE_ATTRIBUTE_COMPUTE_CAPABILITY_MAJOR,
                 device) ||
        !GPU_TRY(error, cuDeviceGetAttribute, &minor, CU_DEVICE_ATTRIBUTE_COMPUTE_CAPABILITY_MINOR,
                 device))
        return false;
    info->capability = 10 * major + minor;
    return GPU_TRY(error, cuDriverGetVersion, &info->driver);
}

ReticleGpu *reticle_gpu_new(int index, ReticleError *error)
{
    CUdevice device;
    CUcontext context;
    if (!get_device(index, &device, error) ||
        !GPU_TRY(error, cuDevicePrimaryCtxRetain, &context, device))
        return NULL;
    ReticleGpu *gpu = reticle_gpu_new_in(context, error);
    if (!gpu) {
        gpu_driver.cuDevicePrimaryCtxRelease(device);
        return NULL;
    }
    gpu->is_primary = true;
    gpu->primary_device = device;
    return gpu;
}
