//! Ballista's executor, with our functions and our way to a bucket.

use std::cell::Cell;
use std::net::{SocketAddrV4, TcpListener};
use std::path::Path;
use std::sync::Arc;
use std::time::{Duration, Instant};

use ballista_core::registry::BallistaFunctionRegistry;
use ballista_executor::executor_process::{ExecutorProcessConfig, start_executor_process};
use ballista_executor::health::ExecutorHealth;
use datafusion::common::DataFusionError;
use datafusion::execution::runtime_env::{RuntimeEnv, RuntimeEnvBuilder};
use tokio::signal::unix::{SignalKind, signal};
use tokio::time::sleep;

use super::connection::{Connection, MESSAGE_BYTES, PATIENCE};
use super::encoding::{FUNCTIONS, Stores};
use super::task::Tasks;
use crate::Error;
use crate::fusion::{RUNTIME, STATE};

const POLL: Duration = Duration::from_millis(100);
/// After a signal: the time to tell the scheduler, and for short tasks to end.
const FAREWELL: Duration = Duration::from_secs(2);

/// Runs tasks for the scheduler at `url`, until SIGINT or SIGTERM, or the scheduler is lost.
///
/// It listens on the port of `address` and the next; port 0 is any two that are free.
pub fn run_executor(
    url: &str,
    address: SocketAddrV4,
    cores: usize,
    memory_bytes: Option<usize>,
    log: fn(&str),
) -> Result<(), Error> {
    let scheduler = Connection::new(url)?;
    let folder = tempfile::Builder::new().prefix("rtl-executor-").tempdir().map_err(|error| {
        Error::new(format!("cannot write to {}: {error}", std::env::temp_dir().display()))
    })?;
    let work = async {
        reach(&scheduler).await?;
        let config = ExecutorProcessConfig {
            vcores: cores,
            // Operators count only their main buffers.
            memory_pool_size: memory_bytes.map(|bytes| bytes as u64 / 10 * 7),
            ..config(&scheduler, address, folder.path(), log)?
        };
        let joined = format!("joined {scheduler} from port {}; cores: {cores}", config.port);
        let health = config.health.clone();
        tokio::select! {
            ended = start_executor_process(Arc::new(config)) => ended.map_err(|error| {
                Error::new(format!("cannot join the scheduler at {scheduler}: {error}"))
            })?,
            () = until_cut_off(&health, || log(&joined)) => {}
        }
        Err(Error::new(format!("lost the scheduler at {scheduler}")))
    };
    let was_stopped = Cell::new(false);
    let stopped = async {
        let mut interrupt = signal(SignalKind::interrupt()).map_err(Error::new)?;
        let mut terminate = signal(SignalKind::terminate()).map_err(Error::new)?;
        tokio::select! { _ = interrupt.recv() => {}, _ = terminate.recv() => {} }
        was_stopped.set(true);
        sleep(FAREWELL).await;
        Ok(())
    };
    let outcome = RUNTIME.as_ref().map_err(Error::new)?.block_on(async {
        tokio::select! { biased; outcome = stopped => outcome, outcome = work => outcome }
    });
    if was_stopped.get() { Ok(()) } else { outcome }
}

/// A batch job starts the scheduler and its executors at once.
async fn reach(scheduler: &Connection) -> Result<(), Error> {
    let started = Instant::now();
    loop {
        match scheduler.cores().await {
            Err(_) if started.elapsed() < PATIENCE => sleep(POLL).await,
            outcome => return outcome.map(drop),
        }
    }
}

async fn until_cut_off(health: &ExecutorHealth, on_joining: impl FnOnce()) {
    while !health.is_ready() {
        sleep(POLL).await;
    }
    on_joining();
    let mut last_heard = Instant::now();
    while health.is_ready() || last_heard.elapsed() < PATIENCE {
        if health.is_ready() {
            last_heard = Instant::now();
        }
        sleep(POLL).await;
    }
}

fn config(
    scheduler: &Connection,
    address: SocketAddrV4,
    folder: &Path,
    log: fn(&str),
) -> Result<ExecutorProcessConfig, Error> {
    let [port, grpc_port] = free_ports(address)?;
    let functions = BallistaFunctionRegistry {
        scalar_functions: FUNCTIONS.clone(),
        ..BallistaFunctionRegistry::from(&*STATE)
    };
    let (environment, endpoint) = (environment(folder, log)?, scheduler.endpoint.clone());
    Ok(ExecutorProcessConfig {
        bind_host: address.ip().to_string(),
        // With none, it is known by the address that the scheduler sees.
        external_host: (!address.ip().is_unspecified()).then(|| address.ip().to_string()),
        port,
        grpc_port,
        scheduler_host: scheduler.host.clone(),
        scheduler_port: scheduler.port,
        // Tasks name their scheduler too, but it cannot know its address from here.
        override_create_grpc_client_endpoint: Some(Arc::new(move |_| Ok(endpoint.clone()))),
        executor_heartbeat_interval_seconds: PATIENCE.as_secs() / 5,
        work_dir: Some(folder.display().to_string()),
        grpc_max_decoding_message_size: MESSAGE_BYTES as u32,
        grpc_max_encoding_message_size: MESSAGE_BYTES as u32,
        override_function_registry: Some(Arc::new(functions)),
        override_runtime_producer: Some(Arc::new(move |_| Ok(Arc::clone(&environment)))),
        override_execution_engine: Some(Arc::new(Tasks { log })),
        ..ExecutorProcessConfig::default()
    })
}

fn environment(folder: &Path, log: fn(&str)) -> Result<Arc<RuntimeEnv>, Error> {
    let stores = Stores::new(move |name| {
        rtl_store::bucket(name).map_err(|error| {
            // Ballista passes on only that the task was refused.
            log(&format!("cannot read s3://{name}: {error}"));
            DataFusionError::External(error.into())
        })
    });
    let builder = RuntimeEnvBuilder::new().with_temp_file_path(folder);
    builder.with_object_store_registry(Arc::new(stores)).build_arc().map_err(Error::new)
}

/// Ballista binds them itself, and does not say when it cannot.
fn free_ports(address: SocketAddrV4) -> Result<[u16; 2], Error> {
    let bind = |port| {
        let failed =
            |error| Error::new(format!("cannot listen on {}:{port}: {error}", address.ip()));
        let listener = TcpListener::bind((*address.ip(), port)).map_err(failed)?;
        Ok::<_, Error>((listener.local_addr().map_err(failed)?.port(), listener))
    };
    let next = if address.port() == 0 { 0 } else { address.port().saturating_add(1) };
    let (first, second) = (bind(address.port())?, bind(next)?);
    Ok([first.0, second.0])
}
