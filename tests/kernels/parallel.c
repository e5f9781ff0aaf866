/* The thread pool: its scheduling of tasks, its behaviour across fork(), and the settings that its
 * workers have. A case that needs a pool with no workers yet runs in a forked child. */
#include <dirent.h>
#include <fenv.h>
#include <sched.h>
#include <signal.h>
#include <stdatomic.h>
#include <sys/resource.h>
#include <unistd.h>

#include "check.h"
#include "core/parallel.h"

#define N_TASKS 500

typedef struct {
    int n_threads;
    bool nested;
    atomic_int runs[N_TASKS], in_slot[RETICLE_MAX_THREADS], faults;
} Counts;

static bool every_task_runs_once(int n_threads, bool nested);

static void count_task(void *context, size_t index, int slot)
{
    Counts *counts = context;
    counts->faults +=
        slot >= reticle_parallel_slots(counts->n_threads) || counts->in_slot[slot]++ != 0;
    counts->runs[index]++;
    if (counts->nested && index % 50 == 0)
        counts->faults += !every_task_runs_once(0, false);
    counts->in_slot[slot]--;
}

/* Also checks that no two tasks have the same slot at the same time. */
static bool every_task_runs_once(int n_threads, bool nested)
{
    Counts counts = {.n_threads = n_threads, .nested = nested};
    reticle_parallel_for(n_threads, N_TASKS, count_task, &counts);
    for (int i = 0; i < N_TASKS; i++)
        counts.faults += counts.runs[i] != 1;
    return counts.faults == 0;
}

static int count_threads(void)
{
    DIR *tasks = opendir("/proc/self/task");
    CHECK(tasks);
    int n = 0;
    for (const struct dirent *entry; (entry = readdir(tasks));)
        n += entry->d_name[0] != '.';
    closedir(tasks);
    return n;
}

static void *return_at_once(void *unused)
{
    return NULL;
}

static void the_pool_stays_within_the_cores(Check *check)
{
    /* ThreadSanitizer starts a thread of its own with the program's first one. */
    pthread_t first;
    CHECK(pthread_create(&first, NULL, return_at_once, NULL) == 0);
    pthread_join(first, NULL);
    const int before = count_threads();
    CHECK(every_task_runs_once(1000, true));
    CHECK(count_threads() - before <= reticle_parallel_slots(0) - 1);
    CHECK(reticle_parallel_slots(1) == 1);
}

static void *call_repeatedly(void *faults)
{
    for (int i = 0; i < 200; i++)
        *(atomic_int *)faults += !every_task_runs_once(i % 4, i % 10 == 0);
    return NULL;
}

static void many_callers_share_the_pool(Check *check)
{
    pthread_t callers[6];
    atomic_int faults = 0;
    for (size_t i = 0; i < N_ELEMENTS(callers); i++)
        CHECK(pthread_create(&callers[i], NULL, call_repeatedly, &faults) == 0);
    for (size_t i = 0; i < N_ELEMENTS(callers); i++)
        pthread_join(callers[i], NULL);
    CHECK(faults == 0);
}

/* What a thread may inherit from the thread that starts it. */
typedef struct {
    cpu_set_t cores;
    int policy, nice, rounding;
    sigset_t blocked;
} Settings;

static Settings own_settings(void)
{
    Settings own = {.policy = sched_getscheduler(0),
                    .nice = getpriority(PRIO_PROCESS, 0),
                    .rounding = fegetround()};
    sched_getaffinity(0, sizeof own.cores, &own.cores);
    pthread_sigmask(SIG_BLOCK, NULL, &own.blocked);
    return own;
}

typedef struct {
    atomic_int n_started;
    bool had_worker;
    Settings worker;
} Rendezvous;

/* Each of two tasks waits for the other to start, so one of them has to run on a worker. The
 * deadline only turns a hang into a failure. */
static void wait_for_other_task(void *context, size_t index, int slot)
{
    Rendezvous *rendezvous = context;
    const uint64_t deadline = reticle_clock_now() + 30000000000U;
    rendezvous->n_started++;
    while (rendezvous->n_started < 2 && !reticle_clock_passed(deadline))
        sched_yield();
    if (slot != 0) {
        rendezvous->had_worker = true;
        rendezvous->worker = own_settings();
    }
}

