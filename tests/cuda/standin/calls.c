/* What every driver call does: it takes the lock, is counted, and may be made to fail. */
#include <dlfcn.h>
#include <inttypes.h>
#include <pthread.h>
#include <stdarg.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#include "standin.h"

StandinCounts counts;
static pthread_mutex_t lock = PTHREAD_MUTEX_INITIALIZER;
static uint64_t failing_call;

void die(const char *format, ...)
{
    va_list arguments;
    va_start(arguments, format);
    fputs("cuda stand-in: ", stderr);
    vfprintf(stderr, format, arguments);
    fputc('\n', stderr);
    va_end(arguments);
    abort();
}

bool is_set(const char *variable, const char *value)
{
    const char *found = getenv(variable);
    return found && strcmp(found, value) == 0;
}

uint64_t number_in(const char *variable)
{
    const char *text = getenv(variable);
    return text ? strtoull(text, NULL, 10) : 0;
}

Call call_begin(const char *name, const void *caller, bool needs_context)
{
    pthread_mutex_lock(&lock);
    if (counts.calls == 0 && failing_call == 0)
        failing_call = number_in("RETICLE_STANDIN_FAIL");
    if (++counts.calls == failing_call) {
        Dl_info info;
        counts.failed_call = name;
        counts.failed_for_us = dladdr(caller, &info) && !strstr(info.dli_fname, "libgstcuda");
        return (Call){strstr(name, "Alloc") ? CUDA_ERROR_OUT_OF_MEMORY : CUDA_ERROR_UNKNOWN};
    }
    if (needs_context && !current_context() && !counts.failed_call)
        die("%s with no current context", name);
    return (Call){needs_context && !current_context() ? CUDA_ERROR_INVALID_CONTEXT : CUDA_SUCCESS};
}

void call_end(Call *call)
{
    pthread_mutex_unlock(&lock);
}

StandinCounts standin_counts(void)
{
    pthread_mutex_lock(&lock);
    const StandinCounts copy = counts;
    pthread_mutex_unlock(&lock);
    return copy;
}

void standin_fail_call(uint64_t call)
{
    pthread_mutex_lock(&lock);
    failing_call = call;
    pthread_mutex_unlock(&lock);
}

__attribute__((destructor)) static void report(void)
{
    const uint64_t reporting_pid = number_in("RETICLE_STANDIN_REPORT");
    uint64_t launches = 0;
    for (int device = 0; device < STANDIN_DEVICES; device++)
        launches += counts.launches[device];
    if (reporting_pid == (uint64_t)getpid() || (reporting_pid && counts.allocations > 0))
        fprintf(stderr,
                "cuda stand-in: h2d_bytes=%" PRIu64 " d2h_bytes=%" PRIu64 " launches=%" PRIu64
                " leaked=%" PRId64 " waits=%" PRIu64 " calls=%" PRIu64 " staged_bytes=%" PRIu64
                "\n",
                counts.h2d_bytes, counts.d2h_bytes, launches, counts.alive, counts.waits,
                counts.calls, counts.staged_bytes);
}

CUresult cuGetErrorName(CUresult error, const char **pStr)
{
    *pStr = error == CUDA_ERROR_OUT_OF_MEMORY ? "CUDA_ERROR_OUT_OF_MEMORY" : "CUDA_ERROR";
    return CUDA_SUCCESS;
}

CUresult cuGetErrorString(CUresult error, const char **pStr)
{
    *pStr = error == CUDA_ERROR_OUT_OF_MEMORY ? "out of memory" : "injected failure";
    return CUDA_SUCCESS;
}
