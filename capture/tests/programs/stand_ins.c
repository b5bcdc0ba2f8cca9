/* Built under the names of roctx's and HIP's libraries, for tests of how they are found. */
#include <stddef.h>

typedef struct {
    size_t address, pitch, width, height;
} pitched;
typedef struct {
    size_t width, height, depth;
} extent;

int roctxRangePushA(const char *name) { return name ? 100 : 101; }
int roctxRangePop(void) { return 100; }
int only_in_the_real_library(void) { return 7; }

/* Returns its arguments as digits. Structures by value are the hardest to pass on. */
int hipMemset3DAsync(pitched to, int value, extent size, size_t stream) {
    size_t digits[] = {to.address, to.pitch,    to.width,   to.height, (size_t)value,
                       size.width, size.height, size.depth, stream};
    size_t number = 0;
    for (int i = 0; i < 9; i++) number = number * 10 + digits[i];
    return (int)number;
}

/* Leaves the dispatch to its caller's function. */
int hipLaunchKernel(void (*dispatch)(size_t), size_t gxy, size_t gz, size_t bxy, size_t bz,
                    size_t argument, size_t lds, size_t stream) {
    (void)gxy, (void)gz, (void)bxy, (void)bz, (void)lds, (void)stream;
    dispatch(argument);
    return 0;
}
