/* Plain HSA: a GPU, kernels, queues and packets. */
#ifndef RUNTIME_H
#define RUNTIME_H

#include <fcntl.h>
#include <hsa/hsa.h>
#include <hsa/hsa_ext_amd.h>
#include <libgen.h>
#include <limits.h>
#include <sched.h>
#include <unistd.h>

#include "common.h"

enum {
    KERNEL = HSA_PACKET_TYPE_KERNEL_DISPATCH,
    IN_ORDER = 1 << HSA_PACKET_HEADER_BARRIER,
    BARRIER = HSA_PACKET_TYPE_BARRIER_AND | IN_ORDER,
};

struct kernel {
    const char *name;
    uint64_t object;
    hsa_executable_t executable;
};

static const hsa_signal_t no_signal;
static hsa_agent_t gpus[2];
static int gpu_count;

static inline hsa_status_t keep_gpu(hsa_agent_t agent, void *unused __attribute__((unused))) {
    hsa_device_type_t type;
    OK(hsa_agent_get_info(agent, HSA_AGENT_INFO_DEVICE, &type));
    if (type == HSA_DEVICE_TYPE_GPU && gpu_count < 2) gpus[gpu_count++] = agent;
    return HSA_STATUS_SUCCESS;
}

static inline void start_runtime(void) {
    gpu_count = 0;
    OK(hsa_init());
    OK(hsa_iterate_agents(keep_gpu, NULL));
    EXPECT(gpu_count == 2);
}

/* Loads NAME.hsaco, from beside the program. */
static inline struct kernel load_kernel(hsa_agent_t gpu, const char *name) {
    char program[PATH_MAX] = "", text[PATH_MAX];
    EXPECT(readlink("/proc/self/exe", program, sizeof program - 1) > 0);
    snprintf(text, sizeof text, "%s/%s.hsaco", dirname(program), name);

    struct kernel kernel = {name};
    hsa_code_object_reader_t code;
    hsa_executable_symbol_t symbol;
    OK(hsa_code_object_reader_create_from_file(open(text, O_RDONLY), &code));
    OK(hsa_executable_create_alt(HSA_PROFILE_BASE, HSA_DEFAULT_FLOAT_ROUNDING_MODE_NEAR, "",
                                 &kernel.executable));
    OK(hsa_executable_load_agent_code_object(kernel.executable, gpu, code, "", NULL));
    OK(hsa_executable_freeze(kernel.executable, ""));
    snprintf(text, sizeof text, "%s.kd", name);
    OK(hsa_executable_get_symbol_by_name(kernel.executable, text, &gpu, &symbol));
    OK(hsa_executable_symbol_get_info(symbol, HSA_EXECUTABLE_SYMBOL_INFO_KERNEL_OBJECT,
                                      &kernel.object));
    return kernel;
}

static inline hsa_queue_t *new_queue(hsa_agent_t gpu, uint32_t size) {
    hsa_queue_t *queue;
    OK(hsa_queue_create(gpu, size, HSA_QUEUE_TYPE_MULTI, NULL, NULL, 0, 0, &queue));
    return queue;
}

static inline hsa_signal_t new_signal(hsa_signal_value_t value) {
    hsa_signal_t signal;
    OK(hsa_signal_create(value, 0, NULL, &signal));
    return signal;
}

static inline void await(hsa_signal_t signal) {
    while (hsa_signal_wait_scacquire(signal, HSA_SIGNAL_CONDITION_LT, 1, UINT64_MAX,
                                     HSA_WAIT_STATE_BLOCKED) > 0) {
    }
}

/* The slot of a claimed index, once the GPU has finished with it, cleared but for its header. */
static inline void *slot_at(hsa_queue_t *queue, uint64_t index) {
    while (index - hsa_queue_load_read_index_scacquire(queue) >= queue->size) usleep(50);
    char *slot = (char *)queue->base_address + 64 * (index & (queue->size - 1));
    return memset(slot + 2, 0, 62), slot;
}

static inline void write_kernel(hsa_queue_t *queue, uint64_t index, uint16_t header,
                                const struct kernel *kernel, uint32_t width, uint32_t depth,
                                hsa_signal_t done) {
    hsa_kernel_dispatch_packet_t *packet = slot_at(queue, index);
    packet->setup = 3;
    packet->workgroup_size_x = packet->workgroup_size_y = packet->workgroup_size_z = 1;
    packet->grid_size_x = width;
    packet->grid_size_y = 1;
    packet->grid_size_z = depth;
    packet->kernel_object = kernel->object;
    packet->completion_signal = done;
    __atomic_store_n(&packet->header, header, __ATOMIC_RELEASE);
}

static inline void ring(hsa_queue_t *queue, uint64_t index) {
    hsa_signal_store_screlease(queue->doorbell_signal, (hsa_signal_value_t)index);
}

static inline void submit_barrier(hsa_queue_t *queue, hsa_signal_t wait_for, hsa_signal_t done) {
    uint64_t index = hsa_queue_add_write_index_scacq_screl(queue, 1);
    hsa_barrier_and_packet_t *packet = slot_at(queue, index);
    packet->dep_signal[0] = wait_for;
    packet->completion_signal = done;
    __atomic_store_n(&packet->header, BARRIER, __ATOMIC_RELEASE);
    ring(queue, index);
}

static inline void synchronise(hsa_queue_t *queue) {
    hsa_signal_t done = new_signal(1);
    submit_barrier(queue, no_signal, done);
    await(done);
    OK(hsa_signal_destroy(done));
}

#endif
