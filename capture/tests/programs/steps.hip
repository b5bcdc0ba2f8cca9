// `steps COUNT WORD...` repeats a step, for bench/whatif.py. Times are in microseconds, if
// SIMULATOR_KERNEL_NS is 1000. One more step comes first, unrecorded, to warm up.
//
// gemm:TIME attention:TIME norm:TIME  Launches a kernel
// allreduce:TIME                      Launches a collective of WORLD_SIZE processes
// host:TIME                           Keeps the host from going on
// stream:N                            Chooses the stream of the words that follow; at first 0
// record:N wait:N await:N             Records an event; makes the stream, or the host, wait for it
// sync                                Waits for the stream
// copy:MEGABYTES                      Copies to the host, and waits for that
// [ WORD... ]                         Replays a graph of these words
#include <hip/hip_runtime.h>
#include <sys/prctl.h>

#include <algorithm>
#include <map>
#include <string>
#include <vector>

#include "common.h"

extern "C" {
__global__ void gemm() {}
__global__ void attention() {}
__global__ void norm_rows() {}
__global__ void ncclDevKernel_AllReduce() {}
}

using Word = std::vector<std::string>::const_iterator;
enum { STREAMS = 2, EVENTS = 4, COPY_BYTES = 64 << 20 };

static hipStream_t streams[STREAMS], stream;
static hipEvent_t events[EVENTS];
static void *on_host, *on_device;

// Sleeping leaves the cores to the simulator and to the other ranks.
static void work_on_host(unsigned microseconds) {
    timespec time = {0, microseconds * 1000L};
    if (microseconds) OK(nanosleep(&time, nullptr));
}

static void run(Word word, Word end);

static void replay(Word word, Word end) {
    static std::map<Word, hipGraphExec_t> graphs;
    if (!graphs.count(word)) {
        hipGraph_t graph;
        OK(hipStreamBeginCapture(stream, hipStreamCaptureModeGlobal));
        run(word, end);
        OK(hipStreamEndCapture(stream, &graph));
        OK(hipGraphInstantiate(&graphs[word], graph, nullptr, nullptr, 0));
    }
    OK(hipGraphLaunch(graphs[word], stream));
}

static void run(Word word, Word end) {
    static const unsigned ranks = atoi(getenv("WORLD_SIZE") ?: "1");
    for (; word != end; word++) {
        std::string verb = word->substr(0, word->find(':'));
        unsigned number = verb == *word ? 0 : std::stoi(word->substr(verb.size() + 1));
        dim3 grid(1, 1, number);
        if (verb == "gemm") {
            gemm<<<grid, 1, 0, stream>>>();
        } else if (verb == "attention") {
            attention<<<grid, 1, 0, stream>>>();
        } else if (verb == "norm") {
            norm_rows<<<grid, 1, 0, stream>>>();
        } else if (verb == "allreduce") {
            ncclDevKernel_AllReduce<<<dim3(1, ranks, number), 1, 0, stream>>>();
        } else if (verb == "host") {
            work_on_host(number);
        } else if (verb == "stream") {
            stream = streams[number % STREAMS];
        } else if (verb == "record") {
            OK(hipEventRecord(events[number % EVENTS], stream));
        } else if (verb == "wait") {
            OK(hipStreamWaitEvent(stream, events[number % EVENTS], 0));
        } else if (verb == "await") {
            OK(hipEventSynchronize(events[number % EVENTS]));
        } else if (verb == "sync") {
            OK(hipStreamSynchronize(stream));
        } else if (verb == "copy") {
            OK(hipMemcpyWithStream(on_host, on_device, number << 20, hipMemcpyDeviceToHost, stream));
        } else {
            Word close = std::find(word, end, "]");
            EXPECT(verb == "[" && close != end);
            replay(word + 1, close);
            word = close;
        }
    }
}

int main(int argc, char **argv) {
    EXPECT(argc > 2 && roctxProfilerPause);
    const std::vector<std::string> words(argv + 2, argv + argc);
    auto step = [&] {
        roctxRangePushA("step");
        stream = streams[0];
        run(words.begin(), words.end());
        roctxRangePop();
    };
    limit_time();
    prctl(PR_SET_TIMERSLACK, 1);

    roctxProfilerPause(0);
    OK(hipSetDeviceFlags(hipDeviceScheduleBlockingSync));
    for (hipStream_t &it : streams) OK(hipStreamCreateWithFlags(&it, hipStreamNonBlocking));
    for (hipEvent_t &it : events) OK(hipEventCreateWithFlags(&it, hipEventDisableTiming));
    OK(hipHostMalloc(&on_host, COPY_BYTES));
    OK(hipMalloc(&on_device, COPY_BYTES));
    step();
    OK(hipDeviceSynchronize());
    roctxProfilerResume(0);

    for (int count = atoi(argv[1]); count > 0; count--) step();
    OK(hipDeviceSynchronize());
}
