/* What every test program shares. Each takes the name of a scenario, and exits with 0 if all went
 * as it would untraced. */
#ifndef COMMON_H
#define COMMON_H

#include <stdint.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <time.h>
#include <unistd.h>

#ifdef __cplusplus
extern "C" {
#endif
/* Weak, so that the programs link with no roctx, and run untraced too. */
__attribute__((weak)) int roctxRangePushA(const char *name);
__attribute__((weak)) int roctxRangePop(void);
__attribute__((weak)) int roctxProfilerPause(uint64_t thread);
__attribute__((weak)) int roctxProfilerResume(uint64_t thread);
#ifdef __cplusplus
}
#endif

#define EXPECT(condition) \
    ((condition) ? (void)0 \
                 : (fprintf(stderr, "%s:%d: not %s\n", __FILE__, __LINE__, #condition), abort()))
#define OK(call) EXPECT((call) == 0)

#define SCENARIO(name) \
    if (argc > 1 && strcmp(argv[1], #name) == 0) return limit_time(), name(), 0

/* Makes a hang fail its test. */
static inline void limit_time(void) {
    if (getenv("TIME_LIMIT")) alarm((unsigned)atoi(getenv("TIME_LIMIT")));
}

static inline uint64_t time_on(clockid_t clock) {
    struct timespec time;
    clock_gettime(clock, &time);
    return (uint64_t)time.tv_sec * 1000000000 + (uint64_t)time.tv_nsec;
}

/* A range named for the kernel and the grid width launched inside it, which tests compare. */
static inline void push_for(const char *kernel, unsigned width) {
    char name[80];
    snprintf(name, sizeof name, "%s %u", kernel, width);
    if (roctxRangePushA) roctxRangePushA(name);
}

static inline void pop(void) {
    if (roctxRangePop) roctxRangePop();
}

/* Tells the test where the program is, and waits for it to answer. */
static inline void meet(const char *where) {
    puts(where);
    fflush(stdout);
    EXPECT(getchar() == '\n');
}

#endif
