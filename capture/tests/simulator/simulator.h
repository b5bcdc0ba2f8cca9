/* Stands in for AMD's kernel driver and two GPUs, so that the real HSA and HIP runtimes run on any
 * machine. Kernels and copies take time and complete their signals, but compute and move nothing.
 *
 * SIMULATOR_LOG        A file to append to, one line for each kernel or copy, written before it
 *                      completes: kind, pid, GPU, queue, address, grid width or bytes, start, end.
 * SIMULATOR_KERNEL_NS  How long a kernel takes, times its grid's depth. The default is 2000.
 * SIMULATOR_EAGER      Take packets when the write index moves, with no doorbell, as hardware may.
 * SIMULATOR_PUNCTUAL   Keep time on a busy machine: work that waits begins when what it waits for
 *                      ends, however late the simulator's thread notices.
 * SIMULATOR_MEETINGS   A file that processes share. A kernel whose grid is N high is then a
 *                      collective, whose time runs only once N processes have entered it.
 * SIMULATOR_TOPOLOGY   A changed copy of the folder `topology`, to give a process GPUs of its own.
 */
#ifndef SIMULATOR_H
#define SIMULATOR_H

#include <stdbool.h>
#include <stdint.h>

enum { GPU_COUNT = 2, FIRST_GPU_ID = 7001, MAX_QUEUES = 128, MAX_RUNNING = 8 };

/* The driver's file holds the doorbells of all queues, and then registers that nothing reads. */
enum { DOORBELL_BYTES = 8192, DRIVER_FILE_BYTES = 2 * DOORBELL_BYTES };

/* The GPU's clock is the host's plus this, so a time that nobody translated is plainly wrong. */
#define CLOCK_SKEW ((uint64_t)1 << 50)

/* One collective, in the order in which each process runs them. */
struct meeting {
    _Atomic uint64_t entered, last_entry;
};
enum { MAX_MEETINGS = 1 << 16 };

struct running_kernel {
    uint64_t object, signal, start, duration;
    uint32_t width, ranks;
    struct meeting *meeting;
};

struct queue {
    bool exists, is_compute;
    int id, gpu;
    uint8_t *ring;
    uint64_t ring_bytes;
    _Atomic uint64_t *read_index, *write_index, *doorbell;
    /* One past the last packet that the processor may look at. */
    uint64_t announced;
    int running_count;
    struct running_kernel running[MAX_RUNNING];
    uint64_t copy_began;
};

/* device.c */
uint64_t host_time(void);
uint64_t device_time(void);
_Noreturn void fail(const char *format, ...) __attribute__((format(printf, 1, 2)));
void log_work(const char *kind, const struct queue *queue, uint64_t address, uint64_t size,
              uint64_t start, uint64_t end);
int power_on(void);
int add_queue(struct queue queue);
void remove_queue(unsigned id);
void interrupt(void);
bool await_interrupt(uint32_t timeout_ms);
extern uint64_t kernel_ns, dispatch_ns;
extern bool is_eager;
extern struct meeting *meetings;

/* compute.c and copy.c. Each does what it can without waiting, and says whether that was anything.
 */
bool run_compute(struct queue *queue);
bool run_copies(struct queue *queue);
void hear_doorbell(struct queue *queue);
/* UINT64_MAX while a collective still waits for a process. */
uint64_t end_of(const struct running_kernel *kernel);

/* driver.c. Returns 0 or an errno. */
int driver_request(unsigned number, void *arguments);

#endif