static void *run_rendezvous(void *rendezvous)
{
    reticle_parallel_for(2, 2, wait_for_other_task, rendezvous);
    return NULL;
}

static Settings settings_of_a_worker(void)
{
    Rendezvous rendezvous = {0};
    run_rendezvous(&rendezvous);
    CHECK_THAT(rendezvous.had_worker, "no worker took a task");
    return rendezvous.worker;
}

static void need_two_cores(void)
{
    if (reticle_parallel_slots(0) < 2)
        check_skip("a single core has no workers");
}

static void tasks_run_concurrently(Check *check)
{
    need_two_cores();
    settings_of_a_worker();
}

static void tasks_round_as_their_caller_does(Check *check)
{
    need_two_cores();
    Rendezvous upward = {0};
    fesetround(FE_UPWARD);
    run_rendezvous(&upward);
    fesetround(FE_TONEAREST);
    CHECK(upward.had_worker && upward.worker.rounding == FE_UPWARD);
    CHECK(settings_of_a_worker().rounding == FE_TONEAREST);
}

static void use_the_pool(Check *check)
{
    settings_of_a_worker();
    CHECK(every_task_runs_once(0, true));
}

static void use_the_pool_and_fork_again(Check *check)
{
    use_the_pool(check);
    check_in_child(check, use_the_pool);
}

static void a_child_and_a_grandchild_get_workers(Check *check)
{
    need_two_cores();
    use_the_pool(check);
    check_in_child(check, use_the_pool_and_fork_again);
    use_the_pool(check);
}

typedef struct {
    atomic_int n_running, faults;
    atomic_bool stop;
} Load;

static void do_nothing(void *context, size_t index, int slot)
{
}

/* With empty tasks, a caller holds the pool's lock for much of its time. */
static void *call_until_stopped(void *context)
{
    Load *load = context;
    load->n_running++;
    while (!load->stop) {
        for (int i = 0; i < 100; i++)
            reticle_parallel_for(2, 2, do_nothing, NULL);
        load->faults += !every_task_runs_once(2, false);
    }
    return NULL;
}

static void fork_repeatedly_under_load(Check *check)
{
    static Load load; /* the callers outlive this function if a check fails */
    pthread_t callers[2];
    use_the_pool(check);
    for (size_t i = 0; i < N_ELEMENTS(callers); i++)
        CHECK(pthread_create(&callers[i], NULL, call_until_stopped, &load) == 0);
    while (load.n_running < (int)N_ELEMENTS(callers))
        sched_yield();
    for (int i = 0; i < 20; i++)
        check_in_child(check, use_the_pool);
    load.stop = true;
    for (size_t i = 0; i < N_ELEMENTS(callers); i++)
        pthread_join(callers[i], NULL);
    CHECK(load.faults == 0);
}

static void a_fork_amid_other_callers_harms_neither_process(Check *check)
{
    need_two_cores();
    check_in_child(check, fork_repeatedly_under_load);
}

static int first_core(const cpu_set_t *cores)
{
    int core = 0;
    while (!CPU_ISSET(core, cores))
        core++;
    return core;
}

static void give_up_a_core_and_use_the_pool(Check *check)
{
    cpu_set_t cores = own_settings().cores;
    const int dropped = first_core(&cores);
    CPU_CLR(dropped, &cores);
    CHECK(sched_setaffinity(0, sizeof cores, &cores) == 0);
    const int n_cores = min_int(CPU_COUNT(&cores), RETICLE_MAX_THREADS), before = count_threads();
    CHECK(reticle_parallel_slots(0) == n_cores && every_task_runs_once(0, false));
    CHECK(count_threads() - before == n_cores - 1);
    if (n_cores > 1) {
        const Settings worker = settings_of_a_worker();
        CHECK(CPU_EQUAL(&worker.cores, &cores));
    }
}

