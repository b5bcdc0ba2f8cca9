/* The simulated hardware's thread, queues, interrupts and log. */
#include <fcntl.h>
#include <linux/futex.h>
#include <pthread.h>
#include <signal.h>
#include <stdarg.h>
#include <stdatomic.h>
#include <stdio.h>
#include <stdlib.h>
#include <sys/mman.h>
#include <sys/prctl.h>
#include <sys/syscall.h>
#include <time.h>
#include <unistd.h>

#include "simulator.h"

/* A punctual GPU looks for new work this often, and takes this long to begin a kernel. */
enum { POLL_NS = 100000, PUNCTUAL_DISPATCH_NS = 2000 };

uint64_t kernel_ns = 2000, dispatch_ns;
bool is_eager;
struct meeting *meetings;

static struct queue queues[MAX_QUEUES];
static pthread_mutex_t queues_lock = PTHREAD_MUTEX_INITIALIZER;
static _Atomic uint64_t *doorbells;
static int log_file = -1;
static _Atomic uint32_t interrupts;
/* The instant that a punctual GPU has reached; otherwise 0. */
static uint64_t reached;

uint64_t host_time(void) {
    struct timespec time;
    clock_gettime(CLOCK_BOOTTIME, &time);
    return (uint64_t)time.tv_sec * 1000000000 + (uint64_t)time.tv_nsec;
}

uint64_t device_time(void) { return reached ? reached : host_time(); }

void fail(const char *format, ...) {
    va_list arguments;
    va_start(arguments, format);
    fputs("simulator: ", stderr);
    vfprintf(stderr, format, arguments);
    fputc('\n', stderr);
    abort();
}

void log_work(const char *kind, const struct queue *queue, uint64_t address, uint64_t size,
              uint64_t start, uint64_t end) {
    if (log_file < 0) return;
    char line[160];
    int length = snprintf(line, sizeof line, "%s\t%d\t%d\t%d\t%#lx\t%lu\t%lu\t%lu\n", kind,
                          getpid(), queue->gpu, queue->id, address, size, start, end);
    if (write(log_file, line, (size_t)length) != length) fail("cannot write the log");
}

/* There is one interrupt line for all events. The runtime checks its signals after every wake. */
void interrupt(void) {
    interrupts++;
    syscall(SYS_futex, &interrupts, FUTEX_WAKE_PRIVATE, INT32_MAX, NULL, NULL, 0);
}

bool await_interrupt(uint32_t timeout_ms) {
    static _Thread_local uint32_t seen;
    struct timespec timeout = {timeout_ms / 1000, timeout_ms % 1000 * 1000000L};
    syscall(SYS_futex, &interrupts, FUTEX_WAIT_PRIVATE, seen, &timeout, NULL, 0);
    uint32_t before = seen;
    seen = interrupts;
    return seen != before;
}

/* Says whether anything happened. The past knows of no new packets, and of no copies. */
static bool run_queues(bool is_past) {
    bool worked = false;
    for (struct queue *queue = queues; queue < queues + MAX_QUEUES; queue++) {
        if (!queue->exists) continue;
        if (queue->is_compute && !is_past) hear_doorbell(queue);
        worked |= queue->is_compute ? run_compute(queue) : !is_past && run_copies(queue);
    }
    return worked;
}

static void *run_hardware(void *unused) {
    for (unsigned idle_rounds = 0;; idle_rounds++) {
        pthread_mutex_lock(&queues_lock);
        if (run_queues(false)) idle_rounds = 0;
        pthread_mutex_unlock(&queues_lock);
        if (idle_rounds > 50) usleep(idle_rounds > 500 ? 500 : 10);
    }
    return unused;
}

/* When the next kernel ends, or `limit` if that is sooner. */
static uint64_t next_end(uint64_t limit) {
    for (struct queue *queue = queues; queue < queues + MAX_QUEUES; queue++) {
        for (int i = 0; queue->exists && i < queue->running_count; i++) {
            uint64_t end = end_of(&queue->running[i]);
            if (end < limit) limit = end;
        }
    }
    return limit;
}

