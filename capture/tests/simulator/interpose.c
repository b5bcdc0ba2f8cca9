/* Leads the runtime's uses of libc and libdrm to the simulation. */
#include <dirent.h>
#include <dlfcn.h>
#include <errno.h>
#include <fcntl.h>
#include <libdrm/amdgpu.h>
#include <libdrm/amdgpu_drm.h>
#include <limits.h>
#include <linux/kfd_ioctl.h>
#include <pthread.h>
#include <stdarg.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/ioctl.h>
#include <unistd.h>

#include "simulator.h"

#define NEXT(function) ((__typeof__(&function))dlsym(RTLD_NEXT, #function))

static int driver_file;

static void start(void) { driver_file = power_on(); }

static const char *after(const char *path, const char *prefix) {
    return strncmp(path, prefix, strlen(prefix)) == 0 ? path + strlen(prefix) : NULL;
}

/* The path to use instead, which lasts until this thread next asks. */
static const char *simulated(const char *path) {
    static _Thread_local char moved[PATH_MAX];
    const char *rest = after(path, "/sys/devices/virtual/kfd/kfd/topology");
    if (rest) {
        snprintf(moved, sizeof moved, "%s%s", getenv("SIMULATOR_TOPOLOGY") ?: TOPOLOGY, rest);
        return moved;
    }
    return after(path, "/dev/dri/renderD") ? "/dev/zero" : path;
}

static int open_simulated(const char *path, int flags, va_list rest) {
    static pthread_once_t started = PTHREAD_ONCE_INIT;
    if (strcmp(path, "/dev/kfd") != 0)
        return openat(AT_FDCWD, simulated(path), flags, va_arg(rest, mode_t));
    pthread_once(&started, start);
    return fcntl(driver_file, F_DUPFD_CLOEXEC, 0);
}

#pragma GCC visibility push(default)

int open(const char *path, int flags, ...) {
    va_list rest;
    va_start(rest, flags);
    return open_simulated(path, flags, rest);
}

int open64(const char *path, int flags, ...) {
    va_list rest;
    va_start(rest, flags);
    return open_simulated(path, flags, rest);
}

FILE *fopen(const char *path, const char *mode) { return NEXT(fopen)(simulated(path), mode); }
FILE *fopen64(const char *path, const char *mode) { return NEXT(fopen64)(simulated(path), mode); }
DIR *opendir(const char *path) { return NEXT(opendir)(simulated(path)); }

int ioctl(int file, unsigned long request, ...) {
    va_list rest;
    va_start(rest, request);
    void *arguments = va_arg(rest, void *);
    if (driver_file == 0 || _IOC_TYPE(request) != AMDKFD_IOCTL_BASE)
        return NEXT(ioctl)(file, request, arguments);
    int error = driver_request(_IOC_NR(request), arguments);
    if (error) errno = error;
    return error ? -1 : 0;
}

int drmOpenRender(int minor __attribute__((unused))) {
    return open("/dev/zero", O_RDWR | O_CLOEXEC);
}
int drmClose(int file) { return close(file); }

/* A device's handle is the number of its own copy of the file. */
int amdgpu_device_initialize(int file, uint32_t *major, uint32_t *minor,
                             amdgpu_device_handle *device) {
    *device = (amdgpu_device_handle)(intptr_t)fcntl(file, F_DUPFD_CLOEXEC, 0);
    *major = 3;
    *minor = 54;
    return 0;
}

#pragma GCC diagnostic ignored "-Wunused-parameter"

int amdgpu_device_get_fd(amdgpu_device_handle device) { return (int)(intptr_t)device; }
int amdgpu_device_deinitialize(amdgpu_device_handle device) { return 0; }
const char *amdgpu_get_marketing_name(amdgpu_device_handle device) { return "Simulated gfx90a"; }
int amdgpu_query_info(amdgpu_device_handle device, unsigned what, unsigned size, void *out) {
    return -ENOSYS;
}

int amdgpu_query_gpu_info(amdgpu_device_handle device, struct amdgpu_gpu_info *info) {
    memset(info, 0, sizeof *info);
    info->family_id = AMDGPU_FAMILY_AI;
    info->gpu_counter_freq = 1000 * 1000; /* in kHz: a tick each nanosecond */
    return 0;
}
