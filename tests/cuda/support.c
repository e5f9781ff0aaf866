/* The helpers of support.h. */
#include "support.h"

#include <sys/wait.h>
#include <unistd.h>

int count_gpus(void)
{
    const pid_t child = fork();
    if (child == 0)
        _exit(reticle_gpu_count(NULL));
    int status = 0;
    waitpid(child, &status, 0);
    return WIFEXITED(status) ? WEXITSTATUS(status) : 0;
}

CUcontext push_own_context(void)
{
    CUcontext context = NULL;
    fail_unless(DRIVER(cuInit)(0) == CUDA_SUCCESS &&
                DRIVER(cuDevicePrimaryCtxRetain)(&context, 0) == CUDA_SUCCESS &&
                DRIVER(cuCtxPushCurrent)(context) == CUDA_SUCCESS);
    return context;
}

bool is_current(CUcontext context)
{
    CUcontext current = NULL;
    return DRIVER(cuCtxGetCurrent)(&current) == CUDA_SUCCESS && current == context;
}
