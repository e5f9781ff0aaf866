/* Helpers that the CUDA tests share. The tests run on whichever libcuda.so.1 is first on the
 * library path: the real driver or the stand-in. */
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
/* Looks up a function of the driver, or one that only the stand-in has. */
#define DRIVER(name) ((__typeof__(name) *)dlsym(dlopen("libcuda.so.1", RTLD_NOW), QUOTE(name)))

static inline bool is_emulated(void)
{
    return dlopen("libcuda.so.1", RTLD_NOW) && DRIVER(standin_counts);
}

/* Counts the GPUs in a child process, because an initialised driver does not survive gst-check's
 * forks. */
int count_gpus(void);

/* Like GST_CHECK_MAIN, but skips the whole suite unless `may_run` holds. Elements take the GPU by
 * default, until a test unsets RETICLE_GPU. */
#define CUDA_CHECK_MAIN(name, may_run)                               \
    int main(int argc, char **argv)                                  \
    {                                                                \
        if (!(may_run)) {                                            \
            puts("1..1\nok 1 - " #name " # SKIP needs " #may_run);   \
            return 77;                                               \
        }                                                            \
        g_setenv("RETICLE_GPU", "prefer", TRUE);                     \
        gst_check_init(&argc, &argv);                                \
        return gst_check_run_suite(name##_suite(), #name, __FILE__); \
    }

/* Makes a context current as an application would, and returns it. */
CUcontext push_own_context(void);
bool is_current(CUcontext context);

/* Runs a launch line on the stand-in, asserts that it leaks nothing, and returns what it has added
 * to the counts. */
StandinCounts counts_of(const char *launch);

/* Asserts that two frames have the same matches, and at least one. */
void assert_same_matches(GstBuffer *a, GstBuffer *b);
