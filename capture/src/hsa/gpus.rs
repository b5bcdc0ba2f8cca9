//! The runtime's GPUs, in its own order.

use std::sync::atomic::AtomicBool;
use std::sync::atomic::Ordering::{Acquire, Release};

use rtl_spool::{Gpu, Record};

use super::abi::{self, Agent, SUCCESS, Status};
use super::api::{self, Saved};
use crate::thread;

pub(super) struct Gpus(Vec<Device>);

struct Device {
    agent: Agent,
    description: Gpu<'static>,
    /// Whether the spool has the description yet.
    written: AtomicBool,
}

impl Gpus {
    pub(super) fn find(saved: &Saved) -> Self {
        extern "C" fn keep(agent: Agent, agents: &mut Vec<Agent>) -> Status {
            agents.push(agent);
            SUCCESS
        }
        let mut agents = Vec::new();
        // SAFETY: the tables are saved.
        unsafe { api::iterate_agents(keep, &mut agents) };
        agents.retain(|&agent| number(saved, agent, abi::AGENT_DEVICE) == abi::DEVICE_GPU);
        // In a spool, 255 is the host.
        let devices = agents.into_iter().zip(0..u8::MAX).map(|(agent, index)| Device {
            agent,
            description: Gpu {
                index,
                node: number(saved, agent, abi::AGENT_DRIVER_NODE),
                pci_domain: number(saved, agent, abi::AGENT_PCI_DOMAIN),
                pci_location: number(saved, agent, abi::AGENT_PCI_LOCATION) as u16,
                arch: text(saved, agent, abi::AGENT_NAME),
                model: text(saved, agent, abi::AGENT_PRODUCT_NAME),
            },
            written: AtomicBool::new(false),
        });
        Self(devices.collect())
    }

    pub(super) fn index_of(&self, agent: Agent) -> Option<u8> {
        self.0.iter().find(|device| device.agent == agent).map(|device| device.description.index)
    }

    #[inline]
    pub(super) fn agent(&self, index: u8) -> Agent {
        self.0[usize::from(index)].agent
    }

    /// Describes the GPU in the spool, unless that has been done.
    #[inline]
    pub(super) fn introduce(&self, index: u8) {
        let Device { description, written, .. } = &self.0[usize::from(index)];
        if !written.load(Acquire) && thread::write(Record::Gpu(*description)) {
            written.store(true, Release);
        }
    }
}

/// Room for any answer that we ask for: the longest is 64 bytes.
#[repr(align(8))]
struct Answer([u8; 64]);

fn info(_: &Saved, agent: Agent, what: u32) -> [u8; 64] {
    let mut answer = Answer([0; 64]);
    // SAFETY: the tables are saved, and the answer fits.
    unsafe { api::agent_get_info(agent, what, answer.0.as_mut_ptr().cast()) };
    answer.0
}

fn number(saved: &Saved, agent: Agent, what: u32) -> u32 {
    let [a, b, c, d, ..] = info(saved, agent, what);
    u32::from_le_bytes([a, b, c, d])
}

/// Leaked, like the tracker that holds it.
fn text(saved: &Saved, agent: Agent, what: u32) -> &'static [u8] {
    Vec::leak(info(saved, agent, what).into_iter().take_while(|&byte| byte != 0).collect())
}
