/* Finds libraries and functions by name. Its run path is its own folder. */
#include <dlfcn.h>

#include "common.h"

static int call(void *library, const char *name, const char *argument) {
    int (*function)(const char *) = dlsym(library, name);
    EXPECT(function);
    return function(argument);
}

static void mark_through(const char *path) {
    void *library = dlopen(path, RTLD_NOW | RTLD_LOCAL);
    EXPECT(library && dlerror() == NULL);
    EXPECT(call(library, "roctxRangePushA", "found") == 0);
    EXPECT(call(library, "roctxRangePop", NULL) == 0);
}

static void installed_roctx(void) {
    mark_through(getenv("ROCTX"));
    EXPECT(call(dlopen(getenv("ROCTX"), RTLD_NOW), "only_in_the_real_library", NULL) == 7);
}

static void absent_roctx(void) {
    mark_through("/nowhere/libroctx64.so");
    mark_through("librocprofiler-sdk-roctx.so.1");
}

static void private_hip(void) {
    void *plugin = dlopen("plugin.so", RTLD_NOW | RTLD_LOCAL);
    EXPECT(plugin && call(plugin, "call_hip", NULL) == 123456789);
}

static void unchanged(void) {
    EXPECT(dlsym(RTLD_DEFAULT, "hipMalloc") == NULL && dlerror() != NULL);
    EXPECT(dlsym(dlopen(NULL, RTLD_NOW), "hipMalloc") == NULL && dlerror() != NULL);
    EXPECT(dlopen("libnothing.so", RTLD_NOW) == NULL && strstr(dlerror(), "libnothing.so"));
    /* Next after the program comes the preloaded library, and not what is next after that. */
    EXPECT(dlsym(RTLD_NEXT, "roctxRangePop") == (void *)roctxRangePop);
}

int main(int argc, char **argv) {
    SCENARIO(installed_roctx);
    SCENARIO(absent_roctx);
    SCENARIO(private_hip);
    SCENARIO(unchanged);
    return 2;
}
