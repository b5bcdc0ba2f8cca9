/* The loops that bench/capture.py times, traced and untraced. Each prints JSON, with its time by
 * the wall clock and the part of that for which the thread had a core. */
#include <dirent.h>

#include "runtime.h"

enum { BURST = 1000 };
static long count;
static uint64_t spent, cpu_spent;

static void start_timing(void) {
    cpu_spent -= time_on(CLOCK_THREAD_CPUTIME_ID);
    spent -= time_on(CLOCK_MONOTONIC);
}

static void stop_timing(void) {
    spent += time_on(CLOCK_MONOTONIC);
    cpu_spent += time_on(CLOCK_THREAD_CPUTIME_ID);
}

static long number_in(const char *path, const char *format) {
    long number = 0;
    FILE *file = fopen(path, "r");
    EXPECT(file && fscanf(file, format, &number) == 1);
    fclose(file);
    return number;
}

static long resident_bytes(void) {
    return number_in("/proc/self/statm", "%*d %ld") * getpagesize();
}

/* The CPU time of the library's own thread; 0 if there is none. */
static long collector_ns(void) {
    long time = 0;
    DIR *threads = opendir("/proc/self/task");
    for (struct dirent *thread; (thread = readdir(threads));) {
        char path[PATH_MAX], name[32] = "";
        snprintf(path, sizeof path, "/proc/self/task/%s/comm", thread->d_name);
        FILE *file = fopen(path, "r");
        if (!file) continue;
        EXPECT(fgets(name, sizeof name, file));
        fclose(file);
        snprintf(path, sizeof path, "/proc/self/task/%s/schedstat", thread->d_name);
        if (strcmp(name, "rtl-collector\n") == 0) time = number_in(path, "%ld");
    }
    closedir(threads);
    return time;
}

static void print_figures(long early_bytes) {
    printf("{\"ns\": %.1f, \"cpu_ns\": %.1f, \"collector_ns\": %.1f, \"growth_bytes\": %ld}\n",
           (double)spent / (double)count, (double)cpu_spent / (double)count,
           (double)collector_ns() / (double)count, resident_bytes() - early_bytes);
}

/* From stand_ins.c. The real one takes microseconds, and varies by more than we add. */
int hipLaunchKernel(void (*dispatch)(hsa_signal_t), long, long, long, long, hsa_signal_t, long, long);

static struct kernel kernel;
static hsa_queue_t *queue;

static inline void dispatch_with(hsa_signal_t signal) {
    uint64_t index = hsa_queue_add_write_index_screlease(queue, 1);
    write_kernel(queue, index, KERNEL, &kernel, 1, 1, signal);
    ring(queue, index);
}

/* Bursts fit the queue, so the time is that of launching, and never of waiting for room. */
static void launch_all(int with_signals) {
    start_runtime();
    kernel = load_kernel(gpus[0], "first");
    queue = new_queue(gpus[0], 4096);
    hsa_signal_t signals[BURST] = {0};
    for (int i = 0; with_signals && i < BURST; i++)
        OK(hsa_amd_signal_create(0, 0, NULL, HSA_AMD_SIGNAL_AMD_GPU_ONLY, &signals[i]));

    long early_bytes = 0;
    for (long done = 0; done < count; done += BURST) {
        start_timing();
        for (int i = 0; i < BURST; i++) {
            if (with_signals) hsa_signal_silent_store_relaxed(signals[i], 1);
            hipLaunchKernel(dispatch_with, 1, 1, 1, 1, signals[i], 0, 0);
        }
        stop_timing();
        synchronise(queue);
        if (done <= count / 10) early_bytes = resident_bytes();
    }
    print_figures(early_bytes);
}

static void dispatch(void) { launch_all(0); }
static void signalled(void) { launch_all(1); }

static void roctx(void) {
    long early_bytes = 0;
    start_timing();
    for (long done = 0; roctxRangePushA && done < count; done += 2) {
        roctxRangePushA("layers.17.self_attn");
        roctxRangePop();
        if (done == count / 20 * 2) early_bytes = resident_bytes();
    }
    stop_timing();
    print_figures(early_bytes);
}

int main(int argc, char **argv) {
    count = argc > 2 ? atol(argv[2]) : BURST;
    SCENARIO(dispatch);
    SCENARIO(signalled);
    SCENARIO(roctx);
    return 2;
}
