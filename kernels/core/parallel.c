/* The pool of workers behind reticle_parallel_for(), and background threads. */
#include "core/parallel.h"

#include <assert.h>
#include <fenv.h>
#include <sched.h>
#include <signal.h>
#include <stdatomic.h>
#include <sys/resource.h>
#include <unistd.h>

#include "core/clock.h"
#include "core/util.h"

/* A waiting thread spins, yielding its core, for this many nanoseconds before it sleeps. The stages
 * of a frame follow each other within microseconds, and many are shorter than a sleep and wake-up.
 */
#define SPIN_NANOSECONDS 150000

/* Linux supports at most this many CPUs. A plain cpu_set_t holds only 1024. */
#define MAX_CPUS 8192

typedef struct {
    cpu_set_t sets[MAX_CPUS / CPU_SETSIZE];
} CpuMask;

typedef struct {
    int policy, priority, nice;
} Scheduling;

/* One call of reticle_parallel_for(). It lives on the caller's stack. */
typedef struct Job {
    ReticleTask task;
    void *context;
    size_t n_tasks;
    fenv_t floating_point; /* the caller's rounding mode and treatment of subnormal numbers */
    atomic_size_t next_task;
    /* The pool's lock guards the remaining fields. */
    int n_slots, slots_taken;
    atomic_int workers_inside; /* the caller also reads this without the lock */
    struct Job *next;
} Job;

typedef struct {
    pthread_mutex_t lock;
    pthread_cond_t job_posted, worker_left;
    Job *jobs; /* oldest first */
    int n_workers;
    atomic_uint n_posted;
    /* Set if a worker was not allowed to raise the low priority that it inherited. */
    bool has_demoted_worker;
    uintptr_t generation; /* workers of an earlier generation exit */
} Pool;

#define EMPTY_POOL                                                                 \
    {                                                                              \
        .lock = PTHREAD_MUTEX_INITIALIZER, .job_posted = PTHREAD_COND_INITIALIZER, \
        .worker_left = PTHREAD_COND_INITIALIZER                                    \
    }

static Pool pool = EMPTY_POOL;
static atomic_int n_cores;  /* 0 until they are counted */
static unsigned fork_count; /* the forks between the loading of the library and this process */

/* Only the thread that called fork() exists in the child. The workers and the callers of all jobs
 * are gone, and one of them may have held the lock, so the child starts from an empty pool. */
static void reset_in_child(void)
{
    pool = (Pool)EMPTY_POOL;
    n_cores = 0;
    fork_count++;
}

__attribute__((constructor)) static void register_fork_handler(void)
{
    pthread_atfork(NULL, NULL, reset_in_child);
}

/* Linux keeps affinity and scheduling per thread. The main thread, whose id is the process's,
 * stands for the process here, as it does for `taskset -p`. */
static bool get_process_affinity(CpuMask *mask)
{
    return sched_getaffinity(getpid(), sizeof *mask, mask->sets) == 0;
}

/* Returns the scheduling that a thread inherits from thread `id`. 0 is the calling thread. */
static Scheduling scheduling_of(pid_t id)
{
    const int policy = sched_getscheduler(id);
    struct sched_param parameters = {0};
    sched_getparam(id, &parameters);
    Scheduling found = {policy & ~SCHED_RESET_ON_FORK, parameters.sched_priority,
                        getpriority(PRIO_PROCESS, (id_t)id)};
    if (policy & SCHED_RESET_ON_FORK) {
        if (found.policy != SCHED_BATCH && found.policy != SCHED_IDLE)
            found = (Scheduling){SCHED_OTHER, 0, 0};
        found.nice = max_int(found.nice, 0);
    }
    return found;
}

static bool has_process_scheduling(void)
{
    const Scheduling own = scheduling_of(0), process = scheduling_of(getpid());
    return own.policy == process.policy && own.priority == process.priority &&
           own.nice == process.nice;
}

/* Gives a new thread the process's affinity and scheduling in place of its starter's. Returns false
 * if the system refuses the scheduling: an unprivileged thread cannot raise its own priority. */
static bool adopt_process_settings(const char *name)
{
    CpuMask mask;
    if (get_process_affinity(&mask))
        sched_setaffinity(0, sizeof mask, mask.sets);
    if (!has_process_scheduling()) {
        const Scheduling process = scheduling_of(getpid());
        setpriority(PRIO_PROCESS, 0, process.nice);
        sched_setscheduler(0, process.policy,
                           &(struct sched_param){.sched_priority = process.priority});
    }
    pthread_setname_np(pthread_self(), name);
    return has_process_scheduling();
}

/* Starts a thread that blocks every signal except those that its own faults raise. So the
 * application's signals go to the application's threads, and a crash still reaches its handler. */
static bool start_thread(pthread_t *thread, void *(*run)(void *), void *argument)
{
    static const int faults[] = {SIGBUS, SIGFPE, SIGILL, SIGSEGV, SIGSYS, SIGTRAP};
    sigset_t blocked, before;
    sigfillset(&blocked);
    for (size_t i = 0; i < N_ELEMENTS(faults); i++)
        sigdelset(&blocked, faults[i]);
    pthread_sigmask(SIG_SETMASK, &blocked, &before);
    const bool started = pthread_create(thread, NULL, run, argument) == 0;
    pthread_sigmask(SIG_SETMASK, &before, NULL);
    return started;
}

