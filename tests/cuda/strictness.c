/* Checks that the stand-in catches the mistakes that the other tests rely on it to catch. */
#include <signal.h>
#include <sys/wait.h>
#include <unistd.h>

#include "core/cuda/driver.h"
#include "standin/faulty.h"
#include "support.h"

#define SIZE (GPU_THREADS * sizeof(uint32_t))

static uint32_t *allocate(void)
{
    CUdeviceptr words;
    DRIVER(cuMemAlloc)(&words, SIZE);
    return (uint32_t *)words;
}

static void launch_on(CUstream stream, FaultyJob job)
{
    CUmodule module;
    CUfunction kernel;
    DRIVER(cuModuleLoadData)(&module, gpu_images[0].fatbin);
    DRIVER(cuModuleGetFunction)(&kernel, module, "faulty");
    DRIVER(cuLaunchKernel)(kernel, 1, 1, 1, GPU_THREADS, 1, 1, 0, stream, (void *[]){&job}, NULL);
}

static void launch(FaultyJob job)
{
    launch_on(NULL, job);
}

static CUstream new_stream(CUstream_flags flags)
{
    CUstream stream;
    DRIVER(cuStreamCreate)(&stream, flags);
    return stream;
}

/* Two blocking streams are each ordered against the default stream, but not against each other. */
static void fill_beside_a_kernel(int unused)
{
    uint32_t *words = allocate();
    launch_on(new_stream(CU_STREAM_DEFAULT), (FaultyJob){words, FAULT_NONE});
    DRIVER(cuMemsetD8Async)((CUdeviceptr)(words + 5), 0, 1, new_stream(CU_STREAM_DEFAULT));
}

static void await_too_early(int unused)
{
    uint32_t *words = allocate(), *copy = allocate();
    CUstream writer = new_stream(CU_STREAM_DEFAULT), reader = new_stream(CU_STREAM_DEFAULT);
    CUevent event;
    DRIVER(cuEventCreate)(&event, 0);
    DRIVER(cuEventRecord)(event, writer);
    launch_on(writer, (FaultyJob){words, FAULT_NONE});
    DRIVER(cuStreamWaitEvent)(reader, event, 0);
    DRIVER(cuMemcpyDtoDAsync)((CUdeviceptr)copy, (CUdeviceptr)words, SIZE, reader);
}

static void leave_nodes_unordered(int unused)
{
    const CUDA_MEMSET_NODE_PARAMS fill = {(CUdeviceptr)allocate(), 0, 0, 1, SIZE, 1};
    CUcontext context;
    CUgraph graph;
    CUgraphNode node;
    DRIVER(cuCtxGetCurrent)(&context);
    DRIVER(cuGraphCreate)(&graph, 0);
    for (int i = 0; i < 2; i++)
        DRIVER(cuGraphAddMemsetNode)(&node, graph, NULL, 0, &fill, context);
}

static void run_kernel(int fault)
{
    launch((FaultyJob){allocate(), (Fault)fault});
}

static void give_host_memory(int unused)
{
    launch((FaultyJob){g_malloc(SIZE), FAULT_NONE});
}

static void use_after_free(int unused)
{
    uint32_t *words = allocate();
    DRIVER(cuMemFree)((CUdeviceptr)words);
    launch((FaultyJob){words, FAULT_NONE});
}

static void use_another_context(int unused)
{
    uint32_t *words = allocate();
    CUcontext other;
    DRIVER(cuDevicePrimaryCtxRetain)(&other, 1);
    DRIVER(cuCtxPushCurrent)(other);
    launch((FaultyJob){words, FAULT_NONE});
}

static void use_no_context(int unused)
{
    DRIVER(cuCtxPopCurrent)(NULL);
}

static void read_on_the_host(int unused)
{
    signal(SIGSEGV, SIG_DFL);
    g_print("%u", *allocate());
}

static const struct {
    void (*make)(int fault);
    Fault fault;
    const char *message;
} mistakes[] = {
    {run_kernel, FAULT_UNWRITTEN, "read before it is written"},
    {run_kernel, FAULT_RACE, "a race on shared memory"},
    {run_kernel, FAULT_SPLIT_BARRIER, "different barriers"},
    {run_kernel, FAULT_SPLIT_WARP, "lanes wait at different places"},
    {run_kernel, FAULT_MISALIGNED, "misaligned"},
    {run_kernel, FAULT_PAST_THE_END, "outside the context's device memory"},
    {give_host_memory, FAULT_NONE, "outside the context's device memory"},
    {use_after_free, FAULT_NONE, "outside the context's device memory"},
    {use_another_context, FAULT_NONE, "outside the context's device memory"},
    {use_no_context, FAULT_NONE, "no current context"},
    {fill_beside_a_kernel, FAULT_NONE, "two streams race"},
    {await_too_early, FAULT_NONE, "two streams race"},
    {leave_nodes_unordered, FAULT_NONE, "could run at once"},
    {read_on_the_host, FAULT_NONE, ""},
};

GST_START_TEST(a_mistake_ends_the_process)
{
    push_own_context();
    const pid_t child = fork();
    if (child == 0) {
        if (freopen("message", "w", stderr))
            setbuf(stderr, NULL);
        mistakes[__i__].make(mistakes[__i__].fault);
        DRIVER(cuStreamSynchronize)(NULL);
        _exit(0);
    }
    int status;
    waitpid(child, &status, 0);
    g_autofree char *text = NULL;
    fail_unless(WIFSIGNALED(status) && g_file_get_contents("message", &text, NULL, NULL));
    fail_unless(strstr(text, mistakes[__i__].message), "%s", text);
}
GST_END_TEST

GST_START_TEST(a_missing_wait_gives_stale_data)
{
    g_unsetenv("RETICLE_STANDIN_SCHEDULE");
    push_own_context();
    uint32_t *words = allocate(), *pinned;
    CUevent event;
    DRIVER(cuMemAllocHost)((void **)&pinned, SIZE);
    DRIVER(cuEventCreate)(&event, 0);
    launch((FaultyJob){words, FAULT_NONE});
    DRIVER(cuMemcpyDtoHAsync)(pinned, (CUdeviceptr)words, SIZE, NULL);
    DRIVER(cuEventRecord)(event, NULL);
    DRIVER(cuStreamSynchronize)(new_stream(CU_STREAM_NON_BLOCKING));
    fail_unless(pinned[0] != 1 && DRIVER(cuEventQuery)(event) == CUDA_ERROR_NOT_READY);
    DRIVER(cuStreamSynchronize)(NULL);
    fail_unless(DRIVER(cuEventQuery)(event) == CUDA_SUCCESS);
    fail_unless(pinned[0] == 1 && pinned[GPU_THREADS - 1] == 0);
}
GST_END_TEST

static Suite *strictness_suite(void)
{
    TCase *tests;
    Suite *suite = make_suite("strictness", &tests);
    tcase_add_loop_test(tests, a_mistake_ends_the_process, 0, G_N_ELEMENTS(mistakes));
    tcase_add_test(tests, a_missing_wait_gives_stale_data);
    return suite;
}

CUDA_CHECK_MAIN(strictness, is_emulated())
