//! Stops a thread of another process for a moment, without its noticing. This is the launcher's
//! `unsafe`, and no part of `librtl.so`.
//!
//! A thread is attached only for that moment, and gets no signal, so nothing stays stopped if this
//! process is killed. Nothing here waits for a child, so no exit status is used up: whoever reaps
//! children must pass over their stops.
#![cfg(all(target_os = "linux", target_arch = "x86_64"))]

use std::{fs, io, mem, ptr};

use libc::{c_uint, c_void, pid_t, siginfo_t};

pub type Registers = libc::user_regs_struct;

/// Has the kernel run a system call again, unless a signal's handler is due; then it gives EINTR.
const ERESTARTNOHAND: i64 = 514;
/// What marks a stop at the start or end of a system call, under `PTRACE_O_TRACESYSGOOD`.
const AT_SYSCALL: i32 = libc::SIGTRAP | 0x80;
/// What marks the stop of a thread that has run another program, under `PTRACE_O_TRACEEXEC`.
const AT_EXEC: i32 = libc::SIGTRAP | libc::PTRACE_EVENT_EXEC << 8;
const CODE_SEGMENT_64: u64 = 0x33;

/// Whether a thread that is blocked in this call goes on after a stop as if there had been none.
pub fn resumes_exactly(call: i64) -> bool {
    use libc::*;
    let waits = [SYS_futex, SYS_wait4, SYS_waitid, SYS_pause, SYS_restart_syscall];
    let sleeps =
        [SYS_nanosleep, SYS_clock_nanosleep, SYS_poll, SYS_ppoll, SYS_select, SYS_pselect6];
    waits.contains(&call) || sleeps.contains(&call)
}

/// Copies what is mapped from `address` on, and returns how much that was. It stops nothing.
pub fn read_memory(pid: pid_t, address: u64, into: &mut [u8]) -> usize {
    let local = libc::iovec { iov_base: into.as_mut_ptr().cast(), iov_len: into.len() };
    let remote = libc::iovec { iov_base: address as *mut c_void, iov_len: into.len() };
    // SAFETY: the kernel writes only to `into`, and checks the other address itself.
    unsafe { libc::process_vm_readv(pid, &local, 1, &remote, 1, 0) }.max(0) as usize
}

/// From Linux 6.12, a thread that asks for short turns gets a busy CPU sooner. A sampler that has to
/// wait until the workload sleeps sees too much of its sleep.
pub fn wake_promptly() {
    const SHORTEST_TURN_NS: u64 = 100_000;
    // SAFETY: the struct is plain integers, and the kernel is told its size.
    unsafe {
        let mut own: libc::sched_attr = mem::zeroed();
        let has_read =
            libc::syscall(libc::SYS_sched_getattr, 0, &raw mut own, size_of_val(&own), 0) == 0;
        if has_read && own.sched_policy == libc::SCHED_OTHER as u32 {
            own.sched_runtime = SHORTEST_TURN_NS;
            libc::syscall(libc::SYS_sched_setattr, 0, &raw const own, 0);
        }
    }
}

/// A thread that has been asked to stop. Only the thread that asked can [`Self::poll`] it.
pub struct Tracee {
    pid: pid_t,
    tid: pid_t,
    write: Option<CutWrite>,
}

/// A write that the stop cut short, and whose rest is being written.
struct CutWrite {
    /// As they were when it returned.
    registers: Registers,
    has_resumed: bool,
}

impl Tracee {
    pub fn interrupt(pid: pid_t, tid: pid_t) -> io::Result<Self> {
        let tracee = Self { pid, tid, write: None };
        tracee
            .request(libc::PTRACE_SEIZE, libc::PTRACE_O_TRACESYSGOOD | libc::PTRACE_O_TRACEEXEC)?;
        tracee.hurry();
        Ok(tracee)
    }

    /// Makes it stop soon, even in the middle of a write.
    pub fn hurry(&self) {
        let _ = self.request(libc::PTRACE_INTERRUPT, 0);
    }

