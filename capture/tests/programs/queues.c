/* The ways of using HSA queues that have broken other tracers. */
#include <pthread.h>
#include <signal.h>
#include <sys/time.h>
#include <sys/wait.h>

#include "runtime.h"

static struct kernel first;
static hsa_queue_t *queue;

static void start(uint32_t queue_size) {
    start_runtime();
    first = load_kernel(gpus[0], "first");
    queue = new_queue(gpus[0], queue_size);
}

static void launch_on(hsa_queue_t *on, const struct kernel *kernel, uint32_t width,
                      hsa_signal_t done) {
    push_for(kernel->name, width);
    uint64_t index = hsa_queue_add_write_index_relaxed(on, 1);
    write_kernel(on, index, KERNEL | IN_ORDER, kernel, width, 1, done);
    ring(on, index);
    pop();
}

static void launch(uint32_t width, int count) {
    while (count-- > 0) launch_on(queue, &first, width, no_signal);
}

static void run(uint32_t width, int count) {
    launch(width, count);
    synchronise(queue);
}

static void simple(void) {
    start(64);
    run(1, 200);
    OK(hsa_queue_destroy(queue));
    OK(hsa_shut_down());
}

/* Batches of 700, written first packet last and rung once, which wrap a ring of 1,024. The kernels
 * overlap, and some outlast those after them. */
static void batches(void) {
    start(1024);
    for (uint32_t width = 1; width <= 5; width++) {
        push_for("first", width);
        uint64_t index = hsa_queue_add_write_index_screlease(queue, 700);
        for (uint32_t i = 700; i-- > 0;)
            write_kernel(queue, index + i, KERNEL, &first, width, i % 50 ? 1 : 40, no_signal);
        ring(queue, index + 699);
        pop();
    }
    synchronise(queue);
}

static void *produce(void *number) {
    for (uint32_t i = 0; i < 1000; i++) {
        uint32_t width = 10000 + (uint32_t)(uintptr_t)number * 1000 + i;
        push_for("first", width);
        uint64_t index = 0, seen = 0;
        if ((uintptr_t)number % 2) {
            index = hsa_queue_add_write_index_scacq_screl(queue, 1);
        } else {
            while ((seen = hsa_queue_cas_write_index_scacq_screl(queue, index, index + 1)) != index)
                index = seen;
        }
        if (i % 16 == 0) sched_yield(); /* so that others ring while this slot is still empty */
        write_kernel(queue, index, KERNEL, &first, width, 1, no_signal);
        ring(queue, index);
        pop();
    }
    return NULL;
}

static void producers(void) {
    pthread_t threads[6];
    start(64);
    for (uintptr_t i = 0; i < 6; i++) OK(pthread_create(&threads[i], NULL, produce, (void *)i));
    for (int i = 0; i < 6; i++) OK(pthread_join(threads[i], NULL));
    synchronise(queue);
}

/* One producer, which writes its packet first and stores the index after. */
static void stored_index(void) {
    start(64);
    for (uint32_t width = 1; width <= 200; width++) {
        push_for("first", width);
        uint64_t index = hsa_queue_load_write_index_relaxed(queue);
        EXPECT(index == width - 1);
        write_kernel(queue, index, KERNEL, &first, width, 1, no_signal);
        hsa_queue_store_write_index_screlease(queue, index + 1);
        ring(queue, index);
        pop();
    }
    synchronise(queue);
}

/* Claims four slots in four ranges, gives the last two back, and rings once for the rest. */
static void returned_claims(void) {
    start(64);
    for (uint32_t width = 1; width <= 4; width++) {
        push_for("first", width);
        hsa_queue_add_write_index_relaxed(queue, 1);
        pop();
    }
    hsa_queue_store_write_index_relaxed(queue, 2);
    for (uint32_t i = 0; i < 2; i++) write_kernel(queue, i, KERNEL, &first, i + 1, 1, no_signal);
    ring(queue, 1);
    run(5, 1);
}

