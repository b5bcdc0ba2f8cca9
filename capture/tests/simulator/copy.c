/* A DMA engine, which reads the SDMA commands that the HSA runtime writes. */
#include <stdatomic.h>
#include <string.h>

#include "simulator.h"

enum { NOP = 0, COPY = 1, FENCE = 5, TRAP = 6, POLL = 8, ATOMIC = 10, TIMESTAMP = 13 };
enum { BYTES_PER_NS = 32, MUST_WAIT = 0 };

static uint64_t wide(const uint32_t *words) {
    uint64_t value;
    memcpy(&value, words, sizeof value);
    return value;
}

static unsigned copy(struct queue *queue, const uint32_t *command) {
    if (command[0] >> 8 & 0xff) fail("a copy is not linear, which is not simulated");
    uint64_t bytes = (command[1] & ((1u << 30) - 1)) + 1, time = device_time();
    if (queue->copy_began == 0) queue->copy_began = time;
    if (time <= queue->copy_began + bytes / BYTES_PER_NS) return MUST_WAIT;
    log_work("copy", queue, wide(command + 5), bytes, queue->copy_began, time);
    queue->copy_began = 0;
    return 7;
}

/* Returns the command's length in words, or MUST_WAIT. */
static unsigned execute(struct queue *queue, const uint32_t *command) {
    uint8_t opcode = (uint8_t)command[0];
    if (opcode == NOP) return 1 + (command[0] >> 16 & 0x3fff);
    if (opcode == COPY) return copy(queue, command);
    if (opcode == TRAP) return interrupt(), 2;

    _Atomic uint32_t *narrow_target = (void *)wide(command + 1);
    _Atomic uint64_t *wide_target = (void *)wide(command + 1);
    bool polls_memory = command[0] & 1u << 31;
    switch (opcode) {
    case FENCE: *narrow_target = command[3]; return 4;
    case POLL: return !polls_memory || (*narrow_target & command[4]) == command[3] ? 6 : MUST_WAIT;
    case ATOMIC: *wide_target += wide(command + 3); return 8;
    case TIMESTAMP: *wide_target = device_time() + CLOCK_SKEW; return 3;
    }
    fail("the DMA command %#x is not simulated", command[0]);
}

bool run_copies(struct queue *queue) {
    uint64_t start = *queue->read_index, position = start;
    while (position < *queue->doorbell) {
        unsigned words = execute(queue, (uint32_t *)(queue->ring + position % queue->ring_bytes));
        if (words == MUST_WAIT) break;
        position += words * sizeof(uint32_t);
        *queue->read_index = position;
    }
    return position > start;
}
