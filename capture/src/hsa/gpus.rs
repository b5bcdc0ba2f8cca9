//! The runtime's GPUs, in its own order.

use std::ffi::CStr;
use std::sync::atomic::AtomicBool;
use std::sync::atomic::Ordering::{Acquire, Release};

use rtl_spool::{Gpu, Record};

use super::abi::{self, Agent, SUCCESS, Status};
use super::api::{self, Saved};
use crate::thread;

/// Each GPU's agent, and whether the spool describes it yet.
pub(super) struct Gpus(Vec<(Agent, AtomicBool)>);

impl Gpus {
    pub(super) fn find(_: &Saved) -> Self {
        extern "C" fn keep(agent: Agent, agents: &mut Vec<Agent>) -> Status {
            agents.push(agent);
            SUCCESS
        }
        let mut agents = Vec::new();
        // SAFETY: the tables are saved.
        unsafe { api::iterate_agents(keep, &mut agents) };
        agents.retain(|&agent| number(agent, abi::AGENT_DEVICE) == abi::DEVICE_GPU);
        // In a spool, 255 is the host.
        agents.truncate(u8::MAX.into());
        Self(agents.into_iter().map(|agent| (agent, AtomicBool::new(false))).collect())
    }

    pub(super) fn index_of(&self, agent: Agent) -> Option<u8> {
        self.0.iter().position(|&(gpu, _)| gpu == agent).map(|index| index as u8)
    }

    #[inline]
    pub(super) fn agent(&self, index: u8) -> Agent {
        self.0[usize::from(index)].0
    }

    /// Describes the GPU in the spool, unless that has been done.
    #[inline]
    pub(super) fn introduce(&self, index: u8) {
        let (agent, introduced) = &self.0[usize::from(index)];
        if !introduced.load(Acquire) && describe(*agent, index) {
            introduced.store(true, Release);
        }
    }
}

#[cold]
fn describe(agent: Agent, index: u8) -> bool {
    let text = |bytes| CStr::from_bytes_until_nul(bytes).map_or(&[][..], CStr::to_bytes);
    let (arch, model) = (info(agent, abi::AGENT_NAME), info(agent, abi::AGENT_PRODUCT_NAME));
    thread::write(Record::Gpu(Gpu {
        index,
        node: number(agent, abi::AGENT_DRIVER_NODE),
        pci_domain: number(agent, abi::AGENT_PCI_DOMAIN),
        pci_location: number(agent, abi::AGENT_PCI_LOCATION) as u16,
        arch: text(&arch.0),
        model: text(&model.0),
    }))
}

/// Room for any answer that we ask for: the longest is 64 bytes.
#[repr(align(8))]
struct Answer([u8; 72]);

fn info(agent: Agent, what: u32) -> Answer {
    let mut answer = Answer([0; 72]);
    // SAFETY: only `Gpus` asks, so the tables are saved; and the answer fits.
    unsafe { api::agent_get_info(agent, what, answer.0.as_mut_ptr().cast()) };
    answer
}

fn number(agent: Agent, what: u32) -> u32 {
    let [a, b, c, d, ..] = info(agent, what).0;
    u32::from_le_bytes([a, b, c, d])
}
