// HIP programs. Kernels are launched inside ranges that are named for them.
#include <dlfcn.h>
#include <hip/hip_ext.h>
#include <hip/hip_runtime.h>

#include <string>
#include <thread>
#include <vector>

#include "common.h"

extern "C" __global__ void plain() {}
template <typename T> __global__ void generic(T) {}
static const char *const generic_name = "_Z7genericIiEvT_";

static hipStream_t new_stream() {
    hipStream_t stream;
    OK(hipStreamCreateWithFlags(&stream, hipStreamNonBlocking));
    return stream;
}

static hipEvent_t new_event() {
    hipEvent_t event;
    OK(hipEventCreate(&event));
    return event;
}

static void launch(hipStream_t stream, unsigned width) {
    push_for(width % 2 ? "plain" : generic_name, width);
    if (width % 2)
        plain<<<width, 1, 0, stream>>>();
    else
        generic<<<width, 1, 0, stream>>>(0);
    pop();
}

// Two streams that wait for each other in turn, on each GPU.
static void streams() {
    for (int gpu = 0; gpu < 2; gpu++) {
        OK(hipSetDevice(gpu));
        hipStream_t pair[] = {new_stream(), new_stream()};
        hipEvent_t event = new_event();
        for (unsigned width = 1; width <= 100; width++) {
            launch(pair[width % 2], width);
            OK(hipEventRecord(event, pair[width % 2]));
            OK(hipStreamWaitEvent(pair[1 - width % 2], event, 0));
        }
        OK(hipDeviceSynchronize());
    }
}

// More streams than HIP has queues, so that threads share one.
static void threads() {
    std::vector<std::thread> all;
    for (unsigned number = 0; number < 6; number++) {
        all.emplace_back([number, stream = new_stream()] {
            for (unsigned i = 1; i <= 300; i++) launch(stream, number * 300 + i);
            OK(hipStreamSynchronize(stream));
        });
    }
    for (std::thread &thread : all) thread.join();
}

// Replays a graph of seven kernels, far faster than the GPU runs them.
static void graphs() {
    hipStream_t stream = new_stream();
    hipGraph_t graph;
    hipGraphExec_t replay;
    OK(hipStreamBeginCapture(stream, hipStreamCaptureModeGlobal));
    for (unsigned width = 1; width <= 7; width++) plain<<<width, 1, 0, stream>>>();
    OK(hipStreamEndCapture(stream, &graph));
    OK(hipGraphInstantiate(&replay, graph, nullptr, nullptr, 0));
    for (unsigned number = 0; number < 10000; number++) {
        push_for("replay", number);
        OK(hipGraphLaunch(replay, stream));
        pop();
    }
    OK(hipStreamSynchronize(stream));
}

// Captures `work` inside a range that is no part of the graph.
template <typename Work> static hipGraph_t capture(hipStream_t stream, Work work) {
    hipGraph_t graph;
    push_for("capture", 0);
    OK(hipStreamBeginCapture(stream, hipStreamCaptureModeRelaxed));
    work();
    OK(hipStreamEndCapture(stream, &graph));
    pop();
    return graph;
}

// Launches in a range like PyTorch's around an operator, whose shape is the kernel's width.
static void operate(hipStream_t stream, unsigned width) {
    roctxRangePushA(("test::op, sizes = [[" + std::to_string(width) + "]]").c_str());
    if (width % 2)
        plain<<<width, 1, 0, stream>>>();
    else
        generic<<<width, 1, 0, stream>>>(0);
    pop();
}

// Graphs that are captured during a pause, and replayed after it. A kernel's tens say which it is of.
static void marked_graphs() {
    hipStream_t stream = new_stream(), busy = new_stream();
    void *memory;
    OK(hipMalloc(&memory, 1024));
    std::vector<hipGraphExec_t> replays;
    auto instantiate = [&](hipGraph_t graph) {
        OK(hipGraphInstantiate(&replays.emplace_back(), graph, nullptr, nullptr, 0));
        OK(hipGraphDestroy(graph));
    };
    auto fork_and_join = [&](unsigned on_main, unsigned on_side, unsigned after) {
        // HIP 5.2 crashes if a stream joins a second capture.
        hipStream_t side = new_stream();
        hipEvent_t fork = new_event(), join = new_event();
        OK(hipEventRecord(fork, stream));
        OK(hipStreamWaitEvent(side, fork, 0));
        operate(stream, on_main);
        operate(side, on_side);
        OK(hipEventRecord(join, side));
        OK(hipStreamWaitEvent(stream, join, 0));
        operate(stream, after);
    };
    roctxProfilerPause(0);

    // Two with the same kernels, which nothing but their handles tells apart.
    for (unsigned tens : {10, 20}) {
        instantiate(capture(stream, [&] {
            roctxRangePushA("layer");
            operate(stream, tens + 1);
            operate(busy, 99);
            std::thread([&] { operate(stream, tens + 2); }).join();
            roctxRangePushA("test::fill, sizes = [[256]]");
            OK(hipMemsetD32Async(memory, 0, 256, stream));
            pop();
            operate(stream, tens + 3);
            pop();
        }));
    }
    instantiate(capture(stream, [&] { fork_and_join(31, 32, 33); }));
    instantiate(capture(stream, [&] { fork_and_join(41, 43, 44); }));

    // One that is changed after its capture, and one that is made by hand.
    auto add_kernel = [](hipGraph_t graph, unsigned width) {
        hipGraphNode_t node;
        void *none[] = {nullptr};
        hipKernelNodeParams kernel = {dim3(1), nullptr, (void *)plain, dim3(width), none, 0};
        OK(hipGraphAddKernelNode(&node, graph, nullptr, 0, &kernel));
        return graph;
    };
    instantiate(add_kernel(capture(stream, [&] { operate(stream, 51); }), 53));
    hipGraph_t by_hand;
    OK(hipGraphDestroy(capture(stream, [&] { operate(stream, 61); })));
    OK(hipGraphCreate(&by_hand, 0));
    instantiate(add_kernel(by_hand, 63));
    OK(hipDeviceSynchronize());

    roctxProfilerResume(0);
    for (int step = 0; step < 3; step++) {
        roctxRangePushA("step");
        for (hipGraphExec_t replay : replays) {
            OK(hipGraphLaunch(replay, stream));
            OK(hipDeviceSynchronize());
        }
        pop();
    }
}

