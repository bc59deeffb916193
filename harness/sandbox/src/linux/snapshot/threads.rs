//! A process's threads: their registers, and what the kernel knows of each.

use super::{killed, refusal};
use crate::linux::clock::SCRATCH_ADDRESS;
use crate::linux::supervisor::Supervisor;
use crate::linux::sys;
use crate::linux::tracee::{Call, Registers, Tid};
use crate::linux::wait::Wait;
use serde::{Deserialize, Serialize};
use std::io;

/// `NT_PRSTATUS` and `NT_X86_XSTATE`: the general registers, and the vector ones.
const REGISTER_SETS: [usize; 2] = [1, 0x202];
const SYSCALL_LENGTH: u64 = 2;
const NEW_THREAD: i32 = libc::CLONE_VM
    | libc::CLONE_FS
    | libc::CLONE_FILES
    | libc::CLONE_SIGHAND
    | libc::CLONE_THREAD
    | libc::CLONE_SYSVSEM;

#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct SavedThread {
    name: String,
    /// Set to make its call again.
    registers: Vec<Vec<u8>>,
    signal_mask: u64,
    signal_stack: [u64; 3],
    robust_list: [u64; 2],
    /// The word that the kernel clears when the thread ends, and whether the C library keeps the thread's id there.
    id_word: (u64, bool),
}

impl Supervisor {
    /// The threads cannot go on afterwards.
    pub(super) fn save_threads(&mut self, pid: Tid) -> io::Result<Vec<SavedThread>> {
        let tids = self.processes[&pid].threads.clone();
        let can_repeat = |wait: &&Wait| wait.call.number >= 0 && wait.answer.is_none() && wait.moved == 0;
        let waits = tids.iter().map(|tid| self.threads[tid].wait.as_ref().filter(can_repeat));
        let waits: Vec<_> = waits.collect::<Option<_>>().ok_or_else(|| refusal("one of its threads is busy"))?;
        let reads_stdin = |wait: &&Wait| wait.interests().iter().any(|interest| interest.fd == 0);
        if tids.first() != Some(&pid) || !waits.iter().any(reads_stdin) {
            return Err(refusal("it is not waiting for its stdin"));
        }
        let calls: Vec<Call> = waits.iter().map(|wait| wait.call).collect();
        tids.into_iter().zip(calls).map(|(tid, call)| self.save_thread(tid, call)).collect()
    }

    fn save_thread(&mut self, tid: Tid, call: Call) -> io::Result<SavedThread> {
        self.make_call(tid, libc::SYS_prctl, [libc::PR_GET_TID_ADDRESS as u64, SCRATCH_ADDRESS])?;
        let [id_address] = tid.read_words(SCRATCH_ADDRESS)?;
        self.make_call(tid, libc::SYS_get_robust_list, [0, SCRATCH_ADDRESS, SCRATCH_ADDRESS + 8])?;
        let robust_list = tid.read_words(SCRATCH_ADDRESS)?;
        self.make_call(tid, libc::SYS_sigaltstack, [0, SCRATCH_ADDRESS])?;
        let signal_stack = tid.read_words(SCRATCH_ADDRESS)?;

        let registers = tid.registers().ok_or_else(killed)?;
        let (rip, rax) = (registers.rip - SYSCALL_LENGTH, call.number as u64);
        tid.set_registers(call.load(Registers { rip, rax, orig_rax: u64::MAX, ..registers }));
        Ok(SavedThread {
            name: tid.proc_text("comm").trim_end().into(),
            registers: REGISTER_SETS.iter().map(|&set| sys::register_set(tid.0, set)).collect::<Result<_, _>>()?,
            signal_mask: sys::swap_signal_mask(tid.0, 0),
            signal_stack,
            robust_list,
            id_word: (id_address, tid.read_u32(id_address) == Ok(tid.0 as u32)),
        })
    }

    /// The stopped thread `pid` becomes the first of `saved`.
    pub(super) fn restore_threads(&mut self, pid: Tid, saved: &[SavedThread]) -> io::Result<()> {
        let mut tids = vec![pid];
        for _ in 1..saved.len() {
            let tid = Tid(self.make_call(pid, libc::SYS_clone, [NEW_THREAD as u64])? as i32);
            self.await_stop(tid).ok_or_else(killed)?;
            self.add_thread(tid, pid);
            self.enqueue(tid);
            tids.push(tid);
        }
        tids.into_iter().zip(saved).try_for_each(|(tid, thread)| self.restore_thread(tid, thread))
    }

    fn restore_thread(&mut self, tid: Tid, saved: &SavedThread) -> io::Result<()> {
        let (id_address, holds_id) = saved.id_word;
        self.make_call(tid, libc::SYS_set_tid_address, [id_address])?;
        if holds_id {
            tid.write(id_address, &tid.0.to_ne_bytes())?;
        }
        self.make_call(tid, libc::SYS_set_robust_list, saved.robust_list)?;
        if saved.signal_stack[0] != 0 {
            tid.write_words(SCRATCH_ADDRESS, saved.signal_stack)?;
            self.make_call(tid, libc::SYS_sigaltstack, [SCRATCH_ADDRESS])?;
        }
        tid.write(SCRATCH_ADDRESS, format!("{}\0", saved.name).as_bytes())?;
        self.make_call(tid, libc::SYS_prctl, [libc::PR_SET_NAME as u64, SCRATCH_ADDRESS])?;
        sys::swap_signal_mask(tid.0, saved.signal_mask);
        let mut sets = REGISTER_SETS.iter().zip(&saved.registers);
        Ok(sets.try_for_each(|(&set, bytes)| sys::set_register_set(tid.0, set, bytes))?)
    }
}
