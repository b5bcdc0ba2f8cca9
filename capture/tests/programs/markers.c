/* roctx, with no ROCm. */
#include <errno.h>
#include <fcntl.h>
#include <pthread.h>
#include <signal.h>
#include <sys/resource.h>
#include <sys/uio.h>
#include <sys/wait.h>
#include <unistd.h>

#include "common.h"

__attribute__((weak)) void roctxMarkA(const char *name);
__attribute__((weak)) uint64_t roctxRangeStartA(const char *name);
__attribute__((weak)) void roctxRangeStop(uint64_t id);
__attribute__((weak)) int roctxProfilerPause(uint64_t thread);
__attribute__((weak)) int roctxProfilerResume(uint64_t thread);
__attribute__((weak)) int roctxGetThreadId(uint64_t *thread);

static void in_thread(void *(*work)(void *), void *data) {
    pthread_t thread;
    OK(pthread_create(&thread, NULL, work, data));
    OK(pthread_join(thread, NULL));
}

static void ranges(unsigned count) {
    for (unsigned i = 0; i < count; i++) {
        errno = 0;
        push_for("range", i);
        EXPECT(roctxRangePop() == 0 && errno == 0);
    }
}

static void *stop_range(void *id) { return roctxRangeStop(*(uint64_t *)id), NULL; }

static void nesting(void) {
    uint64_t thread;
    EXPECT(roctxGetThreadId(&thread) == 0 && thread == (uint64_t)gettid());
    EXPECT(roctxRangePop() < 0);
    EXPECT(roctxRangePushA("outer") == 0);
    uint64_t id = roctxRangeStartA("started");
    EXPECT(roctxRangePushA("inner") == 1);
    roctxMarkA("mark");
    EXPECT(roctxRangePop() == 1);
    EXPECT(roctxRangePop() == 0);
    EXPECT(roctxRangePop() < 0);
    in_thread(stop_range, &id);
    EXPECT(roctxRangePushA(NULL) == 0);
}

static void pauses(void) {
    roctxRangePushA("before");
    OK(roctxProfilerPause(0));
    roctxRangePop();
    roctxMarkA("unseen");
    roctxRangePushA("spanning");
    EXPECT(roctxRangePushA("unseen") == 1);
    EXPECT(roctxRangePop() == 1);
    roctxRangePushA("also spanning");
    uint64_t id = roctxRangeStartA("unseen");
    OK(roctxProfilerResume(0));
    roctxRangeStop(id);
    roctxMarkA("after");
    EXPECT(roctxRangePop() == 1);
    EXPECT(roctxRangePop() == 0);
}

static void long_name(void) {
    static char name[100000];
    roctxMarkA(memset(name, 'x', sizeof name - 1));
}

static void many(void) { ranges(20000); }

static void *some_ranges(void *count) { return ranges((unsigned)(uintptr_t)count), NULL; }

static void short_threads(void) {
    for (int i = 0; i < 200; i++) in_thread(some_ranges, (void *)1);
}

static void rounds(void) {
    for (int round = 0; round < 10; round++) {
        pthread_t threads[2];
        for (int i = 0; i < 2; i++)
            OK(pthread_create(&threads[i], NULL, some_ranges, (void *)4000));
        for (int i = 0; i < 2; i++) OK(pthread_join(threads[i], NULL));
        meet("round");
    }
}

static void *record_while_cancelled(void *reached) {
    OK(pthread_cancel(pthread_self()));
    many();
    *(int *)reached = 1;
    pthread_testcancel();
    return *(int *)reached = 2, NULL;
}

static void cancelled(void) {
    int reached = 0;
    in_thread(record_while_cancelled, &reached);
    EXPECT(reached == 1);
}

static void crash(void) {
    OK(setrlimit(RLIMIT_CORE, &(struct rlimit){0, 0}));
    ranges(5000);
    raise(SIGSEGV);
}

static void forks(void) {
    roctxRangePushA("parent");
    pid_t child = fork();
    roctxMarkA(child ? "in parent" : "in child");
    EXPECT(roctxRangePop() == 0);
    if (child) EXPECT(waitpid(child, NULL, 0) == child);
}

/* As a daemon does: closes every file, moves away, and opens one of its own. */
static void daemonic(void) {
    ranges(1);
    for (int file = 3; file < 64; file++) close(file);
    int own = open("own", O_RDWR | O_CREAT, 0600);
    OK(chdir("/"));
    many();
    EXPECT(own >= 0 && lseek(own, 0, SEEK_END) == 0);
}

static void file_size_limit(void) {
    OK(setrlimit(RLIMIT_FSIZE, &(struct rlimit){600000, 600000}));
    many();
}

/* Stands in for a disk that fills once the spool passes FULL_AT bytes. */
ssize_t pwrite64(int file, const void *bytes, size_t count, off64_t offset) {
    const char *full_at = getenv("FULL_AT");
    if (full_at && offset + (off64_t)count > atol(full_at)) return errno = ENOSPC, -1;
    return pwritev(file, &(struct iovec){(void *)bytes, count}, 1, offset);
}

int main(int argc, char **argv) {
    SCENARIO(nesting);
    SCENARIO(pauses);
    SCENARIO(long_name);
    SCENARIO(many);
    SCENARIO(short_threads);
    SCENARIO(rounds);
    SCENARIO(cancelled);
    SCENARIO(crash);
    SCENARIO(forks);
    SCENARIO(daemonic);
    SCENARIO(file_size_limit);
    return 2;
}
