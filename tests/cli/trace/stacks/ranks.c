// Ranks that share GPU 0, of which the one in the argument is late. Each prints its rank, and the
// percentage of its life that it spent in MPI_Allreduce.
#include <dlfcn.h>
#include <mpi.h>
#include <stdio.h>
#include <stdlib.h>
#include <time.h>
#include <unistd.h>

static double now(void) {
    struct timespec time;
    clock_gettime(CLOCK_MONOTONIC, &time);
    return time.tv_sec + time.tv_nsec / 1e9;
}

static void compute(void) {
    for (clock_t began = clock(); clock() - began < CLOCKS_PER_SEC / 100;)
        for (volatile int count = 0; count < 100000; count++) {}
}

static void read_more_input(void) { usleep(50000); }

static double solve(int rank, int late) {
    void *hip = dlopen("libamdhip64.so", RTLD_NOW), *memory;
    int (*allocate)(void **, size_t) = dlsym(hip, "hipMalloc");
    int (*fill)(void *, int, size_t, void *) = dlsym(hip, "hipMemsetD32Async");
    if (allocate(&memory, 4096) || fill(memory, 7, 256, NULL)) abort();
    MPI_Barrier(MPI_COMM_WORLD);

    double in_mpi = 0;
    for (int step = 0, sum; step < 50; step++) {
        fill(memory, 7, 256, NULL);
        compute();
        if (rank == late || late < 0) read_more_input();
        double before = now();
        MPI_Allreduce(&step, &sum, 1, MPI_INT, MPI_SUM, MPI_COMM_WORLD);
        in_mpi += now() - before;
    }
    return in_mpi;
}

int main(int count, char **arguments) {
    int rank;
    double began = now();
    MPI_Init(&count, &arguments);
    MPI_Comm_rank(MPI_COMM_WORLD, &rank);
    double in_mpi = solve(rank, atoi(arguments[1]));
    MPI_Finalize();
    printf("[%d, %f]\n", rank, 100 * in_mpi / (now() - began));
}
