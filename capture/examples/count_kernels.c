/* Totals the GPU time of a HIP program from inside it. Link this file into the program:
 *
 *     cc -c -I../include count_kernels.c
 *     hipcc program.hip count_kernels.o -L. -lrtl
 */
#include <inttypes.h>
#include <rtl.h>
#include <stdatomic.h>
#include <stdio.h>
#include <string.h>

static struct totals {
    atomic_uint_fast64_t kernels, kernel_ns, launches;
} totals;

static void on_kernel(const rtl_kernel_event *kernel, void *data) {
    struct totals *sum = data;
    sum->kernels += 1;
    sum->kernel_ns += kernel->end_ns - kernel->start_ns;
}

static void on_call(const rtl_call_event *call, void *data) {
    struct totals *sum = data;
    if (strstr(call->name, "Launch")) sum->launches += 1;
}

__attribute__((constructor)) static void start(void) {
    rtl_on_kernel(on_kernel, &totals);
    rtl_on_call(on_call, &totals);
}

__attribute__((destructor)) static void report(void) {
    rtl_flush();
    printf("%" PRIuFAST64 " launches ran %" PRIuFAST64 " kernels in %" PRIuFAST64 " ns\n",
           totals.launches, totals.kernels, totals.kernel_ns);
}