    /// If the thread has stopped, shows it to `look`, once, and lets it go on. Returns whether this
    /// is done with it.
    pub fn poll(&mut self, look: impl FnOnce(&Registers)) -> bool {
        let stop = self.stop().filter(|(stop, _)| stop.si_code != AT_EXEC);
        let Some((stop, mut registers)) = stop else { return self.leave_new_program() };
        let is_ours = stop.si_code >> 8 == libc::PTRACE_EVENT_STOP;
        let at_syscall = self.write.is_some() && stop.si_code == AT_SYSCALL;
        match self.write.take() {
            Some(cut) if at_syscall && !cut.has_resumed => {
                return self.follow(CutWrite { has_resumed: true, ..cut });
            }
            Some(CutWrite { registers: first, .. }) => {
                let more = if at_syscall { (registers.rax as i64).max(0) as u64 } else { 0 };
                self.set_registers(&Registers { rax: first.rax + more, ..first });
            }
            None => {
                look(&registers);
                let (first, result) = (registers, registers.rax as i64);
                let call = if first.cs == CODE_SEGMENT_64 { first.orig_rax as i64 } else { -1 };
                registers.rax = -ERESTARTNOHAND as u64;
                // epoll_wait and a few others fail after any stop. The thread had only just called it.
                if call >= 0 && call != libc::SYS_close && result == -i64::from(libc::EINTR) {
                    self.set_registers(&registers);
                } else if is_ours
                    && matches!(call, libc::SYS_write | libc::SYS_sendto)
                    && (1..first.rdx as i64).contains(&result)
                {
                    (registers.rsi, registers.rdx) = (first.rsi + first.rax, first.rdx - first.rax);
                    self.set_registers(&registers);
                    return self.follow(CutWrite { registers: first, has_resumed: false });
                }
            }
        }
        // A signal that came first is delivered as it was.
        let signal = if is_ours || at_syscall { 0 } else { stop.si_signo };
        let _ = self.request(libc::PTRACE_DETACH, signal);
        true
    }

    /// Whether it has been seen, and is held only until a write is finished.
    pub fn is_writing(&self) -> bool {
        self.write.is_some()
    }

    /// Whether it ended instead of stopping. It may yet turn up under its process's id.
    pub fn is_gone(&self) -> bool {
        let is_traced = |tid| {
            let status = fs::read(format!("/proc/{tid}/status")).unwrap_or_default();
            let status = String::from_utf8_lossy(&status);
            status.contains("\nTracerPid:\t")
                && !status.contains("\nTracerPid:\t0")
                && !status.contains("\nState:\tZ")
        };
        !is_traced(self.tid) && !is_traced(self.pid)
    }

    /// A thread that runs another program ends all the others, and takes its process's id.
    fn leave_new_program(&self) -> bool {
        let main = Self { pid: self.pid, tid: self.pid, write: None };
        main.stop().is_some_and(|(stop, _)| stop.si_code == AT_EXEC)
            && main.request(libc::PTRACE_DETACH, 0).is_ok()
    }

    fn follow(&mut self, write: CutWrite) -> bool {
        self.write = Some(write);
        self.request(libc::PTRACE_SYSCALL, 0).is_err()
    }

    fn stop(&self) -> Option<(siginfo_t, Registers)> {
        // SAFETY: both are plain integers, and each request fills exactly the struct that it is given.
        unsafe {
            let (mut stop, mut registers): (siginfo_t, Registers) = mem::zeroed();
            self.call(libc::PTRACE_GETSIGINFO, (&raw mut stop).cast()).ok()?;
            self.call(libc::PTRACE_GETREGS, (&raw mut registers).cast()).ok()?;
            Some((stop, registers))
        }
    }

    fn set_registers(&self, registers: &Registers) {
        // SAFETY: the request only reads the struct.
        let _ = unsafe { self.call(libc::PTRACE_SETREGS, ptr::from_ref(registers) as _) };
    }

    fn request(&self, request: c_uint, number: i32) -> io::Result<()> {
        // SAFETY: the requests that come here take a number, and touch no memory.
        unsafe { self.call(request, number as usize as _) }
    }

    /// # Safety
    /// `data` is what `request` takes.
    unsafe fn call(&self, request: c_uint, data: *mut c_void) -> io::Result<()> {
        // SAFETY: as the caller promises.
        match unsafe { libc::ptrace(request as _, self.tid, ptr::null_mut::<c_void>(), data) } {
            -1 => Err(io::Error::last_os_error()),
            _ => Ok(()),
        }
    }
}
