/* Needs HIP, and is opened privately, as a Python module is. */
#include <stddef.h>

typedef struct {
    size_t words[4];
} pitched;
typedef struct {
    size_t words[3];
} extent;
int hipMemset3DAsync(pitched to, int value, extent size, size_t stream);

int call_hip(void) { return hipMemset3DAsync((pitched){{1, 2, 3, 4}}, 5, (extent){{6, 7, 8}}, 9); }
