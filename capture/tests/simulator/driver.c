/* Answers the requests that the runtime makes of /dev/kfd. */
#include <errno.h>
#include <linux/kfd_ioctl.h>
#include <stdatomic.h>

#include "simulator.h"

#define NUMBER(name) _IOC_NR(AMDKFD_IOC_##name)

static _Atomic bool event_taken[KFD_SIGNAL_EVENT_LIMIT] = {true};

static int describe_address_spaces(struct kfd_ioctl_get_process_apertures_new_args *request) {
    struct kfd_process_device_apertures *spaces = (void *)request->kfd_process_device_apertures_ptr;
    for (unsigned gpu = 0; gpu < GPU_COUNT && gpu < request->num_of_nodes; gpu++) {
        /* As amdkfd lays them out for gfx9. */
        spaces[gpu] = (struct kfd_process_device_apertures){
            .gpu_id = FIRST_GPU_ID + gpu,
            .lds_base = 0x1000000000000,
            .lds_limit = 0x10000ffffffff,
            .scratch_base = 0x2000000000000,
            .scratch_limit = 0x20000ffffffff,
            .gpuvm_base = 0x1000000,
            .gpuvm_limit = 0x7fffffffffff,
        };
    }
    request->num_of_nodes = GPU_COUNT;
    return 0;
}

/* A render node is /dev/zero, so mapping one at offset 0 gives fresh memory. */
static int allocate(struct kfd_ioctl_alloc_memory_of_gpu_args *request) {
    static _Atomic uint64_t handles;
    request->handle = ++handles;
    request->mmap_offset = request->flags & KFD_IOC_ALLOC_MEM_FLAGS_MMIO_REMAP ? DOORBELL_BYTES : 0;
    return 0;
}

/* The two requests have one layout. All memory is visible to every GPU anyway. */
static int map_or_unmap(struct kfd_ioctl_map_memory_to_gpu_args *request) {
    request->n_success = request->n_devices;
    return 0;
}

static int create_queue(struct kfd_ioctl_create_queue_args *request) {
    int id = add_queue((struct queue){
        .gpu = (int)request->gpu_id - FIRST_GPU_ID,
        .is_compute = request->queue_type == KFD_IOC_QUEUE_TYPE_COMPUTE_AQL,
        .ring = (void *)request->ring_base_address,
        .ring_bytes = request->ring_size,
        .read_index = (void *)request->read_pointer_address,
        .write_index = (void *)request->write_pointer_address,
    });
    if (id < 0) return ENOMEM;
    request->queue_id = (uint32_t)id;
    request->doorbell_offset = (uint64_t)id * sizeof(uint64_t);
    return 0;
}

static int create_event(struct kfd_ioctl_create_event_args *request) {
    for (uint32_t id = 0; id < KFD_SIGNAL_EVENT_LIMIT; id++) {
        if (event_taken[id] || atomic_exchange(&event_taken[id], true)) continue;
        request->event_id = id;
        request->event_slot_index = id;
        request->event_trigger_data = id;
        request->event_page_offset |= 1;
        return 0;
    }
    return ENOSPC;
}

static int wait_for_events(struct kfd_ioctl_wait_events_args *request) {
    bool woken = await_interrupt(request->timeout);
    request->wait_result = woken ? KFD_IOC_WAIT_RESULT_COMPLETE : KFD_IOC_WAIT_RESULT_TIMEOUT;
    return 0;
}

static int read_clocks(struct kfd_ioctl_get_clock_counters_args *request) {
    uint64_t time = host_time();
    request->system_clock_freq = 1000000000;
    request->system_clock_counter = time;
    request->cpu_clock_counter = time;
    request->gpu_clock_counter = time + CLOCK_SKEW;
    return 0;
}

int driver_request(unsigned number, void *arguments) {
    switch (number) {
    case NUMBER(GET_PROCESS_APERTURES_NEW): return describe_address_spaces(arguments);
    case NUMBER(ALLOC_MEMORY_OF_GPU): return allocate(arguments);
    case NUMBER(CREATE_QUEUE): return create_queue(arguments);
    case NUMBER(CREATE_EVENT): return create_event(arguments);
    case NUMBER(WAIT_EVENTS): return wait_for_events(arguments);
    case NUMBER(GET_CLOCK_COUNTERS): return read_clocks(arguments);
    case NUMBER(MAP_MEMORY_TO_GPU):
    case NUMBER(UNMAP_MEMORY_FROM_GPU): return map_or_unmap(arguments);
    case NUMBER(GET_VERSION):
        *(struct kfd_ioctl_get_version_args *)arguments =
            (struct kfd_ioctl_get_version_args){1, 11};
        return 0;
    case NUMBER(SET_XNACK_MODE):
        ((struct kfd_ioctl_set_xnack_mode_args *)arguments)->xnack_enabled = false;
        return 0;
    case NUMBER(AVAILABLE_MEMORY):
        ((struct kfd_ioctl_get_available_memory_args *)arguments)->available = (uint64_t)4 << 30;
        return 0;
    case NUMBER(DESTROY_QUEUE):
        remove_queue(((struct kfd_ioctl_destroy_queue_args *)arguments)->queue_id);
        return 0;
    case NUMBER(DESTROY_EVENT):
        event_taken[((struct kfd_ioctl_destroy_event_args *)arguments)->event_id] = false;
        return 0;
    case NUMBER(SET_EVENT): interrupt(); return 0;
    /* These change nothing that is simulated. */
    case NUMBER(ACQUIRE_VM):
    case NUMBER(ALLOC_QUEUE_GWS):
    case NUMBER(FREE_MEMORY_OF_GPU):
    case NUMBER(GET_TILE_CONFIG):
    case NUMBER(RESET_EVENT):
    case NUMBER(SET_CU_MASK):
    case NUMBER(SET_MEMORY_POLICY):
    case NUMBER(SET_SCRATCH_BACKING_VA):
    case NUMBER(SET_TRAP_HANDLER):
    case NUMBER(UPDATE_QUEUE): return 0;
    default: return ENOTTY;
    }
}