// Prints the nanoseconds between events that are tied to each kernel, then between two around all.
static void events() {
    hipStream_t stream = new_stream();
    hipEvent_t before = new_event(), after = new_event(), start = new_event(), stop = new_event();
    auto print = [](hipEvent_t from, hipEvent_t to) {
        float ms;
        OK(hipEventSynchronize(to));
        OK(hipEventElapsedTime(&ms, from, to));
        printf("%.0f\n", ms * 1e6);
    };
    launch(stream, 1);
    OK(hipStreamSynchronize(stream));
    uint64_t began = time_on(CLOCK_BOOTTIME);
    OK(hipEventRecord(before, stream));
    for (unsigned width = 2; width <= 21; width++) {
        push_for("plain", width);
        hipExtLaunchKernelGGL(plain, dim3(width), dim3(1), 0, stream, start, stop, 0);
        pop();
        print(start, stop);
    }
    OK(hipEventRecord(after, stream));
    print(before, after);
    printf("%lu\n", time_on(CLOCK_BOOTTIME) - began);
}

static void copies() {
    const size_t bytes = 8 << 20;
    void *host, *device;
    hipStream_t stream = new_stream();
    OK(hipHostMalloc(&host, bytes));
    OK(hipMalloc(&device, bytes));
    push_for("up", 0);
    OK(hipMemcpy(device, host, bytes, hipMemcpyHostToDevice));
    pop();
    push_for("down", 0);
    OK(hipMemcpyAsync(host, device, bytes / 2, hipMemcpyDeviceToHost, stream));
    pop();
    OK(hipStreamSynchronize(stream));
    OK(hipFree(device));
    EXPECT(hipFree(&host) == hipErrorInvalidValue);
}

// One kernel through each way of launching, in a range that is named for the call.
static void entry_points() {
    hipStream_t stream = new_stream();
    hipFunction_t function;
    hipModule_t module;
    void *none[] = {nullptr};
    OK(hipModuleLoad(&module, getenv("CODE_OBJECT")));
    OK(hipModuleGetFunction(&function, module, "first"));
#define THROUGH(name, call) (push_for(name, 0), OK(call), pop())
#define DIRECTLY(name, ...) THROUGH(#name, name(__VA_ARGS__))
    DIRECTLY(hipLaunchKernel, (void *)plain, dim3(2, 3, 4), dim3(5, 6, 7), none, 0, stream);
    DIRECTLY(hipExtLaunchKernel, (void *)plain, dim3(2, 3, 4), dim3(5, 6, 7), none, 0, stream,
             nullptr, nullptr, 0);
    DIRECTLY(hipModuleLaunchKernel, function, 2, 3, 4, 5, 6, 7, 0, stream, none, nullptr);
    DIRECTLY(hipExtModuleLaunchKernel, function, 10, 18, 28, 5, 6, 7, 0, stream, none, nullptr);

    // As Triton does it.
    Dl_info hip;
    EXPECT(dladdr(dlsym(RTLD_DEFAULT, "hipModuleLoad"), &hip));
    auto found = (decltype(&hipModuleLaunchKernel))dlsym(dlopen(hip.dli_fname, RTLD_LAZY),
                                                         "hipModuleLaunchKernel");
    THROUGH("hipModuleLaunchKernel", found(function, 2, 3, 4, 5, 6, 7, 0, stream, none, nullptr));
    OK(hipStreamSynchronize(stream));
}

int main(int argc, char **argv) {
    SCENARIO(streams);
    SCENARIO(threads);
    SCENARIO(graphs);
    SCENARIO(marked_graphs);
    SCENARIO(events);
    SCENARIO(copies);
    SCENARIO(entry_points);
    return 2;
}
