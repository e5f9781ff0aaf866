#include "core/parallel.h"

#include <pthread.h>
#include <sched.h>
#include <signal.h>
#include <stdatomic.h>
#include <unistd.h>

#include "core/clock.h"
#include "core/util.h"

/* A frame's stages follow each other within microseconds, and putting a thread to sleep and waking
 * it takes longer than many of them. So a thread that waits first yields for this long. */
#define LINGER_NANOSECONDS 150000

/* One call of reticle_parallel_for(), on its caller's stack. */
typedef struct Job {
    ReticleTask task;
    void *context;
    size_t n_tasks;
    atomic_size_t next_task;
    /* The pool's lock guards the rest. */
    int n_slots, slots_taken;
    atomic_int workers_inside; /* the caller also reads it with no lock */
    struct Job *next;
} Job;

static struct {
    pthread_mutex_t lock;
    pthread_cond_t job_posted, worker_left;
    Job *jobs; /* oldest first */
    int n_workers;
    atomic_uint n_posted;
} pool = {.lock = PTHREAD_MUTEX_INITIALIZER,
          .job_posted = PTHREAD_COND_INITIALIZER,
          .worker_left = PTHREAD_COND_INITIALIZER};

static pthread_once_t cores_once = PTHREAD_ONCE_INIT;
static int n_cores;

static void count_cores(void)
{
    long count = sysconf(_SC_NPROCESSORS_ONLN);
#ifdef CPU_COUNT
    /* The process's mask: the thread that happens to ask first may be pinned to one core. */
    cpu_set_t mask;
    if (sched_getaffinity(getpid(), sizeof mask, &mask) == 0)
        count = CPU_COUNT(&mask);
#endif
    n_cores = clamp_int((int)count, 1, RETICLE_MAX_THREADS);
}

int reticle_parallel_slots(int n_threads)
{
    pthread_once(&cores_once, count_cores);
    return n_threads > 0 ? min_int(n_threads, n_cores) : n_cores;
}

static void run_tasks(Job *job, int slot)
{
    for (size_t index = job->next_task++; index < job->n_tasks; index = job->next_task++)
        job->task(job->context, index, slot);
}

static Job *job_in_need(void)
{
    Job *job = pool.jobs;
    while (job && (job->slots_taken == job->n_slots || job->next_task >= job->n_tasks))
        job = job->next;
    return job;
}

/* Called with the lock held. */
static void wait_for_job(void)
{
    const unsigned seen = pool.n_posted;
    const uint64_t deadline = reticle_clock_now() + LINGER_NANOSECONDS;
    pthread_mutex_unlock(&pool.lock);
    while (pool.n_posted == seen && !reticle_clock_passed(deadline))
        sched_yield();
    pthread_mutex_lock(&pool.lock);
    if (pool.n_posted == seen)
        pthread_cond_wait(&pool.job_posted, &pool.lock);
}

static void *work(void *unused)
{
#ifdef __linux__
    pthread_setname_np(pthread_self(), "reticle-worker");
#endif
    pthread_mutex_lock(&pool.lock);
    for (;;) {
        Job *job = job_in_need();
        if (!job) {
            wait_for_job();
            continue;
        }
        const int slot = job->slots_taken++;
        job->workers_inside++;
        pthread_mutex_unlock(&pool.lock);
        run_tasks(job, slot);
        pthread_mutex_lock(&pool.lock);
        if (--job->workers_inside == 0)
            pthread_cond_broadcast(&pool.worker_left);
    }
    return unused;
}

/* Workers start on demand and stay for good. If one cannot start, the callers do its share. */
static void start_workers(int wanted)
{
    if (pool.n_workers >= wanted)
        return;
    /* They inherit this mask, so the application's signals never land on them. */
    sigset_t all, before;
    sigfillset(&all);
    pthread_sigmask(SIG_SETMASK, &all, &before);
    pthread_t thread;
    while (pool.n_workers < wanted && pthread_create(&thread, NULL, work, NULL) == 0) {
        pthread_detach(thread);
        pool.n_workers++;
    }
    pthread_sigmask(SIG_SETMASK, &before, NULL);
}

/* The link that points at `job`; for NULL, the end of the list. */
static Job **link_to(const Job *job)
{
    Job **link = &pool.jobs;
    while (*link != job)
        link = &(*link)->next;
    return link;
}

void reticle_parallel_for(int n_threads, size_t n_tasks, ReticleTask task, void *context)
{
    const int n_slots = (int)min_size((size_t)reticle_parallel_slots(n_threads), n_tasks);
    if (n_slots <= 1) {
        for (size_t index = 0; index < n_tasks; index++)
            task(context, index, 0);
        return;
    }
    Job job = {
        .task = task, .context = context, .n_tasks = n_tasks, .n_slots = n_slots, .slots_taken = 1};

    pthread_mutex_lock(&pool.lock);
    start_workers(n_slots - 1);
    *link_to(NULL) = &job;
    pool.n_posted++;
    pthread_mutex_unlock(&pool.lock);
    for (int i = 1; i < n_slots; i++)
        pthread_cond_signal(&pool.job_posted);

    run_tasks(&job, 0);
    const uint64_t deadline = reticle_clock_now() + LINGER_NANOSECONDS;
    while (job.workers_inside > 0 && !reticle_clock_passed(deadline))
        sched_yield();

    pthread_mutex_lock(&pool.lock);
    *link_to(&job) = job.next;
    while (job.workers_inside > 0)
        pthread_cond_wait(&pool.worker_left, &pool.lock);
    pthread_mutex_unlock(&pool.lock);
}
