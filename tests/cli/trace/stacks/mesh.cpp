#include <unistd.h>

namespace mesh {
template <typename Cell> struct Grid {
    void split(Cell, int) { usleep(500000); }
};
}

extern "C" void refine_() { mesh::Grid<double>().split(0, 0); }
