/* A library that crashes.py preloads. It kills the process, fails a call or fills the disk at a
 * chosen point, and gives GLib a clock that only the test moves. The test sets the variables below.
 *
 * A kill in the middle of a write leaves the first pages written, as Linux does unless the write is
 * direct. */
#include <dlfcn.h>
#include <errno.h>
#include <fcntl.h>
#include <signal.h>
#include <stdatomic.h>
#include <stdbool.h>
#include <stdint.h>
#include <stdio.h>
#include <sys/stat.h>
#include <time.h>
#include <unistd.h>

#define PAGE 4096
#define MAX_COMMITS 256

/* The calls that change the disk are counted from 1. A value of 0 turns a fault off. */
_Atomic int64_t faults_calls, faults_kill_at, faults_fail_at;
/* The bytes by which files have grown, and the most by which they may. */
_Atomic int64_t faults_used, faults_capacity;
/* The number of the last call that wrote with direct I/O. */
_Atomic int64_t faults_last_direct;
/* The numbers of the first calls that wrote a superblock, which each commit does. */
_Atomic int64_t faults_commits[MAX_COMMITS], faults_n_commits;
/* The monotonic time in microseconds. */
_Atomic int64_t faults_time;

#define NEXT(name) ((__typeof__(&(name)))dlsym(RTLD_NEXT, #name))

int64_t g_get_monotonic_time(void);
int64_t g_get_monotonic_time(void)
{
    struct timespec now;
    clock_gettime(CLOCK_MONOTONIC, &now);
    return faults_time ? faults_time : now.tv_sec * 1000000 + now.tv_nsec / 1000;
}

/* Counts a call. Returns false and sets errno if it must fail. */
static bool survives(void)
{
    const int64_t call = ++faults_calls;
    if (call == faults_kill_at)
        raise(SIGKILL);
    errno = EIO;
    return call != faults_fail_at;
}

static int64_t size_of(int descriptor)
{
    struct stat status;
    return fstat(descriptor, &status) == 0 ? status.st_size : 0;
}

/* NOLINTBEGIN(readability-inconsistent-declaration-parameter-name): libc's are reserved. */
ssize_t pwrite64(int descriptor, const void *bytes, size_t size, off64_t offset)
{
    const int64_t old_size = size_of(descriptor);
    const size_t in_first_page = PAGE - (size_t)offset % PAGE;
    if (offset == 0 && size < PAGE && faults_n_commits < MAX_COMMITS)
        faults_commits[faults_n_commits++] = faults_calls + 1;
    if (fcntl(descriptor, F_GETFL) & O_DIRECT)
        faults_last_direct = faults_calls + 1;
    else if (faults_calls + 1 == faults_kill_at && size > in_first_page)
        NEXT(pwrite64)(descriptor, bytes, in_first_page, offset);
    if (!survives())
        return -1;
    const int64_t room = old_size + faults_capacity - faults_used - offset;
    if (faults_capacity && room <= 0) {
        errno = ENOSPC;
        return -1;
    }
    if (faults_capacity && (int64_t)size > room)
        size = (size_t)room;
    const ssize_t written = NEXT(pwrite64)(descriptor, bytes, size, offset);
    faults_used += size_of(descriptor) - old_size;
    return written;
}

int ftruncate64(int descriptor, off64_t size)
{
    if (!survives())
        return -1;
    faults_used += size - size_of(descriptor);
    return NEXT(ftruncate64)(descriptor, size);
}

/* No round cuts the power, so waiting for the disk would only take time. */
int fsync(int descriptor)
{
    return survives() ? 0 : -1;
}

int rename(const char *from, const char *to)
{
    return survives() ? NEXT(rename)(from, to) : -1;
}

int renameat2(int from_folder, const char *from, int to_folder, const char *to, unsigned flags)
{
    return survives() ? NEXT(renameat2)(from_folder, from, to_folder, to, flags) : -1;
}
/* NOLINTEND(readability-inconsistent-declaration-parameter-name) */