static void a_restricted_process_keeps_to_its_cores(Check *check)
{
    need_two_cores();
    check_in_child(check, give_up_a_core_and_use_the_pool);
}

typedef struct {
    Rendezvous rendezvous;
    Settings before, after;
} Starter;

/* A thread that differs from the main one in all its settings, and is the pool's first caller. */
static void *start_the_pool_with_odd_settings(void *context)
{
    Starter *starter = context;
    Settings own = own_settings();
    const int core = first_core(&own.cores);
    CPU_ZERO(&own.cores);
    CPU_SET(core, &own.cores);
    sched_setaffinity(0, sizeof own.cores, &own.cores);
    sched_setscheduler(0, SCHED_BATCH, &(struct sched_param){0});
    setpriority(PRIO_PROCESS, 0, own.nice + 1);
    sigemptyset(&own.blocked);
    sigaddset(&own.blocked, SIGBUS);
    pthread_sigmask(SIG_SETMASK, &own.blocked, NULL);
    starter->before = own_settings();
    run_rendezvous(&starter->rendezvous);
    starter->after = own_settings();
    return NULL;
}

static void compare_workers_with_the_process(Check *check)
{
    /* A process that differs from the default shows that the workers follow it. */
    setpriority(PRIO_PROCESS, 0, own_settings().nice + 1);
    const Settings process = own_settings();
    Starter starter = {0};
    pthread_t thread;
    CHECK(pthread_create(&thread, NULL, start_the_pool_with_odd_settings, &starter) == 0);
    pthread_join(thread, NULL);
    CHECK(CPU_COUNT(&starter.before.cores) == 1 && starter.rendezvous.had_worker);

    const Settings *worker = &starter.rendezvous.worker;
    CHECK(CPU_EQUAL(&worker->cores, &process.cores) && worker->policy == process.policy);
    CHECK(sigismember(&worker->blocked, SIGINT) && sigismember(&worker->blocked, SIGUSR1));
    CHECK(!sigismember(&worker->blocked, SIGBUS) && !sigismember(&worker->blocked, SIGSEGV));

    CHECK(CPU_EQUAL(&starter.after.cores, &starter.before.cores) &&
          starter.after.policy == starter.before.policy &&
          starter.after.nice == starter.before.nice);
    CHECK(sigismember(&starter.after.blocked, SIGBUS) &&
          !sigismember(&starter.after.blocked, SIGINT));

    /* An unprivileged worker cannot undo its starter's nice value, and is replaced at this call. */
    const Settings later = settings_of_a_worker();
    CHECK_THAT(later.nice == process.nice, "nice %d, not %d", later.nice, process.nice);
    CHECK(CPU_EQUAL(&later.cores, &process.cores) && later.policy == process.policy);
}

static void compare_without_privileges(Check *check)
{
    /* Root may always raise a priority. 65534 is the user "nobody", which a container may lack. */
    if (geteuid() == 0 && setuid(65534) != 0)
        return;
    setrlimit(RLIMIT_NICE, &(struct rlimit){0});
    compare_workers_with_the_process(check);
}

static void workers_take_the_process_settings(Check *check)
{
    need_two_cores();
    check_in_child(check, compare_workers_with_the_process);
    check_in_child(check, compare_without_privileges);
}

static const CheckCase parallel_cases[] = {
    {"core: the pool stays within the cores", the_pool_stays_within_the_cores, 0},
    {"core: many callers share the pool, nested too", many_callers_share_the_pool, 0},
    {"core: tasks run concurrently", tasks_run_concurrently, 0},
    {"core: tasks round as their caller does", tasks_round_as_their_caller_does, 0},
    {"core: a forked child and a grandchild get workers", a_child_and_a_grandchild_get_workers, 0},
    {"core: a fork amid other callers harms neither process",
     a_fork_amid_other_callers_harms_neither_process, 0},
    {"core: a restricted process keeps to its cores", a_restricted_process_keeps_to_its_cores, 0},
    {"core: workers take the process's settings, not their starter's",
     workers_take_the_process_settings, 0},
    {0},
};
CHECK_REGISTER(parallel_cases)
