/* The packet processor, after the HSA specification. It is strict about doorbells, because a tool
 * that rings for a packet before publishing it can hang real hardware. */
#include <hsa/amd_hsa_queue.h>
#include <hsa/amd_hsa_signal.h>
#include <hsa/hsa_ext_amd.h>
#include <stdatomic.h>
#include <stddef.h>

#include "simulator.h"

enum { FORMAT_PM4 = 1, FORMAT_BARRIER_VALUE = 2, FORMAT_EXTENDED_KERNEL = 3, PACKETS_IN_A_TURN = 256 };

union packet {
    _Atomic uint16_t header;
    hsa_kernel_dispatch_packet_t kernel;
    hsa_barrier_and_packet_t barrier;
    struct {
        uint16_t header;
        uint8_t format;
        uint64_t signal;
        int64_t value, mask;
        uint32_t condition;
    } vendor;
};

static int64_t signal_value(uint64_t handle) {
    return __atomic_load_n(&((amd_signal_t *)handle)->value, __ATOMIC_ACQUIRE);
}

static void finish(const struct queue *queue, uint64_t handle, uint64_t start, uint64_t end) {
    if (handle == 0) return;
    amd_signal_t *signal = (amd_signal_t *)handle;
    const amd_queue_t *descriptor =
        (void *)((uintptr_t)queue->write_index - offsetof(amd_queue_t, write_dispatch_id));
    if (AMD_HSA_BITS_GET(descriptor->queue_properties, AMD_QUEUE_PROPERTIES_ENABLE_PROFILING)) {
        signal->start_ts = start + CLOCK_SKEW;
        signal->end_ts = end + CLOCK_SKEW;
    }
    bool interrupts = signal->event_mailbox_ptr != 0;
    __atomic_sub_fetch(&signal->value, 1, __ATOMIC_SEQ_CST);
    if (interrupts) interrupt();
}

uint64_t end_of(const struct running_kernel *kernel) {
    if (!kernel->meeting) return kernel->start + kernel->duration;
    if (kernel->meeting->entered < kernel->ranks) return UINT64_MAX;
    return kernel->meeting->last_entry + kernel->duration;
}

static struct meeting *enter_meeting(uint64_t time) {
    static int count;
    if (count == MAX_MEETINGS) fail("there are too many collectives");
    struct meeting *meeting = &meetings[count++];
    uint64_t last = meeting->last_entry;
    while (last < time && !atomic_compare_exchange_weak(&meeting->last_entry, &last, time)) {}
    meeting->entered++;
    return meeting;
}

/* Kernels end when their time is up, which need not be in the order that they began. */
static bool retire_kernels(struct queue *queue) {
    int before = queue->running_count;
    uint64_t time = before ? device_time() : 0;
    queue->running_count = 0;
    for (int i = 0; i < before; i++) {
        struct running_kernel kernel = queue->running[i];
        uint64_t end = end_of(&kernel);
        if (end > time) {
            queue->running[queue->running_count++] = kernel;
            continue;
        }
        log_work("kernel", queue, kernel.object, kernel.width, kernel.start, end);
        finish(queue, kernel.signal, kernel.start, end);
    }
    return queue->running_count < before;
}

static bool dependencies_met(const hsa_barrier_and_packet_t *barrier, bool needs_all) {
    int named = 0, met = 0;
    for (int i = 0; i < 5; i++) {
        if (barrier->dep_signal[i].handle == 0) continue;
        named++;
        met += signal_value(barrier->dep_signal[i].handle) == 0;
    }
    return needs_all ? met == named : met > 0;
}

static bool condition_met(const union packet *packet) {
    if (packet->vendor.signal == 0) return true;
    int64_t value = signal_value(packet->vendor.signal) & packet->vendor.mask;
    switch (packet->vendor.condition) {
    case HSA_SIGNAL_CONDITION_EQ: return value == packet->vendor.value;
    case HSA_SIGNAL_CONDITION_NE: return value != packet->vendor.value;
    case HSA_SIGNAL_CONDITION_LT: return value < packet->vendor.value;
    default: return value >= packet->vendor.value;
    }
}

static bool may_start(const struct queue *queue, const union packet *packet, uint16_t header) {
    uint8_t type = (uint8_t)header;
    if (type == HSA_PACKET_TYPE_INVALID) return false;
    if (queue->running_count > 0 && (header & 1 << HSA_PACKET_HEADER_BARRIER)) return false;
    switch (type) {
    case HSA_PACKET_TYPE_KERNEL_DISPATCH: return queue->running_count < MAX_RUNNING;
    case HSA_PACKET_TYPE_BARRIER_AND: return dependencies_met(&packet->barrier, true);
    case HSA_PACKET_TYPE_BARRIER_OR: return dependencies_met(&packet->barrier, false);
    case HSA_PACKET_TYPE_VENDOR_SPECIFIC:
        if (packet->vendor.format == FORMAT_PM4) return true;
        if (packet->vendor.format == FORMAT_BARRIER_VALUE) return condition_met(packet);
        if (packet->vendor.format == FORMAT_EXTENDED_KERNEL)
            return queue->running_count < MAX_RUNNING;
    }
    fail("queue %d has a packet with header %#x, which is not simulated", queue->id, header);
}

void hear_doorbell(struct queue *queue) {
    uint64_t rung = *queue->doorbell + 1, written = *queue->write_index;
    if (rung > written)
        fail("queue %d was rung for %lu packets, and has %lu", queue->id, rung, written);
    if (is_eager)
        queue->announced = written;
    else if (rung > queue->announced)
        queue->announced = rung;
}

static bool start_packet(struct queue *queue) {
    uint64_t index = *queue->read_index;
    union packet *slot = (union packet *)queue->ring + index % (queue->ring_bytes / sizeof *slot);
    if (index >= queue->announced) return false;
    uint16_t header = slot->header;
    if (!may_start(queue, slot, header)) return false;

    hsa_kernel_dispatch_packet_t packet = slot->kernel;
    if ((uint8_t)header == HSA_PACKET_TYPE_VENDOR_SPECIFIC &&
        slot->vendor.format == FORMAT_EXTENDED_KERNEL) {
        /* Its width is in clusters, and byte 20 has the workgroups in each. */
        packet.grid_size_x *= ((uint8_t *)slot)[20] * packet.workgroup_size_x;
        packet.grid_size_z = 1;
        header = HSA_PACKET_TYPE_KERNEL_DISPATCH;
    }
    atomic_store_explicit(&slot->header, HSA_PACKET_TYPE_INVALID, memory_order_release);
    atomic_store_explicit(queue->read_index, index + 1, memory_order_release);
    uint64_t time = device_time(), start = time + dispatch_ns;
    if ((uint8_t)header == HSA_PACKET_TYPE_KERNEL_DISPATCH) {
        queue->running[queue->running_count++] = (struct running_kernel){
            .object = packet.kernel_object,
            .signal = packet.completion_signal.handle,
            .start = start,
            .duration = kernel_ns * packet.grid_size_z,
            .width = packet.grid_size_x,
            .ranks = packet.grid_size_y,
            .meeting = meetings && packet.grid_size_y > 1 ? enter_meeting(start) : NULL,
        };
    } else {
        finish(queue, packet.completion_signal.handle, time, time);
    }
    return true;
}

bool run_compute(struct queue *queue) {
    int steps = 0;
    while (steps < PACKETS_IN_A_TURN && (start_packet(queue) || retire_kernels(queue))) steps++;
    return retire_kernels(queue) || steps > 0;
}
