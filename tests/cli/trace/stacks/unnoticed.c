// Does what a stop could disturb, for a while each, and exits with 42 if nothing was disturbed.
// With arguments, it runs them with ptrace forbidden.
#define _GNU_SOURCE
#include <assert.h>
#include <errno.h>
#include <linux/filter.h>
#include <linux/seccomp.h>
#include <pthread.h>
#include <signal.h>
#include <stdlib.h>
#include <string.h>
#include <sys/epoll.h>
#include <sys/prctl.h>
#include <sys/syscall.h>
#include <sys/wait.h>
#include <time.h>
#include <unistd.h>

#define FOR(seconds) for (double began = now(); now() < began + seconds;)
#define FOR_A_WHILE FOR(1.5)
enum { BYTES = 1 << 20 };
static int pipe_ends[2];
static volatile long signals;

static double now(void) {
    struct timespec time;
    clock_gettime(CLOCK_MONOTONIC, &time);
    return time.tv_sec + time.tv_nsec / 1e9;
}

// These two fail with EINTR after any stop.
static void wait_briefly(void) {
    struct epoll_event event;
    int epoll = epoll_create(1);
    sigset_t none;
    sigemptyset(&none);
    assert(epoll_wait(epoll, &event, 1, 200) == 0);
    prctl(PR_SET_TIMERSLACK, 1);
    FOR_A_WHILE assert(sigtimedwait(&none, NULL, &(struct timespec){0, 2000}) < 0 && errno == EAGAIN);
}

static void *read_all(void *unused) {
    static unsigned words[BYTES / 4];
    unsigned next = 0;
    for (long bytes; (bytes = read(pipe_ends[0], words, BYTES)) > 0;)
        for (long at = 0; at < bytes / 4; at += 1024, next += 1024)
            assert(words[at] == next % (BYTES / 4));
    return unused;
}

static void write_much(void) {
    static unsigned words[BYTES / 4];
    for (unsigned at = 0; at < BYTES / 4; at++) words[at] = at;
    pthread_t reader;
    assert(!pipe(pipe_ends) && !pthread_create(&reader, NULL, read_all, NULL));
    FOR_A_WHILE assert(write(pipe_ends[1], words, BYTES) == BYTES);
    close(pipe_ends[1]);
    pthread_join(reader, NULL);
}

static void count(int number) { signals += number == SIGRTMIN; }

static void signal_often(void) {
    long sent = 0;
    signal(SIGRTMIN, count);
    FOR_A_WHILE sent += !raise(SIGRTMIN);
    assert(signals == sent);
}

// A parent sees each stop that it asks for, and no other.
static void stop_a_child(void) {
    int child = fork(), status;
    if (!child) FOR(60) {}
    if (!child) _exit(0);
    FOR_A_WHILE {
        assert(!usleep(500) && !waitpid(child, &status, WUNTRACED | WNOHANG) && !kill(child, SIGSTOP));
        assert(waitpid(child, &status, WUNTRACED) == child && WSTOPSIG(status) == SIGSTOP);
        assert(!kill(child, SIGCONT));
    }
    assert(!kill(child, SIGTERM) && waitpid(child, &status, 0) == child && status == SIGTERM);
}

// It lives long enough to be found, and its many arguments make it likely to be stopped inside exec.
static void *run_again(void *unused) {
    static char *arguments[100000];
    FOR(0.07) {}
    for (int at = 0; at < 99999; at++) arguments[at] = "-";
    execv("/proc/self/exe", arguments);
    return unused;
}

static void exec_on_a_thread(void) {
    FOR_A_WHILE {
        int child = fork(), status;
        pthread_t thread;
        if (!child && !pthread_create(&thread, NULL, run_again, NULL)) FOR(20) {}
        if (!child) abort();
        assert(waitpid(child, &status, 0) == child && status == 0);
    }
}

static int run_without_ptrace(char **command) {
    struct sock_filter filter[] = {
        BPF_STMT(BPF_LD | BPF_W | BPF_ABS, 0),
        BPF_JUMP(BPF_JMP | BPF_JEQ | BPF_K, SYS_ptrace, 0, 1),
        BPF_STMT(BPF_RET | BPF_K, SECCOMP_RET_ERRNO | EPERM),
        BPF_STMT(BPF_RET | BPF_K, SECCOMP_RET_ALLOW),
    };
    assert(!prctl(PR_SET_NO_NEW_PRIVS, 1, 0, 0, 0));
    assert(!prctl(PR_SET_SECCOMP, SECCOMP_MODE_FILTER, &(struct sock_fprog){4, filter}));
    return execvp(command[0], command);
}

int main(int count, char **arguments) {
    if (count > 1) return strcmp(arguments[1], "-") ? run_without_ptrace(arguments + 1) : 0;
    wait_briefly();
    write_much();
    signal_often();
    stop_a_child();
    exec_on_a_thread();
    return 42;
}
