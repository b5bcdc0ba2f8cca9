/* Embeds librtl.so in a program that takes GPU events itself.
 *
 * Set the callbacks before the first HIP or HSA call. No trace file is then written, unless
 * RTL_OUTPUT names one or the program runs under `rtl trace`.
 *
 * Callbacks may run on any thread, and on several at once. They must return quickly, and must not
 * throw, call HIP or HSA, or call rtl_flush. An event and its name last only for the call.
 * Events may gain fields at their end. Times are nanoseconds on CLOCK_BOOTTIME. */
#ifndef RTL_H
#define RTL_H

#include <stdint.h>

#ifdef __cplusplus
extern "C" {
#endif

typedef struct rtl_kernel_event {
    const char *name; /* the mangled symbol; empty if the kernel had none */
    uint64_t start_ns;
    uint64_t end_ns;
    uint64_t call_id;   /* of the HIP call that launched it; 0 if calls are not traced */
    uint32_t thread_id; /* of the thread that launched it */
    uint32_t gpu;       /* its place among the GPUs that the HSA runtime shows */
    uint32_t queue;
    uint32_t grid[3]; /* in work-items */
    uint32_t workgroup[3];
} rtl_kernel_event;

typedef struct rtl_call_event {
    const char *name;
    uint64_t start_ns;
    uint64_t end_ns;
    uint64_t call_id;
    uint32_t thread_id;
    int32_t status; /* the hipError_t that it returned */
} rtl_call_event;

/* Calls `callback` for each kernel, within milliseconds of its end. NULL stops that, though a call
 * that has begun may still be running. */
void rtl_on_kernel(void (*callback)(const rtl_kernel_event *event, void *data), void *data);

/* Calls `callback` as each HIP call returns, on its thread. librtl.so must come before HIP in the
 * link order, or be preloaded. */
void rtl_on_call(void (*callback)(const rtl_call_event *event, void *data), void *data);

/* Returns once every kernel that has ended has been reported. It waits for no kernel. */
void rtl_flush(void);

#ifdef __cplusplus
}
#endif

#endif