/* Kernels on one GPU wait for a kernel that is launched later, on another. */
static void dependency(void) {
    start(256);
    struct kernel second = load_kernel(gpus[1], "second");
    hsa_queue_t *other = new_queue(gpus[1], 64);
    for (int round = 0; round < 20; round++) {
        hsa_signal_t later = new_signal(1), done = new_signal(1);
        submit_barrier(queue, later, no_signal);
        launch(1, 100);
        launch_on(queue, &first, 2, done);
        launch_on(other, &second, 3, later);
        await(done);
        OK(hsa_signal_destroy(later));
        OK(hsa_signal_destroy(done));
    }
}

/* Times each kernel through one signal, re-armed at once in each of the ways that there are. */
static void own_signal(void) {
    start(64);
    OK(hsa_amd_profiling_set_profiler_enabled(queue, 1));
    hsa_signal_t done = new_signal(0);
    for (uint32_t width = 1; width <= 300; width++) {
        if (width % 5 == 0) hsa_signal_store_relaxed(done, 1);
        if (width % 5 == 1) hsa_signal_silent_store_screlease(done, 1);
        if (width % 5 == 2) hsa_signal_add_scacq_screl(done, 1);
        if (width % 5 == 3) hsa_signal_exchange_relaxed(done, 1);
        if (width % 5 == 4) hsa_signal_cas_scacquire(done, 0, 1);
        launch_on(queue, &first, width, done);
        await(done);
        hsa_amd_profiling_dispatch_time_t time;
        OK(hsa_amd_profiling_get_dispatch_time(gpus[0], done, &time));
        printf("%lu %lu\n", time.start, time.end);
    }
    OK(hsa_amd_profiling_set_profiler_enabled(queue, 0));
    run(301, 1);
}

/* Three kernels count down one signal, which then serves a fourth alone. */
static void shared_signal(void) {
    start(64);
    hsa_signal_t gate = new_signal(1), done = new_signal(3);
    submit_barrier(queue, gate, no_signal);
    for (int i = 0; i < 3; i++) launch_on(queue, &first, 1, done);
    hsa_signal_store_screlease(gate, 0);
    await(done);
    hsa_signal_store_screlease(done, 1);
    launch_on(queue, &first, 2, done);
    await(done);
}

/* Loads and unloads two kernels in turn, and prints how often one took the other's address. */
static void reloads(void) {
    start(64);
    uint64_t last = 0;
    int reused = 0;
    for (uint32_t width = 1; width <= 20; width++) {
        struct kernel kernel = load_kernel(gpus[0], width % 2 ? "second" : "first");
        reused += kernel.object == last;
        last = kernel.object;
        launch_on(queue, &kernel, width, no_signal);
        synchronise(queue);
        OK(hsa_executable_destroy(kernel.executable));
    }
    printf("%d\n", reused);
}

static void new_queues(void) {
    start(64);
    for (uint32_t width = 1; width <= 20; width++) {
        run(width, 10);
        OK(hsa_queue_destroy(queue));
        queue = new_queue(gpus[width % 2], 64);
        first = load_kernel(gpus[width % 2], "first");
    }
}

static void restart(void) {
    for (uint32_t width = 1; width <= 2; width++) {
        start(64);
        run(width, 10);
        OK(hsa_shut_down());
    }
}

/* All who ask for a cooperative queue get the same one. */
static void cooperative(void) {
    hsa_queue_t *again;
    start(64);
    OK(hsa_queue_create(gpus[0], 64, HSA_QUEUE_TYPE_COOPERATIVE, NULL, NULL, 0, 0, &queue));
    OK(hsa_queue_create(gpus[0], 64, HSA_QUEUE_TYPE_COOPERATIVE, NULL, NULL, 0, 0, &again));
    EXPECT(again == queue);
    run(1, 10);
    OK(hsa_queue_destroy(again));
    run(2, 10);
    OK(hsa_queue_destroy(queue));
}

/* Never rings, which works only on a GPU that watches the write index. */
static void unrung(void) {
    start(64);
    hsa_signal_t done = new_signal(1);
    push_for("first", 1);
    write_kernel(queue, hsa_queue_add_write_index_relaxed(queue, 1), KERNEL, &first, 1, 1, done);
    await(done);
    pop();
}

