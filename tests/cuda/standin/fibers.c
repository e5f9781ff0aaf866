/* Runs a thread block with one fiber per thread. Each fiber runs alone until it has to wait for
 * others, so a missing synchronisation gives a wrong result in the forward or in the reverse
 * order. */
#include <string.h>

#include "standin.h"

#define MAX_THREADS 128
#define WARP 32
/* The size is not a power of two, which would put the tops of all stacks in the same cache sets. */
#define STACK_SIZE (32 * 1024 + 320)
#define SAVED_REGISTERS 6

/* The kernels see these as structs with the one field `x`. */
__attribute__((visibility("hidden"))) unsigned threadIdx, blockIdx, gridDim;
Running running;

typedef enum {
    IN_EXCHANGE,
    AT_BARRIER,
    FINISHED,
} State;

typedef struct {
    void *stack_pointer;
    State state;
    int line, source;
    HostExchange kind;
    uint64_t value, result;
} Fiber;

static Fiber fibers[MAX_THREADS];
static _Alignas(64) uint8_t stacks[MAX_THREADS][STACK_SIZE], job[HOST_MAX_ARGUMENTS];
static void *scheduler;
static const HostKernel *host_kernel;
static bool reverse;

/* Saves the callee-saved registers on this stack, and resumes the other stack. */
void switch_stacks(void **own, void *other);
__asm__(".pushsection .text\n"
        "switch_stacks:\n"
        "  push %r15; push %r14; push %r13; push %r12; push %rbp; push %rbx\n"
        "  mov %rsp, (%rdi)\n"
        "  mov %rsi, %rsp\n"
        "  pop %rbx; pop %rbp; pop %r12; pop %r13; pop %r14; pop %r15\n"
        "  pop %rcx; jmp *%rcx\n"
        ".popsection");

void host_fail(const char *what)
{
    die("%s, in thread %u of block %u", what, threadIdx, blockIdx);
}

static uint64_t wait_in(State state, int line, uint64_t value)
{
    Fiber *fiber = &fibers[running.thread];
    fiber->state = state;
    fiber->line = line;
    fiber->value = value;
    switch_stacks(&fiber->stack_pointer, scheduler);
    return fiber->result;
}

int host_barrier(int vote, int line)
{
    return (int)wait_in(AT_BARRIER, line, (uint64_t)vote);
}

uint64_t host_exchange(HostExchange kind, uint32_t mask, uint64_t value, int source, int line)
{
    if (mask != UINT32_MAX || source < 0 || source >= WARP)
        host_fail("only whole warps exchange values");
    fibers[running.thread].kind = kind;
    fibers[running.thread].source = source;
    return wait_in(IN_EXCHANGE, line, value);
}

static void fiber_main(void)
{
    host_kernel->run(job);
    wait_in(FINISHED, 0, 0);
}

static unsigned in_order(unsigned i, unsigned n)
{
    return reverse ? n - 1 - i : i;
}

static void require_together(const Fiber *first, unsigned n, const char *what)
{
    for (unsigned i = 1; i < n; i++)
        if (first[i].state != first->state || first[i].line != first->line)
            host_fail(what);
}

/* Runs a warp until it finishes or reaches a barrier. */
static void run_warp(unsigned warp)
{
    Fiber *lanes = &fibers[(size_t)warp * WARP];
    for (;;) {
        for (unsigned i = 0; i < WARP; i++) {
            threadIdx = warp * WARP + in_order(i, WARP);
            running.thread = (int)threadIdx;
            switch_stacks(&scheduler, fibers[threadIdx].stack_pointer);
        }
        require_together(lanes, WARP, "a warp's lanes wait at different places");
        if (lanes->state != IN_EXCHANGE)
            return;
        uint64_t votes = 0;
        for (int lane = 0; lanes->kind == HOST_BALLOT && lane < WARP; lane++)
            votes |= lanes[lane].value << lane;
        for (int lane = 0; lane < WARP; lane++)
            lanes[lane].result =
                lanes->kind == HOST_SHUFFLE ? lanes[lanes[lane].source].value : votes;
        /* The other exchanges do not order memory. */
        if (lanes->kind == HOST_SYNC)
            running.last_syncwarp[warp] = ++running.now;
    }
}

static void run_block(unsigned n_threads)
{
    for (unsigned i = 0; i < n_threads; i++) {
        /* The stack is laid out so that switch_stacks() enters fiber_main() as if it had been
         * called. */
        void (**top)(void) = (void (**)(void))(stacks[i] + STACK_SIZE);
        top[-1] = NULL;
        top[-2] = fiber_main;
        fibers[i].stack_pointer = top - 2 - SAVED_REGISTERS;
    }
    running.block_began = running.now + 1;
    do {
        running.last_barrier = ++running.now;
        for (unsigned i = 0; i < n_threads / WARP; i++)
            run_warp(in_order(i, n_threads / WARP));
        require_together(fibers, n_threads, "a block's threads wait at different barriers");
        uint64_t all = 1;
        for (unsigned i = 0; i < n_threads; i++)
            all &= fibers[i].value;
        for (unsigned i = 0; i < n_threads; i++)
            fibers[i].result = all;
    } while (fibers->state != FINISHED);
}

void fibers_run(CUcontext context, const HostKernel *kernel, unsigned n_blocks,
                const void *arguments)
{
    host_kernel = kernel;
    reverse = is_set("RETICLE_STANDIN_ORDER", "reverse");
    memcpy(job, arguments, kernel->arguments_size);
    running.context = context;
    running.stacks = (Span){(uintptr_t)stacks, (uintptr_t)stacks + sizeof stacks};
    running.arguments = (Span){(uintptr_t)job, (uintptr_t)job + kernel->arguments_size};
    access_begin();
    gridDim = n_blocks;
    for (unsigned i = 0; i < n_blocks; i++) {
        blockIdx = in_order(i, n_blocks);
        run_block(kernel->n_threads);
    }
}
