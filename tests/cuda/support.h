/* What the CUDA tests share. They run on whichever driver the library path gives. */
#pragma once

#include <cuda.h>
#include <dlfcn.h>
#include <stdio.h>

#include "../elements/support.h"
#include "core/gpu.h"
#include "memory/cuda.h"
#include "meta/layout.h"
#include "standin/controls.h"

#define ON_DEVICE(media) media "(" GST_RETICLE_CUDA_FEATURE ")"
#define QUOTE(name) #name
/* A function of the driver, or of the stand-in alone. */
#define DRIVER(name) ((__typeof__(name) *)dlsym(dlopen("libcuda.so.1", RTLD_NOW), QUOTE(name)))

static inline bool is_emulated(void)
{
    return dlopen("libcuda.so.1", RTLD_NOW) && DRIVER(standin_counts);
}

/* In a child, since a driver that has been initialised does not survive gst-check's forks. */
int count_gpus(void);

/* GST_CHECK_MAIN, which skips all if there is no GPU. */
#define CUDA_CHECK_MAIN(name, may_run)                               \
    int main(int argc, char **argv)                                  \
    {                                                                \
        if (!(may_run)) {                                            \
            puts("1..1\nok 1 - " #name " # SKIP needs " #may_run);   \
            return 77;                                               \
        }                                                            \
        gst_check_init(&argc, &argv);                                \
        return gst_check_run_suite(name##_suite(), #name, __FILE__); \
    }

/* Makes a context of the application's own current, and returns it. */
CUcontext push_own_context(void);
bool is_current(CUcontext context);