/* Moves the write index in memory, as a kernel that launches kernels does. */
static void bypass(void) {
    start(64);
    run(1, 3);
    uint64_t index = __atomic_fetch_add((uint64_t *)queue + 7, 1, __ATOMIC_SEQ_CST);
    write_kernel(queue, index, KERNEL, &first, 2, 1, no_signal);
    ring(queue, index);
    run(1, 3);
}

static void windows(void) {
    start(64);
    for (uint32_t width = 1; width <= 4; width++) {
        run(width, 100);
        meet("ran");
    }
}

/* Launches until it is killed, and prints how many ranges it has closed. */
static void endless(void) {
    start(256);
    for (int closed = 20;; closed += 20) {
        launch(1, 20);
        printf("%d\n", closed);
        fflush(stdout);
        usleep(2000);
    }
}

static void sudden_exit(void) {
    start(64);
    run(1, 100);
    _exit(0);
}

static void launch_late(void) {
    run(1, 10000);
    OK(hsa_queue_destroy(queue));
}

/* Launches from an exit handler that runs after the library's. */
static void late(void) {
    OK(atexit(launch_late));
    start(256);
}

/* Re-arms 200 signals in turn, while a kernel with another is held up on a second queue. */
static void reuse_signals(void) {
    enum { SIGNALS = 200 };
    hsa_queue_t *held = new_queue(gpus[0], 64);
    hsa_signal_t gate = new_signal(1), last = new_signal(1), signals[SIGNALS];
    submit_barrier(held, gate, no_signal);
    launch_on(held, &first, 1, last);
    for (int i = 0; i < SIGNALS; i++)
        OK(hsa_amd_signal_create(0, 0, NULL, HSA_AMD_SIGNAL_AMD_GPU_ONLY, &signals[i]));
    for (uint32_t width = 2; width < 102; width++) {
        for (int i = 0; i < SIGNALS; i++) {
            hsa_signal_silent_store_relaxed(signals[i], 1);
            launch_on(queue, &first, width, signals[i]);
        }
        synchronise(queue);
    }
    hsa_signal_store_screlease(gate, 0);
    await(last);
    OK(hsa_signal_destroy(last));
    for (int i = 0; i < SIGNALS; i++) OK(hsa_signal_destroy(signals[i]));
}

static void signals_in_turn(void) {
    start(256);
    reuse_signals();
}

static void late_signals_in_turn(void) {
    OK(atexit(reuse_signals));
    start(256);
}

static void exec(void) {
    start(64);
    run(7, 100);
    execv("/proc/self/exe", (char *[]){"queues", "simple", NULL});
    abort();
}

static void forks(void) {
    start(64);
    for (int i = 0; i < 20; i++) {
        launch(1, 30);
        pid_t child = fork();
        if (child == 0) {
            push_for("child", 0);
            pop();
            i % 2 ? exit(0) : _exit(0);
        }
        int status;
        EXPECT(waitpid(child, &status, 0) == child && status == 0);
    }
    synchronise(queue);
}

static void leave(int number __attribute__((unused))) { exit(0); }

/* Exits from a signal handler, at whatever point of a launch it has reached. */
static void interrupted(void) {
    start(4096);
    signal(SIGVTALRM, leave);
    OK(setitimer(ITIMER_VIRTUAL, &(struct itimerval){.it_value = {0, 20000}}, NULL));
    launch(1, INT_MAX);
}

int main(int argc, char **argv) {
    SCENARIO(simple);
    SCENARIO(batches);
    SCENARIO(producers);
    SCENARIO(stored_index);
    SCENARIO(returned_claims);
    SCENARIO(dependency);
    SCENARIO(own_signal);
    SCENARIO(shared_signal);
    SCENARIO(reloads);
    SCENARIO(new_queues);
    SCENARIO(restart);
    SCENARIO(cooperative);
    SCENARIO(unrung);
    SCENARIO(bypass);
    SCENARIO(windows);
    SCENARIO(endless);
    SCENARIO(sudden_exit);
    SCENARIO(late);
    SCENARIO(signals_in_turn);
    SCENARIO(late_signals_in_turn);
    SCENARIO(exec);
    SCENARIO(forks);
    SCENARIO(interrupted);
    return 2;
}