/* Sleeps instead of spinning, and then goes through what has happened since, in order. */
static void *run_punctual_hardware(void *unused) {
    prctl(PR_SET_TIMERSLACK, 1);
    for (;;) {
        pthread_mutex_lock(&queues_lock);
        uint64_t now = host_time();
        for (uint64_t end; (end = next_end(now)) < now;) {
            if (end > reached) reached = end;
            while (run_queues(true)) {}
        }
        do reached = host_time();
        while (run_queues(false));
        uint64_t wake = next_end(reached + POLL_NS);
        pthread_mutex_unlock(&queues_lock);
        struct timespec deadline = {wake / 1000000000, wake % 1000000000};
        clock_nanosleep(CLOCK_BOOTTIME, TIMER_ABSTIME, &deadline, NULL);
    }
    return unused;
}

static struct meeting *map_meetings(const char *path) {
    size_t bytes = MAX_MEETINGS * sizeof(struct meeting);
    int file = open(path, O_CREAT | O_RDWR | O_CLOEXEC, 0644);
    if (file < 0 || ftruncate(file, (off_t)bytes) != 0) fail("cannot open %s", path);
    return mmap(NULL, bytes, PROT_READ | PROT_WRITE, MAP_SHARED, file, 0);
}

/* Starts the hardware, and returns the file that stands for the driver. */
int power_on(void) {
    const char *log = getenv("SIMULATOR_LOG"), *duration = getenv("SIMULATOR_KERNEL_NS");
    if (duration) kernel_ns = strtoull(duration, NULL, 10);
    is_eager = getenv("SIMULATOR_EAGER");
    bool is_punctual = getenv("SIMULATOR_PUNCTUAL");
    if (is_punctual) dispatch_ns = PUNCTUAL_DISPATCH_NS;
    if (getenv("SIMULATOR_MEETINGS")) meetings = map_meetings(getenv("SIMULATOR_MEETINGS"));
    if (log) {
        log_file = open(log, O_CREAT | O_WRONLY | O_APPEND | O_CLOEXEC, 0644);
        if (log_file < 0) fail("cannot open %s", log);
    }

    int file = memfd_create("simulated-driver", MFD_CLOEXEC);
    if (file < 0 || ftruncate(file, DRIVER_FILE_BYTES) != 0) fail("cannot make the driver's file");
    doorbells = mmap(NULL, DOORBELL_BYTES, PROT_READ | PROT_WRITE, MAP_SHARED, file, 0);

    pthread_attr_t attributes;
    sigset_t every_signal;
    pthread_t thread;
    sigfillset(&every_signal);
    pthread_attr_init(&attributes);
    pthread_attr_setsigmask_np(&attributes, &every_signal);
    void *(*run)(void *) = is_punctual ? run_punctual_hardware : run_hardware;
    if (pthread_create(&thread, &attributes, run, NULL) != 0) fail("cannot start");
    return file;
}

/* Returns the queue's id, or -1. Its doorbell is the word of that number. */
int add_queue(struct queue queue) {
    pthread_mutex_lock(&queues_lock);
    for (queue.id = 0; queue.id < MAX_QUEUES && queues[queue.id].exists;) queue.id++;
    if (queue.id < MAX_QUEUES) {
        queue.exists = true;
        queue.doorbell = &doorbells[queue.id];
        /* A compute queue's bell holds the index of the last packet, and a copy queue's its end. */
        *queue.doorbell = queue.is_compute ? UINT64_MAX : 0;
        queues[queue.id] = queue;
    }
    pthread_mutex_unlock(&queues_lock);
    return queue.id < MAX_QUEUES ? queue.id : -1;
}

void remove_queue(unsigned id) {
    pthread_mutex_lock(&queues_lock);
    if (id < MAX_QUEUES) queues[id].exists = false;
    pthread_mutex_unlock(&queues_lock);
}