static int count_cores(void)
{
    CpuMask mask;
    const long count = get_process_affinity(&mask) ? CPU_COUNT_S(sizeof mask, mask.sets)
                                                   : sysconf(_SC_NPROCESSORS_ONLN);
    return clamp_int((int)count, 1, RETICLE_MAX_THREADS);
}

int reticle_parallel_slots(int n_threads)
{
    /* Callers size scratch memory by the count, so the first count that is stored must stand. */
    int uncounted = 0;
    if (n_cores == 0)
        atomic_compare_exchange_strong(&n_cores, &uncounted, count_cores());
    return n_threads > 0 ? min_int(n_threads, n_cores) : n_cores;
}

static void run_tasks(Job *job, int slot)
{
    for (size_t index = job->next_task++; index < job->n_tasks; index = job->next_task++)
        job->task(job->context, index, slot);
}

/* Returns the oldest job that has a free slot and a task left, or NULL. The lock must be held. */
static Job *find_open_job(void)
{
    Job *job = pool.jobs;
    while (job && (job->slots_taken == job->n_slots || job->next_task >= job->n_tasks))
        job = job->next;
    return job;
}

/* Waits until a job may have been posted. The lock must be held. */
static void wait_for_job(void)
{
    const unsigned seen = pool.n_posted;
    const uint64_t deadline = reticle_clock_now() + SPIN_NANOSECONDS;
    pthread_mutex_unlock(&pool.lock);
    while (pool.n_posted == seen && !reticle_clock_passed(deadline))
        sched_yield();
    pthread_mutex_lock(&pool.lock);
    if (pool.n_posted == seen)
        pthread_cond_wait(&pool.job_posted, &pool.lock);
}

static void *run_worker(void *generation)
{
    const bool is_demoted = !adopt_process_settings("reticle-worker");
    pthread_mutex_lock(&pool.lock);
    if (is_demoted && pool.generation == (uintptr_t)generation)
        pool.has_demoted_worker = true;
    while (pool.generation == (uintptr_t)generation) {
        Job *job = find_open_job();
        if (!job) {
            wait_for_job();
            continue;
        }
        const int slot = job->slots_taken++;
        job->workers_inside++;
        pthread_mutex_unlock(&pool.lock);
        fesetenv(&job->floating_point);
        run_tasks(job, slot);
        pthread_mutex_lock(&pool.lock);
        if (--job->workers_inside == 0)
            pthread_cond_broadcast(&pool.worker_left);
    }
    pthread_mutex_unlock(&pool.lock);
    return NULL;
}

/* Makes every worker exit once it has left its job. The lock must be held. */
static void retire_workers(void)
{
    pool.generation++;
    pool.n_workers = 0;
    pool.has_demoted_worker = false;
    pool.n_posted++;
    pthread_cond_broadcast(&pool.job_posted);
}

/* Grows the pool to `wanted` workers. If a worker cannot start, the callers do its part of the
 * work. The lock must be held. */
static void start_workers(int wanted)
{
    /* Workers that are stuck at a low priority are replaced by the first caller that can pass on
     * the right one. Otherwise workers last as long as the process. */
    if (pool.has_demoted_worker && has_process_scheduling())
        retire_workers();
    pthread_t thread;
    while (pool.n_workers < wanted && start_thread(&thread, run_worker, (void *)pool.generation)) {
        pthread_detach(thread);
        pool.n_workers++;
    }
}

/* Returns the link in the list of jobs that points at `job`, or the end of the list for NULL. */
static Job **link_to(const Job *job)
{
    Job **link = &pool.jobs;
    while (*link != job)
        link = &(*link)->next;
    return link;
}

void reticle_parallel_for(int n_threads, size_t n_tasks, ReticleTask task, void *context)
{
    assert(task);
    const int n_slots = (int)min_size((size_t)reticle_parallel_slots(n_threads), n_tasks);
    if (n_slots <= 1) {
        for (size_t index = 0; index < n_tasks; index++)
            task(context, index, 0);
        return;
    }
    Job job = {
        .task = task, .context = context, .n_tasks = n_tasks, .n_slots = n_slots, .slots_taken = 1};
    fegetenv(&job.floating_point);

    pthread_mutex_lock(&pool.lock);
    start_workers(n_slots - 1);
    *link_to(NULL) = &job;
    pool.n_posted++;
    pthread_mutex_unlock(&pool.lock);
    for (int i = 1; i < n_slots; i++)
        pthread_cond_signal(&pool.job_posted);

    run_tasks(&job, 0);
    const uint64_t deadline = reticle_clock_now() + SPIN_NANOSECONDS;
    while (job.workers_inside > 0 && !reticle_clock_passed(deadline))
        sched_yield();

    pthread_mutex_lock(&pool.lock);
    *link_to(&job) = job.next;
    while (job.workers_inside > 0)
        pthread_cond_wait(&pool.worker_left, &pool.lock);
    pthread_mutex_unlock(&pool.lock);
}

static void *run_background(void *argument)
{
    const BackgroundThread *thread = argument;
    adopt_process_settings("reticle-setup");
    thread->run(thread->context);
    return NULL;
}

bool background_start(BackgroundThread *thread, void (*run)(void *context), void *context)
{
    assert(!thread->started);
    *thread = (BackgroundThread){.run = run, .context = context, .fork_count = fork_count};
    thread->started = start_thread(&thread->thread, run_background, thread);
    return thread->started;
}

bool background_join(BackgroundThread *thread)
{
    if (!thread->started)
        return true;
    thread->started = false;
    if (thread->fork_count != fork_count)
        return false;
    pthread_join(thread->thread, NULL);
    return true;
}
