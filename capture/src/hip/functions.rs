//! The HIP functions that are recorded, as of HIP 7.2. `_spt` is the variant for per-thread streams.
//!
//! A `dim3` is two words. A larger structure lies on the stack, so the registers that come before
//! it (`r2` to `r6`) are listed even where they hold nothing.

use std::ffi::CStr;

use super::graphs::Role::{Begin, Derive, Destroy, End, Kernel, Stub, Update};
use super::*;

/// The stream of a `hipLaunchConfig_t` or a `HIP_LAUNCH_CONFIG`, which is the fifth word of both.
fn stream_in(config: usize) -> usize {
    // SAFETY: HIP takes null or such a structure.
    let words = unsafe { std::ptr::with_exposed_provenance::<[usize; 5]>(config).as_ref() };
    words.map_or(0, |words| words[4])
}

wrap! {
    // Launches
    hipDrvLaunchKernelEx(config f args extra) stream = stream_in(config), role = Kernel(f);
    hipExtLaunchKernel(f gxy gz bxy bz args lds s e0 e1 flags) stream = s, role = Stub(f);
    hipExtLaunchMultiKernelMultiDevice(list devices flags);
    hipExtModuleLaunchKernel(f gx gy gz bx by bz lds s args extra e0 e1 flags) stream = s, role = Kernel(f);
    hipGraphLaunch(exec s) stream = s, replay = exec;
    hipGraphLaunch_spt(exec s) stream = s, replay = exec;
    hipHccModuleLaunchKernel(f gx gy gz bx by bz lds s args extra e0 e1) stream = s, role = Kernel(f);
    hipLaunchByPtr(f);
    hipLaunchCooperativeKernel(f gxy gz bxy bz args lds s) stream = s, role = Stub(f);
    hipLaunchCooperativeKernelMultiDevice(list devices flags);
    hipLaunchCooperativeKernel_spt(f gxy gz bxy bz args lds s) stream = s, role = Stub(f);
    hipLaunchHostFunc(s f data) stream = s;
    hipLaunchHostFunc_spt(s f data) stream = s;
    hipLaunchKernel(f gxy gz bxy bz args lds s) stream = s, role = Stub(f);
    hipLaunchKernelExC(config f args) stream = stream_in(config), role = Stub(f);
    hipLaunchKernel_spt(f gxy gz bxy bz args lds s) stream = s, role = Stub(f);
    hipModuleLaunchCooperativeKernel(f gx gy gz bx by bz lds s args) stream = s, role = Kernel(f);
    hipModuleLaunchCooperativeKernelMultiDevice(list devices flags);
    hipModuleLaunchKernel(f gx gy gz bx by bz lds s args extra) stream = s, role = Kernel(f);
    _Z24hipExtModuleLaunchKernelP18ihipModuleSymbol_tjjjjjjmP12ihipStream_tPPvS4_P11ihipEvent_tS6_j
        (f gx gy gz bx by bz lds s args extra e0 e1 flags) stream = s, role = Kernel(f);
    _Z24hipHccModuleLaunchKernelP18ihipModuleSymbol_tjjjjjjmP12ihipStream_tPPvS4_P11ihipEvent_tS6_
        (f gx gy gz bx by bz lds s args extra e0 e1) stream = s, role = Kernel(f);

    // Graphs
    hipGraphClone(out graph) role = Derive { out, graph };
    hipGraphDestroy(graph) role = Destroy(graph);
    hipGraphExecDestroy(exec) role = Destroy(exec);
    hipGraphExecUpdate(exec graph node result) role = Update { exec, graph };
    hipGraphInstantiate(out graph node log n) role = Derive { out, graph };
    hipGraphInstantiateWithFlags(out graph flags) role = Derive { out, graph };
    hipGraphInstantiateWithParams(out graph params) role = Derive { out, graph };
    hipStreamBeginCapture(s mode) stream = s, role = Begin;
    hipStreamBeginCaptureToGraph(s graph nodes edges n mode) stream = s, role = Begin;
    hipStreamBeginCapture_spt(s mode) stream = s, role = Begin;
    hipStreamEndCapture(s out) stream = s, role = End;
    hipStreamEndCapture_spt(s out) stream = s, role = End;

    // Copies
    hipDrvMemcpy2DUnaligned(copy);
    hipDrvMemcpy3D(copy);
    hipDrvMemcpy3DAsync(copy s) stream = s;
    hipMemPrefetchAsync(ptr n device s) bytes = n, stream = s;
    hipMemPrefetchAsync_v2(ptr n location flags s) bytes = n, stream = s;
    hipMemcpy(dst src n kind) bytes = n;
    hipMemcpy2D(dst dp src sp w h kind) bytes = w.wrapping_mul(h);
    hipMemcpy2DArrayToArray(dst dx dy src x y w h kind);
    hipMemcpy2DAsync(dst dp src sp w h kind s) bytes = w.wrapping_mul(h), stream = s;
    hipMemcpy2DAsync_spt(dst dp src sp w h kind s) bytes = w.wrapping_mul(h), stream = s;
    hipMemcpy2DFromArray(dst dp src x y w h kind) bytes = w.wrapping_mul(h);
    hipMemcpy2DFromArrayAsync(dst dp src x y w h kind s) bytes = w.wrapping_mul(h), stream = s;
    hipMemcpy2DFromArrayAsync_spt(dst dp src x y w h kind s) bytes = w.wrapping_mul(h), stream = s;
    hipMemcpy2DFromArray_spt(dst dp src x y w h kind) bytes = w.wrapping_mul(h);
    hipMemcpy2DToArray(dst x y src sp w h kind) bytes = w.wrapping_mul(h);
    hipMemcpy2DToArrayAsync(dst x y src sp w h kind s) bytes = w.wrapping_mul(h), stream = s;
    hipMemcpy2DToArrayAsync_spt(dst x y src sp w h kind s) bytes = w.wrapping_mul(h), stream = s;
    hipMemcpy2DToArray_spt(dst x y src sp w h kind) bytes = w.wrapping_mul(h);
    hipMemcpy2D_spt(dst dp src sp w h kind) bytes = w.wrapping_mul(h);
    hipMemcpy3D(copy);
    hipMemcpy3DAsync(copy s) stream = s;
    hipMemcpy3DAsync_spt(copy s) stream = s;
    hipMemcpy3DBatchAsync(ops list failed flags s) stream = s;
    hipMemcpy3DPeer(copy);
    hipMemcpy3DPeerAsync(copy s) stream = s;
    hipMemcpy3D_spt(copy);
    hipMemcpyAsync(dst src n kind s) bytes = n, stream = s;
    hipMemcpyAsync_spt(dst src n kind s) bytes = n, stream = s;
    hipMemcpyAtoA(dst at src from n) bytes = n;
    hipMemcpyAtoD(dst src at n) bytes = n;
    hipMemcpyAtoH(dst src at n) bytes = n;
    hipMemcpyAtoHAsync(dst src at n s) bytes = n, stream = s;
    hipMemcpyBatchAsync(dsts srcs sizes n attrs which kinds failed s) stream = s;
    hipMemcpyDtoA(dst at src n) bytes = n;
    hipMemcpyDtoD(dst src n) bytes = n;
    hipMemcpyDtoDAsync(dst src n s) bytes = n, stream = s;
    hipMemcpyDtoH(dst src n) bytes = n;
    hipMemcpyDtoHAsync(dst src n s) bytes = n, stream = s;
    hipMemcpyFromArray(dst src x y n kind) bytes = n;
    hipMemcpyFromArray_spt(dst src x y n kind) bytes = n;
    hipMemcpyFromSymbol(dst symbol n offset kind) bytes = n;
    hipMemcpyFromSymbolAsync(dst symbol n offset kind s) bytes = n, stream = s;
    hipMemcpyFromSymbolAsync_spt(dst symbol n offset kind s) bytes = n, stream = s;
    hipMemcpyFromSymbol_spt(dst symbol n offset kind) bytes = n;
    hipMemcpyHtoA(dst at src n) bytes = n;
    hipMemcpyHtoAAsync(dst at src n s) bytes = n, stream = s;
    hipMemcpyHtoD(dst src n) bytes = n;
    hipMemcpyHtoDAsync(dst src n s) bytes = n, stream = s;
    hipMemcpyParam2D(copy);
    hipMemcpyParam2DAsync(copy s) stream = s;
    hipMemcpyPeer(dst to src from n) bytes = n;
    hipMemcpyPeerAsync(dst to src from n s) bytes = n, stream = s;
    hipMemcpyToArray(dst x y src n kind) bytes = n;
    hipMemcpyToSymbol(symbol src n offset kind) bytes = n;
    hipMemcpyToSymbolAsync(symbol src n offset kind s) bytes = n, stream = s;
    hipMemcpyToSymbolAsync_spt(symbol src n offset kind s) bytes = n, stream = s;
    hipMemcpyToSymbol_spt(symbol src n offset kind) bytes = n;
    hipMemcpyWithStream(dst src n kind s) bytes = n, stream = s;
    hipMemcpy_spt(dst src n kind) bytes = n;

    // Fills
    hipMemset(dst value n) bytes = n;
    hipMemset2D(dst pitch value w h) bytes = w.wrapping_mul(h);
    hipMemset2DAsync(dst pitch value w h s) bytes = w.wrapping_mul(h), stream = s;
    hipMemset2DAsync_spt(dst pitch value w h s) bytes = w.wrapping_mul(h), stream = s;
    hipMemset2D_spt(dst pitch value w h) bytes = w.wrapping_mul(h);
    hipMemset3D(value r2 r3 r4 r5 r6 p1 p2 p3 p4 e1 e2 e3);
    hipMemset3DAsync(value s r3 r4 r5 r6 p1 p2 p3 p4 e1 e2 e3) stream = s;
    hipMemset3DAsync_spt(value s r3 r4 r5 r6 p1 p2 p3 p4 e1 e2 e3) stream = s;
    hipMemset3D_spt(value r2 r3 r4 r5 r6 p1 p2 p3 p4 e1 e2 e3);
    hipMemsetAsync(dst value n s) bytes = n, stream = s;
    hipMemsetAsync_spt(dst value n s) bytes = n, stream = s;
    hipMemsetD16(dst value n) bytes = n.wrapping_mul(2);
    hipMemsetD16Async(dst value n s) bytes = n.wrapping_mul(2), stream = s;
    hipMemsetD2D16(dst dp value w h);
    hipMemsetD2D16Async(dst dp value w h s) stream = s;
    hipMemsetD2D32(dst dp value w h);
    hipMemsetD2D32Async(dst dp value w h s) stream = s;
    hipMemsetD2D8(dst dp value w h);
    hipMemsetD2D8Async(dst dp value w h s) stream = s;
    hipMemsetD32(dst value n) bytes = n.wrapping_mul(4);
    hipMemsetD32Async(dst value n s) bytes = n.wrapping_mul(4), stream = s;
    hipMemsetD8(dst value n) bytes = n;
    hipMemsetD8Async(dst value n s) bytes = n, stream = s;
    hipMemset_spt(dst value n) bytes = n;

    // Allocation
    hipExtMallocWithFlags(ptr n flags) bytes = n;
    hipFree(ptr);
    hipFreeArray(array);
    hipFreeAsync(ptr s) stream = s;
    hipFreeHost(ptr);
    hipFreeMipmappedArray(array);
    hipHostAlloc(ptr n flags) bytes = n;
    hipHostFree(ptr);
    hipHostMalloc(ptr n flags) bytes = n;
    hipHostRegister(ptr n flags) bytes = n;
    hipHostUnregister(ptr);
    hipMalloc(ptr n) bytes = n;
    hipMalloc3D(out r2 r3 r4 r5 r6 e1 e2 e3);
    hipMalloc3DArray(out format flags r4 r5 r6 e1 e2 e3);
    hipMallocArray(array format w h flags);
    hipMallocAsync(ptr n s) bytes = n, stream = s;
    hipMallocFromPoolAsync(ptr n pool s) bytes = n, stream = s;
    hipMallocHost(ptr n) bytes = n;
    hipMallocManaged(ptr n flags) bytes = n;
    hipMallocMipmappedArray(out format levels flags r5 r6 e1 e2 e3);
    hipMallocPitch(ptr pitch w h) bytes = w.wrapping_mul(h);
    hipMemAllocHost(ptr n) bytes = n;
    hipMemAllocPitch(ptr pitch w h element) bytes = w.wrapping_mul(h);
    hipMemCreate(handle n prop flags) bytes = n;
    hipMemMap(ptr n offset handle flags);
    hipMemRelease(handle);
    hipMemUnmap(ptr n);

    // Synchronisation
    hipCtxSynchronize();
    hipDeviceSynchronize();
    hipEventRecord(e s) stream = s, event = e;
    hipEventRecordWithFlags(e s flags) stream = s, event = e;
    hipEventRecord_spt(e s) stream = s, event = e;
    hipEventSynchronize(e) event = e;
    hipStreamSynchronize(s) stream = s;
    hipStreamSynchronize_spt(s) stream = s;
    hipStreamWaitEvent(s e flags) stream = s, event = e;
    hipStreamWaitEvent_spt(s e flags) stream = s, event = e;
    hipStreamWaitValue32(s ptr value flags mask) stream = s;
    hipStreamWaitValue64(s ptr value flags mask) stream = s;
}
